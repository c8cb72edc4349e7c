//! What a door supplies with a call.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use std::sync::Arc;
use tidings_core::Secret;
use tidings_engine::{Error, Result, access::Scope, inbox::Inbox};

#[async_trait]
pub trait Door: Send + Sync {
    fn scope(&self) -> &Scope;

    /// It is asked only for an operation that needs the store.
    async fn inbox(&self) -> Result<Inbox>;

    fn home(&self) -> Result<Arc<dyn Home>> {
        Err(Error::Unavailable("this takes the command line or the daemon".into()))
    }
}

#[async_trait]
impl Door for Inbox {
    fn scope(&self) -> &Scope {
        Inbox::scope(self)
    }

    async fn inbox(&self) -> Result<Inbox> {
        Ok(self.clone())
    }
}

/// The home folder and its daemon. All of this works while the store does not.
#[async_trait]
pub trait Home: Send + Sync {
    /// Tries everything that could be wrong. It also gives a report that is fit to show to strangers.
    async fn examine(&self) -> Result<(Vec<Check>, String)>;

    /// The config's layers as one, with secrets hidden: as JSON, and in the native form.
    fn show_config(&self) -> Result<(Value, String)>;

    fn check_config(&self) -> Result<Loaded>;

    fn config_schema(&self) -> Value;

    /// The one that is in the home now.
    fn operator_token(&self) -> Result<Secret>;

    /// Has the daemon load the config again.
    async fn reload(&self) -> Result<()>;
}

#[derive(Serialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub status: Grade,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Ok,
    Warning,
    Failed,
}

/// A config that loads.
#[derive(Serialize, JsonSchema)]
pub struct Loaded {
    pub ok: bool,
    pub sources: Vec<LoadedSource>,
    #[serde(skip)]
    pub jobs: usize,
    pub warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct LoadedSource {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub enabled: bool,
}
