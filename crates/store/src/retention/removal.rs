//! Removes messages from the old end of a source, in transactions short enough that nobody waits on them.

use jiff::Timestamp;

use crate::{
    Result, Store,
    backend::{
        Region, Scrub,
        sql::{AnyOf, Tx, values},
    },
    delivery::claims,
    log::{messages, search::mends, sources, threads},
    tasks::queue,
};

const ROWS_AT_ONCE: usize = 500;
const BYTES_AT_ONCE: u64 = 4 << 20;
/// A source past its cap loses this share of it at once, so that not every message brings a notice.
const TRIMMED_SHARE: u64 = 10;
/// How many times its cap a source may hold while a consumer in use has yet to read it.
const CEILING: u64 = 100;

/// What a cap has removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Trimmed {
    pub unread: u64,
    /// The cap, or the ceiling that took its place.
    pub most: u64,
}

impl Store {
    /// Removes all that a source has stored so far, and returns how many. Their ids stay known.
    pub async fn purge(&self, source: &str) -> Result<u64> {
        let removed = self.remove_messages(source, self.head().await?).await?;
        self.scrub(Scrub::Usual).await.map(|()| removed)
    }

    /// Removes a source's oldest messages if it has more than `cap` that no consumer has been handed.
    pub async fn trim_unread(&self, source: &str, cap: u64) -> Result<Option<Trimmed>> {
        let name = source.to_owned();
        let excess = self.read(move |tx| {
            let state = sources::find(tx, &name)?.unwrap_or_default();
            let sql = "SELECT seq, ordinal FROM positions WHERE source = $1 ORDER BY ordinal DESC LIMIT 1";
            let (seq, read): (i64, u64) = tx.first(sql, &values![name])?.unwrap_or_default();
            let (unread, now) = (state.head_ordinal - read.max(state.removed_ordinal), tx.now);
            let is_awaited = unread > cap && !claims::in_use(tx, &name, now)?.is_empty();
            let most = if is_awaited { cap.saturating_mul(CEILING) } else { cap };
            let excess = if unread > most { unread - (most - most / TRIMMED_SHARE) } else { 0 };
            Ok((messages::seqs_after(tx, &name, seq, excess as usize)?, most))
        });
        let (excess, most) = excess.await?;
        let Some(&last) = excess.last() else { return Ok(None) };
        // A commit is waiting for this, so the search index is left to follow by itself.
        while self.remove_some(source, last).await? > 0 {}
        Ok(Some(Trimmed { unread: excess.len() as u64, most }))
    }

    pub(super) async fn remove_messages(&self, source: &str, through_seq: i64) -> Result<u64> {
        let mut total = 0;
        while let removed @ 1.. = self.remove_some(source, through_seq).await? {
            self.mend_index().await?;
            total += removed;
        }
        Ok(total)
    }

    async fn remove_some(&self, source: &str, through_seq: i64) -> Result<u64> {
        let (source, regions) =
            (source.to_owned(), &[Region::Log, Region::Deliveries, Region::Search]);
        self.write(regions, move |tx| remove_oldest(tx, &source, through_seq)).await
    }

    /// Forgets the ids that were last seen before a time, and whose messages have gone.
    ///
    /// It walks the ids in pages. An index on `seen_at` would tax every commit to spare a daily walk.
    pub(crate) async fn remove_sightings(
        &self,
        source: &str,
        seen_before: Timestamp,
    ) -> Result<()> {
        let name = source.to_owned();
        let oldest = self.read(move |tx| {
            let first = messages::seqs_after(tx, &name, 0, 1)?.pop();
            Ok(first.unwrap_or(tx.counter("seq")? + 1))
        });
        let (oldest, mut after) = (oldest.await?, String::new());
        loop {
            let (name, from) = (source.to_owned(), after.clone());
            let sql = "SELECT max(id), count(*) FILTER (WHERE seen_at < $4 AND seq < $5) FROM (SELECT id, seen_at, seq
                FROM sightings WHERE source = $1 AND id > $2 ORDER BY id LIMIT $3) page HAVING count(*) > 0";
            let page = self.read(move |tx| {
                tx.first(sql, &values![name, from, 4 * ROWS_AT_ONCE, seen_before, oldest])
            });
            let Some((last, has_stale)): Option<(String, bool)> = page.await? else {
                return Ok(());
            };
            if has_stale {
                let (name, through) = (source.to_owned(), last.clone());
                let sql = "DELETE FROM sightings WHERE source = $1 AND id > $2 AND id <= $3 AND seen_at < $4 AND seq < $5";
                self.write(&[Region::Log], move |tx| {
                    tx.execute(sql, &values![name, after, through, seen_before, oldest])
                })
                .await?;
            }
            after = last;
        }
    }
}

/// Removes one run of messages from the old end of a source, and returns how many.
fn remove_oldest(tx: &mut Tx, source: &str, through_seq: i64) -> Result<u64> {
    let oldest = messages::seqs_after(tx, source, 0, ROWS_AT_ONCE)?;
    let sql = "SELECT seq, size FROM messages WHERE seq = ANY($1)";
    let mut rows: Vec<(i64, u64)> = tx.all(sql, &values![AnyOf(&oldest)])?;
    rows.sort_unstable();
    let (mut seqs, mut bytes) = (Vec::new(), 0);
    for (seq, size) in rows {
        if seq > through_seq || bytes > BYTES_AT_ONCE {
            break;
        }
        seqs.push(seq);
        bytes += size;
    }
    let Some(&last) = seqs.last() else { return Ok(0) };

    let removed = delete(tx, &seqs)?;
    queue::forget_messages(tx, source, last)?;

    let mut state = sources::find_or_add(tx, source)?;
    state.removed_ordinal += removed;
    state.bytes -= bytes;
    sources::save(tx, source, &state)?;
    count_losses(tx, source, last, state.removed_ordinal)?;
    Ok(removed)
}

/// Deletes messages with all that belongs to them, and returns how many.
pub(super) fn delete(tx: &mut Tx, seqs: &[i64]) -> Result<u64> {
    for table in ["originals", "parts", "condensations"] {
        tx.execute(&format!("DELETE FROM {table} WHERE seq = ANY($1)"), &values![AnyOf(seqs)])?;
    }
    mends::owe_removal(tx, seqs)?;
    tx.take_numbers("removals", 1)?;
    let ended = threads::ended_by(tx, seqs)?;
    let deleted = tx.execute("DELETE FROM messages WHERE seq = ANY($1)", &values![AnyOf(seqs)])?;
    ended.iter().try_for_each(|(source, ended)| threads::refresh(tx, source, ended))?;
    Ok(deleted)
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
