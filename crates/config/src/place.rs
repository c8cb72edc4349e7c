//! Where in the config something was written.

use std::{path::PathBuf, sync::Arc};

/// The text of one config file.
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigFile {
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) file: Arc<ConfigFile>,
    /// For a value under a key, the line of the key.
    pub(crate) line: usize,
    /// The keys that lead here, such as `sources.ci.allow`.
    pub(crate) keys: String,
    /// Whether some of the value came from a variable, and so may be a secret.
    pub(crate) is_expanded: bool,
}
