//! Everything that Tidings remembers, on SQLite or PostgreSQL.
//!
//! Each operation is written once, as a transaction in the SQL that both databases share. A back
//! end supplies only what differs: connections, migrations, locks, the search index and word of
//! other nodes' changes. Two implementations of every operation would have to be kept alike by
//! tests alone.
//!
//! This crate is internal, and its API may change in any release.

mod backend;
mod delivery;
mod documents;
mod error;
mod log;
mod retention;
mod tasks;
mod tokens;

use std::{path::Path, sync::Arc};

use tidings_core::Clock;

use self::backend::{
    Access, Backend, Region, changes::Changes, company::Company, condition::Condition, sql::Tx,
};
pub use self::{
    backend::{
        changes::Watch,
        lock::{Fence, Lock},
        postgres::PostgresUrl,
    },
    delivery::{
        claims::{Claim, LeftBehind},
        consumers::{Backlog, Consumer, DeliveryState, Lane, SeekTo},
        groups::{Pick, Waiting},
        jobs::{Backoff, JobRun, JobState, NewRun, RunEnd, RunStatus, Settling},
        leases::{DeadLetter, Within},
        taking::{Lease, LeaseRequest},
    },
    documents::{
        Archive,
        blocks::{Attachment, BLOCKS, Block},
        drafts::{Awaits, Draft},
        versions::{DocumentKey, Head, NewVersion, OutsideChange, Sighted, Version},
    },
    error::{Result, StoreError},
    log::{
        append::{Commit, CursorMove, NewMessage, Revises},
        browse::{Found, Window},
        drops::{DROP_HOOK, DropRow, Held, NewDrop},
        health::{Half, Health},
        messages::Message,
        parts::PartOutline,
        rewording::Reworded,
        runs::{Run, RunKey, RunTotals},
        search::{Passage, Query},
        sources::SourceState,
        threads::{Conversation, Thread},
        veil::{HidesPath, Veil},
    },
    retention::{
        cleanup::{Cleanup, Removed},
        erasure::Outline,
        expiry::UnreadExpiry,
        policy::{Keep, Policy, SourcePolicy},
        removal::Trimmed,
    },
    tasks::{
        held::{HeldTask, Hold},
        model_use::{ModelUse, Payer, Usage},
        outbox::{ACTION, HELD_ACTION, OutboxRow, Pending},
        queue::{Ending, Task, TaskQueue},
    },
    tokens::Token,
};

/// A handle on one store. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    changes: Arc<Changes>,
    company: Arc<Company>,
    condition: Arc<Condition>,
    veil: Option<Arc<Veil>>,
}

impl Store {
    /// Opens the SQLite database at `path`, creating or migrating it as needed.
    pub async fn sqlite(path: &Path, clock: Arc<dyn Clock>) -> Result<Self> {
        Ok(Self::new(Arc::new(backend::sqlite::Sqlite::open(path, clock).await?)))
    }

    /// Connects to a PostgreSQL database, creating or migrating its tables as needed.
    /// Leases and expiry follow the database's clock, unless a test passes its own.
    pub async fn postgres(url: &PostgresUrl, clock: Option<Arc<dyn Clock>>) -> Result<Self> {
        Ok(Self::new(backend::postgres::open(url, clock).await?))
    }

    fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            changes: Arc::new(Changes::start(backend.clone())),
            company: Arc::default(),
            condition: Arc::default(),
            veil: None,
            backend,
        }
    }

    /// Writes a consistent copy of the store to a new file.
    pub async fn backup(&self, to: &Path) -> Result<()> {
        self.backend.backup(to).await
    }

    /// What works less well than it could, with the remedy.
    pub async fn shortcoming(&self) -> Option<&'static str> {
        self.backend.shortcoming().await
    }

    /// Makes every process's writes to a SQLite store fail with this reason, or with `None` work again.
    pub async fn refuse_writes(&self, reason: Option<String>) -> Result<()> {
        self.write(&[], move |tx| backend::sqlite::refuse_writes(tx.db, reason.as_deref())).await
    }

    /// Runs `work` on one snapshot.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.backend.clone().transact(Access::Read, self.veiled(work)).await
    }

    fn veiled<T, W: FnOnce(&mut Tx) -> Result<T>>(
        &self,
        work: W,
    ) -> impl FnOnce(&mut Tx) -> Result<T> + use<T, W> {
        let veil = self.veil.clone();
        move |tx| {
            tx.veil = veil;
            work(tx)
        }
    }

    /// Runs `work` as one transaction, which is durable when this returns.
    async fn write<T: Send + 'static>(
        &self,
        regions: &'static [Region],
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write_as(Access::Write(regions), work).await
    }

    async fn write_as<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = |tx: &mut Tx| Ok((work(tx)?, tx.announced()));
        let written = self.backend.clone().transact(access, self.veiled(work)).await;
        self.condition.note(access, written.as_ref().err());
        let (value, announced) = written?;
        if announced {
            self.changes.look_now();
        }
        Ok(value)
    }
}
