//! Removes what is past its time, in transactions short enough that nobody waits on them.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::time;

use crate::{
    Result, Store,
    backend::{
        Region,
        sql::{AnyOf, Tx, values},
    },
    documents::{blocks, versions},
    log::{append::SIGHTING_SLACK, messages, search::mends, sources},
    tasks::queue,
};

/// How long an id is remembered after it was last seen, so that old entries do not return.
const SIGHTINGS_KEPT: Duration = Duration::from_hours(90 * 24);
const RUNS_KEPT: Duration = Duration::from_hours(14 * 24);
const DELETED_DOCUMENTS_KEPT: Duration = Duration::from_hours(90 * 24);
const ROWS_AT_ONCE: usize = 500;
const BYTES_AT_ONCE: u64 = 4 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Retention {
    /// From a message's arrival.
    pub messages: Duration,
    /// From the last use of a consumer that is not declared.
    pub consumers: Duration,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Removed {
    pub messages: u64,
    pub consumers: u64,
}

impl Store {
    /// How long ago [`Store::clean_up`] last finished.
    pub async fn since_cleanup(&self) -> Result<Duration> {
        self.read(|tx| {
            let last = tx.one("SELECT value FROM counters WHERE name = 'cleaned_at'", &[])?;
            Ok(time::between(last, tx.now))
        })
        .await
    }

    /// Removes expired messages, idle consumers, old logs and forgotten ids.
    pub async fn clean_up(&self, retention: Retention) -> Result<Removed> {
        let now = self.read(|tx| Ok(tx.now)).await?;
        let idle_since = time::before(now, retention.consumers);
        let consumers =
            self.write(&[Region::Deliveries], move |tx| remove_consumers(tx, idle_since)).await?;

        let mut messages = 0;
        for source in self.sources().await?.into_keys() {
            messages += self
                .remove_messages(&source, time::before(now, retention.messages), i64::MAX)
                .await?;
            let kept = SIGHTINGS_KEPT.max(retention.messages).saturating_add(SIGHTING_SLACK);
            self.remove_sightings(&source, time::before(now, kept)).await?;
        }

        self.write(&[Region::Log], move |tx| {
            blocks::expire(tx, time::before(now, retention.messages))
        })
        .await?;
        self.write(&[], move |tx| {
            versions::forget_deleted(tx, time::before(now, DELETED_DOCUMENTS_KEPT))
        })
        .await?;

        self.remove_expired_notes().await?;

        let logged_before = time::before(now, RUNS_KEPT);
        self.write(&[], move |tx| {
            for table in ["runs", "run_drops"] {
                tx.execute(
                    &format!("DELETE FROM {table} WHERE started_at < $1"),
                    &values![logged_before],
                )?;
            }
            // A reply belongs to its conversation for as long as what it answers does.
            let sql = "DELETE FROM job_runs WHERE started_at < $1
                AND NOT EXISTS (SELECT 1 FROM messages WHERE seq = answers_seq)";
            tx.execute(sql, &values![logged_before])?;
            queue::forget_abandoned(tx, logged_before)?;
            let sql = "DELETE FROM held_edits WHERE hold = 'conflict' AND created_at < $1";
            tx.execute(sql, &values![logged_before])?;
            tx.execute("DELETE FROM job_backoffs WHERE until < $1", &values![logged_before])?;
            tx.execute("UPDATE counters SET value = $1 WHERE name = 'cleaned_at'", &values![now])
        })
        .await?;
        Ok(Removed { messages, consumers })
    }

    /// Removes all that a source has stored so far, and returns how many. Their ids stay known.
    pub async fn purge(&self, source: &str) -> Result<u64> {
        self.remove_messages(source, Timestamp::MAX, self.head().await?).await
    }

    /// If a source has more than `most` messages that no consumer has been handed, removes its oldest
    /// until `keep` of those are left. Returns how many of those it removed.
    pub async fn trim_unread(&self, source: &str, most: u64, keep: u64) -> Result<u64> {
        let name = source.to_owned();
        let excess = self.read(move |tx| {
            let state = sources::find(tx, &name)?.unwrap_or_default();
            let sql = "SELECT seq, ordinal FROM positions WHERE source = $1 ORDER BY ordinal DESC LIMIT 1";
            let (seq, read): (i64, u64) = tx.first(sql, &values![name])?.unwrap_or_default();
            let unread = state.head_ordinal - read.max(state.removed_ordinal);
            let excess = if unread > most { unread.saturating_sub(keep) } else { 0 };
            messages::seqs_after(tx, &name, seq, excess as usize)
        });
        let excess = excess.await?;
        if let Some(&last) = excess.last() {
            // A commit is waiting for this, so the search index is left to follow by itself.
            while self.remove_some(source, Timestamp::MAX, last).await? > 0 {}
        }
        Ok(excess.len() as u64)
    }

    async fn remove_messages(
        &self,
        source: &str,
        stored_by: Timestamp,
        through_seq: i64,
    ) -> Result<u64> {
        let mut total = 0;
        loop {
            let removed = self.remove_some(source, stored_by, through_seq).await?;
            self.mend_index().await?;
            if removed == 0 {
                return Ok(total);
            }
            total += removed;
        }
    }

    async fn remove_some(
        &self,
        source: &str,
        stored_by: Timestamp,
        through_seq: i64,
    ) -> Result<u64> {
        let (source, regions) =
            (source.to_owned(), &[Region::Log, Region::Deliveries, Region::Search]);
        self.write(regions, move |tx| remove_oldest(tx, &source, stored_by, through_seq)).await
    }

    /// Walks the ids in pages. An index on `seen_at` would tax every commit to spare a daily walk.
    async fn remove_sightings(&self, source: &str, seen_before: Timestamp) -> Result<()> {
        let mut after = String::new();
        loop {
            let (name, from) = (source.to_owned(), after.clone());
            let sql = "SELECT max(id), min(seen_at) FROM (SELECT id, seen_at FROM sightings
                WHERE source = $1 AND id > $2 ORDER BY id LIMIT $3) page HAVING count(*) > 0";
            let page: Option<(String, Timestamp)> =
                self.read(move |tx| tx.first(sql, &values![name, from, 4 * ROWS_AT_ONCE])).await?;
            let Some((last, oldest)) = page else { return Ok(()) };
            if oldest < seen_before {
                let (name, through) = (source.to_owned(), last.clone());
                let sql = "DELETE FROM sightings WHERE source = $1 AND id > $2 AND id <= $3 AND seen_at < $4";
                self.write(&[Region::Log], move |tx| {
                    tx.execute(sql, &values![name, after, through, seen_before])
                })
                .await?;
            }
            after = last;
        }
    }
}

