//! A config that has loaded, and starting an engine on it.

use std::sync::Arc;

use anyhow::Result;
use tidings_core::{Clock, OneOrMany};
use tidings_engine::{
    Engine, Settings, SystemClock,
    storage::{PostgresUrl, Storage},
};
use tidings_hosted::Link;

use crate::{home::Home, tree::Node};

#[derive(Clone)]
pub struct Config {
    pub store: StoreChoice,
    pub listen: String,
    pub hooks_listen: Option<String>,
    pub allowed_hosts: Vec<String>,
    /// All its layers as one, in the native form.
    pub(crate) tree: Node,
    pub settings: Settings,
    pub gateway: Option<tidings_gateway::Settings>,
    /// The gateways to unsubscribe from, each with its source's name.
    pub gateways_left: Vec<(String, Link)>,
    pub warnings: Vec<String>,
}

impl Config {
    /// Makes the engine that runs this config on an open store.
    pub async fn start(&self, storage: Storage) -> Result<Engine> {
        let (settings, clock): (_, Arc<dyn Clock>) = (self.settings.clone(), Arc::new(SystemClock));
        #[cfg(feature = "documents")]
        let settings = {
            // A SQLite store is on one machine, whatever that machine is called today.
            let host = (self.store != StoreChoice::Sqlite).then(tidings_documents::this_host);
            let mut settings = settings;
            tidings_documents::attach(&mut settings, &storage.archive(), &clock, host.as_deref())
                .await?;
            settings
        };
        let engine = Engine::new(storage, clock, settings).await?;
        engine.slips().await?.iter().for_each(|slip| tracing::warn!("{slip}"));
        Ok(engine)
    }

    /// A list among a source's settings, as it was written.
    pub fn list(&self, source: &str, key: &str) -> Vec<String> {
        let list = self.tree.toward(&["sources", source]).get(key);
        list.and_then(|list| list.read::<OneOrMany<String>>().ok()).unwrap_or_default().0
    }

    pub fn has_job(&self, id: &str) -> bool {
        self.tree
            .get("jobs")
            .is_some_and(|jobs| jobs.items().iter().any(|job| job.text_at("id") == Some(id)))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StoreChoice {
    Sqlite,
    Postgres(PostgresUrl),
}

impl Home {
    pub async fn open(&self, config: &Config) -> Result<Engine> {
        config.start(self.storage(config).await?).await
    }

    pub async fn storage(&self, config: &Config) -> Result<Storage> {
        self.create()?;
        Ok(match &config.store {
            StoreChoice::Sqlite => Storage::sqlite(&self.database(), Arc::new(SystemClock)).await?,
            StoreChoice::Postgres(url) => Storage::postgres(url).await?,
        })
    }
}
