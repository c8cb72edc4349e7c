//! Full-text search, over an index that is filled behind the commit.
//!
//! Indexing costs several times what storing does, so it never delays an acknowledgement. The
//! index follows the log in transactions of its own, and a search checks each hit against the log.

pub(crate) mod mends;
mod words;

pub(crate) use self::words::Phrase;
pub use self::words::Query;
use self::words::Splitter;
use crate::{
    Found, Message, Result, Store, Window,
    backend::{
        Access,
        sql::{Tx, values},
    },
    log::{messages, veil},
};

/// How much of a message is searchable. PostgreSQL's index holds no more than 1 MB for each.
const INDEXED_CHARS: usize = 200_000;
/// Parts are searchable until the whole has this size.
const INDEXED_BYTES: usize = 400_000;
const ROWS_AT_ONCE: usize = 500;
const BYTES_AT_ONCE: u64 = 1 << 20;
/// How far past its limit a search goes on counting matches.
const COUNTED_BEYOND: usize = 1000;

/// Each message's seq and text.
type Texts = Vec<(i64, String)>;

impl Store {
    /// Indexes a few more messages, and returns how many still wait.
    pub async fn index_some(&self) -> Result<u64> {
        let waiting = self.index_next().await?;
        self.mend_index().await?;
        Ok(waiting)
    }

    async fn index_next(&self) -> Result<u64> {
        let (from, head, texts) = self.read(next_texts).await?;
        if from == head {
            return Ok(0);
        }
        let through = texts.last().map_or(head, |&(seq, _)| seq);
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

    async fn write_index<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.backend.clone().transact(Access::Index, work).await
    }

    /// How many of the sources' messages a search would not find yet.
    pub async fn unindexed(&self, sources: Vec<String>) -> Result<u64> {
        self.read(move |tx| {
            let indexed = indexed(tx)?;
            let count = |source: &String| {
                Ok(messages::ordinal_at(tx, source, i64::MAX)?
                    - messages::ordinal_at(tx, source, indexed)?)
            };
            sources.iter().map(count).sum()
        })
        .await
    }

    /// Reads the indexed messages in the window that match, newest first, for as long as `fits`
    /// takes them. The count of those remaining stops at about a thousand.
    pub async fn search(
        &self,
        query: Query,
        window: Window,
        fits: impl FnMut(&Message) -> bool + Send + 'static,
    ) -> Result<Found> {
        self.read(move |tx| {
            let (query, matching) = tx.db.matching(&query);
            let sql = format!(
                "SELECT hit.seq FROM ({matching}) hit CROSS JOIN messages m
                 WHERE m.seq = hit.seq AND m.source = $2 AND hit.seq > $3 AND hit.seq < $4
                    AND coalesce(m.arrived_at, m.timestamp) >= $5 AND coalesce(m.arrived_at, m.timestamp) < $7
                ORDER BY hit.seq DESC LIMIT $6"
            );
            let Window { after_seq, before_seq, limit, .. } = window;
            let (since, until) = window.period().unwrap_or((jiff::Timestamp::MIN, jiff::Timestamp::MAX));
            let mut seqs: Vec<i64> = Vec::new();
            for source in &window.sources {
                let most = limit + COUNTED_BEYOND;
                let hits = tx.all(&sql, &values![query, source, after_seq, before_seq, since, most, until])?;
                seqs.extend(veil::in_view(tx, source, hits)?);
            }
            seqs.sort_unstable_by(|a, b| b.cmp(a));
            let messages = messages::load(tx, &seqs[..limit.min(seqs.len())], fits)?;
            Ok(Found { remaining: (seqs.len() - messages.len()) as u64, messages })
        })
        .await
    }
}

/// The seq up to which the index is complete.
fn indexed(tx: &mut Tx) -> Result<i64> {
    let counters = tx.db.index_counters();
    tx.one(&format!("SELECT value FROM {counters} WHERE name = 'indexed'"), &[])
}

/// The seqs where the index and the log end, and the texts that are next in line.
fn next_texts(tx: &mut Tx) -> Result<(i64, i64, Texts)> {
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

fn texts(tx: &mut Tx, after: i64, through: i64) -> Result<Texts> {
    let sql = format!(
        "SELECT seq, summary || ' ' || substr(content, 1, {INDEXED_CHARS}) FROM messages
         WHERE seq > $1 AND seq <= $2 ORDER BY seq"
    );
    let mut texts: Texts = tx.all(&sql, &values![after, through])?;
    let sql = format!(
        "SELECT seq, name || ' ' || substr(text, 1, {INDEXED_CHARS}) FROM parts WHERE seq > $1 AND seq <= $2 ORDER BY seq, part"
    );
    for (seq, part) in tx.all::<(i64, String)>(&sql, &values![after, through])? {
        if let Ok(at) = texts.binary_search_by_key(&seq, |&(seq, _)| seq) {
            let text = &mut texts[at].1;
            text.extend([
                " ",
                &part[..part.floor_char_boundary(INDEXED_BYTES.saturating_sub(text.len()))],
            ]);
        }
    }
    Ok(texts)
}

fn into_words(texts: Texts) -> Texts {
    let mut splitter = Splitter::new();
    texts.into_iter().map(|(seq, text)| (seq, splitter.words(&text))).collect()
}
