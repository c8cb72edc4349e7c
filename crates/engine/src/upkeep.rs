//! The chores that any node may do: expiry and the search index.

use std::time::Duration;

use tidings_core::{text::count, time};
use tidings_store::{Cleanup, Removed, UnreadExpiry};

use crate::{Engine, Result, news, select::SYSTEM_SOURCE};

/// Lets messages gather, since indexing many at once costs little more than indexing one.
const INDEX_PAUSE: Duration = Duration::from_millis(500);

/// Another process may shorten the times, and the clock may be set.
const LOOK_AGAIN: Duration = Duration::from_mins(5);

impl Engine {
    /// Removes what has expired, by the times that the store holds, and tells of what was or is unread.
    pub async fn clean_up(&self, cleanup: Cleanup) -> Result<Removed> {
        let removed = self.store.clean_up(cleanup).await?;
        if removed.messages + removed.consumers > 0 {
            let (messages, consumers) = (
                count(removed.messages, "expired message"),
                count(removed.consumers, "idle consumer"),
            );
            tracing::info!("removed {messages} and {consumers}");
        }
        for unread @ UnreadExpiry { source, expired, expiring, notice, matters, .. } in
            &removed.unread
        {
            // Or news of expiring news would never end.
            let matters = *matters && source != SYSTEM_SOURCE;
            if matters && *expired > 0 {
                let news =
                    format!("{} of source {source} expired unread", count(*expired, "message"));
                self.announce(news::EXPIRED_UNREAD, source, news).await?;
            }
            if matters && *expiring > 0 {
                let (messages, time) = (count(*expiring, "unread message"), time::rough(*notice));
                let news = format!(
                    "{messages} of source {source} will expire in {time}, unless read or message_ttl_days is raised"
                );
                self.announce(news::EXPIRY_SOON, source, news).await?;
            }
            if *expiring > 0 {
                self.store.note_warning(unread).await?;
            }
        }
        Ok(removed)
    }

    /// Cleans up if that is due, unless another node is at it.
    pub async fn clean_up_if_due(&self) -> Result<()> {
        if self.store.cleanup_due_in().await?.is_zero()
            && let Some(lock) = self.store.try_lock("cleanup").await?
        {
            self.clean_up(Cleanup::Routine).await?;
            lock.release().await;
        }
        Ok(())
    }

    /// Returns only on an error.
    pub(crate) async fn keep_cleaning_up(&self) -> Result<()> {
        loop {
            self.clean_up_if_due().await?;
            self.store.end_leases_from_the_future().await?;
            self.store.keep_a_reserve();
            let wait = self.store.cleanup_due_in().await?.clamp(Duration::from_secs(1), LOOK_AGAIN);
            self.clock.sleep_until(time::after(self.clock.now(), wait)).await;
        }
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
