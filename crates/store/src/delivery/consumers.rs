//! Consumers, their positions, and what waits for them.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use tidings_core::{Metadata, Priority, time};

use super::reminders::IS_AWAKE;
use super::{claims, skipped, standing};
use crate::{
    Message, Result, SourceState, Store,
    backend::{
        Region,
        sql::{AnyOf, Tx, columns, values},
    },
    log::messages,
};

/// A consumer's `last_seen_at` is rewritten no more often than this, so an empty poll only reads.
const SEEN_SLACK: Duration = Duration::from_mins(1);
/// Holds for a row of `deliveries` that is a dead letter at the time `$4`.
const IS_DEAD: &str = "(last_try = 1 AND due_at <= $4)";

/// One consumer's way through one source.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane {
    pub source: String,
    pub consumer: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consumer {
    pub name: String,
    /// Named by the config, and so never expiring.
    pub declared: bool,
    pub last_seen_at: Timestamp,
    /// The job run or client that last read as it.
    pub last_reader: Option<String>,
    pub read_at: Option<Timestamp>,
}
columns!(Consumer: name, declared, last_seen_at, last_reader, read_at);

/// What waits in one lane.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Backlog {
    /// The seq up to which messages have been handed out.
    pub position: i64,
    /// What a poll would get: new messages and lapsed leases.
    pub unread: u64,
    pub leased: u64,
    pub dead: u64,
    /// How many of those that are unread or leased a job has failed on.
    pub failed: u64,
    /// Messages that expired unread since the consumer was last told.
    pub lost: u64,
    /// The highest priority among the unread messages that may wake an agent.
    pub urgency: Option<Priority>,
    /// How soon a lease lapses, making its messages unread again.
    pub next_lapse: Option<Duration>,
}

/// Where the next poll begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SeekTo {
    Start,
    End,
    /// At this message.
    Seq(i64),
}

impl SeekTo {
    fn last_passed(self, head: i64) -> i64 {
        match self {
            Self::Start => 0,
            Self::End => head,
            Self::Seq(seq) => seq.saturating_sub(1).clamp(0, head),
        }
    }
}

impl std::str::FromStr for SeekTo {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "start" => Ok(Self::Start),
            "end" => Ok(Self::End),
            seq => seq.parse().map(Self::Seq).map_err(|_| "it must be start, end or a seq".into()),
        }
    }
}

/// How far one message has got in one lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryState {
    Unread,
    Leased,
    Dead,
    Acknowledged,
    /// Its consumer began or was moved beyond it.
    Skipped,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) seq: i64,
    pub(crate) ordinal: u64,
    pub(crate) lost: u64,
}
columns!(Position: seq, ordinal, lost);

impl Store {
    /// Notes that a consumer has been heard from, and that it `polls` these lanes. Returns whether it was
    /// created, at the head of the log.
    pub async fn greet(
        &self,
        name: &str,
        reader: Option<String>,
        polls: Vec<Lane>,
    ) -> Result<bool> {
        let name = name.to_owned();
        let (sought, reading, polling) = (name.clone(), reader.clone(), polls.clone());
        let noted = self.read_in_company(
            format!("has greeted {:?}", (&name, &reader, &polls)),
            move |tx| {
                let sql = format!("SELECT {} FROM consumers WHERE name = $1", Consumer::COLUMNS);
                Ok(tx.first::<Consumer>(&sql, &values![sought])?.is_some_and(|known| {
                    let noted_at =
                        if reading.is_some() { known.read_at } else { Some(known.last_seen_at) };
                    noted_at.is_some_and(|at| time::between(at, tx.now) < SEEN_SLACK)
                        && (reading.is_none() || reading == known.last_reader)
                }) && claims::are_fresh(tx, &polling)?)
            },
        );
        if noted.await? {
            return Ok(false);
        }
        self.write(&[Region::Deliveries], move |tx| {
            let created = create(tx, &name)?;
            touch(tx, &name, reader.as_deref())?;
            claims::renew(tx, &polls)?;
            Ok(created)
        })
        .await
    }

    /// The first `limit` messages of a source that a consumer has not been told of.
    pub async fn untold(
        &self,
        consumer: &str,
        source: &'static str,
        limit: usize,
    ) -> Result<Vec<Message>> {
        let consumer = consumer.to_owned();
        let sql = "SELECT told_seq FROM consumers c JOIN sources s ON head_seq > told_seq WHERE c.name = $1 AND s.name = $2";
        self.read_in_company(format!("untold {:?}", (&consumer, source, limit)), move |tx| {
            let Some(told) = tx.first(sql, &values![consumer, source])? else {
                return Ok(Vec::new());
            };
            let seqs = messages::seqs_after(tx, source, told, limit)?;
            messages::load(tx, &seqs, |_| true)
        })
        .await
    }

    pub async fn set_told(&self, consumer: String, seq: i64) -> Result<()> {
        let sql = "UPDATE consumers SET told_seq = $2 WHERE name = $1";
        self.write(&[Region::Deliveries], move |tx| {
            tx.execute(sql, &values![consumer, seq]).map(drop)
        })
        .await
    }

