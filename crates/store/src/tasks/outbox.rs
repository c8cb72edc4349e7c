//! The outbox. An entry and its tasks change together, and only from the revision that was read.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::time;

use super::{
    held::Hold,
    queue::{self, NewTask},
};
use crate::{
    Result, Store,
    backend::sql::{AnyOf, Tx, columns, values},
};

/// The kind of the task that takes an entry further.
pub const ACTION: &str = "action";
/// The kind of the one that holds it for a person.
pub const HELD_ACTION: &str = "held_action";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutboxRow {
    pub id: i64,
    pub revision: i64,
    pub source: String,
    pub seq: Option<i64>,
    pub counts_as: Option<String>,
    pub created_at: Timestamp,
    /// JSON, which is the engine's.
    pub entry: String,
}
columns!(OutboxRow: id, revision, source, seq, counts_as, created_at, entry);

/// The tasks that an entry is to have.
#[derive(Debug, Clone, Default)]
pub struct Pending {
    pub due_in: Option<Duration>,
    /// The payload of its held task.
    pub held: Option<String>,
}

impl Store {
    /// Adds an entry that is due at once, and returns its id. If `once` is known, it is that entry's.
    pub async fn add_to_outbox(
        &self,
        source: String,
        seq: Option<i64>,
        once: Option<String>,
        entry: String,
    ) -> Result<i64> {
        self.write(&[], move |tx| {
            if let Some(id) = tx.first("SELECT id FROM outbox WHERE once = $1", &values![once])? {
                return Ok(id);
            }
            let (id, now) = (tx.take_numbers("edit", 1)?, tx.now);
            let row = values![id, 0_i64, source, seq, once, now, entry];
            tx.db.insert(
                "outbox",
                "id, revision, source, seq, once, created_at, entry",
                &[row.into()],
                "",
            )?;
            set_tasks(tx, &source, id, &Pending { due_in: Some(Duration::ZERO), held: None })?;
            Ok(id)
        })
        .await
    }

    /// Returns false, and changes nothing, if the row has changed since it was read.
    pub async fn save_in_outbox(&self, row: OutboxRow, pending: Pending) -> Result<bool> {
        let sql = "UPDATE outbox SET revision = revision + 1, counts_as = $3, entry = $4 WHERE id = $1 AND revision = $2";
        self.write(&[], move |tx| {
            let is_current =
                tx.execute(sql, &values![row.id, row.revision, row.counts_as, row.entry])? > 0;
            if is_current {
                set_tasks(tx, &row.source, row.id, &pending)?;
            }
            Ok(is_current)
        })
        .await
    }

    pub async fn outbox_row(&self, id: i64) -> Result<Option<OutboxRow>> {
        let sql = format!("SELECT {} FROM outbox WHERE id = $1", OutboxRow::COLUMNS);
        self.read(move |tx| tx.first(&sql, &values![id])).await
    }

    /// The newest `limit` of the sources' entries before an id.
    pub async fn outbox(
        &self,
        sources: Vec<String>,
        before: i64,
        limit: usize,
    ) -> Result<Vec<OutboxRow>> {
        let sql = format!(
            "SELECT {} FROM outbox WHERE source = ANY($1) AND id < $2 ORDER BY id DESC LIMIT $3",
            OutboxRow::COLUMNS
        );
        self.read(move |tx| tx.all(&sql, &values![AnyOf(&sources), before, limit])).await
    }

    /// How many of a source's entries have used a cap since a time, and how many wait for a person.
    pub async fn outbox_use(
        &self,
        source: String,
        cap: String,
        since: Timestamp,
    ) -> Result<(u32, u32)> {
        let used =
            "SELECT count(*) FROM outbox WHERE source = $1 AND counts_as = $2 AND created_at > $3";
        let held = "SELECT count(*) FROM tasks WHERE key = $1 AND kind = $2";
        self.read(move |tx| {
            Ok((
                tx.one(used, &values![source, cap, since])?,
                tx.one(held, &values![source, HELD_ACTION])?,
            ))
        })
        .await
    }
}

fn set_tasks(tx: &mut Tx, source: &str, id: i64, Pending { due_in, held }: &Pending) -> Result<()> {
    forget_tasks(tx, source, id)?;
    if let Some(payload) = held {
        queue::add(
            tx,
            NewTask {
                kind: HELD_ACTION,
                key: source,
                number: id,
                hold: Some(Hold::Human),
                payload,
            },
        )?;
    }
    if let Some(due) = due_in.map(|wait| time::after(tx.now, wait)) {
        queue::add(tx, NewTask { kind: ACTION, key: source, number: id, hold: None, payload: "" })?;
        let sql = "UPDATE tasks SET due_at = $4 WHERE key = $1 AND kind = $2 AND number = $3";
        tx.execute(sql, &values![source, ACTION, id, due])?;
    }
    tx.announce(source)
}

fn forget_tasks(tx: &mut Tx, source: &str, id: i64) -> Result<()> {
    let sql = "DELETE FROM tasks WHERE key = $1 AND kind IN ($2, $3) AND number = $4";
    tx.execute(sql, &values![source, ACTION, HELD_ACTION, id]).map(drop)
}

/// An answer quotes its message, and so is erased with it.
pub(crate) fn erase(tx: &mut Tx, seqs: &[i64]) -> Result<()> {
    let gone: Vec<(String, i64)> = tx.all(
        "DELETE FROM outbox WHERE seq = ANY($1) RETURNING source, id",
        &values![AnyOf(seqs)],
    )?;
    gone.iter().try_for_each(|(source, id)| forget_tasks(tx, source, *id))
}

/// One that still has a task stays.
pub(crate) fn expire(tx: &mut Tx, source: &str, added_by: Timestamp) -> Result<()> {
    let sql = "DELETE FROM outbox WHERE source = $1 AND created_at <= $2
        AND id NOT IN (SELECT number FROM tasks WHERE key = $1 AND kind IN ($3, $4))";
    tx.execute(sql, &values![source, added_by, ACTION, HELD_ACTION]).map(drop)
}
