//! Reading the log without moving anyone's position.

use std::cmp::Reverse;

use jiff::Timestamp;
use tidings_core::{Metadata, Priority};

use crate::{
    PartOutline, Result, Store,
    backend::sql::{AnyOf, FromValue, ToValue, Tx, Value, columns, values},
    log::{parts, sources, veil},
};

/// Few enough that little is read past the end of a budget, even if each is megabytes long.
const LOADED_AT_ONCE: usize = 25;

/// One stored revision of a record.
#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    /// Its place in the whole log: in commit order, and never used again.
    pub seq: i64,
    pub source: String,
    pub id: String,
    pub revision: u32,
    pub record_type: String,
    pub summary: String,
    pub content: String,
    /// A model's shorter wording of the content.
    pub condensed: Option<String>,
    pub timestamp: Timestamp,
    pub metadata: Metadata,
    pub thread: Option<String>,
    /// How its source finds it again.
    pub handle: Option<String>,
    pub parts: Vec<PartOutline>,
    pub priority: Priority,
    pub quiet: bool,
    /// When it was stored.
    pub created_at: Timestamp,
    pub(crate) ordinal: u64,
}
columns!(Message: seq, source, id, revision, record_type, summary, content, condensed, timestamp, metadata,
    thread, handle, priority, quiet, created_at, ordinal; parts);

impl Message {
    /// As it was before any condensing.
    pub fn original(self) -> Self {
        Self { condensed: None, ..self }
    }
}

/// Which messages to read. The bounds on seq are exclusive.
#[derive(Debug, Clone)]
pub struct Window {
    pub sources: Vec<String>,
    pub after_seq: i64,
    pub before_seq: i64,
    /// The period in which they arrived at their service, without its end.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub oldest_first: bool,
    pub limit: usize,
}

impl Window {
    /// The newest `limit` messages of the sources.
    pub fn newest(sources: Vec<String>, limit: usize) -> Self {
        Self {
            sources,
            after_seq: 0,
            before_seq: i64::MAX,
            since: None,
            until: None,
            oldest_first: false,
            limit,
        }
    }

    pub(crate) fn period(&self) -> Option<(Timestamp, Timestamp)> {
        self.since.or(self.until)?;
        Some((self.since.unwrap_or(Timestamp::MIN), self.until.unwrap_or(Timestamp::MAX)))
    }
}

/// The start of what a window holds.
#[derive(Debug, Clone, Default)]
pub struct Found {
    pub messages: Vec<Message>,
    /// How many more the window holds.
    pub remaining: u64,
}

impl Store {
    /// Reads the window's messages in order, for as long as `fits` takes them.
    pub async fn browse(
        &self,
        window: Window,
        fits: impl FnMut(&Message) -> bool + Send + 'static,
    ) -> Result<Found> {
        self.read(move |tx| {
            let mut total = 0;
            let mut seqs = Vec::new();
            for source in &window.sources {
                total += count(tx, source, &window)?;
                seqs.extend(first_seqs(tx, source, &window)?);
            }
            seqs.sort_unstable_by_key(|&seq| if window.oldest_first { seq } else { -seq });
            seqs.truncate(window.limit);
            let messages = load(tx, &seqs, fits)?;
            Ok(Found { remaining: total - messages.len() as u64, messages })
        })
        .await
    }

    /// Reads by `timestamp`, newest first, from just before the given timestamp and seq.
    /// The messages come without their content.
    pub async fn list_by_time(
        &self,
        sources: Vec<String>,
        (timestamp, seq): (Timestamp, i64),
        limit: usize,
    ) -> Result<Vec<Message>> {
        self.read(move |tx| {
            let sql = "SELECT timestamp, seq FROM messages
                WHERE source = $1 AND (timestamp, seq) < ($2, $3)
                ORDER BY timestamp DESC, seq DESC LIMIT $4";
            let mut keys: Vec<(Timestamp, i64)> = Vec::new();
            for source in &sources {
                keys.extend(
                    tx.all::<(Timestamp, i64)>(sql, &values![source, timestamp, seq, limit])?,
                );
            }
            keys.sort_unstable_by_key(|&key| Reverse(key));
            let seqs: Vec<i64> = keys.iter().take(limit).map(|&(_, seq)| seq).collect();
            select(tx, &Message::COLUMNS.replace("content", "''"), &seqs)
        })
        .await
    }

    pub async fn message(&self, seq: i64) -> Result<Option<Message>> {
        self.read(move |tx| Ok(select(tx, Message::COLUMNS, &[seq])?.pop())).await
    }

    /// The newest revision of a record, unless it has expired.
    pub async fn latest(&self, source: &str, id: &str) -> Result<Option<Message>> {
        let (source, id) = (source.to_owned(), id.to_owned());
        self.read(move |tx| {
            let sql = "SELECT seq FROM sightings WHERE source = $1 AND id = $2";
            let seqs = tx.all(sql, &values![source, id])?;
            Ok(select(tx, Message::COLUMNS, &seqs)?.pop())
        })
        .await
    }

    /// The bytes that a message was made from, where they differ from its content.
    pub async fn raw(&self, seq: i64) -> Result<Option<Vec<u8>>> {
        self.read(move |tx| raw(tx, seq)).await
    }

    /// The newest `limit` messages of a conversation before a seq, oldest first. They are taken from
    /// the newest back, for as long as `fits` takes them.
    pub async fn thread(
        &self,
        source: &str,
        thread: &str,
        before_seq: i64,
        limit: usize,
        fits: impl FnMut(&Message) -> bool + Send + 'static,
    ) -> Result<Vec<Message>> {
        let (source, thread) = (source.to_owned(), thread.to_owned());
        let sql = |source_is| {
            format!(
                "SELECT seq FROM messages WHERE {source_is} AND thread = $2 AND seq < $3
            ORDER BY source DESC, seq DESC LIMIT $4"
            )
        };
        self.read(move |tx| {
            let sql = sql(tx.db.source_is());
            let seqs = tx.all(&sql, &values![source, thread, before_seq, limit])?;
            Ok(load(tx, &seqs, fits)?.into_iter().rev().collect())
        })
        .await
    }

