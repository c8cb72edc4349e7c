//! What a poll has handed out, until it is known whether the reply reached its reader.

use std::sync::Arc;

use tidings_store::{Lane, Result, Store};
use tokio::runtime::Handle;

use crate::news::Telling;

/// To be settled when it is known what became of the reply. Dropping it returns the messages.
#[must_use]
pub struct Unconfirmed {
    handed: Arc<Handed>,
    is_settled: bool,
}

/// The messages of a plain poll, and the news that any poll has told.
pub struct Handed {
    pub(super) store: Store,
    pub(super) receipt: String,
    /// Each as its lane and its seq.
    pub(super) messages: Vec<(Lane, i64)>,
    pub(super) telling: Option<Telling>,
}

impl Handed {
    /// `None` if there is nothing to confirm.
    pub(super) fn unconfirmed(self) -> Option<Unconfirmed> {
        let is_something = !self.messages.is_empty() || self.telling.is_some();
        is_something.then(|| Unconfirmed { handed: Arc::new(self), is_settled: false })
    }

    /// Makes it all unread again, even after it has been acknowledged.
    pub async fn take_back(&self) {
        let taken = async {
            self.store.take_back(self.receipt.clone(), self.messages.clone()).await?;
            self.tell(|telling| telling.from).await
        };
        if let Err(error) = taken.await {
            tracing::warn!("a poll whose reply was not read could not be undone: {error}");
        }
    }

    async fn acknowledge(&self) -> Result<()> {
        if !self.messages.is_empty() {
            self.store.ack(&self.receipt, None).await?;
        }
        self.tell(|telling| telling.to).await
    }

    async fn tell(&self, seq: fn(&Telling) -> i64) -> Result<()> {
        let Some(telling) = &self.telling else { return Ok(()) };
        self.store.set_told(telling.consumer.clone(), seq(telling)).await
    }
}

impl Unconfirmed {
    /// For a door that may learn only later that the reply was not read.
    pub fn handed(&self) -> Arc<Handed> {
        self.handed.clone()
    }

    /// Acknowledges the messages if their reply was written out, and returns them at once if not.
    pub async fn settle(mut self, written: bool) {
        self.is_settled = true;
        if !written {
            self.handed.take_back().await;
        } else if let Err(error) = self.handed.acknowledge().await {
            tracing::warn!("a poll was not settled, so its messages will come again: {error}");
        }
    }
}

impl Drop for Unconfirmed {
    fn drop(&mut self) {
        // If this never runs, the lease lapses by itself.
        if let (false, Ok(runtime), handed) =
            (self.is_settled, Handle::try_current(), self.handed())
        {
            runtime.spawn(async move { handed.take_back().await });
        }
    }
}
