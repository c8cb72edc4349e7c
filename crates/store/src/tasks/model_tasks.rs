//! What a model has yet to do. A task is queued by the commit of its message, and leaves with it.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::{Metadata, time};

use crate::{
    Fence, Lane, Message, NewMessage, Result, RunKey, Store,
    backend::{
        Scope,
        sql::{AnyOf, Tx, columns, values},
    },
    delivery::consumers,
    log::{append, messages, search::mends, sources},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskKind {
    Condense,
    ReadImage,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelTask {
    pub seq: i64,
    pub source: String,
    /// Names the run that stored the message.
    pub run_started_at: Timestamp,
    pub created_at: Timestamp,
    pub tries: u32,
    pub is_image: bool,
}
columns!(ModelTask: seq, source, run_started_at, created_at, tries, is_image);

#[derive(Debug, Clone)]
pub enum TaskEnd {
    /// The message stays as it is.
    Nothing,
    Condensed(String),
    Reworded(Reworded),
    TryAgainIn(Duration),
    /// It turned out to hold no image.
    CondenseInstead,
}

/// What a message is to say instead. It becomes a revision if a reader may have seen the message.
#[derive(Debug, Clone)]
pub struct Reworded {
    pub summary: String,
    pub content: String,
    pub metadata: Metadata,
    /// How long after the commit readers stop waiting for it.
    pub awaited_for: Duration,
}

impl Store {
    /// A source's first `limit` tasks that are due, up to a seq. Images come first: readers wait for them.
    pub async fn due_model_tasks(
        &self,
        source: &str,
        through: i64,
        limit: usize,
    ) -> Result<Vec<ModelTask>> {
        let source = source.to_owned();
        let sql = format!(
            "SELECT {} FROM model_tasks WHERE source = $1 AND is_image = $2 AND seq <= $3 AND due_at <= $4 ORDER BY seq LIMIT $5",
            ModelTask::COLUMNS
        );
        self.read(move |tx| {
            let (now, mut tasks) = (tx.now, Vec::new());
            for is_image in [true, false] {
                let room = limit - tasks.len();
                tasks.extend(
                    tx.all::<ModelTask>(&sql, &values![source, is_image, through, now, room])?,
                );
            }
            Ok(tasks)
        })
        .await
    }

    /// The age of the newest image in the sources, up to a seq, that awaits its first answer.
    pub async fn awaited_image(
        &self,
        sources: Vec<String>,
        through: i64,
    ) -> Result<Option<Duration>> {
        let sql = "SELECT max(created_at) FROM model_tasks WHERE source = $1 AND is_image = 1 AND seq <= $2 AND tries = 0";
        self.read(move |tx| {
            let mut newest: Option<Timestamp> = None;
            for source in &sources {
                newest = newest.max(tx.one(sql, &values![source, through])?);
            }
            Ok(newest.map(|at| time::between(at, tx.now)))
        })
        .await
    }

    /// The last seq that a lease of `limit` messages a lane could reach.
    pub async fn reach(&self, lanes: Vec<Lane>, limit: usize) -> Result<i64> {
        self.read(move |tx| {
            let mut reach = 0;
            for (lane, position) in lanes.iter().zip(consumers::positions(tx, &lanes)?) {
                let last = messages::seqs_after(tx, &lane.source, position.seq, limit)?.pop();
                reach = reach.max(last.unwrap_or(position.seq));
            }
            Ok(reach)
        })
        .await
    }

    pub async fn end_model_task(&self, task: ModelTask, end: TaskEnd, fence: Fence) -> Result<()> {
        let scopes: &[Scope] = match end {
            TaskEnd::Reworded(_) => &[Scope::Log, Scope::Deliveries, Scope::Search],
            // Expiry takes this scope too, so nothing is stored for a message that has just gone.
            _ => &[Scope::Search],
        };
        self.write(scopes, move |tx| {
            tx.check(&fence)?;
            if task.is_image {
                tx.announce(&task.source)?;
            }
            if let TaskEnd::TryAgainIn(wait) = end {
                let due = time::after(tx.now, wait);
                let sql = "UPDATE model_tasks SET due_at = $2, tries = tries + 1 WHERE seq = $1";
                return tx.execute(sql, &values![task.seq, due]).map(drop);
            }
            if let TaskEnd::CondenseInstead = end {
                let sql = "UPDATE model_tasks SET is_image = $2 WHERE seq = $1";
                return tx.execute(sql, &values![task.seq, false]).map(drop);
            }
            if tx.execute("DELETE FROM model_tasks WHERE seq = $1", &values![task.seq])? == 0 {
                return Ok(());
            }
            match end {
                TaskEnd::Condensed(text) => tx
                    .execute("INSERT INTO condensations VALUES ($1, $2)", &values![task.seq, text])
                    .map(drop),
                TaskEnd::Reworded(reworded) => reword(tx, &task, reworded),
                TaskEnd::Nothing | TaskEnd::TryAgainIn(_) | TaskEnd::CondenseInstead => Ok(()),
            }
        })
        .await
    }
}

pub(crate) fn queue(tx: &mut Tx, run: &RunKey, tasks: &[(i64, TaskKind)]) -> Result<()> {
    let now = tx.now;
    let tasks: Vec<_> =
        tasks.iter().map(|&(seq, kind)| (seq, kind == TaskKind::ReadImage)).collect();
    let rows = tasks.iter().map(|(seq, is_image)| {
        Vec::from(values![*seq, run.source, run.started_at, now, 0u32, *is_image, now])
    });
    tx.db.insert(
        "model_tasks",
        &format!("{}, due_at", ModelTask::COLUMNS),
        &rows.collect::<Vec<_>>(),
        "",
    )
}

pub(crate) fn forget(tx: &mut Tx, seqs: &[i64]) -> Result<()> {
    for table in ["model_tasks", "condensations"] {
        tx.execute(&format!("DELETE FROM {table} WHERE seq = ANY($1)"), &values![AnyOf(seqs)])?;
    }
    Ok(())
}

fn reword(tx: &mut Tx, task: &ModelTask, reworded: Reworded) -> Result<()> {
    let ModelTask { seq, source, .. } = task;
    let Some(old) = messages::load(tx, &[*seq], |_| true)?.pop() else { return Ok(()) };
    let Reworded { summary, content, metadata, awaited_for } = reworded;
    let Message { id, record_type, timestamp, priority, quiet, .. } = old;
    let new = NewMessage {
        metadata: serde_json::Value::Object(metadata).to_string(),
        raw: tx.one("SELECT raw FROM messages WHERE seq = $1", &values![seq])?,
        hash: seq.to_be_bytes().into(),
        id,
        record_type,
        summary,
        content,
        timestamp,
        priority,
        quiet,
        version: None,
        task: None,
    };
    let sql = "SELECT count(*) FROM positions WHERE source = $1 AND seq >= $2";
    let was_handed_out = tx.one::<bool>(sql, &values![source, seq])?;
    let mut state = sources::find_or_add(tx, source)?;
    if was_handed_out || time::between(task.created_at, tx.now) >= awaited_for {
        // The id keeps the hash of what upstream has, so that listing it again is still no news.
        let which = "WHERE source = $1 AND id = $2";
        let hash: Vec<u8> =
            tx.one(&format!("SELECT hash FROM sightings {which}"), &values![source, new.id])?;
        let run = RunKey { source: source.clone(), started_at: task.run_started_at };
        append::append(tx, &run, &[&new], &mut state)?;
        tx.execute(
            &format!("UPDATE sightings SET hash = $3 {which}"),
            &values![source, new.id, hash],
        )?;
    } else {
        let size = new.size();
        state.bytes += size;
        state.bytes -= tx.one::<u64>("SELECT size FROM messages WHERE seq = $1", &values![seq])?;
        let sql = "UPDATE messages SET summary = $2, content = $3, metadata = $4, size = $5 WHERE seq = $1";
        tx.execute(sql, &values![seq, new.summary, new.content, new.metadata, size])?;
        mends::owe_rewording(tx, *seq)?;
    }
    sources::save(tx, source, &state)
}
