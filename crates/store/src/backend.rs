//! What a database must supply for the store to run on it.

pub(crate) mod changes;
pub(crate) mod company;
pub(crate) mod condition;
pub(crate) mod copy;
pub(crate) mod lock;
#[cfg_attr(not(feature = "postgres"), path = "backend/no_postgres.rs")]
pub(crate) mod postgres;
pub(crate) mod sql;
pub(crate) mod sqlite;

use std::{collections::BTreeMap, path::Path, sync::Arc};

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Fence, Lock, Result, StoreError,
    backend::sql::{Row, Tx, Value},
    log::search::query::Expression,
};

/// A part of the store that one transaction at a time may change. List them in this order.
///
/// SQLite has one writer anyway. On PostgreSQL each is a lock, so that readers taking messages do
/// not wait for sources adding them.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Region {
    /// Messages, and the counters that number them.
    Log,
    /// Consumers, their positions and leases, and the job runs that hold those.
    Deliveries,
    Search,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Access {
    Read,
    /// A read that sees the search index too.
    Search,
    Write(&'static [Region]),
    /// A write to the deliveries of some consumers alone, which have a bit each. Others may share that bit.
    Deliver(u64),
    /// A write to the search index and its progress alone. It may read the rest.
    Index,
    /// A write that has the whole store to itself, and may take as long as it needs.
    Exclusive,
}

impl Access {
    #[cfg_attr(not(feature = "postgres"), expect(dead_code, reason = "SQLite has one writer"))]
    pub(crate) fn regions(self) -> &'static [Region] {
        match self {
            Self::Read | Self::Search | Self::Deliver(_) => &[],
            Self::Write(regions) => regions,
            Self::Index => &[Region::Search],
            Self::Exclusive => &[Region::Log, Region::Deliveries, Region::Search],
        }
    }
}

/// The body of a transaction. It runs on a thread that may block, and an error rolls it back.
pub(crate) type Work = Box<dyn FnOnce(&mut Tx) -> Result<()> + Send>;

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    async fn run(&self, access: Access, work: Work) -> Result<()>;

    /// Takes the lock unless a living holder, in any process, has it.
    async fn try_lock(&self, name: &str) -> Result<Option<Lock>>;

    async fn is_locked(&self, name: &str) -> Result<bool>;

    /// Returns when another process may have changed something. A false alarm is harmless.
    async fn stirred(&self);

    /// What works less well than it could, with the remedy.
    async fn shortcoming(&self) -> Option<&'static str> {
        None
    }

    /// Fails unless so many bytes of messages would leave room to read, acknowledge and clean up.
    fn check_room(&self, _bytes: u64) -> Result<()> {
        Ok(())
    }

    /// Returns a warning if the disk is nearly full.
    fn keep_a_reserve(&self) -> Option<String> {
        None
    }

    async fn backup(&self, to: &Path) -> Result<()>;

    /// Overwrites what the files still hold of deleted rows, as far as the database lets a client.
    async fn scrub(&self, scrub: Scrub) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scrub {
    /// Thorough only if that is quick.
    Usual,
    /// Also the copies that were left when rows moved, at the cost of writing the whole file again.
    Thorough,
}

impl dyn Backend {
    /// It runs as a task, so a caller that stops polling it holds no connection and no place in a queue.
    pub(crate) async fn transact<T: Send + 'static>(
        self: Arc<Self>,
        access: Access,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (send, receive) = oneshot::channel();
        let work = move |tx: &mut Tx| {
            // A caller that has gone away has no use for the value.
            drop(send.send(work(tx)?));
            Ok(())
        };
        AbortOnDropHandle::new(tokio::spawn(async move { self.run(access, Box::new(work)).await }))
            .await??;
        receive.await.map_err(|_| StoreError::Failed("a transaction gave no result".into()))
    }
}

/// One open transaction.
///
/// Statements number their parameters `$1`, `$2`. One parameter may be a list, written
/// `= ANY($n)`; the rows of such a statement come in no particular order.
pub(crate) trait Connection {
    /// Returns how many rows changed.
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64>;

    /// A write that need not be waited for. It may go with the next statement or the commit, and fail that.
    fn post(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.execute(sql, params).map(drop)
    }

    /// Gives each row of the result to `each`.
    fn scan(
        &mut self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<()>;

    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.scan(sql, params, &mut |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    /// Posts many rows as fast as the database can. `then` is an `ON CONFLICT` clause or empty.
    fn insert(&mut self, table: &str, columns: &str, rows: &[Vec<Value>], then: &str)
    -> Result<()>;

    /// The condition that `source` is `$1`, spelt so that `ORDER BY source, seq` is sure to walk
    /// that source's index rather than the whole log.
    fn source_is(&self) -> &'static str;

    /// Each of the tables that both back ends have, with its columns.
    fn tables(&mut self) -> Result<Vec<(String, Vec<String>)>>;

    /// Whether the lock is still ours, and will be until this transaction ends.
    fn holds(&mut self, fence: &Fence, now: Timestamp) -> Result<bool>;

    /// Tells other nodes, on commit, to look for changes.
    fn stir(&mut self) -> Result<()>;

    /// The table whose counter `indexed` is the seq up to which the search index is complete.
    fn index_counters(&self) -> &'static str;

    /// Adds messages to the search index, each as its seq and its words joined by spaces.
    fn index(&mut self, documents: &[(i64, String)]) -> Result<()>;

    fn unindex(&mut self, seqs: &[i64]) -> Result<()>;

    /// The last `limit` seqs before one that the index has for an expression, from the last back.
    fn matching(&mut self, expression: &Expression, before: i64, limit: usize) -> Result<Vec<i64>>;
}

/// Gathers rows of a table's name and a column's name into tables.
pub(crate) fn group_columns(rows: Vec<Row>) -> Result<Vec<(String, Vec<String>)>> {
    let mut tables = BTreeMap::<String, Vec<String>>::new();
    for mut row in rows {
        tables.entry(row.take()?).or_default().push(row.take()?);
    }
    Ok(tables.into_iter().collect())
}

/// At each start and each write, since a newer Tidings may migrate a store that this one has open.
pub(crate) fn check_format(
    place: impl std::fmt::Display,
    found: i64,
    migrations: usize,
) -> Result<()> {
    match migrations as i64 {
        known if found > known => Err(StoreError::Newer { place: place.to_string(), found, known }),
        _ => Ok(()),
    }
}
