//! The inbox of a process that stays open, under the config as it is at each call.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use tidings_config::{Config, Home, Purpose};
use tidings_engine::{access::Scope, daemon::Daemon, inbox::Inbox, storage::Storage};
use tidings_server::mcp::{Current, Served};
use tokio::sync::Mutex;

pub(crate) struct Reloading {
    home: Home,
    storage: Storage,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    config: Arc<Config>,
    inbox: Inbox,
    upkeep: Daemon,
}

impl Reloading {
    pub(crate) async fn open(home: Home, scope: Scope) -> Result<Self> {
        let config = Arc::new(home.load(Purpose::Agent)?);
        let (storage, mut upkeep) = (home.storage(&config).await?, Daemon::default());
        let inbox = start(&home, &config, &storage, scope, &mut upkeep).await?;
        Ok(Self { home, storage, loaded: Mutex::new(Loaded { config, inbox, upkeep }) })
    }

    pub(crate) async fn close(&self) {
        std::mem::take(&mut self.loaded.lock().await.upkeep).stop(std::future::ready(())).await;
    }

    async fn reload(&self, loaded: &mut Loaded) -> Result<()> {
        let config = Arc::new(self.home.load(Purpose::Agent)?);
        ensure!(
            config.store == loaded.config.store,
            "a change of `store` needs a restart of this client"
        );
        let scope = loaded.inbox.scope().clone();
        loaded.inbox = start(&self.home, &config, &self.storage, scope, &mut loaded.upkeep).await?;
        loaded.config = config;
        Ok(())
    }
}

async fn start(
    home: &Home,
    config: &Arc<Config>,
    storage: &Storage,
    scope: Scope,
    upkeep: &mut Daemon,
) -> Result<Inbox> {
    let (engine, home, config) =
        (config.start(storage.clone()).await?, home.clone(), config.clone());
    upkeep.keep_house(&engine, move || config.is_current(&home));
    Ok(engine.inbox(scope))
}

#[async_trait]
impl Served for Reloading {
    async fn now(&self) -> Current {
        let (mut loaded, mut broken) = (self.loaded.lock().await, None);
        if !loaded.config.is_current(&self.home)
            && let Err(error) = self.reload(&mut loaded).await
        {
            // The error may quote a line of the config, which is not for an agent.
            tracing::warn!("{error:#}");
            broken = Some("`tidings config check` says why, unless `store` has changed, which needs a restart of this client".into());
        }
        Current { inbox: loaded.inbox.clone(), broken }
    }
}