    /// Every consumer, by name.
    pub async fn consumers(&self) -> Result<Vec<Consumer>> {
        let sql = format!("SELECT {} FROM consumers ORDER BY name", Consumer::COLUMNS);
        self.read(move |tx| tx.all(&sql, &[])).await
    }

    /// What waits in each lane, in the order given.
    pub async fn backlogs(&self, lanes: Vec<Lane>) -> Result<Vec<Backlog>> {
        self.read_in_company(format!("backlogs {lanes:?}"), move |tx| {
            standing::backlogs(tx, &lanes)
        })
        .await
    }

    /// How far a message has got in each lane, in the order given.
    pub async fn delivery_states(&self, lanes: Vec<Lane>, seq: i64) -> Result<Vec<DeliveryState>> {
        let sql = "SELECT due_at, last_try FROM deliveries WHERE consumer = $1 AND source = $2 AND seq = $3";
        self.read(move |tx| {
            let mut delivery_states = Vec::new();
            for (position, lane) in positions(tx, &lanes)?.iter().zip(&lanes) {
                let Lane { source, consumer } = lane;
                let delivery: Option<(Timestamp, bool)> =
                    tx.first(sql, &values![consumer, source, seq])?;
                delivery_states.push(match delivery {
                    Some((due_at, _)) if due_at > tx.now => DeliveryState::Leased,
                    Some((_, true)) => DeliveryState::Dead,
                    None if skipped::has_skipped(tx, lane, seq)? => DeliveryState::Skipped,
                    None if seq <= position.seq => DeliveryState::Acknowledged,
                    _ => DeliveryState::Unread,
                });
            }
            Ok(delivery_states)
        })
        .await
    }

    /// The metadata of a lane's newest unread messages of one type, of those that may wake.
    /// It looks through what is unread, and never through the rest of the log.
    pub async fn waking_metadata(
        &self,
        lane: Lane,
        record_type: &'static str,
        limit: usize,
    ) -> Result<Vec<Metadata>> {
        self.read(move |tx| {
            let Lane { consumer, source } = &lane;
            let position = positions(tx, std::slice::from_ref(&lane))?.pop().unwrap_or_default();
            let new = "SELECT metadata FROM messages
                WHERE source = $1 AND seq > $2 AND record_type = $3 AND quiet = 0
                ORDER BY seq DESC LIMIT $4";
            let lapsed = "SELECT m.metadata FROM deliveries d JOIN messages m ON m.seq = d.seq
                WHERE d.consumer = $1 AND d.source = $2 AND d.due_at <= $3 AND d.last_try = 0
                    AND m.record_type = $4 AND m.quiet = 0
                ORDER BY d.seq DESC LIMIT $5";
            let now = tx.now;
            let mut found = tx.all(new, &values![source, position.seq, record_type, limit])?;
            found.extend(
                tx.all::<Metadata>(lapsed, &values![consumer, source, now, record_type, limit])?,
            );
            Ok(found)
        })
        .await
    }

    /// The last seq that a lease of `limit` messages a lane could reach.
    pub async fn reach(&self, lanes: Vec<Lane>, limit: usize) -> Result<i64> {
        self.read(move |tx| {
            let mut reach = 0;
            for (lane, position) in lanes.iter().zip(positions(tx, &lanes)?) {
                let last = messages::seqs_after(tx, &lane.source, position.seq, limit)?.pop();
                reach = reach.max(last.unwrap_or(position.seq));
            }
            Ok(reach)
        })
        .await
    }

    /// How many unread or leased messages a seek would pass.
    pub async fn skipped_by(&self, lanes: Vec<Lane>, to: SeekTo) -> Result<u64> {
        let sql = format!(
            "SELECT count(*) FROM deliveries WHERE consumer = $1 AND source = $2 AND seq <= $3 AND {IS_AWAKE} AND NOT {IS_DEAD}"
        );
        self.read(move |tx| {
            let (seq, now, mut skipped) = (to.last_passed(tx.counter("seq")?), tx.now, 0);
            for (Lane { consumer, source }, position) in lanes.iter().zip(positions(tx, &lanes)?) {
                skipped += messages::ordinal_at(tx, source, seq)?.saturating_sub(position.ordinal);
                skipped += tx.one::<u64>(&sql, &values![consumer, source, seq, now])?;
            }
            Ok(skipped)
        })
        .await
    }

