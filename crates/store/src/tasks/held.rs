//! Tasks that wait for a person. Their numbers are unique among them, whatever their kinds.

use crate::{
    Fence, Result, Store, Task,
    backend::sql::{FromValue, ToValue, Tx, Value, values},
};

/// Whose word a task waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// The operator's.
    Partner,
    /// The operator's, or that of a token that can approve.
    Human,
}

impl Hold {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Partner => "partner",
            Self::Human => "human",
        }
    }
}

/// A task to hold.
#[derive(Debug, Clone)]
pub struct HeldTask {
    pub kind: &'static str,
    /// The source in which the answer is to arrive.
    pub key: String,
    pub hold: Hold,
    pub payload: String,
}

impl Store {
    /// Oldest first.
    pub async fn held_tasks(&self) -> Result<Vec<Task>> {
        let sql =
            format!("SELECT {} FROM tasks WHERE hold IS NOT NULL ORDER BY number", Task::COLUMNS);
        self.read(move |tx| tx.all(&sql, &[])).await
    }

    pub async fn held_task(&self, number: i64) -> Result<Option<Task>> {
        let sql =
            format!("SELECT {} FROM tasks WHERE hold IS NOT NULL AND number = $1", Task::COLUMNS);
        self.read(move |tx| tx.first(&sql, &values![number])).await
    }

    pub async fn count_held_tasks(&self) -> Result<u64> {
        self.read(|tx| tx.one("SELECT count(*) FROM tasks WHERE hold IS NOT NULL", &[])).await
    }

    /// Ends a task that has been answered.
    pub async fn end_held_task(&self, number: i64, fence: Fence) -> Result<()> {
        self.write(&[], move |tx| {
            tx.check(&fence)?;
            release(tx, number)
        })
        .await
    }
}

/// Removes a held task and the draft that it proposes, whichever of the two there is.
pub(crate) fn release(tx: &mut Tx, number: i64) -> Result<()> {
    tx.execute("DELETE FROM held_edits WHERE id = $1", &values![number])?;
    tx.execute("DELETE FROM tasks WHERE hold IS NOT NULL AND number = $1", &values![number])
        .map(drop)
}

impl ToValue for Hold {
    fn to_value(&self) -> Value<'_> {
        self.as_str().to_value()
    }
}

impl FromValue for Hold {
    fn from_value(value: Value<'static>) -> Option<Self> {
        [Self::Partner, Self::Human].into_iter().find(|hold| hold.to_value() == value)
    }
}
