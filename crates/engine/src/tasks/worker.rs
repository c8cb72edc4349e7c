//! The one worker. One process at a time works a queue, under that queue's lock.

use std::{collections::HashSet, ops::RangeInclusive, sync::Arc, time::Duration};

use tidings_core::time;
use tidings_store::{Fence, Lock, Task, TaskQueue};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::kind::Kind;
use crate::{Engine, Result, model::AT_ONCE};

/// The numbers of the tasks to do.
type Numbers = RangeInclusive<i64>;

pub(crate) const ALL: Numbers = 0..=i64::MAX;

/// Another process may put a task off, and a daemon may go, without a word.
const LOOK_AGAIN: Duration = Duration::from_secs(30);
/// How often to look whether another worker has got past the tasks that are waited for.
const WHILE_WAITING: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Queue {
    pub(super) kind: &'static Kind,
    pub(super) stored: TaskQueue,
    /// Once this is false, no more tasks are begun.
    is_ours: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Queue {
    pub(crate) fn new(kind: &'static Kind, key: &str) -> Self {
        Self {
            kind,
            stored: TaskQueue { kind: kind.name, key: key.to_owned() },
            is_ours: Arc::new(|| true),
        }
    }

    pub(crate) fn only_while(self, is_ours: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_ours: Arc::new(is_ours), ..self }
    }

    /// Whether a task that is cut off and done again costs nothing but time.
    pub(crate) fn may_be_cut_off(&self) -> bool {
        self.kind.of_message.is_some()
    }

    pub(crate) fn key(&self) -> &str {
        &self.stored.key
    }

    /// Also the name of its lock.
    pub(crate) fn name(&self) -> String {
        format!("the {} tasks of {}", self.kind.name, self.key())
    }
}

impl Engine {
    /// Works a queue until `retire`, or with `stands_in` whenever no daemon runs. It finishes what it has begun.
    pub(crate) async fn keep_working(
        &self,
        queue: &Queue,
        stands_in: bool,
        retire: &CancellationToken,
    ) -> Result<()> {
        let mut watch = self.store.watch([queue.key()]);
        loop {
            let mut wait = LOOK_AGAIN;
            if !(stands_in && self.is_served().await?) {
                self.finish(queue, ALL).await?;
                let next = self.store.next_task_in(&queue.stored).await?;
                wait = next
                    .filter(|_| !self.is_resting(queue) && (queue.is_ours)())
                    .map_or(wait, |next| next.min(wait));
            }
            tokio::select! {
                () = retire.cancelled() => return Ok(()),
                () = watch.changed() => {}
                () = self.clock.sleep_until(time::after(self.clock.now(), wait)) => {}
            }
        }
    }

    /// Returns once none of these tasks is due, whichever process has done them.
    pub(crate) async fn finish(&self, queue: &Queue, numbers: Numbers) -> Result<()> {
        if self.due(queue, &numbers, 1).await?.is_empty() {
            return Ok(());
        }
        let done_elsewhere = async {
            loop {
                tokio::time::sleep(WHILE_WAITING).await;
                if self.due(queue, &numbers, 1).await?.is_empty() {
                    return Ok(());
                }
            }
        };
        let name = queue.name();
        let lock = tokio::select! {
            lock = self.store.lock(&name) => lock?,
            done = done_elsewhere => return done,
        };
        self.work_holding(queue, &numbers, lock).await
    }

    /// Does these tasks, unless another worker has the queue.
    pub(super) async fn work_if_free(&self, queue: &Queue, numbers: Numbers) -> Result<()> {
        if !self.due(queue, &numbers, 1).await?.is_empty()
            && let Some(lock) = self.store.try_lock(&queue.name()).await?
        {
            self.work_holding(queue, &numbers, lock).await?;
        }
        Ok(())
    }

    /// Does them for as long as this process lasts, with nobody waiting.
    pub(super) fn work_apart(&self, queue: Queue, numbers: Numbers) {
        let engine = self.clone();
        tokio::spawn(async move {
            if let Err(error) = engine.work_if_free(&queue, numbers).await {
                tracing::warn!("{}: {error}", queue.name());
            }
        });
    }

    fn is_resting(&self, queue: &Queue) -> bool {
        queue.kind.asks_model && self.is_model_resting()
    }

    async fn due(&self, queue: &Queue, numbers: &Numbers, limit: usize) -> Result<Vec<Task>> {
        if self.is_resting(queue) {
            return Ok(Vec::new());
        }
        let due = self.store.due_tasks(&queue.stored, numbers, limit).await?;
        Ok(if due.is_empty() || (queue.is_ours)() { due } else { Vec::new() })
    }

    async fn work_holding(&self, queue: &Queue, numbers: &Numbers, lock: Lock) -> Result<()> {
        let worked = self.work_through(queue, numbers, lock.fence()).await;
        lock.release().await;
        worked
    }

    async fn work_through(&self, queue: &Queue, numbers: &Numbers, fence: Fence) -> Result<()> {
        let at_once = if queue.kind.asks_model { AT_ONCE } else { 1 };
        let mut watch = self.store.watch([queue.key()]);
        // Spawned, or they would stand still while this loop waits for a connection that they hold.
        let (mut running, mut begun) = (JoinSet::new(), HashSet::new());
        loop {
            for task in self.due(queue, numbers, at_once).await? {
                if begun.len() < at_once && begun.insert(task.number) {
                    running.spawn(self.clone().work_on(queue.clone(), task, fence.clone()));
                }
            }
            tokio::select! {
                done = running.join_next() => match done {
                    Some(number) => drop(begun.remove(&number??)),
                    None => return Ok(()),
                },
                () = watch.changed(), if begun.len() < at_once => {}
            }
        }
    }

    async fn work_on(self, queue: Queue, task: Task, fence: Fence) -> Result<i64> {
        let (kind, number) = (queue.kind, task.number);
        let _turn = if kind.asks_model { Some(self.model_turn().await) } else { None };
        // It may have proved to be down while this waited behind other queues.
        if !self.is_resting(&queue) {
            let ending = (kind.work)(&self, &task).await?;
            self.store.end_task(task, ending, !kind.awaited_for.is_zero(), fence).await?;
        }
        Ok(number)
    }
}
