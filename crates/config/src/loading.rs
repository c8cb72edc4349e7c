//! What the parts of a config share while they are built.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use tidings_core::{Secret, Setup};
use tidings_engine::{Program, SystemClock, storage::Keep};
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
    /// Whether it is another program's config.
    pub(crate) is_foreign: bool,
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
            permits: Default::default(),
            name: name.to_owned(),
            folder: self.folder().to_owned(),
            logins: self.home.folder.join(LOGINS),
            private: self.home.private_paths(),
            clock: Arc::new(SystemClock),
        }
    }

    /// A program with a job's environment. A name with a slash is a path like any other, and a bare one
    /// is looked up on `PATH`.
    pub(crate) fn program(
        &mut self,
        node: &Node,
        name: &str,
        env: BTreeMap<String, Secret>,
    ) -> Program {
        // So that `tidings`, run by it, finds the same inbox.
        let Home { folder, config, config_was_named, .. } = self.home;
        let ours = [
            Some(("TIDINGS_HOME", folder)),
            config_was_named.then_some(("TIDINGS_CONFIG", config)),
        ];
        let ours = ours
            .into_iter()
            .flatten()
            .map(|(name, path)| (name.to_owned(), Secret::new(path.to_string_lossy())));
        let path =
            if name.contains('/') { self.setup("").path(Path::new(name)) } else { name.into() };
        let program = Program { path, env: ours.chain(env).collect(), ..Program::default() };
        if !program.is_executable() {
            self.warnings.push(
                node.error(format!("{} is not an executable program", program.path.display()))
                    .brief(),
            );
        }
        program
    }

    /// Fails at a key that cannot work without a model, if there is none.
    pub(crate) fn need_model(&self, node: &Node, key: &str) -> Result<(), ConfigError> {
        let problem = r#"it needs a model; add one at the top, such as model: {api: anthropic, name: claude-haiku-4-5, api_key: "${ANTHROPIC_API_KEY}"}"#;
        self.has_model.then_some(()).ok_or_else(|| node.error_at(key, problem))
    }
}