    /// Moves the lanes' positions, and forgets their leases, and the dead letters that lie ahead again.
    pub async fn seek(&self, mut lanes: Vec<Lane>, to: SeekTo) -> Result<()> {
        // Transactions that lock several sources' rows do so in one order.
        lanes.sort();
        self.write(&[Region::Deliveries], move |tx| {
            let head = tx.counter("seq")?;
            let seq = to.last_passed(head);
            for lane in &lanes {
                let Lane { consumer, source } = lane;
                create(tx, consumer)?;
                claims::forget_leaving(tx, consumer)?;
                let ordinal = messages::ordinal_at(tx, source, seq)?;
                let next = messages::seqs_after(tx, source, seq, 1)?.pop();
                // Resting just before the next stored message leaves expired ones behind.
                let seq = next.map_or(head, |next| next - 1);
                let (was, now) = (positions(tx, std::slice::from_ref(lane))?.pop().unwrap_or_default(), tx.now);
skipped::note_move(tx, lane, was.seq, seq)?;
save_positions(tx, &[(lane, Position { seq, ordinal, lost: 0 })])?;
let forget = format!("DELETE FROM deliveries WHERE consumer = $1 AND source = $2 AND (seq > $3 OR {IS_AWAKE} AND NOT {IS_DEAD})"); tx.execute(&forget, &values![consumer, source, seq, now])?;
                tx.announce(source)?;
            }
            Ok(())
        })
        .await
    }
}

/// Creates a consumer unless it exists. It gets no position in a source that has stored nothing,
/// and a missing position is the start: so it misses nothing of a source that is added later.
pub(super) fn create(tx: &mut Tx, name: &str) -> Result<bool> {
    let now = tx.now;
    let sql = "INSERT INTO consumers (name, last_seen_at, told_seq)
        SELECT $1, $2, value FROM counters WHERE name = 'seq' ON CONFLICT DO NOTHING";
    if tx.execute(sql, &values![name, now])? == 0 {
        return Ok(false);
    }
    let sql = "INSERT INTO positions (consumer, source, seq, ordinal, lost)
        SELECT $1, name, head_seq, head_ordinal, 0 FROM sources WHERE true ON CONFLICT DO NOTHING";
    tx.execute(sql, &values![name])?;
    skipped::note_start(tx, name)?;
    Ok(true)
}

/// Moves those who had been handed all of a source, up to an ordinal, on to where it now ends.
pub(crate) fn pass_over(tx: &mut Tx, source: &str, ordinal: u64, now: &SourceState) -> Result<()> {
    let sql = "INSERT INTO positions (consumer, source, seq, ordinal, lost)
        SELECT name, $1, 0, 0, 0 FROM consumers WHERE true ON CONFLICT DO NOTHING";
    tx.execute(sql, &values![source])?;
    let sql = "SELECT source, consumer, seq FROM positions WHERE source = $1 AND ordinal = $2 AND ordinal < $3";
    for (lane, from) in tx.all::<(Lane, i64)>(sql, &values![source, ordinal, now.head_ordinal])? {
        skipped::note_move(tx, &lane, from, now.head_seq)?;
    }
    let sql = "UPDATE positions SET seq = $3, ordinal = $4 WHERE source = $1 AND ordinal = $2 AND ordinal < $4";
    tx.execute(sql, &values![source, ordinal, now.head_seq, now.head_ordinal]).map(drop)
}

pub(crate) fn touch(tx: &mut Tx, name: &str, reader: Option<&str>) -> Result<()> {
    let now = tx.now;
    // Never back, or a clock that is behind for a moment would make it look idle.
    let sql = "UPDATE consumers SET last_reader = coalesce($3, last_reader), read_at = coalesce($4, read_at),
        last_seen_at = CASE WHEN last_seen_at < $2 THEN $2 ELSE last_seen_at END WHERE name = $1";
    tx.execute(sql, &values![name, now, reader, reader.map(|_| now)]).map(drop)
}

pub(super) fn save_positions(tx: &mut Tx, moved: &[(&Lane, Position)]) -> Result<()> {
    let rows = Vec::from_iter(moved.iter().map(|(lane, at)| {
        Vec::from(values![lane.consumer, lane.source, at.seq, at.ordinal, at.lost])
    }));
    let replace = "ON CONFLICT (consumer, source) DO UPDATE SET seq = excluded.seq, ordinal = excluded.ordinal, lost = excluded.lost";
    tx.db.insert("positions", "consumer, source, seq, ordinal, lost", &rows, replace)
}

pub(super) fn consumers_of(lanes: &[Lane]) -> Vec<&str> {
    let mut consumers: Vec<&str> = lanes.iter().map(|lane| lane.consumer.as_str()).collect();
    consumers.sort_unstable();
    consumers.dedup();
    consumers
}

/// The position of each lane, in the order given.
pub(crate) fn positions(tx: &mut Tx, lanes: &[Lane]) -> Result<Vec<Position>> {
    let sql = format!(
        "SELECT {}, {} FROM positions WHERE consumer = ANY($1)",
        Lane::COLUMNS,
        Position::COLUMNS
    );
    let stored: HashMap<Lane, Position> =
        tx.all(&sql, &values![AnyOf(&consumers_of(lanes))])?.into_iter().collect();
    Ok(lanes.iter().map(|lane| stored.get(lane).copied().unwrap_or_default()).collect())
}
columns!(Lane: source, consumer);
