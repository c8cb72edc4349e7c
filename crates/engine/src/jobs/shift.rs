//! The runs of one hold on a job's lock: the one that is due, and those of other groups beside it.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::time;
use tidings_store::Fence;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{
    Job,
    plan::{self, Next},
    run::Begun,
};
use crate::{Engine, Result};

/// Keeps a flood of messages from making a job look at the store for each one.
pub(crate) const PAUSE: Duration = Duration::from_millis(20);
const AFTER_FAILURE: Duration = Duration::from_secs(2);

enum Start {
    Begun(Box<Begun>),
    NotBefore(Timestamp),
}

impl Engine {
    /// Returns once no run is under way. A failure of the store cuts none of them short.
    pub(super) async fn work_a_shift(
        &self,
        job: &Job,
        fence: Fence,
        retire: &CancellationToken,
        abort: &CancellationToken,
    ) -> Result<()> {
        let mut watch = self.store.watch(job.lanes.iter().map(|lane| lane.source.as_str()));
        // Spawned, or they would stand still while this loop waits for a connection that they hold.
        let (mut running, mut busy, mut worked) = (JoinSet::new(), Vec::new(), Ok(()));
        loop {
            let (has_room, mut look_at) =
                (busy.len() < job.runs_at_once && !retire.is_cancelled(), Timestamp::MAX);
            if has_room {
                match self.start_if_due(job, &busy, &fence, abort).await {
                    Ok(Start::Begun(begun)) => {
                        busy.push(begun.group.clone());
                        let (engine, job, fence, abort) =
                            (self.clone(), job.clone(), fence.clone(), abort.clone());
                        running.spawn(async move {
                            (engine.carry_out(&job, &begun, &fence, &abort).await, *begun)
                        });
                        continue;
                    }
                    Ok(Start::NotBefore(at)) => look_at = at,
                    Err(error) => {
                        (worked, look_at) =
                            (Err(error), time::after(self.clock.now(), AFTER_FAILURE))
                    }
                }
            }
            tokio::select! {
                biased;
                done = running.join_next() => {
                    let Some((outcome, begun)) = done.transpose()? else { return worked };
                    busy.retain(|group| *group != begun.group);
                    worked = worked.and(self.finish_run(job, begun, outcome, &fence, abort).await);
                    if busy.is_empty() {
                        return worked;
                    }
                    worked = worked.and(self.send_outputs(job, abort).await);
                }
                () = watch.changed(), if has_room => tokio::time::sleep(PAUSE).await,
                () = self.clock.sleep_until(look_at), if look_at != Timestamp::MAX => {}
            }
        }
    }

    async fn start_if_due(
        &self,
        job: &Job,
        busy: &[String],
        fence: &Fence,
        abort: &CancellationToken,
    ) -> Result<Start> {
        let (mut state, facts) = self.job_facts(job).await?;
        match plan::next(job, &self.settings.zone, &mut state, &facts) {
            Next::Run(cause) => {
                let begun = self.begin_run(job, cause, state, busy, fence, abort).await?;
                Ok(begun.map_or(Start::NotBefore(facts.next_lapse), |it| Start::Begun(it.into())))
            }
            Next::Wait(until) | Next::Limited(until) => {
                self.store.set_job_state(&job.id, state, fence.clone()).await?;
                Ok(Start::NotBefore(until.min(facts.next_lapse)))
            }
        }
    }
}
