//! Edits that have not been written: staged, in conflict, or waiting for approval.

use jiff::Timestamp;

use crate::{
    DocumentKey, Result, Store,
    backend::sql::{AnyOf, FromValue, ToValue, Value, columns, values},
};

/// What an edit waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// Its author's save.
    Staged,
    /// Its author's choice of how to reconcile it.
    Conflict,
    /// The operator's approval.
    Partner,
    /// The approval of the operator, or of a token that can approve.
    Human,
}

impl Hold {
    pub const DRAFTS: [Self; 2] = [Self::Staged, Self::Conflict];
    pub const APPROVALS: [Self; 2] = [Self::Partner, Self::Human];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Staged => "staged",
            Self::Conflict => "conflict",
            Self::Partner => "partner",
            Self::Human => "human",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HeldEdit {
    /// Given by the store.
    pub id: i64,
    pub source: String,
    pub path: String,
    pub author: String,
    pub hold: Hold,
    /// The version that it was made from.
    pub base: i64,
    pub note: String,
    pub created_at: Timestamp,
    pub diff: String,
}
columns!(HeldEdit: id, source, path, author, hold, base, note, created_at, diff);

impl Store {
    /// Stores an edit with the text that it proposes, `None` for a deletion, and returns its id.
    /// An author has one staged edit and one conflict for each document: a new one replaces the old.
    pub async fn hold_edit(&self, edit: HeldEdit, text: Option<String>) -> Result<i64> {
        self.write(&[], move |tx| {
            let id = tx.take_numbers("edit", 1)?;
            let HeldEdit { source, path, author, hold, base, note, created_at, diff, .. } = edit;
            if Hold::DRAFTS.contains(&hold) {
                let sql = "DELETE FROM held_edits WHERE source = $1 AND path = $2 AND author = $3 AND hold = $4";
                tx.execute(sql, &values![source, path, author, hold])?;
            }
            // As bytes, since a file may hold NUL.
            let text = text.map(String::into_bytes);
            let row = values![id, source, path, author, hold, base, note, created_at, diff, text];
            tx.db.insert("held_edits", &format!("{}, text", HeldEdit::COLUMNS), &[row.into()], "")?;
            Ok(id)
        })
        .await
    }

    /// The edits held in any of these ways, for one document or for all, oldest first.
    pub async fn held_edits(
        &self,
        holds: &[Hold],
        of: Option<DocumentKey>,
    ) -> Result<Vec<HeldEdit>> {
        let holds = holds.to_vec();
        self.read(move |tx| {
            let sql = format!("SELECT {} FROM held_edits WHERE hold = ANY($1)", HeldEdit::COLUMNS);
            let mut edits: Vec<HeldEdit> = match of {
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
    pub async fn held_edit(&self, id: i64) -> Result<Option<(HeldEdit, Option<String>)>> {
        let sql = format!("SELECT {}, text FROM held_edits WHERE id = $1", HeldEdit::COLUMNS);
        let found: Option<(HeldEdit, Option<Vec<u8>>)> =
            self.read(move |tx| tx.first(&sql, &values![id])).await?;
        Ok(found.map(|(edit, text)| {
            (edit, text.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
        }))
    }

    pub async fn count_held_edits(&self, author: &str) -> Result<u64> {
        let author = author.to_owned();
        self.read(move |tx| {
            tx.one(
                "SELECT count(*) FROM held_edits WHERE author = $1 AND hold <> 'conflict'",
                &values![author],
            )
        })
        .await
    }

    /// How many edits are held in any of these ways.
    pub async fn count_holds(&self, holds: &'static [Hold]) -> Result<u64> {
        let sql = "SELECT count(*) FROM held_edits WHERE hold = $1";
        self.read(move |tx| holds.iter().map(|hold| tx.one::<u64>(sql, &values![*hold])).sum())
            .await
    }

    pub async fn release_edit(&self, id: i64) -> Result<()> {
        self.write(&[], move |tx| {
            tx.execute("DELETE FROM held_edits WHERE id = $1", &values![id]).map(drop)
        })
        .await
    }
}

impl ToValue for Hold {
    fn to_value(&self) -> Value<'_> {
        self.as_str().to_value()
    }
}

impl FromValue for Hold {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Self::DRAFTS.into_iter().chain(Self::APPROVALS).find(|hold| hold.to_value() == value)
    }
}
