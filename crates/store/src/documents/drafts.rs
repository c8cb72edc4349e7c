//! Edits that have not been written: staged, in conflict, or waiting for approval.

use jiff::Timestamp;

use crate::{
    Archive, DocumentKey, HeldTask, Result,
    backend::sql::{AnyOf, FromValue, ToValue, Value, columns, values},
    tasks::{
        held,
        queue::{self, NewTask},
    },
};

/// What a draft waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Awaits {
    /// Its author's save.
    Saving,
    /// Its author's choice of how to reconcile it.
    Reconciling,
    /// A person's choice of a side, since it was approved and then met a conflict.
    Settling,
    /// The answer to the held task of the same number.
    Approval,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Draft {
    /// Given by the store.
    pub id: i64,
    pub source: String,
    pub path: String,
    pub author: String,
    pub hold: Awaits,
    /// The version that it was made from.
    pub base: i64,
    pub note: String,
    pub created_at: Timestamp,
    pub diff: String,
}
columns!(Draft: id, source, path, author, hold, base, note, created_at, diff);

impl Archive {
    /// Stores an edit with the text that it proposes, `None` for a deletion, and returns its id.
    /// An author has one staged edit and one conflict for each document: a new one replaces the old.
    /// One that awaits approval comes with the task that asks for it.
    pub async fn keep_draft(
        &self,
        edit: Draft,
        text: Option<String>,
        task: Option<HeldTask>,
    ) -> Result<i64> {
        self.0.write(&[], move |tx| {
            let id = tx.take_numbers("edit", 1)?;
            let Draft { source, path, author, hold, base, note, created_at, diff, .. } = edit;
            if let Some(HeldTask { kind, key, hold, payload }) = &task {
 queue::add(tx, NewTask { kind, key, number: id, hold: Some(*hold), payload })?; } else if hold != Awaits::Settling { let sql = "DELETE FROM held_edits WHERE source = $1 AND path = $2 AND author = $3 AND hold = $4";
                tx.execute(sql, &values![source, path, author, hold])?;
            }
            // As bytes, since a file may hold NUL.
            let text = text.map(String::into_bytes);
            let row = values![id, source, path, author, hold, base, note, created_at, diff, text];
            tx.db.insert("held_edits", &format!("{}, text", Draft::COLUMNS), &[row.into()], "")?;
            Ok(id)
        })
        .await
    }

    /// The edits held in any of these ways, for one document or for all, oldest first.
    pub async fn drafts(&self, holds: &[Awaits], of: Option<DocumentKey>) -> Result<Vec<Draft>> {
        let holds = holds.to_vec();
        self.0
            .read(move |tx| {
                let sql = format!("SELECT {} FROM held_edits WHERE hold = ANY($1)", Draft::COLUMNS);
                let mut edits: Vec<Draft> = match of {
                    Some(key) => tx.all(
                        &format!("{sql} AND source = $2 AND path = $3"),
                        &values![AnyOf(&holds), key.source, key.path],
                    ),
                    None => tx.all(&sql, &values![AnyOf(&holds)]),
                }?;
                edits.sort_by_key(|edit| edit.id);
                Ok(edits)
            })
            .await
    }

    /// An edit and the text that it proposes, if it is still held.
    pub async fn draft(&self, id: i64) -> Result<Option<(Draft, Option<String>)>> {
        let sql = format!("SELECT {}, text FROM held_edits WHERE id = $1", Draft::COLUMNS);
        let found: Option<(Draft, Option<Vec<u8>>)> =
            self.0.read(move |tx| tx.first(&sql, &values![id])).await?;
        Ok(found.map(|(edit, text)| {
            (edit, text.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
        }))
    }

    pub async fn count_drafts(&self, author: &str) -> Result<u64> {
        let author = author.to_owned();
        self.0
            .read(move |tx| {
                tx.one(
                    "SELECT count(*) FROM held_edits WHERE author = $1 AND hold <> 'conflict'",
                    &values![author],
                )
            })
            .await
    }

    pub async fn count_conflicts(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM held_edits WHERE hold = ANY($1)";
        self.0.read(move |tx| tx.one(sql, &values![AnyOf(&Awaits::CONFLICTS)])).await
    }

    pub async fn drop_draft(&self, id: i64) -> Result<()> {
        self.0.write(&[], move |tx| held::release(tx, id)).await
    }
}

impl Awaits {
    pub const CONFLICTS: [Self; 2] = [Self::Reconciling, Self::Settling];
}

impl ToValue for Awaits {
    fn to_value(&self) -> Value<'_> {
        match self {
            Self::Saving => "staged",
            Self::Reconciling => "conflict",
            Self::Settling => "settling",
            Self::Approval => "proposed",
        }
        .to_value()
    }
}

impl FromValue for Awaits {
    fn from_value(value: Value<'static>) -> Option<Self> {
        [Self::Saving, Self::Reconciling, Self::Settling, Self::Approval]
            .into_iter()
            .find(|hold| hold.to_value() == value)
    }
}
