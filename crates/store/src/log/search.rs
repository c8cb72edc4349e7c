//! Full-text search, over an index that is filled behind the commit.
//!
//! Indexing costs several times what storing does, so it never delays an acknowledgement. The
//! index follows the log in transactions of its own, and a search checks each hit against the log.

pub(crate) mod mends;
mod passages;
pub(crate) mod query;
mod terms;
mod words;

use std::cmp::Reverse;

use jiff::Timestamp;
use tidings_core::Metadata;

pub use self::{passages::Passage, query::Query};
use self::{query::Expression, terms::Indexed, words::Stems};
use crate::{
    Found, Message, Result, Store, StoreError, Window,
    backend::{
        Access,
        sql::{AnyOf, Tx, values},
    },
    log::{
        browse::{self, HAPPENED_AT, Key},
        messages, veil,
    },
};

/// How much of a message, or of one of its parts, is searchable.
const INDEXED_CHARS: usize = 200_000;
const ROWS_AT_ONCE: usize = 500;
const BYTES_AT_ONCE: u64 = 1 << 20;
/// So many matches are counted, and put in order of time. More are in the order in which they were stored.
const COUNTED: usize = 200;

impl Store {
    /// Indexes a few more messages, and returns how many still wait.
    pub async fn index_some(&self) -> Result<u64> {
        let waiting = once_more(|| self.index_next()).await?;
        self.mend_index().await?;
        Ok(waiting)
    }

    async fn index_next(&self) -> Result<u64> {
        let (from, head, texts) = self.read_index(next_texts).await?;
        if from == head || self.backend.check_room(0).is_err() {
            return Ok(0);
        }
        let through = texts.last().map_or(head, |last| last.seq);
        let mut documents = tokio::task::spawn_blocking(|| into_words(texts)).await?;

        self.write_index(move |tx| {
            // Another node may have got here first, and cleanup may have removed some meanwhile.
            let counters = tx.db.index_counters();
            let sql =
                format!("UPDATE {counters} SET value = $2 WHERE name = 'indexed' AND value = $1");
            if tx.execute(&sql, &values![from, through])? > 0 {
                let sql = "SELECT seq FROM messages WHERE seq > $1 AND seq <= $2 ORDER BY seq";
                let stored: Vec<i64> = tx.all(sql, &values![from, through])?;
                documents.retain(|(seq, _)| stored.binary_search(seq).is_ok());
                tx.db.index(&documents)?;
            }
            let indexed = indexed(tx)?;
            Ok((tx.counter("seq")? - indexed).try_into().unwrap_or(0))
        })
        .await
    }

    async fn read_index<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.backend.clone().transact(Access::Search, self.veiled(work)).await
    }

    async fn write_index<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.backend.clone().transact(Access::Index, work).await
    }

    /// How many of the sources' messages a search would not find yet.
    pub async fn unindexed(&self, sources: Vec<String>) -> Result<u64> {
        self.read_index(move |tx| {
            let indexed = indexed(tx)?;
            let count = |source: &String| {
                Ok(messages::ordinal_at(tx, source, i64::MAX)?
                    - messages::ordinal_at(tx, source, indexed)?)
            };
            sources.iter().map(count).sum()
        })
        .await
    }

    /// Whether any of the sources' indexed messages has this key in its metadata.
    pub async fn has_key(&self, sources: Vec<String>, key: &str) -> Result<bool> {
        let key = Expression::term(terms::has_key(key));
        self.read_index(move |tx| {
            let (having, end) = (
                Expression::All(vec![key, of_sources(&sources)], Vec::new()),
                tx.counter("seq")? + 1,
            );
            Ok(!tx.db.matching(&having, end, 1)?.is_empty())
        })
        .await
    }

    /// Reads the indexed messages in the window that match, newest first, for as long as `fits` takes them.
    pub async fn search(
        &self,
        query: Query,
        window: Window,
        fits: impl FnMut(&Message) -> bool + Send + 'static,
    ) -> Result<Found> {
        self.read_index(move |tx| {
            let mut all = vec![query.expression(&of_sources(&window.sources))];
            if let Some((since, until)) = window.period() {
                // The last span that a clock may have reached, even a wrong one.
                let end =
                    terms::hour_of(until).min((terms::hour_of(tx.now) + 0x1_0000) | 0xFFFF) + 1;
                all.push(Expression::any_term(terms::spans(
                    terms::hour_of(since).min(end - 1)..end,
                )));
            }
            let (all, end) = (Expression::All(all, Vec::new()), tx.counter("seq")? + 1);
            let most = COUNTED.max(window.limit) + 1;
            let mut keys = matches(tx, &all, &window, end, most)?;
            match browse::key_of(tx, window.before_seq)?.filter(|_| keys.len() <= COUNTED) {
                Some(before) => {
                    keys.retain(|&key| key < before);
                    keys.sort_unstable_by_key(|&key| Reverse(key));
                }
                None if window.before_seq < end => {
                    keys = matches(tx, &all, &window, window.before_seq, most)?
                }
                None => {}
            }
            let seqs = Vec::from_iter(keys.iter().take(window.limit).map(|&(_, seq)| seq));
            let messages = messages::load(tx, &seqs, fits)?;
            Ok(Found { remaining: (keys.len() - messages.len()) as u64, messages })
        })
        .await
    }
}

