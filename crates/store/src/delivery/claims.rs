//! Who reads which source: by a config's word, or by having polled it. A claim that is in use holds
//! up the expiry of what its consumer has not acknowledged.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use tidings_core::time;

use super::consumers::{self, Lane};
use super::skipped;
use crate::{
    Result, Store,
    backend::{
        Region,
        sql::{AnyOf, Tx, values},
    },
    log::messages,
};

/// How long after its last poll a consumer is in use.
const IN_USE_FOR: Duration = Duration::from_hours(90 * 24);
/// A poll's claim is renewed no more often than this, so an empty poll only reads.
const RENEWED_AFTER: Duration = Duration::from_hours(1);
const COLUMNS: &str = "consumer, source, claimant, is_job, has_left, used_at";
/// The claimant of what polls have claimed, and of the clients that the owner has connected.
const POLLS: &str = "";
const CLIENTS: &str = "@clients";

/// A lane that a config names. With an empty source it declares the consumer itself.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    pub lane: Lane,
    /// A job's is in use however long ago it last ran.
    pub is_job: bool,
}

/// A consumer that has left the config with messages unread, and that nobody has read as since.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeftBehind {
    pub consumer: String,
    pub unread: u64,
    pub first_seq: i64,
}

impl Store {
    /// Declares a consumer for good. If it is new, it has unread just what `like` has.
    pub async fn add_client(&self, name: &str, like: &str, sources: Vec<String>) -> Result<()> {
        let (name, like) = (name.to_owned(), like.to_owned());
        self.write(&[Region::Deliveries], move |tx| {
            if consumers::create(tx, &name)? {
                tx.execute("DELETE FROM positions WHERE consumer = $1", &values![name])?;
                let sql = "INSERT INTO positions (consumer, source, seq, ordinal, lost)
                    SELECT $1, source, seq, ordinal, 0 FROM positions WHERE consumer = $2";
                tx.execute(sql, &values![name, like])?;
                let sql = "INSERT INTO deliveries (consumer, source, seq, urgency, due_at, tries, last_try)
                    SELECT $1, source, seq, urgency, 0, 0, 0 FROM deliveries WHERE consumer = $2";
                tx.execute(sql, &values![name, like])?; skipped::note_start(tx, &name)?; }
            put(tx, &Lane { source: String::new(), consumer: name.clone() }, CLIENTS, false)?;
            let lanes = sources.into_iter().map(|source| Lane { source, consumer: name.clone() });
            renew(tx, &Vec::from_iter(lanes))?;
            mark_declared(tx)
        })
        .await
    }

    /// The lanes that have been polled, or in which something is leased or dead.
    pub async fn lanes_in_use(&self) -> Result<Vec<Lane>> {
        let sql = "SELECT source, consumer FROM claims WHERE claimant = '' UNION SELECT source, consumer FROM deliveries";
        self.read(move |tx| tx.all(sql, &[])).await
    }

    pub async fn left_behind(&self) -> Result<Vec<LeftBehind>> {
        let sql =
            "SELECT DISTINCT source, consumer FROM claims WHERE has_left = 1 ORDER BY consumer";
        self.read(move |tx| {
            let mut left = Vec::new();
            for lanes in tx.all::<Lane>(sql, &[])?.chunk_by(|a, b| a.consumer == b.consumer) {
                if let Some(first_seq) = first_unread(tx, lanes)? {
                    left.push(LeftBehind {
                        consumer: lanes[0].consumer.clone(),
                        unread: count_unread(tx, lanes)?,
                        first_seq,
                    });
                }
            }
            Ok(left)
        })
        .await
    }
}

fn declared(tx: &mut Tx, config: &str) -> Result<BTreeSet<Claim>> {
    let sql = "SELECT source, consumer, is_job FROM claims WHERE claimant = $1 AND has_left = 0";
    Ok(tx
        .all(sql, &values![config])?
        .into_iter()
        .map(|(lane, is_job)| Claim { lane, is_job })
        .collect())
}

pub(crate) fn are_declared(tx: &mut Tx, config: &str, claims: &[Claim]) -> Result<bool> {
    Ok(declared(tx, config)? == claims.iter().cloned().collect())
}

/// Makes these a config's claims. Those of other configs stand.
pub(crate) fn declare(tx: &mut Tx, config: &str, claims: &[Claim]) -> Result<()> {
    let (now, before) = (tx.now, declared(tx, config)?);
    tx.execute("DELETE FROM claims WHERE claimant = $1 AND has_left = 0", &values![config])?;
    for Claim { lane, is_job } in before {
        let has_left = claims.iter().all(|claim| claim.lane.consumer != lane.consumer);
        if has_left && count_unread(tx, std::slice::from_ref(&lane))? > 0 {
            // A job was in use until now.
            let used_at = if is_job { now } else { Timestamp::UNIX_EPOCH };
            let row = values![lane.consumer, lane.source, config, false, true, used_at];
            tx.db.insert("claims", COLUMNS, &[row.into()], "")?;
        }
    }
    for Claim { lane, is_job } in claims {
        consumers::create(tx, &lane.consumer)?;
        forget_leaving(tx, &lane.consumer)?;
        put(tx, lane, config, *is_job)?;
    }
    mark_declared(tx)
}

