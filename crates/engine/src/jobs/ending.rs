//! The end of a run: what becomes of its batch, how long the job waits, and what the owner hears.

use tidings_core::time;
use tidings_store::{Fence, JobState, RunEnd, RunStatus, Settling};

use super::{Job, batch::Handout, failure};
use crate::{
    Engine, Result,
    news::{self, Kind},
};

pub(super) struct Ran {
    pub(super) id: i64,
    pub(super) group: String,
    /// For a job that polls by itself and has succeeded: whether it has left work.
    pub(super) has_more: Option<bool>,
    /// `None` for a job that polls by itself.
    pub(super) batch: Option<Handout>,
    /// How many of the job's messages it had failed on before this run, in all groups.
    pub(super) suspects: u64,
}

impl Engine {
    /// Returns the news: a dead letter, and only that the job began to fail or stopped failing.
    pub(super) async fn end_run(
        &self,
        job: &Job,
        ran: &Ran,
        mut end: RunEnd,

        fence: Fence,
    ) -> Result<Vec<(Kind, String)>> {
        let Ran { id, group, has_more, batch, suspects } = ran;
        // Other runs may have changed it since this one began.
        let mut state = self.store.job_state(&job.id).await?;
        state.draining = has_more.unwrap_or(state.draining);
        let (was_failing, mut news) = (!state.backoffs.is_empty() || *suspects > 0, Vec::new());
        if let Some(batch) = batch {
            end.batch = self.settling(job, batch, end.status, &state).await?;
        }
        state.draining |=
            end.error.is_some() || (batch.is_some() && end.batch == Settling::Returned);

        let failures = batch.as_ref().map_or(&[][..], |batch| &batch.failures);
        let is_dead = end.batch == Settling::SetAside;
        match &end.error {
            _ if end.status == RunStatus::Interrupted => {}
            Some(error)
                if !is_dead || batch.as_ref().is_some_and(|batch| batch.leaves_suspects) =>
            {
                let wait = failure::back_off(job, &mut state, group.clone(), self.clock.now());
                tracing::warn!(
                    "job {}: {}; trying again in {}",
                    job.id,
                    tidings_core::text::one_line(error),
                    time::rough(wait)
                );
                news.extend(
                    (!was_failing).then(|| {
                        (news::JOB_FAILURE, format!("Job {} is failing\n{error}", job.id))
                    }),
                );
            }
            _ => drop(state.backoffs.remove(group)),
        }
        if let (true, [(seq, _)], Some(error)) = (is_dead, failures, &end.error) {
            let Job { id, consumer, .. } = job;
            let retry =
                format!("`tidings dead-letters retry {seq} --consumer {consumer}` tries it again");
            news.push((news::DEAD_LETTER, format!("Job {id} keeps failing on message {seq}, which is set aside as a dead letter; {retry}\n{error}")));
        }
        let is_settled = matches!(end.batch, Settling::Acknowledged | Settling::SetAside);
        let cleared =
            failures.iter().filter(|(_, failures)| is_settled && *failures > 0).count() as u64;
        if was_failing && state.backoffs.is_empty() && cleared >= *suspects {
            news.push((news::JOB_RECOVERY, format!("Job {} works again", job.id)));
        }
        self.store.end_job_run(*id, end, state, fence).await?;
        Ok(news)
    }

    async fn settling(
        &self,
        job: &Job,
        batch: &Handout,
        status: RunStatus,
        state: &JobState,
    ) -> Result<Settling> {
        let since_success = || self.store.failures_since_success(&job.id);
        match status {
            RunStatus::Succeeded => {}
            RunStatus::Failed => {
                return Ok(failure::settling(&batch.failures, since_success().await?));
            }
            RunStatus::Running | RunStatus::Interrupted => return Ok(Settling::Returned),
        }
        // Two good runs in a row suggest that it was the job that was broken, so the rest need no run each.
        let is_piece =
            batch.leaves_suspects && batch.failures.iter().any(|(_, failures)| *failures > 0);
        let failed_in_a_row =
            state.backoffs.get(&batch.group).map_or(0, |backoff| backoff.failures);
        if is_piece && failed_in_a_row > failure::LONGEST_RUN_OF_BAD_LUCK {
            // A good run that ends an outage clears them of its failures.
            self.store.merge_pieces(job.lanes.clone(), 0).await?;
        } else if is_piece && since_success().await? == Some(0) {
            self.store.merge_pieces(job.lanes.clone(), failure::SPLIT_AT).await?;
        }
        if let Some(telling) = &batch.telling {
            self.store.set_told(telling.consumer.clone(), telling.to).await?;
        }
        let leaves_a_rest = self.leaves_a_rest(job, &batch.page, batch.reached).await?;
        Ok(if leaves_a_rest { Settling::Returned } else { Settling::Acknowledged })
    }
}
