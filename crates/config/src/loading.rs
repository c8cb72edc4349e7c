//! What the parts of a config share while they are built.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tidings_core::Setup;
use tidings_engine::{SystemClock, storage::Keep};
use tidings_hosted::Link;

use crate::{
    error::ConfigError,
    home::{Home, LOGINS},
    tree::Node,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Everything,
    /// For an agent's own process, which has no need of the sources' secrets and should not have
    /// them. A source with an unset variable is switched off, and jobs are not built.
    Agent,
}

pub(crate) struct Loading<'a> {
    pub(crate) home: &'a Home,
    pub(crate) purpose: Purpose,
    /// Whether the config names a model, even if this process cannot use it.
    pub(crate) has_model: bool,
    /// The top-level `message_ttl_days`.
    pub(crate) keep: Option<Keep>,
    pub(crate) gateways_left: Vec<(String, Link)>,
    pub(crate) warnings: Vec<String>,
}

impl Loading<'_> {
    pub(crate) fn folder(&self) -> &Path {
        self.home.config.parent().unwrap_or(Path::new("."))
    }

    pub(crate) fn setup(&self, name: &str) -> Setup {
        Setup {
            name: name.to_owned(),
            folder: self.folder().to_owned(),
            logins: self.home.folder.join(LOGINS),
            private: self.home.private_paths(),
            clock: Arc::new(SystemClock),
        }
    }

    /// A program named with a slash is a path like any other. A bare name is looked up on `PATH`.
    pub(crate) fn program_path(&self, written: &str) -> PathBuf {
        if written.contains('/') { self.setup("").path(Path::new(written)) } else { written.into() }
    }

    /// Fails at a key that cannot work without a model, if there is none.
    pub(crate) fn need_model(&self, node: &Node, key: &str) -> Result<(), ConfigError> {
        let problem = r#"it needs a model; add one at the top, such as model: {api: anthropic, name: claude-haiku-4-5, api_key: "${ANTHROPIC_API_KEY}"}"#;
        self.has_model.then_some(()).ok_or_else(|| node.error_at(key, problem))
    }
}
