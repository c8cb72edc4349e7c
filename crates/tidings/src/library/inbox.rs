use std::{any::Any, collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tidings_config::{Additions, Home, Purpose};
use tidings_engine::{
    Engine,
    daemon::Daemon,
    health::State,
    inbox::{Inbox, Operator},
    intake::Tally,
};
use tidings_ops::table::built_in_tools;

use super::{
    agent::Agent,
    error::{Error, ErrorKind, Public, Result},
    message::Subscription,
    notification::Notification,
    registration::Registration,
};

/// An inbox. Clones share it, and other processes may open the same home at the same time.
#[derive(Clone)]
pub struct Tidings {
    inbox: Operator,
    warnings: Arc<[String]>,
    registered: Arc<BTreeMap<String, Arc<dyn Any + Send + Sync>>>,
}

/// Made by [`Tidings::builder`].
#[must_use]
pub struct Builder {
    home: PathBuf,
    config: Option<PathBuf>,
    layers: Vec<String>,
    registrations: Vec<Registration>,
}

/// How a source stands.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceInfo {
    /// Its name.
    pub name: String,
    /// Its `type`, which for one of your own is `registered`.
    pub kind: String,
    /// Whether it holds documents.
    pub has_documents: bool,
    /// How many messages it has stored.
    pub messages: u64,
    /// Whether it has been paused.
    pub is_paused: bool,
    /// False once it is failing or overdue.
    pub is_healthy: bool,
    /// Why its last try failed, with the remedy if it needs a person.
    pub last_error: Option<String>,
    /// When upstream last answered.
    pub last_contact: Option<Timestamp>,
}

/// What became of some notifications.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Stored, as new or changed.
    pub ingested: u64,
    /// Kept out by a rule.
    pub dropped: u64,
}

/// Schedules, streams, watchers and jobs at work. Dropping it stops them, and gives the batches of
/// running jobs back.
#[must_use = "everything stops when this is dropped"]
pub struct Running(Option<Daemon>);

impl Builder {
    /// Reads this file, YAML or TOML, in place of `tidings.yaml` in the home.
    pub fn config_file(self, path: impl Into<PathBuf>) -> Self {
        Self { config: Some(path.into()), ..self }
    }

    /// Lays YAML or JSON over the config, key by key. `${VAR}` expands in it, as in a file.
    pub fn config(mut self, text: impl ToString) -> Self {
        self.layers.push(text.to_string());
        self
    }

    /// Adds a source of a built-in type: `.source("news", json!({"type": "feed", "url": url}))`.
    /// The values are taken as they are.
    pub fn source(self, name: &str, settings: Value) -> Self {
        self.config(verbatim(&json!({"sources": {name: settings}})))
    }

    /// Adds a source of your own.
    pub fn register(mut self, registration: Registration) -> Self {
        self.registrations.push(registration);
        self
    }

    /// Loads the config and opens the store, creating the home if need be. Nothing dials out yet but
    /// a PostgreSQL store.
    pub async fn open(self) -> Result<Tidings> {
        let (mut additions, mut registered, mut settings) =
            (Additions::default(), BTreeMap::new(), Map::new());
        let mut tools: Vec<&str> = built_in_tools().map(|tool| tool.name).collect();
        for Registration { name, settings: own, adapter, value } in self.registrations {
            for tool in &adapter.tools {
                if tools.contains(&tool.name) {
                    return Err(Error::new(
                        ErrorKind::Config,
                        format!("there is already a tool {}; rename that of {name}", tool.name),
                    ));
                }
                tools.push(tool.name);
            }
            if registered.insert(name.clone(), value).is_some() {
                return Err(Error::new(
                    ErrorKind::Config,
                    format!("{name} is registered twice; rename one"),
                ));
            }
            settings.insert(name.clone(), own.into());
            additions.adapters.insert(name, adapter);
        }
        additions
            .beneath
            .extend((!settings.is_empty()).then(|| verbatim(&json!({"sources": settings}))));
        additions.above = self.layers;

        let home = Home {
            additions: Arc::new(additions),
            ..Home::locate(Some(self.home), self.config).public()?
        };
        let config = home.load(Purpose::Everything).public()?;
        let engine = home.open(&config).await.public()?;
        Ok(Tidings {
            inbox: engine.operator("library"),
            warnings: config.warnings.into(),
            registered: Arc::new(registered),
        })
    }
}

fn verbatim(settings: &Value) -> String {
    settings.to_string().replace("${", "$${")
}

impl Tidings {
    /// `home` is the folder of the store. Its `tidings.yaml` is read if there is one.
    pub fn builder(home: impl Into<PathBuf>) -> Builder {
        Builder { home: home.into(), config: None, layers: Vec::new(), registrations: Vec::new() }
    }

