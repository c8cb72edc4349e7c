//! One run of a job, from its lease to its owner hearing of it.

use std::time::Duration;

use serde_json::json;
use tidings_core::{Priority, time};
use tidings_io::program::Outcome;
use tidings_store::{
    Backlog, Fence, JobRun, JobState, NewRun, RunEnd, RunStatus, Settling, StoreError,
};
use tokio_util::sync::CancellationToken;

use super::{
    Input, Job,
    action::Assignment,
    batch::{Handout, LEASE},
    ending::Ran,
    plan::{OVERDUE, WHOLE_JOB},
};
use crate::{Engine, Error, Result, tasks::OUTPUT};

pub(super) const MANUAL: &str = "manual";
const STORE_RETRY: Duration = Duration::from_millis(500);

/// A run that is in the log, and has its batch.
pub(super) struct Begun {
    pub(super) group: String,
    batch: Option<Handout>,
    assignment: Assignment,
    /// What waited in the job's lanes.
    before: Vec<Backlog>,
}

impl Engine {
    /// `None` if there turns out to be nothing to read outside the groups that are `busy`.
    pub(super) async fn begin_run(
        &self,
        job: &Job,
        cause: &'static str,
        mut state: JobState,
        busy: &[String],
        fence: &Fence,
        abort: &CancellationToken,
    ) -> Result<Option<Begun>> {
        abort.run_until_cancelled(self.prepare_lanes(&job.lanes)).await.transpose()?;
        let before = self.store.backlogs(job.lanes.clone()).await?;
        let batch = match job.input {
            Input::None => None,
            _ => Some(self.lease_batch(job, &state, &before, busy, fence.clone()).await?),
        };
        let receipt = batch.as_ref().and_then(|batch| batch.receipt.clone());
        let group = batch.as_ref().map_or(WHOLE_JOB, |batch| &batch.group).to_owned();
        let is_forced = cause == OVERDUE || (job.gates.is_empty() && cause == MANUAL);
        let empty = batch.is_some() && receipt.is_none() && !(is_forced && busy.is_empty());
        state.burst_at = None;
        let others_owed = state.backoffs.keys().any(|failed| *failed != group);
        state.draining = others_owed || batch.as_ref().is_some_and(|batch| batch.leaves_work);
        self.store.set_job_state(&job.id, state, fence.clone()).await?;
        if empty {
            return Ok(None);
        }

        let run = NewRun {
            job: job.id.clone(),
            cause,
            group_key: group.clone(),
            started_at: self.clock.now(),
            messages: batch.as_ref().map_or(0, |batch| batch.page.messages.len()),
            receipt,
            consumer: batch.is_some().then(|| job.consumer.clone()),
            answers_seq: batch
                .iter()
                .flat_map(|batch| &batch.page.messages)
                .map(|message| message.seq)
                .max()
                .filter(|_| job.reply),
            is_critical: before.iter().any(|backlog| backlog.urgency == Some(Priority::Critical)),
        };
        tracing::info!(
            "job {}: starting on {cause}, with {}",
            job.id,
            tidings_core::text::count(run.messages as u64, "message")
        );
        let id = self.store.begin_job_run(run, fence.clone()).await?;
        let assignment = self.assignment(job, id, batch.as_ref());
        if job.input == Input::Plain {
            self.remember_output(&assignment.text).await?;
        }
        Ok(Some(Begun { group, batch, assignment, before }))
    }

    pub(super) async fn carry_out(
        &self,
        job: &Job,
        begun: &Begun,
        fence: &Fence,
        abort: &CancellationToken,
    ) -> Outcome {
        let receipt = begun.batch.as_ref().and_then(|batch| batch.receipt.as_deref());
        tokio::select! {
            outcome = self.perform(job, &job.action, &begun.assignment, abort) => outcome,
            never = self.keep_leased(receipt, fence) => match never {},
        }
    }

    pub(super) async fn finish_run(
        &self,
        job: &Job,
        begun: Begun,
        Outcome { output, mut error }: Outcome,
        fence: &Fence,
        abort: &CancellationToken,
    ) -> Result<()> {
        let Begun { group, batch, assignment, before } = begun;
        let mut has_more = None;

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
            has_more = Some(has_work(&after));
        }
        let is_to_send =
            job.has_audience() && status == RunStatus::Succeeded && !output.trim().is_empty();
        let task = is_to_send.then_some(OUTPUT.name);
        let end = RunEnd {
            status,
            finished_at: self.clock.now(),
            output,
            error,
            task,
            batch: Settling::Returned,
        };
        let ran = Ran {
            id: assignment.run,
            has_more,
            group,
            batch,
            suspects: before.iter().map(|backlog| backlog.failed).sum(),
        };
        // The work is done, so a store that is away is waited for. Losing the lock ends the wait.
        let news = loop {
            match self.end_run(job, &ran, end.clone(), fence.clone()).await {
                Err(Error::Store(StoreError::Unavailable(_))) if !abort.is_cancelled() => {
                    tokio::time::sleep(STORE_RETRY).await
                }
                ended => break ended?,
            }
        };
        for (kind, news) in news {
            self.announce(kind, &job.id, news).await?;
        }
        Ok(())
    }

    fn assignment(&self, job: &Job, run: i64, batch: Option<&Handout>) -> Assignment {
        let page = batch.map(|batch| &batch.page);
        let group = batch.map(|batch| batch.group.clone()).filter(|group| group != WHOLE_JOB);
        let stdin = page.map(|page| job.input.of(page));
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
        // A store that is restored from a backup gives the same numbers to other runs and messages.
        let messages = Vec::from_iter(
            page.iter().flat_map(|page| &page.messages).map(|it| (it.seq, &it.id, it.timestamp)),
        );
        let work = match batch.filter(|_| !messages.is_empty()) {
            Some(batch) => json!([messages, batch.reached.offset]).to_string(),
            None => format!("run {run} of {}", self.clock.now()),
        };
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
            batch: Settling::Returned,
        };
        Ok(self.store.end_job_run(run.id, end, state, fence).await?)
    }
}

fn has_work(backlogs: &[Backlog]) -> bool {
    backlogs.iter().any(|backlog| backlog.urgency.is_some())
}
