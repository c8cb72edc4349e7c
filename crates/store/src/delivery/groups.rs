//! Taking unread messages one group at a time, out of their order.
//!
//! A position cannot skip. So whatever it is moved past gets the row of a lapsed lease, and is unread
//! as before.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde_json::Value;
use tidings_core::{Metadata, time};

use super::reminders;
use crate::{
    Lane, LeaseRequest, Result, Store,
    backend::{
        Region,
        sql::{AnyOf, Tx, values},
    },
    delivery::{
        consumers::{self, Position},
        standing, taking,
    },
    log::messages,
};

/// How many of a source's unread messages a group is gathered from. It bounds the rows of those that
/// are passed over.
pub(super) const REACH: usize = 10_000;

/// An unread message, with just enough to tell its group.
#[derive(Debug, Clone, PartialEq)]
pub struct Waiting {
    pub seq: i64,
    pub source: String,
    pub quiet: bool,
    /// Whether it revises a message that has been dealt with.
    pub is_afterthought: bool,

    /// Its thread, or its value of the metadata key that was asked for. Null if it has none.
    pub value: Value,
    /// How many runs of a job have failed with it.
    pub failures: u32,
    /// The part of their batch that it has gone to, once that has been split.
    pub piece: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pick {
    /// A conversation: in one source, or with `None` in all the lanes.
    Thread {
        source: Option<String>,
        thread: String,
    },
    Seqs(Vec<i64>),
}

impl Pick {
    pub(super) fn seqs(&self, tx: &mut Tx, lanes: &[Lane], from: i64) -> Result<HashSet<i64>> {
        let (only, thread) = match self {
            Self::Seqs(seqs) => return Ok(seqs.iter().copied().collect()),
            Self::Thread { source, thread } => (source, thread),
        };
        let sql = "SELECT seq FROM messages WHERE source = $1 AND thread = $2 AND seq >= $3";
        let mut seqs = HashSet::new();
        for Lane { source, .. } in lanes {
            if only.as_ref().is_none_or(|only| only == source) {
                seqs.extend(tx.all::<i64>(sql, &values![source, thread, from])?);
            }
        }
        Ok(seqs)
    }
}

impl Store {
    /// What a lease could take, in order, without its content. With no `key`, each has its thread.
    pub async fn waiting(
        &self,
        request: LeaseRequest,
        key: Option<String>,
    ) -> Result<Vec<Waiting>> {
        self.read(move |tx| {
            let standings = standing::of(tx, &request.lanes)?; let seqs = taking::candidates(tx, &request, &standings)?.seqs;
            let column = if key.is_some() { "metadata" } else { "thread" };
            let sql =
                format!("SELECT seq, source, quiet, id, revision, {column} FROM messages WHERE seq = ANY($1)");
            let (mut found, failed) = (HashMap::new(), failed(tx, &request.lanes)?);
            // What has failed may be held back just now, and is still to be dealt with.
            let open = Vec::from_iter(seqs.iter().chain(failed.keys()).copied());
            let (mut originals, mut revisions) = (HashSet::new(), Vec::new());
            tx.db.scan(&sql, &values![AnyOf(&open)], &mut |mut row| {
                let (seq, source, quiet): (i64, String, _) = (row.take()?, row.take()?, row.take()?);
                let item = (source.clone(), row.take::<String>()?);
                match row.take::<u32>()? {
                    1 => drop(originals.insert(item)),
                    _ => revisions.push((seq, item)),
                }
                let value = match &key {
                    Some(key) => row.take::<Metadata>()?.remove(key).unwrap_or_default(),
                    None => row.take::<Option<String>>()?.into(),
                };
                let (failures, piece) = failed.get(&seq).copied().unwrap_or_default();
                found.insert(seq, Waiting { seq, source, quiet, is_afterthought: false, value, failures, piece });
                Ok(())
            })?;
            for (seq, item) in revisions {
                found.entry(seq).and_modify(|it| it.is_afterthought = !originals.contains(&item));
            }
            for seq in reminders::notes(tx, &request.lanes)?.into_keys() { found.entry(seq).and_modify(|it| (it.quiet, it.is_afterthought) = (false, false)); }
Ok(seqs.iter().filter_map(|seq| found.remove(seq)).collect())
        })
        .await
    }