    /// What loads but is unlikely to do what is meant. Each is logged too.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Starts what the daemon does, without its HTTP server. Everything else works without it.
    pub fn run(&self) -> Running {
        let mut daemon = Daemon::default();
        daemon.run(self.engine());
        Running(Some(daemon))
    }

    /// The inbox as one agent has it. The name is its consumer, the author of its edits and the owner
    /// of its blocks. An agent that the config does not name gets what arrives after its first poll.
    pub fn agent(&self, name: &str) -> Result<Agent> {
        Agent::new(self.engine(), name)
    }

    /// Every source, by name.
    pub async fn sources(&self) -> Result<Vec<SourceInfo>> {
        let mut health = self.inbox.health().await.public()?;
        let info = |source: &tidings_engine::SourceSpec| {
            let (report, state) = health.remove(&source.name).unwrap_or_default();
            SourceInfo {
                name: source.name.clone(),
                kind: source.kind.clone(),
                #[cfg(feature = "documents")]
                has_documents: tidings_documents::source::documents_of(source).is_some(),
                #[cfg(not(feature = "documents"))]
                has_documents: false,
                messages: state.messages(),
                is_paused: report.paused,
                is_healthy: report.state == State::Healthy,
                last_error: report.last_error,
                last_contact: report.last_success_at,
            }
        };
        Ok(self.inbox.select(None).public()?.into_iter().map(info).collect())
    }

    /// One source.
    pub async fn source(&self, name: &str) -> Result<SourceInfo> {
        let name = &self.inbox.select_one(name).public()?.name;
        let built_in =
            || Error::new(ErrorKind::NotFound, format!("{name} is built in, and has no state"));
        self.sources().await?.into_iter().find(|source| source.name == *name).ok_or_else(built_in)
    }

    /// The value that was registered under a name, if it is a `T`.
    pub fn registered<T: Any + Send + Sync>(&self, name: &str) -> Option<Arc<T>> {
        self.registered.get(name)?.clone().downcast().ok()
    }

    /// Stops a source collecting, in every process, until it is resumed.
    pub async fn pause(&self, source: &str) -> Result<()> {
        self.inbox.set_paused(source, true).await.public()
    }

    /// Lets a paused source go on from where it stopped.
    pub async fn resume(&self, source: &str) -> Result<()> {
        self.inbox.set_paused(source, false).await.public()
    }

    /// Runs a source now, until it has no more. What it had fetched before a failure is stored.
    pub async fn pull(&self, source: &str) -> Result<Counts> {
        let source = self.inbox.select_one(source).public()?;
        let mut reports = self.inbox.sync(Some(&source.name)).await.public()?;
        let report = reports.remove(&source.name).unwrap_or_default();
        match (report.error, report.skipped) {
            (Some(error), _) => {
                Err(Error::new(ErrorKind::Unavailable, format!("source {}: {error}", source.name)))
            }
            (_, Some(why)) => Err(Error::new(
                ErrorKind::Busy,
                format!("source {} was not pulled: {why}", source.name),
            )),
            _ => Ok(Counts::of(report.tally)),
        }
    }

    /// Stores notifications in a source of type `push`, all or none, and returns once they are durable.
    pub async fn push(
        &self,
        source: &str,
        notifications: impl IntoIterator<Item = Notification>,
    ) -> Result<Counts> {
        let records: Vec<_> =
            notifications.into_iter().map(|Notification(record)| record).collect();
        records
            .iter()
            .try_for_each(|record| record.check_limits())
            .map_err(|problem| Error::new(ErrorKind::Invalid, problem))?;
        self.inbox.push(source, records).await.map(Counts::of).public()
    }

    /// Follows the sources that a name, family or glob picks. For a source of documents, that is
    /// their changes from outside.
    pub async fn subscribe(&self, sources: &str) -> Result<Subscription> {
        self.inbox.select(Some(sources)).public()?;
        let seq = self.inbox.head().await.public()?;
        Ok(Subscription {
            inbox: Inbox::clone(&self.inbox),
            sources: sources.into(),
            seq,
            ready: Default::default(),
        })
    }

    fn engine(&self) -> &Engine {
        self.inbox.engine()
    }
}

impl Counts {
    fn of(tally: Tally) -> Self {
        Self { ingested: tally.records_ingested, dropped: tally.records_dropped }
    }
}

impl Running {
    /// Stops everything, giving running jobs this long to finish.
    pub async fn stop(mut self, grace: Duration) {
        if let Some(daemon) = self.0.take() {
            daemon.stop(tokio::time::sleep(grace)).await;
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Without a runtime, its tasks are gone already.
        if let (Some(daemon), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(daemon.stop(std::future::ready(())));
        }
    }
}
