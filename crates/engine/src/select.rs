//! The one way in which a name or a pattern picks sources.

use tidings_core::Glob;

/// A selector that picks nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("no source matches {:?}; the sources are: {}", tidings_core::text::shorten(selector, 80), known.join(", "))]
pub struct NoSuchSource {
    pub selector: String,
    pub known: Vec<String>,
}

/// The built-in source of outages, recoveries and gaps. Only its exact name selects it.
pub const SYSTEM_SOURCE: &str = "tidings";

/// The names that one selector picks: the exact name, else the family (`gmail` for
/// `gmail:<account>`), else whatever it matches as a glob.
pub fn one<'a>(selector: &str, known: &[&'a str]) -> Result<Vec<&'a str>, NoSuchSource> {
    if let Some(&exact) = known.iter().find(|&&name| name == selector) {
        return Ok(vec![exact]);
    }
    let glob = Glob::new(selector).ok();
    let matches = |name: &str| glob.as_ref().is_some_and(|glob| glob.matches(name));
    let picked: Vec<&str> = known
        .iter()
        .copied()
        .filter(|&name| name != SYSTEM_SOURCE)
        .filter(|name| {
            matches(name) || name.split_once(':').is_some_and(|(family, _)| matches(family))
        })
        .collect();
    if picked.is_empty() {
        let known = known.iter().map(|&name| name.to_owned()).collect();
        return Err(NoSuchSource { selector: selector.to_owned(), known });
    }
    Ok(picked)
}

/// The names that any of the selectors picks, each once, in the order of `known`.
pub fn many<'a>(selectors: &[String], known: &[&'a str]) -> Result<Vec<&'a str>, NoSuchSource> {
    let mut picked = Vec::new();
    for selector in selectors {
        picked.extend(one(selector, known)?);
    }
    Ok(known.iter().copied().filter(|name| picked.contains(name)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: [&str; 5] = ["gmail:a", "gmail:b", "telegram", "telegram:observed", "tidings"];

    #[test]
    fn names_families_and_globs_select() {
        assert_eq!(one("gmail", &KNOWN).unwrap(), ["gmail:a", "gmail:b"]);
        assert_eq!(one("telegram", &KNOWN).unwrap(), ["telegram"]);
        assert_eq!(one("*:b", &KNOWN).unwrap(), ["gmail:b"]);
        assert_eq!(many(&["gmail:b".into(), "gmail".into()], &KNOWN).unwrap(), KNOWN[..2]);
    }

    #[test]
    fn only_its_name_selects_the_system_source() {
        assert_eq!(one("*", &KNOWN).unwrap(), KNOWN[..4]);
        assert_eq!(one("tidings", &KNOWN).unwrap(), ["tidings"]);
    }

    #[test]
    fn a_selector_that_picks_nothing_lists_the_real_names() {
        let error = one("gmial", &KNOWN[..2]).unwrap_err().to_string();
        assert_eq!(error, r#"no source matches "gmial"; the sources are: gmail:a, gmail:b"#);
    }
}
