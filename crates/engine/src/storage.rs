//! The store as other crates may have it: to open and to copy, and the types of what it holds.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use tidings_core::{Clock, Note};
use tidings_store::Store;
pub use tidings_store::{
    Cleanup, Conversation, DeliveryState, DropRow, HidesPath, JobRun, Keep, Lane, Message, Outline,
    PartOutline, Payer, PostgresUrl, Removed, Run, RunKey, RunStatus, RunTotals, SeekTo,
    SourceState, StoreError, Watch,
};

use crate::{Engine, Result};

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

/// What one part of Tidings remembers for itself, each note for a time of its own.
#[derive(Clone)]
pub struct Notebook {
    store: Store,
    owner: String,
}

impl Engine {
    /// No source's name starts with `@`, so this reaches none of their notes.
    pub fn notebook(&self, name: &str) -> Notebook {
        Notebook { store: self.store.clone(), owner: format!("@{name}") }
    }
}

impl Notebook {
    pub const FOR_GOOD: Duration = Duration::from_hours(100 * 365 * 24);

    /// The values of those of the keys that exist.
    pub async fn read(&self, keys: Vec<String>) -> Result<BTreeMap<String, String>> {
        Ok(self.store.notes(&self.owner, keys).await?)
    }

    pub async fn read_all(&self) -> Result<BTreeMap<String, String>> {
        Ok(self.store.notes_under(&self.owner, "", i32::MAX as usize).await?)
    }

    pub async fn write(&self, note: Note) -> Result<()> {
        Ok(self.store.save_notes(self.owner.clone(), vec![note]).await?)
    }

    /// Removes a note and returns its value, to one caller at most.
    pub async fn take(&self, key: String) -> Result<Option<String>> {
        Ok(self.store.take_note(&self.owner, key).await?)
    }
}
