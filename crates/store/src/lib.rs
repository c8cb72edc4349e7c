//! Everything that Tidings remembers, on SQLite or PostgreSQL.
//!
//! Each operation is written once, as a transaction in the SQL that both databases share. A back
//! end supplies only what differs: connections, migrations, locks, the search index and word of
//! other nodes' changes. Two implementations of every operation would have to be kept alike by
//! tests alone.
//!
//! This crate is internal, and its API may change in any release.

mod append;
mod backend;
mod blocks;
mod changes;
mod company;
mod consumers;
mod copy;
mod deliveries;
mod documents;
mod drops;
mod error;
mod expiry;
mod health;
mod held;
mod jobs;
mod lock;
mod messages;
mod model_tasks;
mod model_use;
mod notes;
mod postgres;
mod runs;
mod search;
mod sources;
mod sql;
mod sqlite;
mod tokens;

use std::{path::Path, sync::Arc};

use tidings_core::Clock;

pub use self::{
    append::{Commit, CursorMove, NewMessage},
    blocks::{Attachment, BLOCKS, Block},
    changes::Watch,
    consumers::{Backlog, Consumer, Lane, SeekTo, Standing},
    deliveries::{DeadLetter, Lease, LeaseRequest, Within},
    documents::{DocumentKey, Head, NewVersion, OutsideChange, Sighted, Version},
    drops::{DropNotice, QueuedDrops},
    error::{Result, StoreError},
    expiry::{Removed, Retention},
    health::{Health, Part},
    held::{HeldEdit, Hold},
    jobs::{Backoff, JobRun, JobState, NewRun, RunEnd, RunStatus},
    lock::{Fence, Lock},
    messages::{Found, Message, Window},
    model_tasks::{ModelTask, Reworded, TaskEnd, TaskKind},
    model_use::{ModelUse, Payer},
    postgres::PostgresUrl,
    runs::{Run, RunKey, RunTotals},
    search::Query,
    sources::SourceState,
    tokens::Token,
};
use self::{
    backend::{Access, Backend, Scope},
    changes::Changes,
    company::Company,
    sql::Tx,
};

/// A handle on one store. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    changes: Arc<Changes>,
    company: Arc<Company>,
}

impl Store {
    /// Opens the SQLite database at `path`, creating or migrating it as needed.
    pub async fn sqlite(path: &Path, clock: Arc<dyn Clock>) -> Result<Self> {
        Ok(Self::new(Arc::new(sqlite::Sqlite::open(path, clock).await?)))
    }

    /// Connects to a PostgreSQL database, creating or migrating its tables as needed.
    /// Leases and expiry follow the database's clock, unless a test passes its own.
    pub async fn postgres(url: &PostgresUrl, clock: Option<Arc<dyn Clock>>) -> Result<Self> {
        Ok(Self::new(Arc::new(postgres::Postgres::open(url, clock).await?)))
    }

    fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            changes: Arc::new(Changes::start(backend.clone())),
            company: Arc::default(),
            backend,
        }
    }

    /// Writes a consistent copy of the store to a new file.
    pub async fn backup(&self, to: &Path) -> Result<()> {
        self.backend.backup(to).await
    }

    /// Runs `work` on one snapshot.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.backend.clone().transact(Access::Read, work).await
    }

    /// Runs `work` as one transaction, which is durable when this returns.
    async fn write<T: Send + 'static>(
        &self,
        scopes: &'static [Scope],
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = |tx: &mut Tx| Ok((work(tx)?, tx.announced()));
        let (value, announced) = self.backend.clone().transact(Access::Write(scopes), work).await?;
        if announced {
            self.changes.look_now();
        }
        Ok(value)
    }
}
