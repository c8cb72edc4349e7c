//! Showing and running jobs.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::text::{self, count};
use tidings_engine::{
    Result,
    inbox::{Operator, Page},
    jobs::{Input, JobRunRow, JobStatus},
    model::Usage,
    storage::RunStatus,
};

use crate::{
    op::{
        Method::{Get, Post},
        Nothing, Op, Secrets,
    },
    outcome::Outcome,
    words::{table, when},
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::operators("jobs", "List the jobs, and what each is waiting for", list)
            .route(Get, "/api/jobs")
            .command("jobs list")
            .secrets(Secrets::Needed),
        Op::operators("job_log", "Show the runs of jobs with their output, newest first", log)
            .route(Get, "/api/jobs/runs")
            .command("jobs log [job]")
            .secrets(Secrets::Needed),
        Op::operators("run_job", "Run a job now, whatever its timers and limits", run)
            .route(Post, "/api/jobs/{job}/run")
            .command("jobs run <job>")
            .secrets(Secrets::Needed)
            .heeding_a_stop()
            .going_on_alone(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Jobs {
    jobs: Vec<JobStatus>,
}

pub(super) async fn statuses(operator: &Operator) -> Result<Vec<JobStatus>> {
    let (engine, mut jobs) = (operator.engine(), Vec::new());
    for job in &engine.settings().jobs {
        jobs.push(engine.job_status(job).await?);
    }
    Ok(jobs)
}

async fn list(operator: Operator, _: Nothing) -> Result<Jobs> {
    Ok(Jobs { jobs: statuses(&operator).await? })
}

impl Outcome for Jobs {
    fn text(&self, zone: &TimeZone) -> String {
        let headings = ["JOB", "CONSUMER", "STARTS", "UNREAD", "LAST RUN", "NEXT RUN"];
        table(headings, self.jobs.iter().map(|job| row(job, zone)), "The config has no jobs.")
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Log {
    /// Only this job's.
    job: Option<String>,
    /// Default 10.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Logged {
    runs: Vec<JobRunRow>,
}

async fn log(operator: Operator, Log { job, limit }: Log) -> Result<Logged> {
    let engine = operator.engine();
    let job = job.map(|id| engine.job(&id)).transpose()?;
    Ok(Logged { runs: engine.job_log(job, limit.unwrap_or(10)).await? })
}

impl Outcome for Logged {
    fn text(&self, zone: &TimeZone) -> String {
        match self.runs.as_slice() {
            [] => "Nothing has run yet.".into(),
            runs => Vec::from_iter(runs.iter().map(|run| describe(run, zone))).join("\n"),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    /// Its `id` in the config.
    job: String,
    /// Show the batch that it would get, and run nothing.
    dry_run: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Ran {
    #[serde(skip)]
    job: String,
    #[serde(flatten)]
    how: How,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum How {
    Really {
        ran: bool,
        run: Option<JobRunRow>,
    },
    Dry {
        would_run: bool,
        batch: Page,
        #[serde(skip)]
        input: Input,
        #[serde(skip)]
        unread: u64,
    },
}

async fn run(operator: Operator, Run { job: id, dry_run }: Run) -> Result<Ran> {
    if dry_run != Some(true) {
        let run = operator.run_job(&id).await?;
        return Ok(Ran { job: id, how: How::Really { ran: run.is_some(), run } });
    }
    let (engine, job) = (operator.engine(), operator.engine().job(&id)?);
    let (unread, batch) = (engine.job_status(job).await?.unread, engine.preview_job(job).await?);
    let would_run = unread > 0 || job.gates.is_empty();
    Ok(Ran { job: id, how: How::Dry { would_run, batch, input: job.input, unread } })
}

impl Outcome for Ran {
    fn text(&self, zone: &TimeZone) -> String {
        let job = &self.job;
        match &self.how {
            How::Really { run: Some(run), .. } => describe(run, zone),
            How::Really { .. } => format!("Job {job} was not run: it has nothing to read."),
            How::Dry { would_run: false, .. } => {
                format!("Job {job} would not run: it has nothing to read.")
            }
            How::Dry { input: Input::None, unread, .. } => format!(
                "Job {job} would run with no input, and {} unread.",
                count(*unread, "message")
            ),
            How::Dry { input, batch, .. } => format!("Job {job} would get:\n\n{}", input.of(batch)),
        }
    }

    fn has_failed(&self) -> bool {
        matches!(&self.how, How::Really { run: Some(run), .. } if run.status != RunStatus::Succeeded.as_str())
    }
}

fn row(job: &JobStatus, zone: &TimeZone) -> [String; 6] {
    let starts: Vec<&str> = job
        .on_delivery
        .then_some("on delivery")
        .into_iter()
        .chain(job.schedule.as_deref())
        .collect();
    let last = job
        .last_run
        .as_ref()
        .map_or_else(|| "-".into(), |run| format!("{} {}", when(run.started_at, zone), run.status));
    let held_up = match (job.consecutive_failures, job.limited_until) {
        (0, None) => String::new(),
        (0, Some(_)) => " (it has used up its runs)".into(),
        (failures, _) => format!(" (after {})", count(failures.into(), "failure")),
    };
    let last = if job.unsent_outputs > 0 { last + ", output not sent" } else { last };
    let starts = if starts.is_empty() { "by hand".into() } else { starts.join(", ") };
    [
        job.id.clone(),
        job.consumer.clone(),
        starts,
        job.unread.to_string(),
        last,
        when(job.next_run_at, zone) + &held_up,
    ]
}

fn describe(run: &JobRunRow, zone: &TimeZone) -> String {
    let JobRunRow { id, job, cause, status, .. } = run;
    let mut described = format!(
        "{}  {job}, run {id}: {status} ({cause}, {})\n",
        when(run.started_at, zone),
        count(run.messages, "message")
    );
    described.extend(run.group.iter().map(|group| format!("    group: {group}\n")));
    if let Usage { input_tokens: read @ 1.., output_tokens } = run.usage {
        described += &format!("    tokens: {read} in, {output_tokens} out\n");
    }
    described.extend(run.error.iter().map(|error| format!("    error: {error}\n")));
    described.extend(text::visible(&run.output).0.lines().map(|line| format!("    {line}\n")));
    described
}