    /// The messages in the lanes that a job has failed on, dead letters among them.
    pub async fn failed_on(&self, lanes: Vec<Lane>) -> Result<HashSet<i64>> {
        self.read(move |tx| Ok(failed(tx, &lanes)?.into_keys().collect())).await
    }

    /// Puts the pieces of failed batches together again, as one that has failed so often.
    pub async fn merge_pieces(&self, lanes: Vec<Lane>, failures: u32) -> Result<()> {
        let sql = "UPDATE deliveries SET piece = 0, failures = $3 WHERE consumer = $1 AND source = $2 AND piece IS NOT NULL";
        self.write(&[Region::Deliveries], move |tx| {
            lanes.iter().try_for_each(|lane| {
                tx.execute(sql, &values![lane.consumer, lane.source, failures]).map(drop)
            })
        })
        .await
    }

    /// Holds unread messages back, each for its own time. One that has none is marked as read.
    pub async fn put_off(
        &self,
        lanes: Vec<Lane>,
        messages: Vec<(Waiting, Option<Duration>)>,
    ) -> Result<()> {
        self.write(&[Region::Deliveries], move |tx| {
            let named: Vec<_> =
                messages.iter().map(|(message, _)| (&*message.source, message.seq)).collect();
            open_through(tx, &lanes, &named)?;
            let now = tx.now;
            for Lane { consumer, source } in &lanes {
                let mut by_wait: HashMap<Option<Duration>, Vec<i64>> = HashMap::new();
                for (message, wait) in
                    messages.iter().filter(|(message, _)| message.source == *source)
                {
                    by_wait.entry(*wait).or_default().push(message.seq);
                }
                // Not those that another reader has leased meanwhile.
                let which =
                    "WHERE consumer = $1 AND source = $2 AND seq = ANY($3) AND due_at <= $4";
                for (wait, seqs) in by_wait {
                    match wait.map(|wait| time::after(now, wait)) {
                        Some(due) => tx.execute(
                            &format!("UPDATE deliveries SET receipt = NULL, due_at = $5 {which}"),
                            &values![consumer, source, AnyOf(&seqs), now, due],
                        ),
                        None => tx.execute(
                            &format!("DELETE FROM deliveries {which}"),
                            &values![consumer, source, AnyOf(&seqs), now],
                        ),
                    }?;
                }
            }
            Ok(())
        })
        .await
    }
}

/// The failures and the piece of each message that a job has failed on, by seq.
fn failed(tx: &mut Tx, lanes: &[Lane]) -> Result<HashMap<i64, (u32, Option<i64>)>> {
    let sql = "SELECT seq, failures, piece FROM deliveries WHERE consumer = $1 AND source = $2 AND failures > 0";
    let mut failed = HashMap::new();
    for Lane { consumer, source } in lanes {
        failed.extend(tx.all::<(i64, (u32, Option<i64>))>(sql, &values![consumer, source])?);
    }
    Ok(failed)
}

/// Moves each lane's position past these messages, and leaves all that it passes unread.
pub(super) fn open_through(tx: &mut Tx, lanes: &[Lane], named: &[(&str, i64)]) -> Result<()> {
    let sql = "INSERT INTO deliveries (consumer, source, seq, urgency, due_at, tries, last_try)
        SELECT $1, source, seq, CASE quiet WHEN 0 THEN priority END, 0, 0, 0 FROM messages
        WHERE source = $2 AND seq > $3 AND seq <= $4";
    for (lane, position) in lanes.iter().zip(consumers::positions(tx, lanes)?) {
        let own = named.iter().filter(|(source, _)| *source == lane.source);
        if let Some(seq) = own.map(|&(_, seq)| seq).max().filter(|&seq| seq > position.seq) {
            tx.execute(sql, &values![lane.consumer, lane.source, position.seq, seq])?;
            let ordinal = messages::ordinal_at(tx, &lane.source, seq)?;
            consumers::save_positions(tx, &[(lane, Position { seq, ordinal, ..position })])?;
        }
    }
    Ok(())
}
