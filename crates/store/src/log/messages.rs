//! Reading the log without moving anyone's position.

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::Timestamp;
use tidings_core::{Metadata, Priority, conversation::Turn};

use crate::{
    PartOutline, Result, Store,
    backend::sql::{AnyOf, FromValue, ToValue, Tx, Value, columns, values},
    log::{folding, parts, sources, veil},
};

/// Few enough that little is read past the end of a budget. Each further load takes twice as many.
const LOADED_AT_FIRST: usize = 25;
const MOST_LOADED: usize = 200;
pub(crate) const BYTES_AT_ONCE: u64 = 2 << 20;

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
    /// The content without what earlier mail has said. It is worked out from what is stored now.
    pub folded: Option<String>,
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
    thread, handle, priority, quiet, created_at, ordinal; parts, folded);

impl Message {
    /// Neither condensed nor folded.
    pub fn original(self) -> Self {
        Self { condensed: None, folded: None, ..self }
    }

    /// What an agent reads: the shortest of its wordings.
    pub fn text(&self) -> &str {
        let shorter =
            [&self.condensed, &self.folded].into_iter().flatten().min_by_key(|text| text.len());
        shorter.unwrap_or(&self.content)
    }
}

impl Store {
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

    /// How many of the sources' messages have a seq up to `seq`, or have been removed.
    pub async fn count_through(&self, sources: Vec<String>, seq: i64) -> Result<u64> {
        self.read(move |tx| sources.iter().map(|source| ordinal_at(tx, source, seq)).sum()).await
    }

    /// The seq of the newest message ever stored.
    pub async fn head(&self) -> Result<i64> {
        self.read_in_company("head".into(), |tx| tx.counter("seq")).await
    }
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
    let sql = format!(
        "SELECT seq FROM messages WHERE {} AND seq > $2 ORDER BY source, seq LIMIT $3",
        tx.db.source_is()
    );
    tx.all(&sql, &values![source, seq, limit])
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
    load_changing(tx, seqs, |message| if fits(message) { Fit::Yes } else { Fit::No })
}

#[derive(PartialEq)]
pub(crate) enum Fit {
    No,
    Yes,
    /// No more will, so the next need not be loaded to be refused.
    Last,
}

pub(crate) fn load_changing(
    tx: &mut Tx,
    seqs: &[i64],
    mut fits: impl FnMut(&mut Message) -> Fit,
) -> Result<Vec<Message>> {
    let (mut taken, mut at_once) = (Vec::new(), LOADED_AT_FIRST);
    for mut rest in seqs.chunks(MOST_LOADED) {
        let sizes: HashMap<i64, u64> = match rest {
            [_] => HashMap::new(),
            _ => tx
                .all("SELECT seq, size FROM messages WHERE seq = ANY($1)", &values![AnyOf(rest)])?
                .into_iter()
                .collect(),
        };
        while !rest.is_empty() {
            let mut bytes = 0;
            let has_room = |seq: &&i64| {
                bytes += sizes.get(seq).unwrap_or(&0);
                bytes <= BYTES_AT_ONCE
            };
            let (chunk, later) =
                rest.split_at(rest.iter().take(at_once).take_while(has_room).count().max(1));
            for mut message in select(tx, Message::COLUMNS, chunk)? {
                let fit = fits(&mut message);
                taken.extend((fit != Fit::No).then_some(message));
                if fit != Fit::Yes {
                    return Ok(taken);
                }
            }
            (rest, at_once) = (later, MOST_LOADED.min(2 * at_once));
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
    folding::fold(tx, &mut messages)?;
    messages.iter_mut().try_for_each(|message| veil::draw(tx, message))?;
    messages.sort_by_cached_key(|message| seqs.iter().position(|&seq| seq == message.seq));
    Ok(messages)
}

impl FromValue for Metadata {
    fn from_value(value: Value<'static>) -> Option<Self> {
        serde_json::from_str(&String::from_value(value)?).ok()
    }
}

impl ToValue for Turn {
    fn to_value(&self) -> Value<'_> {
        Value::Int(*self as i64)
    }
}

impl FromValue for Turn {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Self::ALL.get(usize::from_value(value)?).copied()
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
