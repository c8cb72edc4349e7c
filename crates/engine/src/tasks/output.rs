//! Sends what a job's run printed to its conversation and its `notify`. A failure never repeats the run.

use std::time::Duration;

use futures::FutureExt;
use tidings_store::{Ending, Task};
use tokio_util::sync::CancellationToken;

use super::kind::{Kind, MOST_TRIES};
use crate::{Engine, Result, jobs::Assignment, news, schedule::Doubling};

pub(crate) const OUTPUT: Kind = Kind {
    name: "job_output",
    keys: |settings| {
        settings.jobs.iter().filter(|job| job.has_audience()).map(|job| &*job.id).collect()
    },
    of_message: None,
    asks_model: false,
    awaited_for: Duration::ZERO,
    work: |engine, task| send(engine, task).boxed(),
};

async fn send(engine: &Engine, task: &Task) -> Result<Ending> {
    let (job, Some(run)) = (engine.job(&task.key)?, engine.store.job_run(task.number).await?)
    else {
        return Ok(Ending::Done);
    };
    // It is added once, however often `notify` fails.
    if job.reply {
        engine.reply_for(job, &run).await?;
    }
    let Some(notify) = &job.notify else { return Ok(Ending::Done) };
    engine.remember_output(&run.output).await?;
    let sent = engine
        .perform(job, notify, &Assignment::to_send(job, &run), &CancellationToken::new())
        .await;
    if sent.error.is_some() || task.tries > 0 {
        engine.store.set_unsent(run.id, sent.error.clone()).await?;
    }
    match sent.error {
        Some(error) => after_failure(engine, task, &error).await,
        None => Ok(Ending::Done),
    }
}

/// The owner hears of the first failure and of the last.
async fn after_failure(engine: &Engine, task: &Task, error: &str) -> Result<Ending> {
    let (Task { key: job, number: run, .. }, tries) = (task, task.tries + 1);
    let is_last = tries >= MOST_TRIES;
    if tries == 1 || is_last {
        let next = if is_last { "That was the last try" } else { "It will be tried again" };
        let news = format!(
            "Job {job} could not send the output of run {run}\n{error}\n{next}; `tidings jobs log {job}` has it."
        );
        engine.announce(news::JOB_FAILURE, job, news).await?;
    }
    Ok(if is_last { Ending::Done } else { Ending::TryAgainIn(Doubling::PATIENT.wait(tries)) })
}
