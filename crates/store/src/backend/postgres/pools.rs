//! The connections: taking one, giving idle ones back to the server, and giving up on all after a cut.

use std::{
    fmt::Display,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use deadpool::managed::QueueMode;
use deadpool_postgres::{Manager, Object, Pool, PoolError};
use tidings_core::Clock;
use tokio::{
    sync::Notify,
    task::spawn_blocking,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_postgres::{Config, error::SqlState};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::sync::CancellationToken;

use super::{
    PostgresUrl,
    connection::{ServerTime, Session},
    pooler,
};
use crate::{
    Result, StoreError,
    backend::{Access, sql::Tx},
};

const POOL_SIZE: usize = 8;
const RESERVE_SIZE: usize = 2;
const IDLE_FOR: Duration = Duration::from_secs(3);
/// How long to wait for a connection, new or pooled.
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// A second longer than the server gives a statement, so it means that the server is cut off.
const SILENCE: Duration = Duration::from_secs(13);
const QUEUE_DEADLINE: Duration = Duration::from_secs(20);

/// What a transaction needs. The tasks that renew tenures share it.
pub(super) struct Database {
    pool: Pool,
    /// For renewing tenures alone, which must not wait behind transactions that are stuck.
    pub(super) reserve: Pool,
    /// A node queues at the server for each region only once. Were it to freeze with many queued,
    /// each would get the lock in turn and hold it until the server gave up on it.
    turns: [tokio::sync::Mutex<()>; 3],
    /// Cancelled to end the transactions on all connections that there are.
    era: Mutex<CancellationToken>,
    pub(super) retired: Arc<Notify>,
    pub(super) is_pooled: bool,
    pub(super) place: String,
    clock: Option<Arc<dyn Clock>>,
    time: Arc<ServerTime>,
}

impl Database {
    pub(super) async fn open(
        url: &PostgresUrl,
        tls: &MakeRustlsConnect,
        clock: Option<Arc<dyn Clock>>,
    ) -> Result<Arc<Self>> {
        let pool = |config: &Config, size| {
            // The newest is used again, so that the others fall idle.
            let pool = Pool::builder(Manager::new(config.clone(), tls.clone()))
                .max_size(size)
                .queue_mode(QueueMode::Lifo);
            pool.build().map_err(|error| StoreError::Failed(error.to_string()))
        };
        let marked = pooler::marked(url.config());
        let first = pool(&marked, POOL_SIZE)?;
        let is_pooled = async {
            match take(&first).await {
                Ok(client) => Ok(pooler::has_dropped_mark(&client).await?),
                Err(PoolError::Backend(error)) if pooler::refuses_mark(&error) => Ok(true),
                Err(error) => Err(unreachable(url, &error)),
            }
        };
        let late = |_| StoreError::Unavailable(format!("{url}: no connection in time"));
        let is_pooled = timeout(CONNECT_DEADLINE, is_pooled).await.map_err(late)??;
        let config = if is_pooled { url.config() } else { &marked };
        let database = Arc::new(Self {
            pool: if is_pooled { pool(config, POOL_SIZE)? } else { first },
            reserve: pool(config, RESERVE_SIZE)?,
            turns: Default::default(),
            era: Mutex::default(),
            retired: Arc::default(),
            is_pooled,
            place: url.to_string(),
            clock,
            time: Arc::default(),
        });
        tokio::spawn(close_idle(Arc::downgrade(&database)));
        Ok(database)
    }

    pub(super) async fn transact<T: Send + 'static>(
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
        let _turns = timeout(QUEUE_DEADLINE, queue)
            .await
            .map_err(|_| self.unavailable("too many writes are waiting"))?;
        self.transact_from(&self.pool, access, work).await
    }

    pub(super) async fn transact_from<T: Send + 'static>(
        &self,
        pool: &Pool,
        access: Access,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let client = timeout(CONNECT_DEADLINE, take(pool))
            .await
            .map_err(|_| self.unavailable("no connection in time"))?;
        let client = client.map_err(|error| unreachable(&self.place, &error))?;
        // The transaction's thread gives up when this future is dropped.
        let given_up = self.era.lock().unwrap_or_else(PoisonError::into_inner).child_token();
        let _give_up = given_up.clone().drop_guard();
        let heard_at = Arc::new(Mutex::new(Instant::now()));
        let (clock, time, is_pooled, hearing) =
            (self.clock.clone(), self.time.clone(), self.is_pooled, heard_at.clone());
        let mut transaction = spawn_blocking(move || {
            let mut session = Session::new(&client, is_pooled, given_up, &hearing);
            let outcome = session.transact(access, &time, clock.as_deref(), work);
            if !session.end() {
                drop(Object::take(client));
            }
            outcome
        });
        if matches!(access, Access::Exclusive) {
            return transaction.await?;
        }
        let deadline = || *heard_at.lock().unwrap_or_else(PoisonError::into_inner) + SILENCE;
        while Instant::now() < deadline() {
            if let Ok(outcome) = timeout_at(deadline(), &mut transaction).await {
                return outcome?;
            }
        }
        self.retire();
        Err(self.unavailable("no answer in time"))
    }

    /// What has cut one connection without a word has most likely cut them all.
    fn retire(&self) {
        self.keep_connections(|_| false);
        std::mem::take(&mut *self.era.lock().unwrap_or_else(PoisonError::into_inner)).cancel();
        self.retired.notify_waiters();
    }

    fn keep_connections(&self, keeps: fn(Duration) -> bool) {
        for pool in [&self.pool, &self.reserve] {
            pool.retain(|_, metrics| keeps(metrics.last_used()));
        }
    }

    fn unavailable(&self, problem: &str) -> StoreError {
        StoreError::Unavailable(format!("{}: {problem}", self.place))
    }
}

/// A server that is full soon has room, as do we once another transaction ends.
async fn take(pool: &Pool) -> Result<Object, PoolError> {
    let patient_until = Instant::now() + CONNECT_DEADLINE.mul_f32(0.8);
    loop {
        match pool.get().await {
            Err(PoolError::Backend(error))
                if error.code() == Some(&SqlState::TOO_MANY_CONNECTIONS)
                    && Instant::now() < patient_until =>
            {
                sleep(Duration::from_millis(100)).await;
            }
            taken => return taken,
        }
    }
}

async fn close_idle(database: Weak<Database>) {
    while database.upgrade().inspect(|it| it.keep_connections(|idle| idle < IDLE_FOR)).is_some() {
        sleep(IDLE_FOR / 2).await;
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
