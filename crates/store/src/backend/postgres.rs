//! The PostgreSQL back end: a pool, advisory locks for regions, tenures for locks, and LISTEN.

mod connection;
mod listener;
mod pooler;
mod pools;
mod tenure;
mod url;
mod values;

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use tidings_core::Clock;

pub use self::url::PostgresUrl;
use self::{listener::Listener, pools::Database};
use crate::{
    Lock, Result, StoreError,
    backend::{
        Access, Backend, Scrub, Work, check_format,
        sql::{Tx, values},
    },
};

const MIGRATIONS: &[&str] = &[
    include_str!("postgres/migrations/0001_inbox.sql"),
    include_str!("postgres/migrations/0002_documents.sql"),
    include_str!("postgres/migrations/0003_notes.sql"),
    include_str!("postgres/migrations/0004_models.sql"),
    include_str!("postgres/migrations/0005_recent_edits.sql"),
    include_str!("postgres/migrations/0006_search_mends.sql"),
    include_str!("postgres/migrations/0007_tasks_and_threads.sql"),
    include_str!("postgres/migrations/0008_retention.sql"),
    include_str!("postgres/migrations/0009_conversations.sql"),
    include_str!("postgres/migrations/0010_outbox.sql"),
    include_str!("postgres/migrations/0011_readers.sql"),
];
pub(crate) struct Postgres {
    database: Arc<Database>,
    listener: Listener,
}

impl Postgres {
    pub(crate) async fn open(url: &PostgresUrl, clock: Option<Arc<dyn Clock>>) -> Result<Self> {
        let tls = url.tls()?;
        let database = Database::open(url, &tls, clock).await?;
        let place = url.to_string();
        // Nearly every start finds nothing to do, and should not make the other nodes wait.
        if database.transact(Access::Read, version).await? != MIGRATIONS.len() as i64 {
            database.transact(Access::Exclusive, move |tx| migrate(tx, place)).await?;
        }
        let listener =
            Listener::new(url.config().clone(), tls, database.is_pooled, database.retired.clone());
        Ok(Self { database, listener })
    }
}

#[async_trait]
impl Backend for Postgres {
    async fn run(&self, access: Access, work: Work) -> Result<()> {
        self.database.transact(access, work).await
    }

    async fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        tenure::take(self.database.clone(), name).await
    }

    async fn is_locked(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        self.database.transact(Access::Read, move |tx| tenure::is_held(tx, &name)).await
    }

    async fn stirred(&self) {
        self.listener.stirred().await;
    }

    async fn shortcoming(&self) -> Option<&'static str> {
        self.listener.is_deaf().await.then_some(listener::DEAF)
    }

    /// Its own vacuum frees dead rows, and its WAL is not ours.
    async fn scrub(&self, _: Scrub) -> Result<()> {
        Ok(())
    }

    async fn backup(&self, _: &Path) -> Result<()> {
        Err(StoreError::Failed(format!(
            "{} is PostgreSQL; back it up with pg_dump",
            self.database.place
        )))
    }
}

fn version(tx: &mut Tx) -> Result<i64> {
    // Not `to_regclass`, whose cache can miss a table that was made while we waited for the lock.
    let sql = "SELECT count(*) FROM pg_tables WHERE tablename = 'schema_version' AND schemaname = current_schema()";
    if tx.one::<i64>(sql, &[])? == 0 {
        return Ok(0);
    }
    tx.one("SELECT coalesce(max(version), 0) FROM schema_version", &[])
}

/// Nodes that start together queue for the exclusive lock, and all but the first find it done.
fn migrate(tx: &mut Tx, place: String) -> Result<()> {
    let found = version(tx)?;
    check_format(&place, found, MIGRATIONS.len())?;
    tx.execute("CREATE TABLE IF NOT EXISTS schema_version (version BIGINT PRIMARY KEY)", &[])?;
    for (version, sql) in (1i64..).zip(MIGRATIONS).filter(|&(version, _)| version > found) {
        tx.execute(&format!("DO $migration$ BEGIN {sql} END $migration$"), &[])?;
        tx.execute("INSERT INTO schema_version VALUES ($1)", &values![version])?;
    }
    Ok(())
}

pub(crate) async fn open(
    url: &PostgresUrl,
    clock: Option<Arc<dyn Clock>>,
) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Postgres::open(url, clock).await?))
}
