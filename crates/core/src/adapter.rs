//! How a source type turns its part of the config into something that runs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::actions::{Actions, Permits};
use crate::{
    Clock, Extras, Fields, Files, Login, Metadata, Receiver, Rehearsal, Source, SourceError,
    Stream, chat::Chat, guardrail::Rule, limits, tool::SourceTool,
};

/// The settings of one source type, without the keys that every source takes.
///
/// Reject unknown keys, and document each field: `tidings add` asks its questions from the schema.
/// It asks for each required key, and for one marked `"x-ask-if" = {"via": [null, "api"]}` when the
/// other key has one of those values, null being none. At a terminal it also offers each key that is
/// marked `"x-offered" = true`. It writes 14 for one marked `"x-when-added" = [14, "other"]`, unless
/// that or the other key is given. One marked `"x-argument" = "NAME"` may be given with no flag.
///
/// Avoid `#[serde(flatten)]` and untagged enums, which lose the line numbers of errors.
pub trait SourceConfig: DeserializeOwned + JsonSchema {
    /// The value of `type:` that selects it.
    const TYPE: &'static str;
    /// When it is fetched unless `schedule` says otherwise.
    const SCHEDULE: &'static str = "*/15 * * * *";
    /// The default `batch_size`.
    const BATCH_SIZE: usize = 50;
    /// How long its messages are kept, in days, unless the owner says.
    const KEPT_DAYS: u64 = limits::KEPT_DAYS;
    /// Whether its adapter has a [`Chat`]. Its sources have their names even while it is not built.
    const IS_CHAT: bool = false;

    /// Checks the settings and builds the source. It must not dial out.
    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting>;

    /// What `tidings add` need not ask, given these settings.
    fn suggest(_given: &Metadata) -> Suggestion {
        Suggestion::default()
    }
}

#[derive(Debug, Default)]
pub struct Suggestion {
    /// By key. One that is given stands.
    pub settings: Vec<(&'static str, &'static str)>,
    /// What to know before the questions.
    pub advice: Option<String>,
}

/// What a source type is told besides its own settings.
#[derive(Clone)]
pub struct Setup {
    /// The source's name in the config, such as `imap:work`.
    pub name: String,
    /// The folder of the config file.
    pub folder: PathBuf,
    /// The private folder in which logins are kept. It may not exist yet.
    pub logins: PathBuf,
    /// What no agent may read or change: the config files, the store, the token and the logins.
    pub private: Vec<PathBuf>,
    /// It asks for no more access than these need.
    pub permits: Permits,
    pub clock: Arc<dyn Clock>,
}

impl Setup {
    /// Resolves a path from the config.
    pub fn path(&self, written: &Path) -> PathBuf {
        resolve_path(&self.folder, written)
    }
}

/// `~` is the user's home, and a relative path starts at `folder`.
pub fn resolve_path(folder: &Path, written: &Path) -> PathBuf {
    match (written.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(written),
    }
}

/// A built source. It may have any of the ways in.
#[derive(Clone, Default)]
pub struct Adapter {
    pub pull: Option<Arc<dyn Source>>,
    pub stream: Option<Arc<dyn Stream>>,
    pub receiver: Option<Arc<dyn Receiver>>,
    pub takes_pushes: bool,
    pub files: Option<Arc<dyn Files>>,
    /// Whether its stream is fed by a go-between, which collects for it and so decides when.
    pub is_relayed: bool,
    pub chat: Option<Chat>,
    pub actions: Option<Arc<dyn Actions>>,
    pub tools: Vec<SourceTool>,
    /// The tools without which an agent cannot do what its records call for.
    pub required_tools: Vec<String>,
    pub login: Option<Arc<dyn Login>>,
    /// What it offers to one feature alone, such as a shell or a folder of documents.
    pub extras: Extras,
    /// What its records have for rules to match.
    pub fields: Fields,
    /// Rules that the type's own keys stand for. They are checked before `allow` and `deny`.
    pub rules: Vec<Rule>,
    /// Settings that load but are unlikely to do what the user wants.
    pub warnings: Vec<String>,
}

impl Adapter {
    pub fn pulling(pull: Arc<dyn Source>) -> Self {
        Self { pull: Some(pull), ..Self::default() }
    }

    pub fn streaming(stream: Arc<dyn Stream>) -> Self {
        Self { stream: Some(stream), ..Self::default() }
    }

    /// Tries each of its ways in, and stores nothing.
    pub async fn rehearse(&self, cursor: Option<&str>) -> Result<Rehearsal, SourceError> {
        let mut rehearsal = match &self.pull {
            Some(pull) => pull.rehearse(cursor).await?,
            None => Rehearsal::default(),
        };
        if let Some(stream) = &self.stream {
            rehearsal.warnings.extend(stream.check().await?);
        }
        if let Some(actions) = &self.actions {
            actions.check().await?;
        }
        Ok(rehearsal)
    }

    /// The warnings of a first run's rehearsal.
    pub async fn check(&self) -> Result<Vec<String>, SourceError> {
        Ok(self.rehearse(None).await?.warnings)
    }
}

/// A setting that is well-formed but cannot work.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {problem}")]
pub struct InvalidSetting {
    /// The key within the source, by which the loader finds the line.
    pub key: &'static str,
    /// What is wrong, and how to put it right.
    pub problem: String,
}

impl InvalidSetting {
    pub fn new(key: &'static str, problem: impl ToString) -> Self {
        Self { key, problem: problem.to_string() }
    }
}
