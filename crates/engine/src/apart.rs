//! Sources that are in no config, so that no caller of the inbox sees them: a gateway's queues.

use std::time::Duration;

use tidings_core::{Adapter, Record};
pub use tidings_store::{Backlog, Health};
use tidings_store::{Lane, LeaseRequest, Message, SeekTo, Watch, Within};

use crate::{Engine, GATEWAY_CONSUMER, Result, SourceSpec};

/// One such source, which has one reader.
#[derive(Clone)]
pub struct Apart {
    engine: Engine,
    /// It starts with `@`, as no configured source's does.
    name: String,
}

/// Records that are unread until their receipt is acknowledged.
pub struct Taken {
    pub raw: Vec<Vec<u8>>,
    pub receipt: String,
    /// Whether nothing else is unread.
    pub is_all: bool,
    /// How many had been lost by then. They are reported only this once.
    pub lost: u64,
}

impl Engine {
    pub fn apart(&self, name: &str) -> Apart {
        Apart { engine: self.clone(), name: format!("@{name}") }
    }

    /// The health of each half that has been tried, with its source's name.
    pub async fn health_apart(&self) -> Result<Vec<(String, Health)>> {
        let health = self.store.health().await?;
        let named = health.into_iter().map(|((name, _), health)| (name, health));
        Ok(named.filter(|(name, _)| name.starts_with('@')).collect())
    }
}

impl Apart {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What to give [`Engine::collect_apart`], once its settings are filled in.
    pub fn source(&self, adapter: Adapter) -> SourceSpec {
        SourceSpec {
            keep: self.engine.settings.keep,
            ..SourceSpec::new(&self.name, "gateway", adapter)
        }
    }

    pub async fn post(&self, record: Record) -> Result<()> {
        self.engine.post(&self.name, record).await.map(drop)
    }

    pub fn watch(&self) -> Watch {
        self.engine.store.watch([self.name.as_str()])
    }

    pub async fn cursor(&self) -> Result<Option<String>> {
        Ok(self.engine.store.source(&self.name).await?.cursor)
    }

    pub async fn set_cursor(&self, cursor: String) -> Result<()> {
        Ok(self.engine.store.set_cursor(&self.name, Some(cursor)).await?)
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        Ok(self.engine.store.backlogs(self.lanes()).await?.pop().unwrap_or_default())
    }

    /// Passes over all that waits.
    pub async fn skip(&self) -> Result<()> {
        Ok(self.engine.store.seek(self.lanes(), SeekTo::End).await?)
    }

    /// Up to `limit` of the oldest, for as long as `fits` takes them.
    pub async fn take(
        &self,
        limit: usize,
        fits: impl FnMut(&Message) -> bool + Clone + Send + Sync + 'static,
    ) -> Result<Taken> {
        let request = LeaseRequest {
            lanes: self.lanes(),
            limit,
            limit_per_source: limit,
            // The one reader's next connection should not have to wait for a lapse.
            duration: Duration::ZERO,
            max_deliveries: None,
            only: None,
            member: None,
            fence: None,
        };
        let mut lease = self.engine.store.lease(request, fits).await?;
        let mut raw = Vec::new();
        for message in &lease.messages {
            // One that has just been removed is counted as a loss by that.
            raw.extend(self.engine.store.raw(message.seq).await?);
        }
        let Backlog { unread, lost, .. } = lease.backlogs.pop().unwrap_or_default();
        Ok(Taken {
            raw,
            receipt: lease.receipt,
            is_all: unread <= lease.messages.len() as u64,
            lost,
        })
    }

    pub async fn acknowledge(&self, receipt: &str) -> Result<()> {
        let own = Within { sources: vec![self.name.clone()], consumers: None };
        Ok(self.engine.store.ack(receipt, Some(own)).await.map(drop)?)
    }

    fn lanes(&self) -> Vec<Lane> {
        vec![Lane { source: self.name.clone(), consumer: GATEWAY_CONSUMER.into() }]
    }
}
