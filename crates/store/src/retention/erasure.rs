//! Takes messages out of the middle of the log, for good.
//!
//! Every count rests on ordinals with no gap, so the source's later messages are numbered again. That
//! costs as much as there are of those.

use std::collections::BTreeMap;

use tidings_core::Priority;

use super::removal;
use crate::tasks::outbox;
use crate::{
    Result, Store,
    backend::{
        Access, Scrub,
        sql::{AnyOf, Tx, values},
    },
    log::{append::ERASED, sources},
};

/// How many seqs one statement looks through.
const SEARCHED_AT_ONCE: i64 = 20_000;

/// What is shown of a message before it is erased.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outline {
    pub seq: i64,
    pub source: String,
    pub summary: String,
}

crate::backend::sql::columns!(Outline: seq, source, summary);

impl Store {
    /// Those of these messages that are stored, oldest first.
    pub async fn outlines(&self, seqs: Vec<i64>) -> Result<Vec<Outline>> {
        let sql = format!("SELECT {} FROM messages WHERE seq = ANY($1)", Outline::COLUMNS);
        let mut found: Vec<Outline> =
            self.read(move |tx| tx.all(&sql, &values![AnyOf(&seqs)])).await?;
        found.sort_unstable_by_key(|outline| outline.seq);
        found.dedup();
        Ok(found)
    }

    /// The seq and the metadata of each message whose metadata has a text, with ASCII in any letter case.
    pub async fn mentioning(&self, text: &str) -> Result<Vec<(i64, tidings_core::Metadata)>> {
        let sql = "SELECT seq, metadata FROM messages WHERE seq > $1 AND seq <= $2 AND replace(lower(metadata), lower($3), '') <> lower(metadata)";
        let mut found = Vec::new();
        for after in (0..self.head().await?).step_by(SEARCHED_AT_ONCE as usize) {
            let text = text.to_owned();
            found.extend(
                self.read(move |tx| {
                    tx.all::<(i64, _)>(sql, &values![after, after + SEARCHED_AT_ONCE, text])
                })
                .await?,
            );
        }
        Ok(found)
    }

    /// Erases messages, so that neither a byte of them stays nor a sync brings them back.
    pub async fn erase(&self, seqs: Vec<i64>) -> Result<()> {
        let work = move |tx: &mut Tx| {
            let mut by_source = BTreeMap::<String, Vec<i64>>::new();
            let sql = "SELECT source, seq, id FROM messages WHERE seq = ANY($1)";
            for (source, (seq, id)) in
                tx.all::<(String, (i64, String))>(sql, &values![AnyOf(&seqs)])?
            {
                // An id is forgotten once its seq lies before all that are stored, which this one never does.
                let sql =
                    "UPDATE sightings SET seq = $4 WHERE source = $1 AND id = $2 AND seq = $3";
                tx.execute(sql, &values![source, id, seq, i64::MAX])?;
                by_source.entry(source).or_default().push(seq);
            }
            outbox::erase(tx, &seqs)?;
            by_source.into_iter().try_for_each(|(source, seqs)| take_out(tx, &source, seqs))
        };
        self.backend.clone().transact(Access::Exclusive, work).await?;
        self.changes.look_now();
        self.scrub(Scrub::Thorough).await
    }

    /// Erases every revision of the records that their authors have deleted, each named by its id or its
    /// essence. One that has not come yet is kept out when it does.
    pub async fn erase_deleted(&self, source: &str, names: Vec<String>) -> Result<()> {
        let source = source.to_owned();
        let work = move |tx: &mut Tx| {
            let (mut seqs, now) = (Vec::new(), tx.now);
            for name in names {
                let by_essence = "SELECT m.id FROM sightings s JOIN messages m ON m.seq = s.seq WHERE s.source = $1 AND s.id = $2";
                let id =
                    tx.first(by_essence, &values![source, format!("\n{name}")])?.unwrap_or(name);
                let sql = "SELECT seq, revision FROM sightings WHERE source = $1 AND id = $2";
                match tx.first::<(i64, u32)>(sql, &values![source, id])? {
                    Some((seq, 1)) => seqs.push(seq),
                    Some((_, 2..)) => seqs.extend(tx.all::<i64>(
                        "SELECT seq FROM messages WHERE source = $1 AND id = $2",
                        &values![source, id],
                    )?),
                    _ => {}
                }
                let sql = "INSERT INTO sightings (source, id, revision, seq, hash, seen_at) VALUES ($1, $2, 0, 0, $3, $4)
                    ON CONFLICT (source, id) DO UPDATE SET revision = 0, hash = $3, seen_at = $4";
                tx.execute(sql, &values![source, id, ERASED.to_vec(), now])?;
            }
            take_out(tx, &source, seqs)
        };
        self.backend.clone().transact(Access::Exclusive, work).await
    }

    /// Clears the files of what has been removed since that was last done.
    pub(super) async fn scrub(&self, scrub: Scrub) -> Result<()> {
        let (removals, scrubbed) =
            self.read(|tx| Ok((tx.counter("removals")?, tx.counter("scrubbed")?))).await?;
        if removals == scrubbed && scrub == Scrub::Usual {
            return Ok(());
        }
        self.mend_index().await?;
        self.backend.scrub(scrub).await?;
        self.write(&[], move |tx| tx.set_counter("scrubbed", removals)).await
    }
}

fn take_out(tx: &mut Tx, source: &str, seqs: Vec<i64>) -> Result<()> {
    let mut rows: Vec<(i64, u64)> =
        tx.all("SELECT seq, size FROM messages WHERE seq = ANY($1)", &values![AnyOf(&seqs)])?;
    rows.sort_unstable();
    rows.dedup();
    let seqs = Vec::from_iter(rows.iter().map(|&(seq, _)| seq));
    if seqs.is_empty() {
        return Ok(());
    }
    let erased = removal::delete(tx, &seqs)?;
    tx.execute(
        "DELETE FROM deliveries WHERE source = $1 AND seq = ANY($2)",
        &values![source, AnyOf(&seqs)],
    )?;
    tx.execute(
        "DELETE FROM tasks WHERE key = $1 AND is_of_message = 1 AND number = ANY($2)",
        &values![source, AnyOf(&seqs)],
    )?;
    for (gone, (from, until)) in (1_i64..).zip(seqs.iter().zip(seqs[1..].iter().chain([&i64::MAX])))
    {
        for table in ["messages", "positions"] {
            let sql = format!(
                "UPDATE {table} SET ordinal = ordinal - $2 WHERE source = $1 AND seq >= $3 AND seq < $4"
            );
            tx.execute(&sql, &values![source, gone, *from, *until])?;
        }
    }

    let mut state = sources::find_or_add(tx, source)?;
    state.head_ordinal -= erased;
    state.erased += erased;
    state.bytes -= rows.iter().map(|&(_, size)| size).sum::<u64>();
    for priority in Priority::ALL {
        let newest = &mut state.waking_seqs[priority as usize];
        if seqs.binary_search(newest).is_ok() {
            let sql = "SELECT seq FROM messages WHERE source = $1 AND priority = $2 AND quiet = 0 ORDER BY seq DESC LIMIT 1";
            *newest = tx.first(sql, &values![source, priority])?.unwrap_or(0);
        }
    }
    sources::save(tx, source, &state)?;
    tx.announce(source)
}
