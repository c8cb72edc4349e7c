//! Rewrites Nerve's or Pattern's config as ours, before anything reads it. Each value keeps its line.

mod nerve;
mod nerve_jobs;
mod pattern;
mod translation;

use std::path::Path;

use self::translation::Translation;
pub use self::{nerve::workspace_of, nerve_jobs::nerve_jobs};
use crate::{
    error::ConfigError,
    registry::{keys_of, schema_of},
    top::Top,
    tree::Node,
};

/// Expands the variables, and translates the tree if it is not ours. Returns the warnings, if it was not.
pub(crate) fn make_native(
    root: &mut Node,
    config: &Path,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Option<Vec<String>>, ConfigError> {
    let mut translation =
        Translation { sources: root.blank(), ignored: Vec::new(), warnings: Vec::new() };
    let program = if nerve::is_its(root, config) {
        nerve::translate(root, config, variable, &mut translation)?;
        "Nerve"
    } else {
        root.expand(variable, false);
        if !pattern::is_its(root) {
            return Ok(None);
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
    Ok(Some(warnings))
}
