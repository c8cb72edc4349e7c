//! Each job's timers, backoffs and runs. Every write needs the job's lock.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    Fence, Result, Store,
    backend::{
        Region,
        sql::{AnyOf, FromValue, ToValue, Tx, Value, columns, values},
    },
    delivery::{consumers, leases},
    log::threads,
    tasks::queue::{self, NewTask},
};

/// What a job must remember across restarts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JobState {
    /// When its schedule was last honoured, or when the job was first seen.
    pub scheduled_at: Option<Timestamp>,
    /// When the first message of the burst that is now waiting was noticed.
    pub burst_at: Option<Timestamp>,
    /// A run has been started for what waits, and more remains.
    pub draining: bool,
    /// By `group_by` value. The job as a whole has the empty key.
    pub backoffs: BTreeMap<String, Backoff>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backoff {
    pub failures: u32,
    pub until: Timestamp,
}
columns!(Backoff: failures, until);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunStatus {
    Running,
    Succeeded,
    Failed,
    /// The process that ran it stopped or died first.
    Interrupted,
}

impl RunStatus {
    pub const ALL: [Self; 4] = [Self::Running, Self::Succeeded, Self::Failed, Self::Interrupted];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        }
    }
}

#[derive(Debug, Clone)]
pub struct NewRun {
    pub job: String,
    /// Why it starts: `schedule`, `delivery` or `manual`.
    pub cause: &'static str,
    pub group_key: String,
    pub started_at: Timestamp,
    pub messages: usize,
    /// The lease that the run holds, and the consumer that it reads as.
    pub receipt: Option<String>,
    pub consumer: Option<String>,
    /// If it answers in a conversation, the newest message that it is given.
    pub answers_seq: Option<i64>,
    /// Whether it counts against the allowance for critical messages.
    pub is_critical: bool,
}

#[derive(Debug, Clone)]
pub struct RunEnd {
    pub status: RunStatus,
    pub finished_at: Timestamp,
    pub output: String,
    pub error: Option<String>,
    /// The kind of task to queue for it, such as sending its output.
    pub task: Option<&'static str>,
    pub batch: Settling,
}

/// What becomes of a run's batch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Settling {
    Acknowledged,
    /// It is unread again, through no fault of its own.
    Returned,
    /// It is unread again with one more failure, and these lists of seqs are each a piece.
    Failed {
        pieces: Vec<Vec<i64>>,
    },
    /// It is a dead letter.
    SetAside,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobRun {
    /// For a reply: the last message that it answers.
    pub answers_seq: Option<i64>,
    pub id: i64,
    pub job: String,
    pub cause: String,
    pub group_key: String,
    pub status: RunStatus,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub messages: u64,
    pub output: String,
    pub error: Option<String>,

    pub input_tokens: u64,
    pub output_tokens: u64,
}
columns!(JobRun: id, answers_seq, job, cause, group_key, status, started_at, finished_at, messages, output, error,
    input_tokens, output_tokens);

impl Store {
    pub async fn job_state(&self, job: &str) -> Result<JobState> {
        let job = job.to_owned();
        self.read(move |tx| {
            let sql = "SELECT scheduled_at, burst_at, draining FROM jobs WHERE id = $1";
            let (scheduled_at, burst_at, draining) =
                tx.first(sql, &values![job])?.unwrap_or_default();
            let sql =
                format!("SELECT group_key, {} FROM job_backoffs WHERE job = $1", Backoff::COLUMNS);
            let backoffs = tx.all(&sql, &values![job])?.into_iter().collect();
            Ok(JobState { scheduled_at, burst_at, draining, backoffs })
        })
        .await
    }

    pub async fn set_job_state(&self, job: &str, state: JobState, fence: Fence) -> Result<()> {
        let job = job.to_owned();
        self.write(&[], move |tx| {
            tx.check(&fence)?;
            save_state(tx, &job, &state)
        })
        .await
    }

