//! Conversations: which one a message joins, who spoke last in each, and reading one.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use jiff::Timestamp;
use tidings_core::conversation::Turn;

use crate::{
    Message, NewMessage, Result, Store,
    backend::sql::{AnyOf, Tx, values},
    log::{
        browse::{HAPPENED_AT, Key},
        messages::load,
    },
};

/// A channel is one thread without end, so only this many are looked at on either side of a message.
const REACH: usize = 500;
const COUNTED_BEYOND: usize = 100;
const COLUMNS: &str = "source, thread, seq, spoke_at, turn";

/// A conversation, by the last that a person said in it.
#[derive(Debug, Clone)]
pub struct Thread {
    pub last: Message,
    pub turn: Turn,
    pub count: u64,
}

/// What has been read of a conversation.
#[derive(Debug, Clone, Default)]
pub struct Conversation {
    /// In order of time.
    pub messages: Vec<Message>,
    /// The seqs of those that are left out, each in order of time.
    pub earlier: Vec<i64>,
    pub later: Vec<i64>,
}

impl Store {
    /// The threads that are at these turns, latest first, and how many more there are, up to a hundred.
    pub async fn threads(
        &self,
        sources: Vec<String>,
        turns: Vec<Turn>,
        since: Timestamp,
        limit: usize,
    ) -> Result<(Vec<Thread>, u64)> {
        let latest = "SELECT spoke_at, seq, turn FROM threads WHERE source = $1 AND turn = ANY($2) AND spoke_at >= $3
            ORDER BY spoke_at DESC LIMIT $4";
        let counts = "SELECT seq, (SELECT count(DISTINCT id) FROM (SELECT id FROM messages
                WHERE source = own.source AND thread = own.thread LIMIT $2) listed)
            FROM messages own WHERE seq = ANY($1)";
        self.read(move |tx| {
            let mut found: Vec<(Key, Turn)> = Vec::new();
            for source in &sources {
                found.extend(tx.all::<(Key, Turn)>(
                    latest,
                    &values![source, AnyOf(&turns), since, limit + COUNTED_BEYOND],
                )?);
            }
            found.sort_unstable_by_key(|&(key, _)| Reverse(key));
            let more = found.split_off(limit.min(found.len())).len().min(COUNTED_BEYOND);
            let seqs = Vec::from_iter(found.iter().map(|&((_, seq), _)| seq));
            let counts: HashMap<i64, u64> =
                tx.all(counts, &values![AnyOf(&seqs), 2 * REACH])?.into_iter().collect();
            let turns: HashMap<i64, Turn> =
                found.into_iter().map(|((_, seq), turn)| (seq, turn)).collect();
            let thread = |last: Message| {
                Some(Thread { turn: *turns.get(&last.seq)?, count: *counts.get(&last.seq)?, last })
            };
            Ok((load(tx, &seqs, |_| true)?.into_iter().filter_map(thread).collect(), more as u64))
        })
        .await
    }

    /// A message's conversation, for as long as `fits` takes them: first itself, then back from it, and then
    /// on. Of the revisions of a record it has the newest, unless each tells of something else.
    pub async fn conversation(
        &self,
        around: &Message,
        has_every_revision: bool,
        fits: impl FnMut(&Message) -> bool + Send + 'static,
    ) -> Result<Conversation> {
        let Message { source, thread, seq, id, .. } = around.clone();
        self.read(move |tx| {
            let mut members = members(tx, &source, thread.as_deref(), seq, true)?;
            members.extend(self::members(tx, &source, thread.as_deref(), seq, false)?);
            let name =
                |seq: i64, id: &str| (id.to_owned(), if has_every_revision { seq } else { 0 });
            members.sort_unstable_by_key(|&((_, seq), _)| seq);
            let newest =
                BTreeMap::from_iter(members.iter().map(|(key, id)| (name(key.1, id), *key)));
            let own = newest.get(&name(seq, &id)).map_or(seq, |key| key.1);
            let order = Vec::from_iter(
                BTreeSet::from_iter(newest.into_values()).into_iter().map(|(_, seq)| seq),
            );
            let (before, after) =
                order.split_at(order.iter().position(|&seq| seq == own).unwrap_or(0));
            let after = after.get(1..).unwrap_or_default();

            let wanted =
                Vec::from_iter([own].iter().chain(before.iter().rev()).chain(after).copied());
            let mut messages = load(tx, &wanted, fits)?;
            messages.sort_by_cached_key(|message| order.iter().position(|&seq| seq == message.seq));
            let left_out = |seqs: &[i64]| {
                seqs.iter()
                    .copied()
                    .filter(|&seq| messages.iter().all(|it| it.seq != seq))
                    .collect()
            };
            Ok(Conversation { earlier: left_out(before), later: left_out(after), messages })
        })
        .await
    }

    /// The last `limit` messages of a conversation before one of them, oldest first.
    pub async fn earlier(
        &self,
        source: &str,
        thread: &str,
        seq: i64,
        limit: usize,
    ) -> Result<Vec<Message>> {
        let (source, thread) = (source.to_owned(), thread.to_owned());
        self.read(move |tx| {
            let mut members = members(tx, &source, Some(&thread), seq, true)?;
            members.extend(self::members(tx, &source, Some(&thread), seq, false)?);
            members.sort_unstable();
            let own =
                members.iter().position(|&((_, other), _)| other == seq).unwrap_or(members.len());
            let seqs = Vec::from_iter(
                members[own.saturating_sub(limit)..own].iter().map(|&((_, seq), _)| seq),
            );
            load(tx, &seqs, |_| true)
        })
        .await
    }
}

