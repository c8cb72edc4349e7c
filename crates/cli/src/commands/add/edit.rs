//! Adds a source to the text of a config, leaving its comments and layout as they are.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tidings_config::is_toml;

/// Names and values are written as JSON, which YAML and TOML both read as the same text.
pub(super) fn with_source(
    path: &Path,
    text: &str,
    name: &str,
    settings: &[(String, Value)],
) -> Result<String> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    if is_toml(path) {
        lines.extend([String::new(), format!("[sources.{}]", json!(name))]);
        lines.extend(settings.iter().map(|(key, value)| format!("{key} = {value}")));
    } else {
        let (at, indent) = end_of_sources(path, &mut lines)?;
        let heading = format!("{indent}{}:", json!(name));
        let keys = settings.iter().map(|(key, value)| format!("{indent}{indent}{key}: {value}"));
        lines.splice(at..at, std::iter::once(heading).chain(keys));
    }
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Ok(lines.join(line_end) + line_end)
}

/// Where the next source goes, and how sources are indented. Adds the section if there is none.
fn end_of_sources(path: &Path, lines: &mut Vec<String>) -> Result<(usize, String)> {
    let Some(start) = lines.iter().position(|line| line.starts_with("sources:")) else {
        lines.push("sources:".into());
        return Ok((lines.len(), "  ".into()));
    };
    match lines[start]["sources:".len()..].split('#').next().unwrap_or_default().trim() {
        "" => {}
        "{}" => lines[start] = "sources:".into(),
        _ => bail!(
            "{} has its sources on one line; put each on a line of its own, then try again",
            path.display()
        ),
    }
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
    Ok((section.last().map_or(start, |&(last, _)| last) + 1, indent.to_owned()))
}