    /// Logs the start of a run, and returns its id.
    pub async fn begin_job_run(&self, run: NewRun, fence: Fence) -> Result<i64> {
        self.write(&[Region::Deliveries], move |tx| {
            tx.check(&fence)?;
            let id = tx.take_numbers("job_run", 1)?;
            let NewRun {
                job,
                cause,
                group_key,
                started_at,
                messages,
                receipt,
                consumer, answers_seq, is_critical } = run;
            let row = values![
                id,
                job,
                cause,
                group_key,
                RunStatus::Running,
                started_at,
                messages,
                receipt, answers_seq, is_critical];
            let columns =
                "id, job, cause, group_key, status, started_at, messages, receipt, answers_seq, is_critical";
            tx.db.insert("job_runs", columns, &[row.into()], "")?;
            if let Some(consumer) = consumer {
                consumers::touch(tx, &consumer, Some(&format!("job {job}, run {id}")))?;
            }
            Ok(id)
        })
        .await
    }

    /// Logs the end of a run with the job's new state, and settles its lease.
    pub async fn end_job_run(
        &self,
        id: i64,
        end: RunEnd,
        state: JobState,
        fence: Fence,
    ) -> Result<()> {
        self.write(&[Region::Deliveries], move |tx| {
            tx.check(&fence)?;
            let RunEnd { status, finished_at, output, error, task, batch } = end;
            let sql = "UPDATE job_runs SET status = $2, finished_at = $3, output = $4, error = $5
                WHERE id = $1 RETURNING job, receipt, answers_seq";
            let (job, receipt, answered): (String, Option<String>, Option<i64>) =
                tx.one(sql, &values![id, status, finished_at, output, error])?;
            if let Some(seq) = answered.filter(|_| status == RunStatus::Succeeded) {
                threads::settle(tx, seq)?;
            }
            if let Some(kind) = task {
                queue::add(tx, NewTask { kind, key: &job, number: id, hold: None, payload: "" })?;
            }
            if let Some(receipt) = receipt {
                settle(tx, &receipt, batch)?;
            }
            save_state(tx, &job, &state)
        })
        .await
    }

    /// Notes why a run's output has not been sent, or with `None` that it now has.
    pub async fn set_unsent(&self, id: i64, why: Option<String>) -> Result<()> {
        const UNSENT: &str = "its output was not sent: ";
        let sql = format!(
            "UPDATE job_runs SET error = $2 WHERE id = $1 AND (error IS NULL OR error LIKE '{UNSENT}%')"
        );
        self.write(&[], move |tx| {
            tx.execute(&sql, &values![id, why.map(|why| format!("{UNSENT}{why}"))]).map(drop)
        })
        .await
    }

    /// The job's runs that are still marked as running.
    pub async fn open_job_runs(&self, job: &str) -> Result<Vec<JobRun>> {
        let sql = format!(
            "SELECT {} FROM job_runs WHERE job = $1 AND finished_at IS NULL ORDER BY id",
            JobRun::COLUMNS
        );
        let job = job.to_owned();
        self.read(move |tx| tx.all(&sql, &values![job])).await
    }

    pub async fn job_run(&self, id: i64) -> Result<Option<JobRun>> {
        let sql = format!("SELECT {} FROM job_runs WHERE id = $1", JobRun::COLUMNS);
        self.read(move |tx| tx.first(&sql, &values![id])).await
    }

    /// What a job has said in a conversation in answer to messages from `seq` on, oldest first. Each
    /// comes with the seq that it answers, and is cut after `chars` characters.
    pub async fn answers(
        &self,
        job: &str,
        group_key: &str,
        seq: i64,
        chars: usize,
    ) -> Result<Vec<(i64, String)>> {
        let (job, group_key) = (job.to_owned(), group_key.to_owned());
        let sql = format!(
            "SELECT answers_seq, substr(output, 1, {chars}) FROM job_runs
            WHERE job = $1 AND group_key = $2 AND answers_seq >= $3 AND status = $4 ORDER BY id"
        );
        self.read(move |tx| tx.all(&sql, &values![job, group_key, seq, RunStatus::Succeeded])).await
    }