    /// How many of the sources' messages have a seq up to `seq`, or have been removed.
    pub async fn count_through(&self, sources: Vec<String>, seq: i64) -> Result<u64> {
        self.read(move |tx| sources.iter().map(|source| ordinal_at(tx, source, seq)).sum()).await
    }

    /// The seq of the newest message ever stored.
    pub async fn head(&self) -> Result<i64> {
        self.read(|tx| tx.counter("seq")).await
    }
}

/// The seqs of a period. Adding 0 to `seq` steers both planners to the indexes on time. The cost then
/// follows the messages in the period rather than those in the store.
const PERIOD: &str = "(SELECT seq FROM messages WHERE source = $1 AND seq + 0 > $2 AND seq + 0 < $3
        AND timestamp >= $4 AND timestamp < $5 AND arrived_at IS NULL
    UNION ALL SELECT seq FROM messages WHERE source = $1 AND seq + 0 > $2 AND seq + 0 < $3
        AND arrived_at >= $4 AND arrived_at < $5) period";

fn first_seqs(tx: &mut Tx, source: &str, window: &Window) -> Result<Vec<i64>> {
    let Window { after_seq, before_seq, limit, .. } = window;
    let source_is = tx.db.source_is();
    let order = if window.oldest_first { "ASC" } else { "DESC" };
    match window.period() {
        Some((since, until)) => tx.all(
            &format!("SELECT seq FROM {PERIOD} ORDER BY seq + 0 {order} LIMIT $6"),
            &values![source, after_seq, before_seq, since, until, limit],
        ),
        None => tx.all(
            &format!(
                "SELECT seq FROM messages WHERE {source_is} AND seq > $2 AND seq < $3
                 ORDER BY source {order}, seq {order} LIMIT $4"
            ),
            &values![source, after_seq, before_seq, limit],
        ),
    }
}

fn count(tx: &mut Tx, source: &str, window: &Window) -> Result<u64> {
    let Window { after_seq, before_seq, .. } = *window;
    if let Some((since, until)) = window.period() {
        let sql = format!("SELECT count(*) FROM {PERIOD}");
        return tx.one(&sql, &values![source, after_seq, before_seq, since, until]);
    }
    let through = ordinal_at(tx, source, before_seq.saturating_sub(1))?;
    Ok(through.saturating_sub(ordinal_at(tx, source, after_seq)?))
}

/// How many of a source's messages are expired or have a seq up to `seq`.
pub(crate) fn ordinal_at(tx: &mut Tx, source: &str, seq: i64) -> Result<u64> {
    let sql = format!(
        "SELECT ordinal FROM messages WHERE {} AND seq <= $2 ORDER BY source DESC, seq DESC LIMIT 1",
        tx.db.source_is()
    );
    match tx.first(&sql, &values![source, seq])? {
        Some(ordinal) => Ok(ordinal),
        None => Ok(sources::find(tx, source)?.map_or(0, |state| state.removed_ordinal)),
    }
}

/// The seqs of a source's first `limit` messages after `seq`.
pub(crate) fn seqs_after(tx: &mut Tx, source: &str, seq: i64, limit: usize) -> Result<Vec<i64>> {
    let window = Window { after_seq: seq, oldest_first: true, ..Window::newest(Vec::new(), limit) };
    first_seqs(tx, source, &window)
}

pub(crate) fn raw(tx: &mut Tx, seq: i64) -> Result<Option<Vec<u8>>> {
    tx.first("SELECT raw FROM originals WHERE seq = $1", &values![seq])
}

/// Loads messages in the order given, up to the first that `fits` refuses.
pub(crate) fn load(
    tx: &mut Tx,
    seqs: &[i64],
    mut fits: impl FnMut(&Message) -> bool,
) -> Result<Vec<Message>> {
    let mut taken = Vec::new();
    for chunk in seqs.chunks(LOADED_AT_ONCE) {
        for message in select(tx, Message::COLUMNS, chunk)? {
            if !fits(&message) {
                return Ok(taken);
            }
            taken.push(message);
        }
    }
    Ok(taken)
}

fn select(tx: &mut Tx, columns: &str, seqs: &[i64]) -> Result<Vec<Message>> {
    let sql = format!(
        "SELECT has_parts, {columns} FROM messages LEFT JOIN condensations USING (seq) WHERE seq = ANY($1)"
    );
    let rows: Vec<(bool, Message)> = tx.all(&sql, &values![AnyOf(seqs)])?;
    let with_parts: Vec<i64> = rows.iter().filter(|row| row.0).map(|row| row.1.seq).collect();
    let mut messages: Vec<Message> = rows.into_iter().map(|(_, message)| message).collect();
    parts::outline(tx, &mut messages, &with_parts)?;
    messages.iter_mut().try_for_each(|message| veil::draw(tx, message))?;
    messages.sort_by_cached_key(|message| seqs.iter().position(|&seq| seq == message.seq));
    Ok(messages)
}

impl FromValue for Metadata {
    fn from_value(value: Value<'static>) -> Option<Self> {
        serde_json::from_str(&String::from_value(value)?).ok()
    }
}

impl ToValue for Priority {
    fn to_value(&self) -> Value<'_> {
        Value::Int(*self as i64)
    }
}

impl FromValue for Priority {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Self::ALL.get(usize::from_value(value)?).copied()
    }
}
