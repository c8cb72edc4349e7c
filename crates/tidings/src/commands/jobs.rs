//! `tidings jobs`.

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::json;
use tidings_core::{
    model::Usage,
    text::{self, count},
};
use tidings_engine::{
    Engine,
    jobs::{Input, Job, JobRunRow, JobStatus},
};
use tokio_util::sync::CancellationToken;

use crate::{
    cli::Jobs,
    output::{AlreadyReported, Output, table, when},
};

pub(super) async fn run(command: Jobs, engine: &Engine, out: Output) -> Result<()> {
    let zone = &engine.settings().zone;
    match command {
        Jobs::List => {
            let mut jobs = Vec::new();
            for job in &engine.settings().jobs {
                jobs.push(engine.job_status(job).await?);
            }
            let headings = ["JOB", "CONSUMER", "STARTS", "UNREAD", "LAST RUN", "NEXT RUN"];
            out.print(
                json!({"jobs": jobs}),
                table(headings, jobs.iter().map(|job| row(job, zone)), "The config has no jobs."),
            )
        }
        Jobs::Log { job, limit } => {
            let runs = engine.job_log(job.map(|id| engine.job(&id)).transpose()?, limit).await?;
            let text: Vec<String> = runs.iter().map(|run| describe(run, zone)).collect();
            out.print(
                json!({"runs": runs}),
                if runs.is_empty() { "Nothing has run yet.".into() } else { text.join("\n") },
            )
        }
        Jobs::Run { job, dry_run: true } => dry_run(engine, engine.job(&job)?, out).await,
        Jobs::Run { job, dry_run: false } => {
            let abort = CancellationToken::new();
            let interrupted = abort.clone();
            tokio::spawn(
                async move { tokio::signal::ctrl_c().await.map(|()| interrupted.cancel()) },
            );
            let run = engine.run_job_now(engine.job(&job)?, &abort).await?;
            let text = run.as_ref().map_or_else(
                || format!("Job {job} was not run: it has nothing to read."),
                |run| describe(run, zone),
            );
            out.print(json!({"ran": run.is_some(), "run": run}), text)?;
            if run.is_some_and(|run| run.status != "succeeded") {
                Err(AlreadyReported.into())
            } else {
                Ok(())
            }
        }
    }
}

async fn dry_run(engine: &Engine, job: &Job, out: Output) -> Result<()> {
    let (status, page) = (engine.job_status(job).await?, engine.preview_job(job).await?);
    let would_run = status.unread > 0 || job.gates.is_empty();
    let text = match job.input {
        _ if !would_run => format!("Job {} would not run: it has nothing to read.", job.id),
        Input::None => format!(
            "Job {} would run with no input, and {} unread.",
            job.id,
            count(status.unread, "message")
        ),
        Input::Json => format!("Job {} would get:\n\n{}", job.id, json!(page)),
        Input::Text | Input::Plain => format!("Job {} would get:\n\n{page}", job.id),
    };
    out.print(json!({"would_run": would_run, "batch": page}), text)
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
