//! The store as other crates may have it: to open and to copy, and the types of what it holds.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use tidings_core::Clock;
use tidings_store::Store;
pub use tidings_store::{
    Cleanup, Conversation, DeadLetter, DeliveryState, DropRow, HidesPath, JobRun, Keep, Lane,
    Message, Outline, PartOutline, Payer, PostgresUrl, Removed, Run, RunKey, RunStatus, RunTotals,
    SeekTo, SourceState, StoreError, Watch,
};

use crate::Result;

/// What the documents keep, and the handle that reaches only that.
pub mod archive {
    pub use tidings_store::{
        Archive, Awaits, BLOCKS, Block, DocumentKey, Draft, Head, Lock, NewVersion, OutsideChange,
        Sighted, Version,
    };
}

/// An open store, on which engines can be started.
#[derive(Clone)]
pub struct Storage(pub(crate) Store);

impl From<Store> for Storage {
    fn from(store: Store) -> Self {
        Self(store)
    }
}

impl Storage {
    pub async fn sqlite(path: &Path, clock: Arc<dyn Clock>) -> Result<Self> {
        Ok(Self(Store::sqlite(path, clock).await?))
    }

    pub async fn postgres(url: &PostgresUrl) -> Result<Self> {
        Ok(Self(Store::postgres(url, None).await?))
    }

    pub fn archive(&self) -> archive::Archive {
        self.0.archive()
    }

    pub async fn rows(&self) -> Result<u64> {
        Ok(self.0.row_counts().await?.values().sum())
    }

    /// Copies it into an empty store, and returns the rows of each table. `progress` is told of each
    /// number of rows written.
    pub async fn copy_to(
        &self,
        target: &Self,
        progress: impl Fn(u64) + Send + 'static,
    ) -> Result<BTreeMap<String, u64>> {
        Ok(self.0.copy_to(&target.0, progress).await?)
    }

    /// Makes every process's writes to a SQLite store fail with this reason, or with `None` work again.
    pub async fn refuse_writes(&self, reason: Option<String>) -> Result<()> {
        Ok(self.0.refuse_writes(reason).await?)
    }

    /// Indexes a few more messages, and returns how many still wait.
    pub async fn index_some(&self) -> Result<u64> {
        Ok(self.0.index_some().await?)
    }

    /// The seq of the newest message ever stored.
    pub async fn head(&self) -> Result<i64> {
        Ok(self.0.head().await?)
    }
}
