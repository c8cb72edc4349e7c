//! Sends what a run printed to its conversation and its `notify`. A failure never repeats the run.

use serde_json::json;
use tidings_core::{Priority, time};
use tidings_store::{Fence, JobRun};
use tokio_util::sync::CancellationToken;

use super::{
    Job,
    action::{NOTIFY_TIME_LIMIT, Task},
};
use crate::{Engine, Result, schedule::Doubling};

const TRIES: u32 = 8;

impl Engine {
    /// Sends those that are due.
    pub(super) async fn send_outputs(
        &self,
        job: &Job,
        fence: Fence,
        abort: &CancellationToken,
    ) -> Result<()> {
        let runs = self.store.open_job_runs(&job.id).await?;
        for (index, run) in runs.iter().enumerate() {
            if run.notify_at.is_none_or(|at| at > self.clock.now()) {
                continue;
            }
            self.finish_answers(job, &runs[..index], run, abort).await;
            let error = self.send_output(job, run, abort).await;
            let tries = run.notify_tries + 1;
            let again = error.is_some() && tries < TRIES;
            let again_at =
                again.then(|| time::after(self.clock.now(), Doubling::PATIENT.wait(tries)));
            self.store.tried_to_notify(run.id, again_at, fence.clone()).await?;
            if let Some(error) = error.filter(|_| tries == 1 || !again) {
                let id = &job.id;
                let next = if again { "It will be tried again" } else { "That was the last try" };
                let news = format!(
                    "Job {id} could not send the output of run {}\n{error}\n{next}; `tidings jobs log {id}` has it.",
                    run.id
                );
                self.announce("job_failure", ("job", id), Priority::High, news).await?;
            }
        }
        Ok(())
    }

    /// Gives the unfinished answers in a run's conversation an extra try, so that they are read in
    /// order. One that still fails does not hold the run up.
    async fn finish_answers(
        &self,
        job: &Job,
        earlier: &[JobRun],
        run: &JobRun,
        abort: &CancellationToken,
    ) {
        let Some(reply) = self.reply_to(&run.group_key).filter(|_| job.reply) else { return };
        for earlier in earlier.iter().filter(|it| it.group_key == run.group_key) {
            if self.perform(job, &reply, &task_of(job, earlier), abort).await.error.is_some() {
                return;
            }
        }
    }

    /// The reply goes first, since it alone remembers what it has sent already.
    async fn send_output(
        &self,
        job: &Job,
        run: &JobRun,
        abort: &CancellationToken,
    ) -> Option<String> {
        let task = task_of(job, run);
        let reply = self.reply_to(&run.group_key).filter(|_| job.reply);
        for action in reply.iter().chain(&job.notify) {
            if let Some(error) = self.perform(job, action, &task, abort).await.error {
                return Some(error);
            }
        }
        None
    }
}

fn task_of(job: &Job, run: &JobRun) -> Task {
    Task {
        id: job.task_id(&format!("output {}", run.id)),
        run: run.id,
        seqs: Vec::new(),
        text: run.output.clone(),
        env: vec![("TIDINGS_JOB", job.id.clone()), ("TIDINGS_RUN", run.id.to_string())],
        webhook_body: json!({"type": "job.output", "timestamp": run.finished_at, "job": job.id, "run": run.id, "text": run.output}),
        time_limit: NOTIFY_TIME_LIMIT,
    }
}