/// Work that has met a damaged index finds a new one the second time.
async fn once_more<T, F: Future<Output = Result<T>>>(work: impl Fn() -> F) -> Result<T> {
    match work().await {
        Err(StoreError::IndexLost) => work().await,
        outcome => outcome,
    }
}

/// With no sources it matches nothing.
fn of_sources(sources: &[String]) -> Expression {
    Expression::any_term(
        sources
            .iter()
            .map(String::as_str)
            .chain(sources.is_empty().then_some(""))
            .map(terms::source),
    )
}

/// The keys of the last `most` matches before a seq, or of a few more, by seq. The log has the last word on each.
fn matches(
    tx: &mut Tx,
    expression: &Expression,
    window: &Window,
    mut before: i64,
    most: usize,
) -> Result<Vec<Key>> {
    let (since, until) = window.period().unwrap_or((Timestamp::MIN, Timestamp::MAX));
    let sql = format!(
        "SELECT source, {HAPPENED_AT}, seq FROM messages WHERE seq = ANY($1)
            AND coalesce(arrived_at, timestamp) >= $2 AND coalesce(arrived_at, timestamp) < $3"
    );
    let mut keys = Vec::new();
    while keys.len() < most {
        let hits = tx.db.matching(expression, before, most)?;
        let stored: Vec<(String, Key)> = tx.all(&sql, &values![AnyOf(&hits), since, until])?;
        for source in &window.sources {
            let own = || stored.iter().filter(|(own, _)| own == source).map(|&(_, key)| key);
            let shown = veil::in_view(tx, source, own().map(|(_, seq)| seq).collect())?;
            let shown = std::collections::HashSet::<i64>::from_iter(shown);
            keys.extend(own().filter(|(_, seq)| shown.contains(seq)));
        }
        match hits.last() {
            Some(&last) if hits.len() == most => before = last,
            _ => break,
        }
    }
    keys.sort_unstable_by_key(|&(_, seq)| Reverse(seq));
    Ok(keys)
}

/// The seq up to which the index is complete.
fn indexed(tx: &mut Tx) -> Result<i64> {
    let counters = tx.db.index_counters();
    tx.one(&format!("SELECT value FROM {counters} WHERE name = 'indexed'"), &[])
}

/// The seqs where the index and the log end, and the texts that are next in line.
fn next_texts(tx: &mut Tx) -> Result<(i64, i64, Vec<Indexed>)> {
    let (indexed, head) = (indexed(tx)?, tx.counter("seq")?);
    let sql = "SELECT seq, size FROM messages WHERE seq > $1 ORDER BY seq LIMIT $2";
    let (mut through, mut bytes) = (indexed, 0);
    for (seq, size) in tx.all::<(i64, u64)>(sql, &values![indexed, ROWS_AT_ONCE])? {
        (through, bytes) = (seq, bytes + size);
        if bytes > BYTES_AT_ONCE {
            break;
        }
    }
    Ok((indexed, head, texts(tx, indexed, through)?))
}

fn texts(tx: &mut Tx, after: i64, through: i64) -> Result<Vec<Indexed>> {
    let sql = format!(
        "SELECT seq, source, record_type, coalesce(arrived_at, timestamp), summary, metadata, substr(content, 1, {INDEXED_CHARS})
         FROM messages WHERE seq > $1 AND seq <= $2 ORDER BY seq"
    );
    type Row = ((i64, String, String, Timestamp), String, Metadata, String);
    let indexed =
        |((seq, source, record_type, arrived_at), summary, metadata, content): Row| Indexed {
            seq,
            source,
            record_type,
            arrived_at,
            summary,
            metadata,
            content,
            parts: Vec::new(),
        };
    let mut texts =
        Vec::from_iter(tx.all(&sql, &values![after, through])?.into_iter().map(indexed));
    let sql = format!(
        "SELECT seq, name, substr(text, 1, {INDEXED_CHARS}) FROM parts WHERE seq > $1 AND seq <= $2 ORDER BY seq, part"
    );
    for (seq, part) in tx.all::<(i64, (String, String))>(&sql, &values![after, through])? {
        if let Ok(at) = texts.binary_search_by_key(&seq, |text| text.seq) {
            texts[at].parts.push(part);
        }
    }
    Ok(texts)
}

fn into_words(texts: Vec<Indexed>) -> Vec<(i64, String)> {
    let mut stems = Stems::new();
    texts.into_iter().map(|text| (text.seq, text.terms(&mut stems))).collect()
}
