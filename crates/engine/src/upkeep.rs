//! The chores that any node may do: expiry and the search index.

use std::time::Duration;

use tidings_core::text::count;
use tidings_store::{Removed, Retention};

use crate::{Engine, Result};

/// Lets messages gather, since indexing many at once costs little more than indexing one.
const INDEX_PAUSE: Duration = Duration::from_millis(500);

impl Engine {
    /// Removes what has expired.
    pub async fn clean_up(&self) -> Result<Removed> {
        let removed = self.store.clean_up(self.settings.retention).await?;
        if removed != Removed::default() {
            tracing::info!(
                "removed {} and {}",
                count(removed.messages, "expired message"),
                count(removed.consumers, "idle consumer")
            );
        }
        Ok(removed)
    }

    /// Cleans up if no node has for a day, or for the shorter of the TTLs if that is less.
    /// Returns how long until it is due again.
    pub async fn clean_up_if_due(&self) -> Result<Duration> {
        let Retention { messages, consumers } = self.settings.retention;
        let interval =
            Duration::from_hours(24).min(messages).min(consumers).max(Duration::from_secs(1));
        let wait = interval.saturating_sub(self.store.since_cleanup().await?);
        if !wait.is_zero() {
            return Ok(wait);
        }
        if let Some(lock) = self.store.try_lock("cleanup").await? {
            self.clean_up().await?;
            lock.release().await;
        }
        Ok(interval)
    }

    /// Keeps the search index up with the log. Returns only on an error.
    pub(crate) async fn keep_indexing(&self) -> Result<()> {
        let mut watch =
            self.store.watch(self.settings.sources.iter().map(|source| source.name.as_str()));
        loop {
            while self.store.index_some().await? > 0 {}
            watch.changed().await;
            tokio::time::sleep(INDEX_PAUSE).await;
        }
    }
}
