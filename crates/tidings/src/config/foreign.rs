//! Rewrites Nerve's or Pattern's config as ours, before anything reads it. Each value keeps its line.

mod nerve;
mod nerve_jobs;
mod pattern;

use std::path::Path;

pub(crate) use self::{nerve::workspace_of, nerve_jobs::nerve_jobs};
use super::{ConfigError, Node, Top};
use crate::registry::{keys_of, schema_of};

/// Expands the variables, and translates the tree if it is not ours. Returns the warnings.
pub(super) fn make_native(
    root: &mut Node,
    config: &Path,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<String>, ConfigError> {
    let mut translation =
        Translation { sources: root.blank(), ignored: Vec::new(), warnings: Vec::new() };
    let program = if nerve::is_its(root) {
        nerve::translate(root, config, variable, &mut translation)?;
        "Nerve"
    } else {
        root.expand(variable, false);
        if !pattern::is_its(root) {
            return Ok(Vec::new());
        }
        pattern::translate(root, &mut translation)?;
        "Pattern"
    };

    let ours = keys_of(&schema_of::<Top>());
    for (key, node) in root.entries().to_vec() {
        // Those programs use these names too, for other things.
        let is_ours = match key.as_str() {
            "model" => node.get("name").is_some(),
            "gateway" => node.get("agents").is_some(),
            _ => ours.contains(&key),
        };
        if !is_ours && let Some(node) = root.take(&key) {
            translation.ignore(&key, &node);
        }
    }
    let Translation { mut sources, ignored, mut warnings } = translation;
    root.take("sources").into_iter().for_each(|native| sources.lay_over(native));
    root.put("sources", sources);
    if !ignored.is_empty() {
        warnings.push(format!(
            "ignored, since they are for the rest of {program}: {}",
            ignored.join(", ")
        ));
    }
    Ok(warnings)
}

struct Translation {
    sources: Node,
    ignored: Vec<String>,
    warnings: Vec<String>,
}

impl Translation {
    fn add(&mut self, name: &str, kind: &str, mut source: Node) -> Result<(), ConfigError> {
        if self.sources.get(name).is_some() {
            return Err(source.error(format!("there is already a source {name}; rename one")));
        }
        source.set("type", kind);
        self.sources.put(name, source);
        Ok(())
    }

    /// Switches a source off, if it is on. What it has stored stays readable, and jobs may name it.
    fn skip(&mut self, source: &mut Node, why: &str) -> Result<(), ConfigError> {
        if source.flag("enabled", true)? {
            self.warn(source, &format!("it is skipped: {why}"));
            source.set("enabled", false);
        }
        Ok(())
    }

    fn warn(&mut self, about: &Node, warning: &str) {
        self.warnings.push(about.error(warning).brief());
    }

    /// A section that translating has emptied is not worth naming.
    fn ignore(&mut self, name: &str, node: &Node) {
        if !matches!(&node.value, super::tree::Value::Map(entries) if entries.is_empty()) {
            self.ignored.push(name.to_owned());
        }
    }

    fn ignore_rest(&mut self, prefix: &str, section: &Node) {
        section
            .entries()
            .iter()
            .for_each(|(key, node)| self.ignore(&format!("{prefix}.{key}"), node));
    }
}
