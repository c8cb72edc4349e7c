//! Full-text search, over an index that is filled behind the commit.
//!
//! Indexing costs several times what storing does, so it never delays an acknowledgement. The
//! counter `indexed` is the seq up to which the index is complete.

mod words;

pub(crate) use self::words::Phrase;
pub use self::words::Query;
use crate::{
    Found, Message, Result, Store, Window,
    backend::Scope,
    messages,
    sql::{AnyOf, Tx, values},
};

/// How much of a message is searchable. PostgreSQL's index holds no more than 1 MB for each.
const INDEXED_CHARS: usize = 200_000;
const ROWS_AT_ONCE: usize = 100;
const BYTES_AT_ONCE: u64 = 1 << 20;
/// How far past its limit a search goes on counting matches.
const COUNTED_BEYOND: usize = 1000;

/// Each message's seq and text.
type Texts = Vec<(i64, String)>;

impl Store {
    /// Indexes a few more messages, and returns how many still wait.
    pub async fn index_some(&self) -> Result<u64> {
        let (from, head, texts) = self.read(next_texts).await?;
        if from == head {
            return Ok(0);
        }
        let through = texts.last().map_or(head, |&(seq, _)| seq);
        let mut documents = tokio::task::spawn_blocking(|| into_words(texts)).await?;

        self.write(&[Scope::Search], move |tx| {
            // Another node may have got here first, and cleanup may have removed some meanwhile.
            let sql = "UPDATE counters SET value = $2 WHERE name = 'indexed' AND value = $1";
            if tx.execute(sql, &values![from, through])? > 0 {
                let seqs: Vec<i64> = documents.iter().map(|&(seq, _)| seq).collect();
                let stored: Vec<i64> =
                    tx.all("SELECT seq FROM messages WHERE seq = ANY($1)", &values![AnyOf(&seqs)])?;
                documents.retain(|(seq, _)| stored.contains(seq));
                tx.db.index(&documents)?;
            }
            Ok((tx.counter("seq")? - tx.counter("indexed")?).unsigned_abs())
        })
        .await
    }

    pub(crate) async fn index_through(&self, seq: i64) -> Result<()> {
        while self.read(|tx| tx.counter("indexed")).await? < seq {
            self.index_some().await?;
        }
        Ok(())
    }

    /// How many of the sources' messages a search would not find yet.
    pub async fn unindexed(&self, sources: Vec<String>) -> Result<u64> {
        self.read(move |tx| {
            let indexed = tx.counter("indexed")?;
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
                 WHERE m.seq = hit.seq AND m.source = $2 AND hit.seq > $3 AND hit.seq < $4 AND m.timestamp >= $5
                 ORDER BY hit.seq DESC LIMIT $6"
            );
            let Window { after_seq, before_seq, limit, .. } = window;
            let since = window.since.unwrap_or(jiff::Timestamp::MIN);
            let mut seqs: Vec<i64> = Vec::new();
            for source in &window.sources {
                let most = limit + COUNTED_BEYOND;
                seqs.extend(tx.all::<i64>(&sql, &values![query, source, after_seq, before_seq, since, most])?);
            }
            seqs.sort_unstable_by(|a, b| b.cmp(a));
            let messages = messages::load(tx, &seqs[..limit.min(seqs.len())], fits)?;
            Ok(Found { remaining: (seqs.len() - messages.len()) as u64, messages })
        })
        .await
    }
}

/// The seqs where the index and the log end, and the texts that are next in line.
fn next_texts(tx: &mut Tx) -> Result<(i64, i64, Texts)> {
    let (indexed, head) = (tx.counter("indexed")?, tx.counter("seq")?);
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
    tx.all(&sql, &values![after, through])
}

fn into_words(texts: Texts) -> Texts {
    texts.into_iter().map(|(seq, text)| (seq, words::of(&text).join(" "))).collect()
}

/// For a message that is indexed already, and has been reworded.
pub(crate) fn reindex(tx: &mut Tx, seq: i64) -> Result<()> {
    let words = into_words(texts(tx, seq - 1, seq)?);
    tx.db.unindex(&[seq])?;
    tx.db.index(&words)
}
