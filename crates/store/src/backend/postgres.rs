//! The PostgreSQL back end: a pool, advisory locks for regions, tenures for locks, and LISTEN.

mod connection;
mod listener;
mod pooler;
mod tenure;
mod url;

use std::{fmt::Display, path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use deadpool_postgres::{Manager, Object, Pool, PoolError};
use tidings_core::Clock;
use tokio::{sync::Mutex, task::spawn_blocking};
use tokio_postgres::Config;
use tokio_util::sync::CancellationToken;

pub use self::url::PostgresUrl;
use self::{connection::Session, listener::Listener};
use crate::{
    Lock, Result, StoreError,
    backend::{
        Access, Backend, Scrub, Work,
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
const POOL_SIZE: usize = 8;
const RESERVE_SIZE: usize = 2;
/// How long to wait for a connection, new or pooled.
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// Catches a server that has vanished without closing the connection.
const TRANSACTION_DEADLINE: Duration = Duration::from_secs(20);

pub(crate) struct Postgres {
    database: Arc<Database>,
    listener: Listener,
}

/// What a transaction needs. The tasks that renew tenures share it.
struct Database {
    pool: Pool,
    /// For renewing tenures alone, which must not wait behind transactions that are stuck.
    reserve: Pool,
    /// A node queues at the server for each region only once. Were it to freeze with many queued,
    /// each would get the lock in turn and hold it until the server gave up on it.
    turns: [Mutex<()>; 3],
    is_pooled: bool,
    place: String,
    clock: Option<Arc<dyn Clock>>,
}

impl Postgres {
    pub(crate) async fn open(url: &PostgresUrl, clock: Option<Arc<dyn Clock>>) -> Result<Self> {
        let tls = url.tls()?;
        let pool = |config: &Config, size| {
            let pool = Pool::builder(Manager::new(config.clone(), tls.clone())).max_size(size);
            pool.build().map_err(|error| StoreError::Failed(error.to_string()))
        };
        let marked = pool(&pooler::marked(url.config()), POOL_SIZE)?;
        let is_pooled = async {
            match marked.get().await {
                Ok(client) => Ok(pooler::has_dropped_mark(&client).await?),
                Err(PoolError::Backend(error)) if pooler::refuses_mark(&error) => Ok(true),
                Err(error) => Err(unreachable(url, &error)),
            }
        };
        let late = |_| StoreError::Unavailable(format!("{url}: no connection in time"));
        let is_pooled = tokio::time::timeout(CONNECT_DEADLINE, is_pooled).await.map_err(late)??;
        let database = Arc::new(Database {
            pool: if is_pooled { pool(url.config(), POOL_SIZE)? } else { marked },
            reserve: pool(url.config(), RESERVE_SIZE)?,
            turns: Default::default(),
            is_pooled,
            place: url.to_string(),
            clock,
        });

        let place = url.to_string();
        // Nearly every start finds nothing to do, and should not make the other nodes wait.
        if database.transact(Access::Read, version).await? != MIGRATIONS.len() as i64 {
            database.transact(Access::Exclusive, move |tx| migrate(tx, place)).await?;
        }
        Ok(Self { database, listener: Listener::new(url.config().clone(), tls, is_pooled) })
    }
}

impl Database {
    async fn transact<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let queue = async {
            let mut turns = Vec::new();
            for &region in access.regions() {
                turns.push(self.turns[region as usize].lock().await);
            }
            turns
        };
        let too_long =
            |_| StoreError::Unavailable(format!("{}: too many writes are waiting", self.place));
        let _turns = tokio::time::timeout(TRANSACTION_DEADLINE, queue).await.map_err(too_long)?;
        self.transact_from(&self.pool, access, work).await
    }

    async fn transact_from<T: Send + 'static>(
        &self,
        pool: &Pool,
        access: Access,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let unavailable =
            |problem: &str| StoreError::Unavailable(format!("{}: {problem}", self.place));
        let client = match tokio::time::timeout(CONNECT_DEADLINE, pool.get()).await {
            Ok(Ok(client)) => client,
            Ok(Err(error)) => return Err(unreachable(&self.place, &error)),
            Err(_) => return Err(unavailable("no connection in time")),
        };
        // The transaction's thread gives up when this future is dropped, by the caller or the deadline.
        let given_up = CancellationToken::new();
        let _give_up = given_up.clone().drop_guard();
        let (clock, is_pooled) = (self.clock.clone(), self.is_pooled);
        let transaction = spawn_blocking(move || {
            let mut session = Session::new(&client, is_pooled, given_up);
            let outcome = session.transact(access, clock.as_deref(), work);
            if !session.is_idle() {
                drop(Object::take(client));
            }
            outcome
        });
        let deadline =
            if matches!(access, Access::Exclusive) { Duration::MAX } else { TRANSACTION_DEADLINE };
        tokio::time::timeout(deadline, transaction)
            .await
            .map_err(|_| unavailable("no answer in time"))??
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

fn unreachable(place: impl Display, error: &PoolError) -> StoreError {
    let cause = match error {
        PoolError::Backend(error) => tidings_io::with_causes(error),
        other => other.to_string(),
    };
    let remedies = [
        (
            "UnknownIssuer",
            "add sslrootcert=FILE to the URL, with the certificate of the server's authority",
        ),
        (
            "not valid for name",
            "use the host that the certificate names, or sslmode=verify-ca with sslrootcert=FILE",
        ),
        ("client certificate", "add sslcert=FILE and sslkey=FILE to the URL"),
        ("does not support TLS", "add sslmode=disable to the URL, if the network can be trusted"),
    ];
    let remedy = remedies
        .into_iter()
        .find(|(sign, _)| cause.contains(sign))
        .map(|(_, remedy)| format!("; {remedy}"));
    StoreError::Unavailable(format!("{place}: {cause}{}", remedy.unwrap_or_default()))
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
    let (found, known) = (version(tx)?, MIGRATIONS.len() as i64);
    if found > known {
        return Err(StoreError::Newer { place, found, known });
    }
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
