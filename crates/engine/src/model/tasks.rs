//! Works off what commits have queued for the model. One process at a time does so for a source.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::future::try_join_all;
use tidings_core::{Record, time};
use tidings_store::{Fence, Lane, ModelTask, Payer, RunKey, StoreError, TaskEnd, TaskKind};
use tokio::task::JoinSet;

use super::{AT_ONCE, REST, condense};
use crate::{Engine, Result, SourceSpec, inbox::MAX_LIMIT};

const LOOK_AGAIN: Duration = Duration::from_millis(100);
/// How long a job waits for its batch to be condensed and its images read.
const JOB_PATIENCE: Duration = Duration::from_secs(45);

pub(crate) fn task_for(source: &SourceSpec, record: &Record) -> Option<TaskKind> {
    if source.image_pass.as_ref().is_some_and(|pass| pass.wants(record)) {
        return Some(TaskKind::ReadImage);
    }
    (source.condense.is_some() && condense::suits(&record.content)).then_some(TaskKind::Condense)
}

pub(super) fn payer(task: &ModelTask) -> Payer {
    Payer::Run(RunKey { source: task.source.clone(), started_at: task.run_started_at })
}

impl Engine {
    pub(crate) fn uses_model(&self, source: &SourceSpec) -> bool {
        self.settings.model.is_some() && (source.condense.is_some() || source.image_pass.is_some())
    }

    /// Returns when the model has dealt with all that the source holds now, or has proved to be down.
    pub async fn finish_model_tasks(&self, source: &SourceSpec) -> Result<()> {
        if !self.uses_model(source) {
            return Ok(());
        }
        self.work_through(source, self.store.head().await?).await
    }

    /// Gives the model a bounded time for what a job is about to lease.
    pub(crate) async fn prepare_lanes(&self, lanes: &[Lane]) -> Result<()> {
        let is_read = |source: &&SourceSpec| lanes.iter().any(|lane| lane.source == source.name);
        let sources = self.settings.sources.iter().filter(|source| self.uses_model(source));
        let sources: Vec<&SourceSpec> = sources.filter(is_read).collect();
        if sources.is_empty() {
            return Ok(());
        }
        let deadline = time::after(self.clock.now(), JOB_PATIENCE);
        let reach = self.store.reach(lanes.to_vec(), MAX_LIMIT).await?;
        let work: Vec<_> =
            sources.into_iter().map(|source| self.work_through(source, reach)).collect();
        tokio::select! {
            done = try_join_all(work) => done.map(drop),
            () = self.clock.sleep_until(deadline) => Ok(()),
        }
    }

    /// Returns only on an error.
    pub(crate) async fn keep_model_busy(&self, source: &SourceSpec) -> Result<()> {
        let mut watch = self.store.watch([source.name.as_str()]);
        loop {
            self.work_through(source, i64::MAX).await?;
            tokio::select! {
                () = watch.changed() => {}
                () = self.clock.sleep_until(time::after(self.clock.now(), REST)) => {}
            }
        }
    }

    async fn work_through(&self, source: &SourceSpec, through: i64) -> Result<()> {
        let name = &source.name;
        while !self.is_model_resting()
            && !self.store.due_model_tasks(name, through, 1).await?.is_empty()
        {
            if let Some(lock) = self.store.try_lock(&format!("the model's tasks of {name}")).await?
            {
                let worked = self.work_holding(source, through, lock.fence()).await;
                lock.release().await;
                return worked;
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        Ok(())
    }

    async fn work_holding(&self, source: &SourceSpec, through: i64, fence: Fence) -> Result<()> {
        let mut watch = self.store.watch([source.name.as_str()]);
        // Spawned, or they would stand still while this loop waits for a connection that they hold.
        let (mut running, mut seqs) = (JoinSet::new(), HashSet::new());
        let source = Arc::new(source.clone());
        loop {
            if !self.is_model_resting() {
                for task in self.store.due_model_tasks(&source.name, through, AT_ONCE).await? {
                    if seqs.len() < AT_ONCE && seqs.insert(task.seq) {
                        let (engine, source, fence) = (self.clone(), source.clone(), fence.clone());
                        running.spawn(async move { engine.work_on(&source, task, fence).await });
                    }
                }
            }
            tokio::select! {
                done = running.join_next() => match done {
                    Some(seq) => drop(seqs.remove(&seq.map_err(StoreError::from)??)),
                    None => return Ok(()),
                },
                () = watch.changed(), if seqs.len() < AT_ONCE => {}
            }
        }
    }

    async fn work_on(&self, source: &SourceSpec, task: ModelTask, fence: Fence) -> Result<i64> {
        let _turn = self.model_state.turns.acquire().await;
        let seq = task.seq;
        // It may have proved to be down while this waited behind other sources.
        if self.is_model_resting() {
            return Ok(seq);
        }
        let end = match (self.store.message(seq).await?, &source.image_pass, &source.condense) {
            (Some(message), Some(pass), _) if task.is_image => {
                self.read_image(pass, &task, message).await?
            }
            (Some(message), _, Some(prompt)) if !task.is_image => {
                self.condense(prompt, &task, message).await?
            }
            _ => TaskEnd::Nothing,
        };
        self.store.end_model_task(task, end, fence).await?;
        Ok(seq)
    }
}
