//! Config errors, which show where the fault is and never a value that may be a secret.

use std::{fmt, path::Path, sync::LazyLock};

use regex::Regex;
use serde::de;

use crate::place::Place;

#[derive(Debug, Clone)]
pub struct ConfigError {
    problem: String,
    /// The file, the line and the keys, once they are known.
    heading: Option<String>,
    excerpt: Option<String>,
}

impl ConfigError {
    pub(crate) fn of_file(path: &Path, problem: impl ToString) -> Self {
        Self {
            problem: problem.to_string(),
            heading: Some(path.display().to_string()),
            excerpt: None,
        }
    }

    /// Says where it is, unless something deeper in the tree already has.
    pub(crate) fn at(mut self, place: &Place) -> Self {
        if self.heading.is_none() {
            let (file, line) = (place.file.path.display(), place.line);
            let keys =
                if place.keys.is_empty() { String::new() } else { format!(": {}", place.keys) };
            self.heading = Some(format!("{file}, line {line}{keys}"));
            let text = place.file.text.lines().nth(line.saturating_sub(1)).and_then(without_values);
            self.excerpt = text.map(|text| format!("{line:>5} | {text}"));
        }
        self
    }

    pub(crate) fn perhaps_because(mut self, cause: Option<String>) -> Self {
        self.problem.extend(cause.map(|cause| format!(" ({cause})")));
        self
    }

    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// The error on one line, as a warning shows it.
    pub(crate) fn brief(self) -> String {
        Self { excerpt: None, ..self }.to_string()
    }
}

/// A line up to its first key. Any value may be a secret, most of all under a misspelt key.
fn without_values(line: &str) -> Option<String> {
    static KEY: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r#"^\s*(- +)?(\[[\w\[\]."@:-]+\]$|("[\w.@:-]+"|[\w.-]+)(:| *=)(\s|$))"#)
    });
    let key = KEY.as_ref().ok()?.find(line.trim_end())?.as_str();
    Some(format!("{key}{}", if key.len() < line.trim_end().len() { "…" } else { "" }))
}

/// "did you mean x?", or the whole list if nothing is near.
pub(crate) fn suggest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&given.to_lowercase(), name);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.75 => format!("did you mean `{nearest}`?"),
        _ => format!("it must be one of: {}", known.join(", ")),
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.heading.iter().try_for_each(|heading| write!(f, "{heading}: "))?;
        f.write_str(&self.problem)?;
        self.excerpt.iter().try_for_each(|excerpt| write!(f, "\n{excerpt}"))
    }
}

impl std::error::Error for ConfigError {}

impl de::Error for ConfigError {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self { problem: problem.to_string(), heading: None, excerpt: None }
    }

    fn invalid_type(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::custom(format!("expected {expected}"))
    }

    fn invalid_value(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        let expected = expected.to_string();
        Self::custom(if expected.contains("nonzero") {
            "it must be 1 or more".into()
        } else {
            format!("it is out of range for {expected}")
        })
    }

    fn unknown_variant(given: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format!("unknown value `{given}`; {}", suggest(given, known.iter().copied())))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("the key `{key}` is missing"))
    }
}

impl Place {
    pub(crate) fn error(&self, problem: impl ToString) -> ConfigError {
        <ConfigError as de::Error>::custom(problem.to_string()).at(self)
    }
}
