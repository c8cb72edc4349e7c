//! Locks as tenures: rows that expire by the database's clock unless their holder renews them.
//!
//! A session's advisory lock would be simpler, but a frozen node keeps its session, and would keep
//! the lock with it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_core::time;
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep, timeout_at},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Database;
use crate::{
    Fence, Lock, Result,
    backend::{
        Access,
        lock::Grip,
        sql::{Tx, values},
    },
};

const LEASE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);

/// A tenure that ends later than this was timed by a clock that has since been set back.
const TOO_FAR: Duration = Duration::from_mins(1);

struct Tenure {
    lost: CancellationToken,
    /// Tells the keeper to give the tenure up.
    done: DropGuard,
    keeper: JoinHandle<()>,
}

pub(super) async fn take(database: Arc<Database>, name: &str) -> Result<Option<Lock>> {
    let (name, asked_at) = (name.to_owned(), Instant::now());
    let taken = database.transact(Access::Write(&[]), move |tx| {
        let (now, until) = (tx.now, time::after(tx.now, LEASE));
        // Looking first spares the many nodes that wait a write each time they ask.
        if is_held(tx, &name)? {
            return Ok(None);
        }
        let sql = "INSERT INTO locks (name, turn, expires_at) VALUES ($1, 1, $3)
            ON CONFLICT (name) DO UPDATE SET turn = locks.turn + 1, expires_at = $3
            WHERE locks.expires_at <= $2 OR locks.expires_at > $4 RETURNING turn";
        Ok(tx
            .first(sql, &values![name, now, until, time::after(now, TOO_FAR)])?
            .map(|turn| Fence { name, turn }))
    });
    let Some(fence) = taken.await? else { return Ok(None) };

    let (lost, done) = (CancellationToken::new(), CancellationToken::new());
    let (held, say_lost, is_done) = (fence.clone(), lost.clone(), done.clone());
    let keeper = tokio::spawn(async move {
        tokio::select! {
            () = renew_until_lost(&database, &held, asked_at) => say_lost.cancel(),
            () = is_done.cancelled() => {
                if let Err(error) = set_expiry(&database, &held, Duration::ZERO).await {
                    tracing::debug!("the lock on {} is left to expire: {error}", held.name);
                }
            }
        }
    });
    Ok(Some(Lock { fence, grip: Box::new(Tenure { lost, done: done.drop_guard(), keeper }) }))
}

pub(super) fn is_held(tx: &mut Tx, name: &str) -> Result<bool> {
    let (sql, now) = (
        "SELECT count(*) FROM locks WHERE name = $1 AND expires_at > $2 AND expires_at <= $3",
        tx.now,
    );
    tx.one(sql, &values![name, now, time::after(now, TOO_FAR)])
}

/// Counts from before each request, so this node gives up no later than the database does.
async fn renew_until_lost(database: &Database, fence: &Fence, mut renewed_at: Instant) {
    loop {
        let attempt = async {
            sleep(RENEW_EVERY).await;
            (Instant::now(), set_expiry(database, fence, LEASE).await)
        };
        match timeout_at(renewed_at + LEASE, attempt).await {
            Ok((asked_at, Ok(true))) => renewed_at = asked_at,
            Ok((_, Err(error))) => {
                tracing::debug!("cannot renew the lock on {}: {error}", fence.name)
            }
            Ok((_, Ok(false))) | Err(_) => {
                return tracing::warn!("this node lost its hold on {}", fence.name);
            }
        }
    }
}

/// Returns false if the tenure has already expired.
async fn set_expiry(database: &Database, fence: &Fence, from_now: Duration) -> Result<bool> {
    let fence = fence.clone();
    let set = database.transact_from(&database.reserve, Access::Write(&[]), move |tx| {
        let (now, until) = (tx.now, time::after(tx.now, from_now));
        let sql =
            "UPDATE locks SET expires_at = $4 WHERE name = $1 AND turn = $2 AND expires_at > $3";
        Ok(tx.execute(sql, &values![fence.name, fence.turn, now, until])? > 0)
    });
    set.await
}

#[async_trait]
impl Grip for Tenure {
    async fn lost(&self) {
        self.lost.cancelled().await;
    }

    async fn release(self: Box<Self>) {
        drop(self.done);
        if let Err(error) = self.keeper.await {
            tracing::warn!("a lock is left to expire: {error}");
        }
    }
}
