//! What another program's config has come to so far.

use crate::{
    error::ConfigError,
    tree::{Node, Value},
};

pub(super) struct Translation {
    pub(super) sources: Node,
    pub(super) ignored: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl Translation {
    pub(super) fn add(
        &mut self,
        name: &str,
        kind: &str,
        mut source: Node,
    ) -> Result<(), ConfigError> {
        if self.sources.get(name).is_some() {
            return Err(source.error(format!("there is already a source {name}; rename one")));
        }
        source.set("type", kind);
        self.sources.put(name, source);
        Ok(())
    }

    /// Switches a source off, if it is on. What it has stored stays readable, and jobs may name it.
    pub(super) fn skip(&mut self, source: &mut Node, why: &str) -> Result<(), ConfigError> {
        if source.flag("enabled", true)? {
            self.warn(source, &format!("it is skipped: {why}"));
            source.set("enabled", false);
        }
        Ok(())
    }

    pub(super) fn warn(&mut self, about: &Node, warning: &str) {
        self.warnings.push(about.error(warning).brief());
    }

    /// A section that translating has emptied is not worth naming.
    pub(super) fn ignore(&mut self, name: &str, node: &Node) {
        if !matches!(&node.value, Value::Map(entries) if entries.is_empty()) {
            self.ignored.push(name.to_owned());
        }
    }

    pub(super) fn ignore_rest(&mut self, prefix: &str, section: &Node) {
        section
            .entries()
            .iter()
            .for_each(|(key, node)| self.ignore(&format!("{prefix}.{key}"), node));
    }
}
