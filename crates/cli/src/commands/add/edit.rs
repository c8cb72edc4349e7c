//! Adds a source to the text of a config, leaving its comments and layout as they are.

use std::path::Path;

use serde_json::{Value, json};
use tidings_config::{Brace, brace_for_a_source, is_toml};

const NO_SOURCES: &str = "sources: {}";

/// Names and values are written as JSON, which YAML and TOML both read as the same text.
pub(super) fn with_source(
    path: &Path,
    text: &str,
    name: &str,
    settings: &[(String, Value)],
) -> String {
    if let Some(brace) = brace_for_a_source(path, text)
        && !text.lines().any(|line| line.starts_with(NO_SOURCES))
    {
        let sign = if is_toml(path) { " =" } else { ":" };
        let keys = Vec::from_iter(
            settings.iter().map(|(key, value)| format!("{}{sign} {value}", json!(key))),
        );
        let source = format!("{}{sign} {{{}}}", json!(name), keys.join(", "));
        let (at, entry) = match brace {
            Brace::OfSources(at) => (at, source),
            Brace::OfFile(at) => (at, format!("\"sources\": {{{source}}}")),
        };
        let (before, after) = text.split_at(at);
        return [
            before,
            &entry,
            if after.trim_start().starts_with('}') { "" } else { ", " },
            after,
        ]
        .concat();
    }
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    if is_toml(path) {
        lines.extend([String::new(), format!("[sources.{}]", json!(name))]);
        lines.extend(settings.iter().map(|(key, value)| format!("{key} = {value}")));
    } else {
        let (at, indent) = end_of_sources(&mut lines);
        let heading = format!("{indent}{}:", json!(name));
        let keys = settings.iter().map(|(key, value)| format!("{indent}{indent}{key}: {value}"));
        lines.splice(at..at, std::iter::once(heading).chain(keys));
    }
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    lines.join(line_end) + line_end
}

/// Where the next source goes, and how sources are indented. Adds the section if there is none.
fn end_of_sources(lines: &mut Vec<String>) -> (usize, String) {
    let Some(start) = lines.iter().position(|line| line.starts_with("sources:")) else {
        lines.push("sources:".into());
        return (lines.len(), "  ".into());
    };
    lines[start] = lines[start].replacen(NO_SOURCES, "sources:", 1);
    let has_content = |(_, line): &(usize, &String)| {
        !line.trim().is_empty() && !line.trim_start().starts_with('#')
    };
    let section: Vec<_> = lines
        .iter()
        .enumerate()
        .skip(start + 1)
        .filter(has_content)
        .take_while(|(_, line)| line.starts_with(' '))
        .collect();
    let indent =
        section.first().map_or("  ", |(_, line)| &line[..line.len() - line.trim_start().len()]);
    (section.last().map_or(start, |&(last, _)| last) + 1, indent.to_owned())
}
