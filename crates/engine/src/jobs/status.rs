//! How jobs stand, and what their runs have done.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_store::{JobRun, Usage};

use super::{
    Job,
    plan::{self, Next},
};
use crate::{Engine, Result, Schedule};

/// How a job stands.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct JobStatus {
    pub id: String,
    pub consumer: String,
    pub schedule: Option<String>,
    pub on_delivery: bool,
    pub unread: u64,
    /// Whether what waits opens its gates.
    pub gate_open: bool,
    /// When it will start if nothing more arrives.
    #[schemars(with = "Option<String>")]
    pub next_run_at: Option<Timestamp>,
    pub consecutive_failures: u32,
    #[schemars(with = "Option<String>")]
    pub backoff_until: Option<Timestamp>,
    /// Until when it has used up its runs.
    #[schemars(with = "Option<String>")]
    pub limited_until: Option<Timestamp>,
    pub last_run: Option<JobRunRow>,
    /// How many of its outputs could not be sent, and wait for another try.
    pub unsent_outputs: u64,
}

/// One run in a job's log.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct JobRunRow {
    pub id: i64,
    pub job: String,
    pub cause: String,
    pub group: Option<String>,
    pub status: &'static str,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    pub messages: u64,
    pub output: String,
    pub error: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
}

impl From<JobRun> for JobRunRow {
    fn from(run: JobRun) -> Self {
        let JobRun {
            id,
            job,
            cause,
            group_key,
            status,
            started_at,
            finished_at,
            messages,
            output,
            error,
            input_tokens,
            output_tokens,
            ..
        } = run;
        let group = Some(group_key).filter(|key| !key.is_empty());
        Self {
            id,
            job,
            cause,
            group,
            status: status.as_str(),
            started_at,
            finished_at,
            messages,
            output,
            error,
            usage: Usage { input_tokens, output_tokens },
        }
    }
}

impl Engine {
    pub async fn job_status(&self, job: &Job) -> Result<JobStatus> {
        let (mut state, facts) = self.job_facts(job).await?;
        let worst = state.backoffs.values().max_by_key(|backoff| backoff.failures).copied();
        let next_run_at = match plan::next(job, &self.settings.zone, &mut state, &facts) {
            Next::Run(_) => Some(facts.now),
            Next::Wait(until) | Next::Limited(until) => {
                Some(until.max(facts.limited_until)).filter(|&until| until != Timestamp::MAX)
            }
        };
        Ok(JobStatus {
            id: job.id.clone(),
            consumer: job.consumer.clone(),
            schedule: job.schedule.as_ref().map(Schedule::to_string),
            on_delivery: job.on_delivery,
            unread: facts.unread,
            gate_open: facts.opens_gates,
            next_run_at,
            consecutive_failures: worst.map_or(0, |backoff| backoff.failures),
            backoff_until: worst.map(|backoff| backoff.until),
            limited_until: Some(facts.limited_until).filter(|&until| until > facts.now),
            last_run: self.job_log(Some(job), 1).await?.pop(),
            unsent_outputs: self.unsent_outputs(&job.id).await?,
        })
    }

    /// The newest runs of one job, or of all.
    pub async fn job_log(&self, job: Option<&Job>, limit: usize) -> Result<Vec<JobRunRow>> {
        let runs =
            self.store.job_runs(job.map(|job| job.id.clone()), None, i64::MAX, limit).await?;
        Ok(runs.into_iter().map(JobRunRow::from).collect())
    }
}
