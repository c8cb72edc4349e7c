//! Sends what a job's run printed to its conversation and its `notify`. A failure never repeats the run.

use std::time::Duration;

use futures::FutureExt;
use tidings_store::{Ending, JobRun, Task};
use tokio_util::sync::CancellationToken;

use super::kind::{Kind, MOST_TRIES};
use crate::{
    Engine, Result,
    jobs::{Action, Assignment, Job},
    news,
    schedule::Doubling,
};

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
    let reply = engine.reply_to(&run.group_key).filter(|_| job.reply);
    if let Some(reply) = &reply {
        finish_answers(engine, job, reply, task, &run).await?;
    }
    if job.notify.is_some() {
        engine.remember_output(&run.output).await?;
    }
    // The reply goes first, since it alone remembers what it has sent already.
    for action in reply.iter().chain(&job.notify) {
        if let Some(error) = deliver(engine, job, action, &run).await {
            return after_failure(engine, task, &error).await;
        }
    }
    Ok(Ending::Done)
}

/// Gives the unfinished answers in a run's conversation an extra try, so that they are read in
/// order. One that still fails does not hold the run up.
async fn finish_answers(
    engine: &Engine,
    job: &Job,
    reply: &Action,
    task: &Task,
    run: &JobRun,
) -> Result<()> {
    for id in engine.store.tasks_before(task).await? {
        if let Some(earlier) = engine.store.job_run(id).await?
            && earlier.group_key == run.group_key
            && deliver(engine, job, reply, &earlier).await.is_some()
        {
            break;
        }
    }
    Ok(())
}

/// Returns what went wrong, if anything.
async fn deliver(engine: &Engine, job: &Job, action: &Action, run: &JobRun) -> Option<String> {
    engine
        .perform(job, action, &Assignment::to_send(job, run), &CancellationToken::new())
        .await
        .error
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