fn remove_consumers(tx: &mut Tx, idle_since: Timestamp) -> Result<u64> {
    let sql = "DELETE FROM consumers WHERE declared = 0 AND last_seen_at <= $1 RETURNING name";
    let names: Vec<String> = tx.all(sql, &values![idle_since])?;
    for table in ["positions", "deliveries"] {
        tx.execute(
            &format!("DELETE FROM {table} WHERE consumer = ANY($1)"),
            &values![AnyOf(&names)],
        )?;
    }
    Ok(names.len() as u64)
}

/// Removes one run of messages from the old end of a source, and returns how many.
fn remove_oldest(tx: &mut Tx, source: &str, stored_by: Timestamp, through_seq: i64) -> Result<u64> {
    let oldest = messages::seqs_after(tx, source, 0, ROWS_AT_ONCE)?;
    let sql = "SELECT seq, size, created_at FROM messages WHERE seq = ANY($1)";
    let mut rows: Vec<(i64, u64, Timestamp)> = tx.all(sql, &values![AnyOf(&oldest)])?;
    rows.sort_unstable();
    let (mut seqs, mut bytes) = (Vec::new(), 0);
    for (seq, size, created_at) in rows {
        if created_at > stored_by || seq > through_seq || bytes > BYTES_AT_ONCE {
            break;
        }
        seqs.push(seq);
        bytes += size;
    }
    let Some(&last) = seqs.last() else { return Ok(0) };

    let removed = tx.execute("DELETE FROM messages WHERE seq = ANY($1)", &values![AnyOf(&seqs)])?;
    for table in ["originals", "parts", "condensations"] {
        tx.execute(&format!("DELETE FROM {table} WHERE seq = ANY($1)"), &values![AnyOf(&seqs)])?;
    }
    queue::forget_messages(tx, source, last)?;
    mends::owe_removal(tx, &seqs)?;

    let mut state = sources::find_or_add(tx, source)?;
    state.removed_ordinal += removed;
    state.bytes -= bytes;
    sources::save(tx, source, &state)?;
    count_losses(tx, source, last, state.removed_ordinal)?;
    Ok(removed)
}

/// Moves every position past the removed messages, counting those that were never acknowledged.
fn count_losses(tx: &mut Tx, source: &str, seq: i64, ordinal: u64) -> Result<()> {
    let sql = "INSERT INTO positions (consumer, source, seq, ordinal, lost)
        SELECT name, $1, 0, 0, 0 FROM consumers WHERE true ON CONFLICT DO NOTHING";
    tx.execute(sql, &values![source])?;
    let sql = "UPDATE positions SET lost = lost + $3 - ordinal, seq = $2, ordinal = $3
        WHERE source = $1 AND ordinal < $3";
    tx.execute(sql, &values![source, seq, ordinal])?;
    let sql = "UPDATE positions SET lost = lost + (SELECT count(*) FROM deliveries d
            WHERE d.consumer = positions.consumer AND d.source = $1 AND d.seq <= $2)
        WHERE source = $1";
    tx.execute(sql, &values![source, seq])?;
    tx.execute("DELETE FROM deliveries WHERE source = $1 AND seq <= $2", &values![source, seq])
        .map(drop)
}