    /// The newest `limit` runs of one job, or of all.
    pub async fn job_runs(
        &self,
        job: Option<String>,
        status: Option<RunStatus>,
        before_id: i64,
        limit: usize,
    ) -> Result<Vec<JobRun>> {
        let sql = format!(
            "SELECT {} FROM job_runs WHERE job = coalesce($1, job) AND status = coalesce($4, status) AND id < $2 ORDER BY id DESC LIMIT $3",
            JobRun::COLUMNS
        );
        self.read(move |tx| tx.all(&sql, &values![job, before_id, limit, status])).await
    }

    /// When the job's `nth` newest run up to `now` started, counting from 1: of those that were for a
    /// critical message, of the others, or of all.
    pub async fn nth_last_start(
        &self,
        job: &str,
        nth: u32,
        is_critical: Option<bool>,
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let sql = "SELECT started_at FROM job_runs WHERE job = $1 AND started_at <= $4 AND is_critical = coalesce($3, is_critical)
            ORDER BY started_at DESC LIMIT 1 OFFSET $2";
        let job = job.to_owned();
        self.read(move |tx| tx.first(sql, &values![job, nth.saturating_sub(1), is_critical, now]))
            .await
    }

    /// How many runs have failed since the last that succeeded, if the log has one that did.
    pub async fn failures_since_success(&self, job: &str) -> Result<Option<u32>> {
        let job = job.to_owned();
        self.read(move |tx| {
            let sql = "SELECT max(id) FROM job_runs WHERE job = $1 AND status = $2";
            let success: Option<i64> = tx.one(sql, &values![job, RunStatus::Succeeded])?;
            let sql = "SELECT count(*) FROM job_runs WHERE job = $1 AND status = $2 AND id > $3";
            success.map(|id| tx.one(sql, &values![job, RunStatus::Failed, id])).transpose()
        })
        .await
    }
}

fn settle(tx: &mut Tx, receipt: &str, batch: Settling) -> Result<()> {
    match batch {
        Settling::Acknowledged => return leases::settle(tx, receipt).map(drop),
        Settling::Returned => {}
        Settling::Failed { pieces } => {
            tx.execute(
                "UPDATE deliveries SET failures = failures + 1 WHERE receipt = $1",
                &values![receipt],
            )?;
            // Every piece is owed a run, even one that holds nothing that wakes.
            let sql = "UPDATE deliveries SET piece = $2, urgency = coalesce(urgency, 0) WHERE receipt = $1 AND seq = ANY($3)";
            for piece in pieces.iter().filter(|piece| !piece.is_empty()) {
                tx.execute(sql, &values![receipt, piece[0], AnyOf(piece)])?;
            }
        }
        Settling::SetAside => {
            tx.execute(
                "UPDATE deliveries SET last_try = 1, tries = failures + 1 WHERE receipt = $1",
                &values![receipt],
            )?;
        }
    }
    leases::give_back(tx, receipt)
}

fn save_state(tx: &mut Tx, job: &str, state: &JobState) -> Result<()> {
    let sql = "INSERT INTO jobs (id, scheduled_at, burst_at, draining) VALUES ($1, $2, $3, $4)
        ON CONFLICT (id) DO UPDATE SET scheduled_at = $2, burst_at = $3, draining = $4";
    tx.execute(sql, &values![job, state.scheduled_at, state.burst_at, state.draining])?;
    tx.execute("DELETE FROM job_backoffs WHERE job = $1", &values![job])?;
    let rows = state
        .backoffs
        .iter()
        .map(|(key, backoff)| Vec::from(values![job, *key, backoff.failures, backoff.until]));
    tx.db.insert("job_backoffs", "job, group_key, failures, until", &rows.collect::<Vec<_>>(), "")
}

impl ToValue for RunStatus {
    fn to_value(&self) -> Value<'_> {
        self.as_str().to_value()
    }
}

impl FromValue for RunStatus {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Self::ALL.into_iter().find(|status| status.to_value() == value)
    }
}