/// The key and the id of a thread's messages up to a seq, or else after it.
fn members(
    tx: &mut Tx,
    source: &str,
    thread: Option<&str>,
    seq: i64,
    is_up_to: bool,
) -> Result<Vec<(Key, String)>> {
    let (side, order) = if is_up_to { ("<=", "DESC") } else { (">", "ASC") };
    let sql = format!(
        "SELECT {HAPPENED_AT}, seq, id FROM messages WHERE {} AND thread = $2 AND seq {side} $3
        ORDER BY source {order}, seq {order} LIMIT $4",
        tx.db.source_is()
    );
    tx.all(&sql, &values![source, thread, seq, REACH])
}

/// The id under which a name of a message is remembered among its source's. No record's id is like it.
pub(crate) fn alias(name: &str) -> String {
    format!("\n\n{}", &blake3::hash(name.as_bytes()).to_hex()[..24])
}

/// The thread of each message that is about to be stored. A reply may come before the mail that it answers,
/// and then has a thread by that mail's name, which is merged into the true one now.
pub(super) fn join(
    tx: &mut Tx,
    source: &str,
    batch: &[&NewMessage],
) -> Result<Vec<Option<String>>> {
    let mut threads = Vec::from_iter(batch.iter().map(|message| message.thread.clone()));
    let replies = || batch.iter().filter(|message| !message.follows.is_empty());
    if replies().next().is_none() {
        return Ok(threads);
    }
    let aliases =
        Vec::from_iter(replies().flat_map(|reply| &reply.follows).map(|name| alias(name)));
    let sql = "SELECT s.id, m.thread FROM sightings s JOIN messages m ON m.seq = s.seq
        WHERE s.source = $1 AND s.id = ANY($2) AND m.thread IS NOT NULL";
    let mut known: HashMap<String, String> =
        tx.all(sql, &values![source, AnyOf(&aliases)])?.into_iter().collect();
    let names =
        Vec::from_iter(replies().flat_map(|reply| reply.known_as.iter().chain(&reply.follows)));
    let sql = "SELECT thread FROM messages WHERE source = $1 AND thread = ANY($2) LIMIT 1";
    let stored: BTreeSet<String> =
        tx.all(sql, &values![source, AnyOf(&names)])?.into_iter().collect();

    for (at, message) in batch.iter().enumerate() {
        let followed = message.follows.iter().find_map(|name| known.get(&alias(name)));
        let Some(thread) = followed.cloned().or(threads[at].take()) else { continue };
        let strays =
            message.known_as.iter().chain(&message.follows).filter(|_| !message.follows.is_empty());
        for stray in strays.filter(|&name| *name != thread) {
            let merged = threads[..at].iter_mut().flatten().chain(known.values_mut());
            merged.filter(|other| *other == stray).for_each(|other| other.clone_from(&thread));
            if stored.contains(stray) {
                tx.execute(
                    "UPDATE messages SET thread = $3 WHERE source = $1 AND thread = $2",
                    &values![source, stray, thread],
                )?;
                refresh(tx, source, &[stray.clone(), thread.clone()])?;
            }
        }
        known.extend(message.known_as.iter().map(|name| (alias(name), thread.clone())));
        threads[at] = Some(thread);
    }
    Ok(threads)
}

/// Notes who has spoken, each time as a thread, its message's key and whose turn follows.
pub(super) fn note(tx: &mut Tx, source: &str, mut spoken: Vec<(String, Key, Turn)>) -> Result<()> {
    spoken.sort_unstable_by(|a, b| (&a.0, b.1).cmp(&(&b.0, a.1)));
    spoken.dedup_by(|a, b| a.0 == b.0);
    let rows = spoken
        .iter()
        .map(|(thread, (at, seq), turn)| Vec::from(values![source, *thread, *seq, *at, *turn]));
    let later = "ON CONFLICT (source, thread) DO UPDATE SET seq = excluded.seq, spoke_at = excluded.spoke_at, turn = excluded.turn
        WHERE (excluded.spoke_at, excluded.seq) >= (threads.spoke_at, threads.seq)";
    tx.db.insert("threads", COLUMNS, &Vec::from_iter(rows), later)
}

/// Works out again who spoke last in threads whose messages have changed.
pub(crate) fn refresh(tx: &mut Tx, source: &str, threads: &[String]) -> Result<()> {
    tx.execute(
        "DELETE FROM threads WHERE source = $1 AND thread = ANY($2)",
        &values![source, AnyOf(threads)],
    )?;
    let sql = format!(
        "SELECT thread, {HAPPENED_AT}, seq, turn FROM messages WHERE source = $1 AND thread = ANY($2) AND turn IS NOT NULL
        ORDER BY thread DESC, seq DESC LIMIT 100"
    );
    let spoken = tx.all(&sql, &values![source, AnyOf(threads)])?;
    note(tx, source, spoken)
}

/// The threads in which these messages are the last that was said, by source.
pub(crate) fn ended_by(tx: &mut Tx, seqs: &[i64]) -> Result<BTreeMap<String, Vec<String>>> {
    let sql = "SELECT m.source, m.thread FROM messages m JOIN threads t ON t.source = m.source AND t.thread = m.thread
        WHERE m.seq = ANY($1) AND t.seq = m.seq";
    let mut ended = BTreeMap::<String, Vec<String>>::new();
    for (source, thread) in tx.all(sql, &values![AnyOf(seqs)])? {
        ended.entry(source).or_default().push(thread);
    }
    Ok(ended)
}

/// Notes that a message has been answered by what is not stored, such as a job's reply.
pub(crate) fn settle(tx: &mut Tx, seq: i64) -> Result<()> {
    let sql = "UPDATE threads SET turn = $2 WHERE seq = $1 AND (source, thread) IN (SELECT source, thread FROM messages WHERE seq = $1)";
    tx.execute(sql, &values![seq, Turn::Settled]).map(drop)
}
