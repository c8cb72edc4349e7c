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

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use tidings_core::time;

use super::reminders::{self, IS_AWAKE, REMINDER_KEY};
use crate::{
    Backlog, Fence, Lane, Message, Pick, Result, Store,
    backend::{
        Region,
        sql::{Tx, values},
    },
    delivery::{
        consumers::{self, Position},
        groups, holders,
    },
    log::messages,
};

/// How many of another member's messages a lease looks past.
const PASSED_AT_MOST: usize = 1000;

#[derive(Debug, Clone)]
pub struct LeaseRequest {
    /// At most one lane for each source.
    pub lanes: Vec<Lane>,
    pub limit: usize,
    pub limit_per_source: usize,
    pub duration: Duration,
    /// After this many lapses a message is a dead letter. With `None` this lease does not count.
    pub max_deliveries: Option<u32>,
    /// Takes only these. What it passes over stays unread.
    pub only: Option<Pick>,
    /// Who takes them, if some lanes are a shared group's. It leaves the other members their threads.
    pub member: Option<String>,
    pub fence: Option<Fence>,
}

impl LeaseRequest {
    fn member_in(&self, lane: &Lane) -> Option<&str> {
        self.member.as_deref().filter(|&member| member != lane.consumer)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Lease {
    /// Lapsed leases first, then new messages, each by seq.
    pub messages: Vec<Message>,
    /// Names the lease. It is empty if there are no messages.
    pub receipt: String,
    /// What is left in each lane. The losses in it are reported only this once.
    pub backlogs: Vec<Backlog>,
}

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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeadLetter {
    pub seq: i64,
    pub source: String,
    pub summary: String,
    pub deliveries: u32,
}

impl Store {
    /// Hands out unread messages for as long as `fits` takes them. No two leases that are live
    /// hold the same message of the same consumer.
    pub async fn lease(
        &self,
        request: LeaseRequest,
        fits: impl FnMut(&Message) -> bool + Send + 'static,
    ) -> Result<Lease> {
        self.write(&[Region::Deliveries], move |tx| {
            if let Some(fence) = &request.fence {
                tx.check(fence)?;
            }
            let positions = consumers::positions(tx, &request.lanes)?;
            let Candidates { seqs, tries, has_passed_some } = candidates(tx, &request, &positions)?;
            let messages = load(tx, &request, &seqs, !tries.is_empty(), fits)?;
            for (lane, member) in
                request.lanes.iter().filter_map(|lane| Some((lane, request.member_in(lane)?)))
            {
                holders::hold(tx, lane, member, &messages)?;
            }
            if request.only.is_some() || has_passed_some {
                let taken: Vec<_> =
                    messages.iter().map(|message| (&*message.source, message.seq)).collect();
                groups::open_through(tx, &request.lanes, &taken)?;
            }
            let receipt = hand_out(tx, &request, &messages, &tries)?;

            for (lane, position) in request.lanes.iter().zip(&positions) {
                let taken = messages.iter().filter(|message| message.source == lane.source);
                let from = (position.seq, position.ordinal);
                let (seq, ordinal) =
                    taken.map(|message| (message.seq, message.ordinal)).fold(from, Ord::max);
                if seq > position.seq || position.lost > 0 {
                    consumers::save_position(tx, lane, &Position { seq, ordinal, lost: 0 })?;
                }
            }
            let mut backlogs = consumers::backlogs(tx, &request.lanes)?;
            for (backlog, position) in backlogs.iter_mut().zip(positions) {
                backlog.lost = position.lost;
            }
            Ok(Lease { messages, receipt, backlogs })
        })
        .await
    }

    /// The messages that [`Store::lease`] would hand out. Nothing changes.
    pub async fn peek(
        &self,
        request: LeaseRequest,
        fits: impl FnMut(&Message) -> bool + Send + 'static,
    ) -> Result<Vec<Message>> {
        self.read(move |tx| {
            let positions = consumers::positions(tx, &request.lanes)?;
            let Candidates { seqs, tries, .. } = candidates(tx, &request, &positions)?;
            load(tx, &request, &seqs, !tries.is_empty(), fits)
        })
        .await
    }

    /// Settles what the receipt still holds, lapsed or not, and returns how many that was.
    pub async fn ack(&self, receipt: &str, within: Option<Within>) -> Result<u64> {
        let receipt = receipt.to_owned();
        self.write(&[Region::Deliveries], move |tx| {
            let sql = "SELECT DISTINCT source, consumer FROM deliveries WHERE receipt = $1";
            let allowed = match within {
                Some(within) => tx.all(sql, &values![receipt])?.iter().all(|lane| within.has(lane)),
                None => true,
            };
            if allowed { settle(tx, &receipt) } else { Ok(0) }
        })
        .await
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

#[derive(Default)]
pub(super) struct Candidates {
    /// What a lease may take, in order.
    pub(super) seqs: Vec<i64>,
    /// How often the lapsed ones have been tried.
    tries: HashMap<i64, u32>,
    /// Whether some are left for another member of a group.
    has_passed_some: bool,
}

pub(super) fn candidates(
    tx: &mut Tx,
    request: &LeaseRequest,
    positions: &[Position],
) -> Result<Candidates> {
    let limit = request
        .only
        .as_ref()
        .map_or(request.limit.min(request.limit_per_source), |_| groups::REACH);
    let mut found = Candidates::default();
    for (lane, position) in request.lanes.iter().zip(positions) {
        let (mut lapsed, mut new) = unread(tx, lane, position, limit)?;
        if let Some(member) = request.member_in(lane) {
            let mut free = Vec::from_iter(
                lapsed.iter().filter(|it| it.1 == 0).map(|it| it.0).chain(new.clone()),
            );
            let count = free.len();
            holders::leave_others(tx, lane, member, &mut free)?;
            if free.len() < count {
                (lapsed, new) = unread(tx, lane, position, limit + PASSED_AT_MOST)?;
                // What a member has let lapse is anyone's, since it may well be dead.
                new.splice(..0, lapsed.extract_if(.., |it| it.1 == 0).map(|it| it.0));
                holders::leave_others(tx, lane, member, &mut new)?;
                lapsed.truncate(limit);
                new.truncate(limit - lapsed.len());
                found.has_passed_some = true;
            }
        }
        found.seqs.extend(lapsed.iter().map(|&(seq, _)| seq).chain(new));
        found.tries.extend(lapsed);
    }
    let Candidates { seqs, tries, .. } = &mut found;
    if let Some(pick) = &request.only {
        let picked = pick.seqs(tx, &request.lanes, seqs.iter().copied().min().unwrap_or(0))?;
        seqs.retain(|seq| picked.contains(seq));
    }
    seqs.sort_unstable_by_key(|seq| (!tries.contains_key(seq), *seq));
    seqs.truncate(request.limit);
    Ok(found)
}

/// Each with how often it has been tried.
type Lapsed = Vec<(i64, u32)>;

/// A lane's first unread messages: those behind its position, and the new ones.
fn unread(
    tx: &mut Tx,
    Lane { consumer, source }: &Lane,
    position: &Position,
    limit: usize,
) -> Result<(Lapsed, Vec<i64>)> {
    let sql = "SELECT seq, tries FROM deliveries
        WHERE consumer = $1 AND source = $2 AND last_try = 0 AND due_at <= $3 ORDER BY seq LIMIT $4";
    let now = tx.now;
    let lapsed: Lapsed = tx.all(sql, &values![consumer, source, now, limit])?;
    let new = messages::seqs_after(tx, source, position.seq, limit - lapsed.len())?;
    Ok((lapsed, new))
}

/// A message that has been snoozed comes with its note. Only one that lies behind its position can have one.
fn load(
    tx: &mut Tx,
    request: &LeaseRequest,
    seqs: &[i64],
    any_is_behind: bool,
    mut fits: impl FnMut(&Message) -> bool,
) -> Result<Vec<Message>> {
    let mut notes =
        if any_is_behind { reminders::notes(tx, &request.lanes)? } else { HashMap::new() };
    messages::load_changing(tx, seqs, |message| {
        if let Some(note) = notes.remove(&message.seq) {
            message.metadata.insert(REMINDER_KEY.into(), note.into());
            message.quiet = false;
        }
        fits(message)
    })
}

fn hand_out(
    tx: &mut Tx,
    request: &LeaseRequest,
    messages: &[Message],
    tries: &HashMap<i64, u32>,
) -> Result<String> {
    if messages.is_empty() {
        return Ok(String::new());
    }
    let receipt = uuid::Uuid::new_v4().simple().to_string();
    let due: Timestamp = time::after(tx.now, request.duration);
    let mut leased = Vec::new();
    for lane in &request.lanes {
        for message in messages.iter().filter(|message| message.source == lane.source) {
            let counted = u32::from(request.max_deliveries.is_some());
            let tries = tries.get(&message.seq).unwrap_or(&0) + counted;
            let last_try = request.max_deliveries.is_some_and(|most| tries >= most);
            leased.push((
                lane,
                message.seq,
                (!message.quiet).then_some(message.priority),
                tries,
                last_try,
            ));
        }
    }
    let rows = leased.iter().map(|(lane, seq, urgency, tries, last_try)| {
        Vec::from(values![
            lane.consumer,
            lane.source,
            *seq,
            *urgency,
            receipt,
            due,
            *tries,
            *last_try
        ])
    });
    tx.db.insert(
        "deliveries",
        "consumer, source, seq, urgency, receipt, due_at, tries, last_try",
        &rows.collect::<Vec<_>>(),
        "ON CONFLICT (consumer, source, seq) DO UPDATE SET receipt = excluded.receipt,
            due_at = excluded.due_at, tries = excluded.tries, last_try = excluded.last_try",
    )?;
    Ok(receipt)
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