fn mark_declared(tx: &mut Tx) -> Result<()> {
    let (now, declared) =
        (tx.now, "SELECT consumer FROM claims WHERE claimant <> '' AND has_left = 0");
    let sql = format!(
        "UPDATE consumers SET declared = 0, last_seen_at = $1 WHERE declared = 1 AND name NOT IN ({declared})"
    );
    tx.execute(&sql, &values![now])?;
    tx.execute(&format!("UPDATE consumers SET declared = 1 WHERE name IN ({declared})"), &[])
        .map(drop)
}

fn put(tx: &mut Tx, lane: &Lane, claimant: &str, is_job: bool) -> Result<()> {
    let used_at = if claimant == POLLS { tx.now } else { Timestamp::UNIX_EPOCH };
    let row = values![lane.consumer, lane.source, claimant, is_job, false, used_at];
    let replace = "ON CONFLICT (consumer, source, claimant) DO UPDATE SET used_at = excluded.used_at WHERE claims.used_at < excluded.used_at";
    tx.db.insert("claims", COLUMNS, &[row.into()], replace)
}

pub(crate) fn forget_leaving(tx: &mut Tx, consumer: &str) -> Result<()> {
    tx.execute("DELETE FROM claims WHERE consumer = $1 AND has_left = 1", &values![consumer])
        .map(drop)
}

/// Whether polling these lanes would change no claim.
pub(crate) fn are_fresh(tx: &mut Tx, lanes: &[Lane]) -> Result<bool> {
    let since = time::before(tx.now, RENEWED_AFTER);
    let sql = "SELECT source, consumer, has_left FROM claims
        WHERE consumer = ANY($1) AND (has_left = 1 OR claimant = '' AND used_at > $2)";
    let rows: BTreeSet<(Lane, bool)> =
        tx.all(sql, &values![AnyOf(&consumers::consumers_of(lanes)), since])?.into_iter().collect();
    Ok(rows.iter().all(|(_, has_left)| !has_left)
        && lanes.iter().all(|lane| rows.contains(&(lane.clone(), false))))
}

pub(crate) fn renew(tx: &mut Tx, lanes: &[Lane]) -> Result<()> {
    consumers::consumers_of(lanes)
        .into_iter()
        .try_for_each(|consumer| forget_leaving(tx, consumer))?;
    lanes.iter().try_for_each(|lane| put(tx, lane, POLLS, false))
}

/// Lets those who poll claim a source that is added while they are away, if they will read it.
pub(crate) fn extend_to(tx: &mut Tx, source: &str) -> Result<()> {
    let sql = format!(
        "INSERT INTO claims ({COLUMNS}) SELECT consumer, $1, '', 0, 0, max(used_at) FROM claims WHERE claimant = ''
            AND (consumer IN (SELECT consumer FROM claims WHERE claimant <> '' AND source = $1)
                OR consumer NOT IN (SELECT consumer FROM claims WHERE claimant <> '' AND source <> ''))
        GROUP BY consumer ON CONFLICT DO NOTHING"
    );
    tx.execute(&sql, &values![source]).map(drop)
}

/// The lanes through a source that are in use at a time.
pub(crate) fn in_use(tx: &mut Tx, source: &str, at: Timestamp) -> Result<Vec<Lane>> {
    let sql = "SELECT DISTINCT source, consumer FROM claims WHERE source = $1 AND (is_job = 1 OR used_at > $2)";
    tx.all(sql, &values![source, time::before(at, IN_USE_FOR)])
}

pub(crate) fn in_use_or_not(tx: &mut Tx, source: &str) -> Result<Vec<Lane>> {
    tx.all("SELECT DISTINCT source, consumer FROM claims WHERE source = $1", &values![source])
}

/// The oldest message that has not been acknowledged in one of the lanes.
pub(crate) fn first_unread(tx: &mut Tx, lanes: &[Lane]) -> Result<Option<i64>> {
    let sql = "SELECT seq FROM deliveries WHERE consumer = $1 AND source = $2 ORDER BY seq LIMIT 1";
    let mut firsts = Vec::new();
    for (Lane { consumer, source }, position) in lanes.iter().zip(consumers::positions(tx, lanes)?)
    {
        firsts.extend(tx.first::<i64>(sql, &values![consumer, source])?);
        firsts.extend(messages::seqs_after(tx, source, position.seq, 1)?);
    }
    Ok(firsts.into_iter().min())
}

/// For each lane, how many of the messages up to a seq it has not acknowledged.
pub(crate) fn unread_through(tx: &mut Tx, lanes: &[Lane], seq: i64) -> Result<Vec<u64>> {
    let sql = "SELECT count(*) FROM deliveries WHERE consumer = $1 AND source = $2 AND seq <= $3";
    let mut counts = Vec::new();
    for (Lane { consumer, source }, position) in lanes.iter().zip(consumers::positions(tx, lanes)?)
    {
        let new = messages::ordinal_at(tx, source, seq)?.saturating_sub(position.ordinal);
        counts.push(new + tx.one::<u64>(sql, &values![consumer, source, seq])?);
    }
    Ok(counts)
}

fn count_unread(tx: &mut Tx, lanes: &[Lane]) -> Result<u64> {
    Ok(unread_through(tx, lanes, i64::MAX)?.iter().sum())
}
