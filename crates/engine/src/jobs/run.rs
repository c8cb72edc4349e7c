//! One run of a job, from its lease to its owner hearing of it.

use std::time::Duration;

use serde_json::json;
use tidings_core::{Priority, time};
use tidings_io::program::Outcome;
use tidings_store::{
    Backlog, Backoff, Fence, JobRun, JobState, NewRun, RunEnd, RunStatus, StoreError,
};
use tokio_util::sync::CancellationToken;

use super::{
    Input, Job,
    action::Assignment,
    batch::{Handout, LEASE},
    plan::{OVERDUE, WHOLE_JOB},
};
use crate::{Engine, Result, schedule::Doubling, tasks::OUTPUT};

pub(super) const MANUAL: &str = "manual";
const QUICK_GROUP_RETRIES: u32 = 1;
const STORE_RETRY: Duration = Duration::from_millis(500);

impl Engine {
    /// Returns whether it ran: it does not if there turns out to be nothing to read after all.
    pub(super) async fn run_job(
        &self,
        job: &Job,
        cause: &'static str,
        mut state: JobState,
        fence: Fence,
        abort: &CancellationToken,
    ) -> Result<bool> {
        abort.run_until_cancelled(self.prepare_lanes(&job.lanes)).await.transpose()?;
        let before = self.store.backlogs(job.lanes.clone()).await?;
        let batch = match job.input {
            Input::None => None,
            _ => Some(self.lease_batch(job, &state, fence.clone()).await?),
        };
        let receipt = batch.as_ref().and_then(|batch| batch.receipt.clone());
        let group = batch.as_ref().map_or(WHOLE_JOB, |batch| &batch.group).to_owned();
        let ungated =
            cause == OVERDUE || (job.gates.is_empty() && matches!(cause, "schedule" | MANUAL));
        let empty = batch.is_some() && receipt.is_none() && !ungated;
        state.burst_at = None;
        let others_owed = state.backoffs.keys().any(|failed| *failed != group);
        state.draining = others_owed || batch.as_ref().is_some_and(|batch| batch.leaves_work);
        self.store.set_job_state(&job.id, state.clone(), fence.clone()).await?;
        if empty {
            return Ok(false);
        }

        let run = NewRun {
            job: job.id.clone(),
            cause,
            group_key: group.clone(),
            started_at: self.clock.now(),
            messages: batch.as_ref().map_or(0, |batch| batch.page.messages.len()),
            receipt: receipt.clone(),
            consumer: batch.is_some().then(|| job.consumer.clone()),
            answers_seq: batch
                .iter()
                .flat_map(|batch| &batch.page.messages)
                .map(|message| message.seq)
                .max()
                .filter(|_| job.reply),
        };
        tracing::info!(
            "job {}: starting on {cause}, with {}",
            job.id,
            tidings_core::text::count(run.messages as u64, "message")
        );
        let id = self.store.begin_job_run(run, fence.clone()).await?;
        let assignment = self.assignment(job, id, batch.as_ref());
        let Outcome { output, mut error } = tokio::select! {
            outcome = self.perform(job, &job.action, &assignment, abort) => outcome,
            never = self.keep_leased(receipt.as_deref(), &fence) => match never {},
        };

        let status = match &error {
            None => RunStatus::Succeeded,
            Some(_) if abort.is_cancelled() => RunStatus::Interrupted,
            Some(_) => RunStatus::Failed,
        };
        if batch.is_none() && status == RunStatus::Succeeded && has_work(&before) {
            let after = self.store.backlogs(job.lanes.clone()).await?;
            let read_some = before
                .iter()
                .zip(&after)
                .any(|(was, is)| is.position > was.position || is.unread < was.unread);
            error = (!read_some)
                .then(|| format!("it read nothing; have it poll as consumer {}", job.consumer));
            state.draining = has_work(&after);
        }
        state.draining |= error.is_some();

        let was_tried = status != RunStatus::Interrupted;
        let news = was_tried
            .then(|| self.update_backoff(job, &mut state, group, error.as_deref()))
            .flatten();

        let is_to_send =
            job.has_audience() && status == RunStatus::Succeeded && !output.trim().is_empty();
        let task = is_to_send.then_some(OUTPUT.name);
        let end = RunEnd { status, finished_at: self.clock.now(), output, error, task };
        // The work is done, so a store that is away is waited for. Losing the lock ends the wait.
        loop {
            match self.store.end_job_run(id, end.clone(), state.clone(), fence.clone()).await {
                Err(StoreError::Unavailable(_)) if !abort.is_cancelled() => {
                    tokio::time::sleep(STORE_RETRY).await
                }
                ended => break ended?,
            }
        }
        if let Some((kind, priority, news)) = news {
            self.announce(kind, ("job", &job.id), priority, news).await?;
        }
        Ok(true)
    }

