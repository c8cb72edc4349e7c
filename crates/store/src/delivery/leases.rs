//! Leases: what has been handed out and not yet acknowledged.
//!
//! A position only moves forward, past whatever is handed out. Each such message has a row here
//! until it is acknowledged, and that row's state follows from the time alone:
//!
//! | `due_at`   | `last_try` | state       |
//! |------------|------------|-------------|
//! | to come    | either     | leased      |
//! | passed     | no         | unread      |
//! | passed     | yes        | dead letter |
//!
//! So nothing has to run for a lease to lapse. What is due at once has a `due_at` of 0, which no clock is behind.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tidings_core::time;

use super::reminders::IS_AWAKE;
use crate::{
    Fence, Lane, Result, Store,
    backend::{
        Access, Region,
        sql::{AnyOf, Tx, values},
    },
};

/// The leases that a caller may settle. A receipt that reaches outside them settles nothing.
#[derive(Debug, Clone)]
pub struct Within {
    pub sources: Vec<String>,
    /// Any if `None`.
    pub consumers: Option<Vec<String>>,
}

impl Within {
    fn has(&self, lane: &Lane) -> bool {
        self.sources.contains(&lane.source)
            && self.consumers.as_ref().is_none_or(|names| names.contains(&lane.consumer))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct DeadLetter {
    pub seq: i64,
    pub source: String,
    pub summary: String,
    pub deliveries: u32,
}

impl Store {
    /// Settles what the receipt still holds, lapsed or not, and returns how many that was.
    pub async fn ack(&self, receipt: &str, within: Option<Within>) -> Result<u64> {
        // It takes no lock: a lease that would take its messages again locks their rows first.
        let serve = async |store: Self, acks: Vec<(String, Option<Within>)>| {
            store.write_as(Access::Deliver(0), move |tx| settle_each(tx, &acks)).await
        };
        self.in_company(String::new(), (receipt.to_owned(), within), serve).await
    }

    /// Keeps a lease for `duration` from now.
    pub async fn extend(&self, receipt: &str, duration: Duration, fence: Fence) -> Result<()> {
        let receipt = receipt.to_owned();
        self.write(&[Region::Deliveries], move |tx| {
            tx.check(&fence)?;
            let due = time::after(tx.now, duration);
            tx.execute(
                "UPDATE deliveries SET due_at = $2 WHERE receipt = $1",
                &values![receipt, due],
            )
            .map(drop)
        })
        .await
    }

    /// Makes unread at once whatever [`Store::put_off`] is holding back in the lanes.
    pub async fn recall(&self, lanes: Vec<Lane>) -> Result<()> {
        self.write(&[Region::Deliveries], move |tx| {
            let sql = "UPDATE deliveries SET due_at = 0 WHERE consumer = $1 AND source = $2 AND receipt IS NULL AND reminder IS NULL";
            lanes.iter().try_for_each(|lane| tx.execute(sql, &values![lane.consumer, lane.source]).map(drop))
        })
        .await
    }

    /// Undoes a lease whose messages never reached their reader, even if it has been acknowledged.
    /// Each is given as its lane and its seq.
    pub async fn take_back(&self, receipt: String, mut handed: Vec<(Lane, i64)>) -> Result<()> {
        let sql = "INSERT INTO deliveries (consumer, source, seq, urgency, due_at, tries, last_try)
            SELECT $1, source, seq, CASE quiet WHEN 0 THEN priority END, 0, 0, 0 FROM messages WHERE seq = $2
                AND seq <= (SELECT seq FROM positions WHERE consumer = $1 AND source = messages.source)
            ON CONFLICT (consumer, source, seq) DO UPDATE SET due_at = 0, receipt = NULL, last_try = 0,
                tries = deliveries.tries - 1 WHERE deliveries.receipt = $3";
        handed.sort();
        self.write(&[Region::Deliveries], move |tx| {
            for (lane, seq) in &handed {
                tx.execute(sql, &values![lane.consumer, seq, receipt])?;
            }
            handed
                .chunk_by(|a, b| a.0 == b.0)
                .try_for_each(|of_one| tx.announce(&of_one[0].0.source))
        })
        .await
    }

    /// Ends the leases that were timed by a clock that has since been set back.
    pub async fn end_leases_from_the_future(&self) -> Result<()> {
        let stuck = move |tx: &mut Tx| {
            let horizon = tx.horizon();
            let sql = format!(
                "SELECT DISTINCT source FROM deliveries WHERE due_at > $1 AND {IS_AWAKE} ORDER BY source"
            );
            tx.all::<String>(&sql, &values![horizon])
        };
        if self.read(stuck).await?.is_empty() {
            return Ok(());
        }
        self.write(&[Region::Deliveries], move |tx| {
            let (now, horizon) = (tx.now, tx.horizon());
            stuck(tx)?.iter().try_for_each(|source| tx.announce(source))?;
            tx.execute(
                &format!("UPDATE deliveries SET due_at = $1 WHERE due_at > $2 AND {IS_AWAKE}"),
                &values![now, horizon],
            )
            .map(drop)
        })
        .await
    }

    /// The oldest `limit` dead letters in the lanes.
    pub async fn dead_letters(&self, lanes: Vec<Lane>, limit: usize) -> Result<Vec<DeadLetter>> {
        self.read(move |tx| {
            let now = tx.now;
            let sql = "SELECT d.seq, m.summary, d.tries FROM deliveries d JOIN messages m ON m.seq = d.seq
                WHERE d.consumer = $1 AND d.source = $2 AND d.last_try = 1 AND d.due_at <= $3
                ORDER BY d.seq LIMIT $4";
            let mut letters = Vec::new();
            for Lane { consumer, source } in &lanes {
                for (seq, summary, deliveries) in tx.all(sql, &values![consumer, source, now, limit])? {
                    letters.push(DeadLetter { seq, source: source.clone(), summary, deliveries });
                }
            }
            letters.sort_by_key(|letter| letter.seq);
            letters.truncate(limit);
            Ok(letters)
        })
        .await
    }

    /// Makes dead letters unread again, all of them or one, and returns how many.
    pub async fn retry_dead(&self, mut lanes: Vec<Lane>, seq: Option<i64>) -> Result<u64> {
        lanes.sort();
        self.write(&[Region::Deliveries], move |tx| {
            let now = tx.now;
            let sql = "UPDATE deliveries SET tries = 0, last_try = 0, receipt = NULL, failures = 0, piece = NULL
                WHERE consumer = $1 AND source = $2 AND last_try = 1 AND due_at <= $3
                    AND seq = coalesce($4, seq)";
            let mut retried = 0;
            for Lane { consumer, source } in &lanes {
                retried += tx.execute(sql, &values![consumer, source, now, seq])?;
                tx.announce(source)?;
            }
            Ok(retried)
        })
        .await
    }
}

fn settle_each(tx: &mut Tx, acks: &[(String, Option<Within>)]) -> Result<Vec<u64>> {
    let bounded = Vec::from_iter(
        acks.iter().filter(|(_, within)| within.is_some()).map(|(receipt, _)| receipt),
    );
    let sql = "SELECT DISTINCT receipt, source, consumer FROM deliveries WHERE receipt = ANY($1)";
    let reached: Vec<(String, Lane)> =
        if bounded.is_empty() { Vec::new() } else { tx.all(sql, &values![AnyOf(&bounded)])? };
    let is_allowed = |(receipt, within): &(String, Option<Within>)| {
        within
            .as_ref()
            .is_none_or(|within| reached.iter().all(|(of, lane)| of != receipt || within.has(lane)))
    };
    let allowed =
        Vec::from_iter(acks.iter().filter(|ack| is_allowed(ack)).map(|(receipt, _)| receipt));
    let mut settled: Vec<String> = tx.all(
        "DELETE FROM deliveries WHERE receipt = ANY($1) RETURNING receipt",
        &values![AnyOf(&allowed)],
    )?;
    Ok(acks
        .iter()
        .map(|ack| {
            settled.extract_if(.., |receipt| *receipt == ack.0 && is_allowed(ack)).count() as u64
        })
        .collect())
}

pub(crate) fn settle(tx: &mut Tx, receipt: &str) -> Result<u64> {
    tx.execute("DELETE FROM deliveries WHERE receipt = $1", &values![receipt])
}

pub(crate) fn give_back(tx: &mut Tx, receipt: &str) -> Result<()> {
    announce_sources(tx, receipt)?;
    tx.execute("UPDATE deliveries SET due_at = 0 WHERE receipt = $1", &values![receipt]).map(drop)
}

fn announce_sources(tx: &mut Tx, receipt: &str) -> Result<()> {
    let sql = "SELECT DISTINCT source FROM deliveries WHERE receipt = $1 ORDER BY source";
    tx.all::<String>(sql, &values![receipt])?.iter().try_for_each(|source| tx.announce(source))
}
