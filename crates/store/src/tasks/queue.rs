//! The one table of tasks. A task is queued by the transaction that makes it owed.
//!
//! The tasks of one kind and one key are a queue, in the order of their numbers. What a kind does is
//! up to the caller.

use std::{ops::RangeInclusive, time::Duration};

use jiff::Timestamp;
use tidings_core::time;

use crate::{
    Fence, Hold, Result, Reworded, RunKey, Store, StoreError,
    backend::{
        Region,
        sql::{AnyOf, Tx, columns, values},
    },
    log::rewording,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TaskQueue {
    pub kind: &'static str,
    /// The source or the job that its tasks belong to.
    pub key: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    pub kind: String,
    pub key: String,
    /// For a message's task its seq, and for a job's the id of the run.
    pub number: i64,
    /// Whose word it waits for. No worker takes such a task.
    pub hold: Option<Hold>,
    /// How often it has failed.
    pub tries: u32,
    pub created_at: Timestamp,
    pub payload: String,
}

columns!(Task: kind, key, number, hold, tries, created_at, payload);

impl Task {
    /// Of a message's task: the run that stored the message.
    pub fn run(&self) -> Result<RunKey> {
        let started_at =
            self.payload.parse().ok().and_then(|at| Timestamp::from_microsecond(at).ok());
        let damaged =
            || StoreError::Failed(format!("the task of message {} names no run", self.number));
        Ok(RunKey { source: self.key.clone(), started_at: started_at.ok_or_else(damaged)? })
    }
}

/// What becomes of a task that has been worked on. What it has made is stored as it ends.
#[derive(Debug, Clone)]
pub enum Ending {
    Done,
    /// Its own work has ended it or put it off.
    SeenTo,
    TryAgainIn(Duration),
    /// It has turned out to be of this other kind.
    Becomes(&'static str),
    /// With a shorter wording of its message.
    Condensed(String),
    Reworded(Reworded),
    /// With its message's parts, and perhaps a task of another kind to follow.
    Extracted {
        parts: Vec<tidings_core::Part>,
        then: Option<&'static str>,
    },
}

const ONE: &str = "kind = $1 AND key = $2 AND number = $3";
const DUE: &str = "kind = $1 AND key = $2 AND hold IS NULL AND (due_at <= $3 OR due_at > $7)
    AND (number >= $4 OR tries > 0) AND number <= $5 ORDER BY number LIMIT $6";

impl Store {
    /// The first `limit` tasks that are due, of those with these numbers and of earlier ones that are
    /// owed another try.
    pub async fn due_tasks(
        &self,
        queue: &TaskQueue,
        numbers: &RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<Task>> {
        let (TaskQueue { kind, key }, (first, last)) =
            (queue.clone(), numbers.clone().into_inner());
        let sql = format!("SELECT {} FROM tasks WHERE {DUE}", Task::COLUMNS);
        self.read(move |tx| {
            let (now, horizon) = (tx.now, tx.horizon());
            tx.all(&sql, &values![kind, key, now, first, last, limit, horizon])
        })
        .await
    }

    /// How long until the next of a queue's tasks is due, if it has any.
    pub async fn next_task_in(&self, queue: &TaskQueue) -> Result<Option<Duration>> {
        let TaskQueue { kind, key } = queue.clone();
        let sql = "SELECT min(due_at) FROM tasks WHERE kind = $1 AND key = $2 AND hold IS NULL";
        self.read(move |tx| {
            let due: Option<Timestamp> = tx.one(sql, &values![kind, key])?;
            Ok(due.map(|due| time::between(tx.now, due)))
        })
        .await
    }

    /// How many of a queue's tasks have failed, and wait for another try.
    pub async fn count_failing_tasks(&self, queue: &TaskQueue) -> Result<u64> {
        let TaskQueue { kind, key } = queue.clone();
        let sql = "SELECT count(*) FROM tasks WHERE kind = $1 AND key = $2 AND tries > 0";
        self.read(move |tx| tx.one(sql, &values![kind, key])).await
    }

    /// Of the tasks up to a number that await their first try: the age of the newest, and the last number.
    pub async fn newest_untried(
        &self,
        kind: &'static str,
        keys: Vec<String>,
        through: i64,
    ) -> Result<Option<(Duration, i64)>> {
        let sql = "SELECT max(created_at), max(number) FROM tasks
            WHERE kind = $1 AND key = ANY($2) AND number <= $3 AND tries = 0";
        self.read_in_company(format!("untried {:?}", (kind, &keys, through)), move |tx| {
            let rows: Vec<(Option<Timestamp>, Option<i64>)> =
                tx.all(sql, &values![kind, AnyOf(&keys), through])?;
            let (times, numbers): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
            let age = times.into_iter().flatten().max().map(|at| time::between(at, tx.now));
            Ok(age.zip(numbers.into_iter().flatten().max()))
        })
        .await
    }

    /// `is_watched` wakes those who watch the task's source, since they wait for it.
    pub async fn end_task(
        &self,
        task: Task,
        ending: Ending,
        is_watched: bool,
        fence: Fence,
    ) -> Result<()> {
        let regions: &[Region] = match ending {
            Ending::Reworded(_) | Ending::Extracted { .. } => {
                &[Region::Log, Region::Deliveries, Region::Search]
            }
            // Expiry takes this region too, so nothing is stored for a message that has just gone.
            _ => &[Region::Search],
        };
        self.write(regions, move |tx| {
            tx.check(&fence)?;
            if is_watched {
                tx.announce(&task.key)?;
            }
            end(tx, &task, ending)
        })
        .await
    }
}

fn end(tx: &mut Tx, task: &Task, ending: Ending) -> Result<()> {
    let Task { kind, key, number, .. } = task;
    let remove = |tx: &mut Tx| {
        tx.execute(&format!("DELETE FROM tasks WHERE {ONE}"), &values![kind, key, number])
    };
    match ending {
        Ending::Done => remove(tx).map(drop),
        Ending::SeenTo => Ok(()),
        Ending::TryAgainIn(wait) => {
            let (sql, due) = (
                format!("UPDATE tasks SET due_at = $4, tries = tries + 1 WHERE {ONE}"),
                time::after(tx.now, wait),
            );
            tx.execute(&sql, &values![kind, key, number, due]).map(drop)
        }
        Ending::Becomes(other) => {
            let sql = format!("UPDATE tasks SET kind = $4, tries = 0 WHERE {ONE}");
            tx.execute(&sql, &values![kind, key, number, other]).map(drop)
        }
        Ending::Extracted { parts, then } => {
            crate::log::parts::replace(tx, *number, &parts)?;
            end(tx, task, then.map_or(Ending::Done, Ending::Becomes))
        }
        // Its message has gone meanwhile.
        Ending::Condensed(_) | Ending::Reworded(_) if remove(tx)? == 0 => Ok(()),
        Ending::Condensed(text) => tx
            .execute("INSERT INTO condensations VALUES ($1, $2)", &values![number, text])
            .map(drop),
        Ending::Reworded(reworded) => rewording::reword(tx, task, reworded),
    }
}

pub(crate) struct NewTask<'a> {
    pub(crate) kind: &'a str,
    pub(crate) key: &'a str,
    pub(crate) number: i64,
    pub(crate) hold: Option<Hold>,
    pub(crate) payload: &'a str,
}

/// Queues a task that is due at once.
pub(crate) fn add(tx: &mut Tx, task: NewTask) -> Result<()> {
    insert(tx, &[task], false)
}

/// Queues tasks that leave with their messages, each given as its seq and its kind.
pub(crate) fn for_messages(tx: &mut Tx, run: &RunKey, tasks: &[(i64, &str)]) -> Result<()> {
    let payload = &run.started_at.as_microsecond().to_string();
    let task = |&(number, kind)| NewTask { kind, key: &run.source, number, hold: None, payload };
    insert(tx, &Vec::from_iter(tasks.iter().map(task)), true)
}

fn insert(tx: &mut Tx, tasks: &[NewTask], is_of_message: bool) -> Result<()> {
    let now = tx.now;
    let rows = tasks.iter().map(|NewTask { kind, key, number, hold, payload }| {
        Vec::from(values![*kind, *key, *number, *hold, 0u32, now, *payload, now, is_of_message])
    });
    let columns = format!("{}, due_at, is_of_message", Task::COLUMNS);
    tx.db.insert("tasks", &columns, &rows.collect::<Vec<_>>(), "")
}

/// Removes the tasks of a source's messages up to a seq.
pub(crate) fn forget_messages(tx: &mut Tx, source: &str, through: i64) -> Result<()> {
    let sql = "DELETE FROM tasks WHERE key = $1 AND is_of_message = 1 AND number <= $2";
    tx.execute(sql, &values![source, through]).map(drop)
}

/// Removes what no process has taken on since a time, because its hook or its job has left the config.
pub(crate) fn forget_abandoned(tx: &mut Tx, before: Timestamp) -> Result<()> {
    let sql = "DELETE FROM tasks WHERE is_of_message = 0 AND hold IS NULL AND created_at < $1";
    tx.execute(sql, &values![before]).map(drop)
}