    /// Returns what the owner should hear: only that the job began to fail, or stopped failing.
    fn update_backoff(
        &self,
        job: &Job,
        state: &mut JobState,
        group: String,
        error: Option<&str>,
    ) -> Option<(&'static str, Priority, String)> {
        let was_failing = !state.backoffs.is_empty();
        let failures = state.backoffs.remove(&group).map_or(0, |backoff| backoff.failures);
        let Some(error) = error else {
            let recovered = was_failing && state.backoffs.is_empty();
            return recovered.then(|| {
                ("job_recovery", Priority::Normal, format!("Job {} works again", job.id))
            });
        };
        let mut wait = Doubling::PATIENT.wait(failures + 1);
        if group != WHOLE_JOB && failures >= QUICK_GROUP_RETRIES {
            // Groups that keep failing share half of the job's runs, and leave the rest to the others.
            let failing = state.backoffs.len() as f64 + 1.0;
            wait = wait
                .max(Duration::from_hours(2).mul_f64(failing / f64::from(job.max_runs_per_hour)));
        }
        tracing::warn!("job {}: {error}; trying again in {}", job.id, time::rough(wait));
        state.backoffs.insert(
            group,
            Backoff { failures: failures + 1, until: time::after(self.clock.now(), wait) },
        );
        (!was_failing)
            .then(|| ("job_failure", Priority::High, format!("Job {} is failing\n{error}", job.id)))
    }

    fn assignment(&self, job: &Job, run: i64, batch: Option<&Handout>) -> Assignment {
        let page = batch.map(|batch| &batch.page);
        let group = batch.map(|batch| batch.group.clone()).filter(|group| group != WHOLE_JOB);
        let stdin = page.map(|page| match job.input {
            Input::Json => format!("{}\n", json!(page)),
            Input::Plain => page
                .messages
                .iter()
                .map(|message| format!("{}\n", message.content))
                .collect::<Vec<_>>()
                .join("\n"),
            Input::Text | Input::None => page.to_string(),
        });
        let mut env = vec![
            ("TIDINGS_JOB", job.id.clone()),
            ("TIDINGS_RUN", run.to_string()),
            ("TIDINGS_CONSUMER", job.consumer.clone()),
        ];
        env.extend(group.clone().map(|group| ("TIDINGS_GROUP", group)));

        let mut body = json!({"type": "job.run", "timestamp": self.clock.now(), "job": job.id, "run": run, "consumer": job.consumer, "group": group});
        if let (Some(body), serde_json::Value::Object(page)) = (body.as_object_mut(), json!(page)) {
            body.extend(page);
            body.insert("text".into(), json!(stdin.as_ref().filter(|_| job.input != Input::Json)));
        }
        let seqs: Vec<i64> =
            page.iter().flat_map(|page| &page.messages).map(|message| message.seq).collect();
        let work = if seqs.is_empty() { format!("run {run}") } else { format!("{seqs:?}") };
        Assignment {
            run,
            seqs,
            id: job.assignment_id(&work),
            text: stdin.unwrap_or_default(),
            env,
            webhook_body: body,
            time_limit: job.timeout,
        }
    }

    async fn keep_leased(&self, receipt: Option<&str>, fence: &Fence) -> std::convert::Infallible {
        let Some(receipt) = receipt else { return std::future::pending().await };
        let mut renewed_at = self.clock.now();
        loop {
            self.clock.sleep_until(time::after(renewed_at, LEASE / 3)).await;
            // Before the renewal, so that the time which that takes does not put off the next.
            renewed_at = self.clock.now();
            if let Err(error) = self.store.extend(receipt, LEASE, fence.clone()).await {
                tracing::warn!("cannot renew a job's lease: {error}");
            }
        }
    }

    /// Gives back the batch of a run that is marked as running although nobody holds its lock.
    pub(super) async fn close_dead_run(&self, run: &JobRun, fence: Fence) -> Result<()> {
        tracing::warn!("job {}: run {} was cut short; its batch is unread again", run.job, run.id);
        let state = JobState { draining: true, ..self.store.job_state(&run.job).await? };
        let end = RunEnd {
            status: RunStatus::Interrupted,
            finished_at: self.clock.now(),
            output: String::new(),
            error: Some("the process that was running it died".into()),
            task: None,
        };
        Ok(self.store.end_job_run(run.id, end, state, fence).await?)
    }
}

fn has_work(backlogs: &[Backlog]) -> bool {
    backlogs.iter().any(|backlog| backlog.urgency.is_some())
}
