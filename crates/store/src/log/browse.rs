//! Pages through the log: forwards by seq, and backwards by time.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::{
    Message, Result, Store,
    backend::sql::{Tx, values},
    log::messages::{load, ordinal_at},
};

/// When a message happened. That is never after it arrived, whatever its sender wrote.
pub(crate) const HAPPENED_AT: &str =
    "CASE WHEN arrived_at < timestamp THEN arrived_at ELSE timestamp END";
/// Past a first page, only so many are counted by time. The rest are reckoned from their seqs.
const COUNTED: usize = 500;

/// A message's time and seq, by which it has its place among the newest.
pub(crate) type Key = (Timestamp, i64);

/// Which messages to read. The bounds are exclusive. Newest first, `before_seq` stands for that message's time.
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
            let before = match window.oldest_first || window.after_seq > 0 {
                true => None,
                false => key_of(tx, window.before_seq)?,
            };
            let (mut keys, mut total) = (Vec::new(), 0);
            for source in &window.sources {
                let (own, count) = match before {
                    Some(before) => by_time(tx, source, &window, before)?,
                    None => by_seq(tx, source, &window)?,
                };
                keys.extend(own);
                total += count;
            }
            match window.oldest_first {
                true => keys.sort_unstable(),
                false => keys.sort_unstable_by_key(|&key| Reverse(key)),
            }
            let seqs = Vec::from_iter(keys.iter().take(window.limit).map(|&(_, seq)| seq));
            let messages = load(tx, &seqs, fits)?;
            Ok(Found { remaining: total - messages.len() as u64, messages })
        })
        .await
    }
}

/// Where a page that goes back from this seq starts. `None` if its message is gone.
pub(crate) fn key_of(tx: &mut Tx, seq: i64) -> Result<Option<Key>> {
    match seq {
        i64::MAX => Ok(Some((Timestamp::MAX, seq))),
        _ => tx.first(
            &format!("SELECT {HAPPENED_AT}, seq FROM messages WHERE seq = $1"),
            &values![seq],
        ),
    }
}

/// The messages of a period, which the indexes on time find. Its cost follows the messages in it rather
/// than those in the store.
fn period() -> String {
    format!(
        "(SELECT timestamp AS happened_at, seq FROM messages WHERE source = $1 AND timestamp >= $2 AND timestamp < $3 AND arrived_at IS NULL
        UNION ALL SELECT {HAPPENED_AT}, seq FROM messages WHERE source = $1 AND arrived_at >= $2 AND arrived_at < $3) period"
    )
}

/// The keys of a source's first messages, and how many it has in all.
fn by_time(
    tx: &mut Tx,
    source: &str,
    window: &Window,
    (time, seq): Key,
) -> Result<(Vec<Key>, u64)> {
    if let Some((since, until)) = window.period() {
        let which = format!(
            "FROM {} WHERE happened_at + 0 < $4 OR happened_at + 0 = $4 AND seq + 0 < $5",
            period()
        );
        let sql = format!(
            "SELECT happened_at, seq {which} ORDER BY happened_at + 0 DESC, seq DESC LIMIT $6"
        );
        let count =
            tx.one(&format!("SELECT count(*) {which}"), &values![source, since, until, time, seq])?;
        return Ok((tx.all(&sql, &values![source, since, until, time, seq, window.limit])?, count));
    }
    let (is_first, source_is) = (seq == i64::MAX, tx.db.source_is());
    let most = if is_first { window.limit } else { window.limit + COUNTED };
    let newest = |time: &str, which: &str| {
        format!(
            "SELECT * FROM (SELECT {time}, seq FROM messages WHERE {source_is} AND {which} AND ({time}, seq) < ($2, $3)
            ORDER BY source DESC, {time} DESC, seq DESC LIMIT $4) by_{time}"
        )
    };
    let dated = newest("timestamp", "coalesce(arrived_at, timestamp) >= timestamp");
    let sql = format!("{dated} UNION ALL {}", newest("arrived_at", "arrived_at < timestamp"));
    let keys: Vec<Key> = tx.all(&sql, &values![source, time, seq, most])?;
    let reckoned = if keys.len() < most { 0 } else { count_by_seq(tx, source, window)? };
    let count = reckoned.max(keys.len() as u64);
    Ok((keys, count))
}

/// The same by seq alone, with one time for all.
fn by_seq(tx: &mut Tx, source: &str, window: &Window) -> Result<(Vec<Key>, u64)> {
    let Window { after_seq, before_seq, limit, .. } = window;
    let order = if window.oldest_first { "ASC" } else { "DESC" };
    let (seqs, count): (Vec<i64>, _) = match window.period() {
        Some((since, until)) => {
            // Adding 0 keeps both planners to the indexes on time.
            let which = format!("FROM {} WHERE seq + 0 > $4 AND seq + 0 < $5", period());
            let sql = format!("SELECT seq {which} ORDER BY seq + 0 {order} LIMIT $6");
            let count = tx.one(
                &format!("SELECT count(*) {which}"),
                &values![source, since, until, after_seq, before_seq],
            )?;
            (tx.all(&sql, &values![source, since, until, after_seq, before_seq, limit])?, count)
        }
        None => {
            let sql = format!(
                "SELECT seq FROM messages WHERE {} AND seq > $2 AND seq < $3 ORDER BY source {order}, seq {order} LIMIT $4",
                tx.db.source_is()
            );
            (
                tx.all(&sql, &values![source, after_seq, before_seq, limit])?,
                count_by_seq(tx, source, window)?,
            )
        }
    };
    Ok((seqs.into_iter().map(|seq| (Timestamp::MIN, seq)).collect(), count))
}

fn count_by_seq(tx: &mut Tx, source: &str, window: &Window) -> Result<u64> {
    let through = ordinal_at(tx, source, window.before_seq.saturating_sub(1))?;
    Ok(through.saturating_sub(ordinal_at(tx, source, window.after_seq)?))
}
