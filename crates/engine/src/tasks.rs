//! Work that follows a commit. Each kind of it is a file here, and a line in [`KINDS`].
//!
//! A daemon works every queue. Where none runs, a process that stays up does so in its place, and one
//! that only passes through works what its own call needs.

mod action;
mod condense;
mod extract;
mod hook;
mod image;
mod kind;
mod output;
mod pictures;
mod worker;

use std::time::Duration;

use futures::future::try_join_all;
use tidings_core::{Part, Record, time};
use tidings_store::{Ending, Lane, Message, Task};

pub use self::condense::CONDENSE_PROMPT;
pub(crate) use self::condense::question_to_condense;
use self::kind::Kind;
pub(crate) use self::{
    action::{ACT, sources_that_act},
    output::OUTPUT,
    worker::{ALL, Queue},
};
use crate::{Engine, Error, Result, SourceSpec, inbox::MAX_LIMIT, intake::Tally};

/// A message gets the first kind that suits it.
const KINDS: [&Kind; 7] = [
    &hook::HOOK,
    &extract::EXTRACT,
    &pictures::READ_PICTURES,
    &image::READ_IMAGE,
    &condense::CONDENSE,
    &OUTPUT,
    &ACT,
];

/// How long a job waits for the tasks of its batch.
const JOB_PATIENCE: Duration = Duration::from_secs(45);

/// The end of the log before some records came in, unless a daemon does their tasks.
#[derive(Clone, Copy)]
pub(crate) struct Mark(Option<i64>);

/// The kind of task that a record gets with its commit.
pub(crate) fn for_record(source: &SourceSpec, record: &Record) -> Option<&'static str> {
    first_to_suit(KINDS.into_iter(), source, record)
}

fn first_to_suit(
    mut kinds: impl Iterator<Item = &'static Kind>,
    source: &SourceSpec,
    record: &Record,
) -> Option<&'static str> {
    kinds
        .find(|kind| kind.of_message.is_some_and(|suits| suits(source, record)))
        .map(|kind| kind.name)
}

/// Ends a task with its message's parts, and goes on to the next kind that suits. What an upgrade has
/// queued belongs to no run, and has been through the other kinds.
fn with_parts(task: &Task, source: &SourceSpec, message: Message, parts: Vec<Part>) -> Ending {
    let record = Record { metadata: message.metadata, parts, ..Record::new("", message.content) };
    let later = KINDS.into_iter().skip_while(|other| other.name != task.kind).skip(1);
    let then = first_to_suit(later, source, &record).filter(|_| task.run().is_ok());
    Ending::Extracted { parts: record.parts, then }
}

impl Engine {
    /// Every queue that this process's config lets it work.
    pub(crate) fn queues(&self) -> impl Iterator<Item = Queue> {
        let kinds =
            KINDS.into_iter().filter(|kind| !kind.asks_model || self.settings.model.is_some());
        kinds.flat_map(|kind| {
            (kind.keys)(&self.settings).into_iter().map(move |key| Queue::new(kind, key))
        })
    }

    /// Those of the tasks of a source's messages.
    fn queues_of(&self, source: &str) -> impl Iterator<Item = Queue> {
        self.queues().filter(move |queue| queue.kind.of_message.is_some() && queue.key() == source)
    }

    /// What a sync or a push does first. With no daemon it cleans up, and so can use the room that frees.
    pub(crate) async fn mark(&self) -> Result<Mark> {
        if self.is_served().await? {
            return Ok(Mark(None));
        }
        self.clean_up_if_due().await?;
        Ok(Mark(Some(self.store.head().await?)))
    }

    /// What a sync or a push does before it answers. It waits for the hook to hear of its drops. With
    /// no daemon it also does its own messages' tasks, and whatever else is due but a model's backlog.
    pub(crate) async fn follow_up(
        &self,
        source: &SourceSpec,
        Mark(before): Mark,
        tally: Tally,
    ) -> Result<()> {
        if tally.records_dropped > 0 && source.drop_hook.is_some() {
            self.finish(&Queue::new(&hook::HOOK, &source.name), ALL).await?;
        }
        let Some(before) = before else { return Ok(()) };
        let own = before + 1..=self.store.head().await?;
        for queue in Vec::from_iter(self.queues_of(&source.name)) {
            self.work_if_free(&queue, if queue.kind.asks_model { own.clone() } else { ALL })
                .await?;
        }
        for queue in Vec::from_iter(self.queues().filter(|queue| queue.kind.of_message.is_none())) {
            self.work_if_free(&queue, ALL).await?;
        }
        Ok(())
    }

    /// Does all that is due in every queue, as a daemon would. It is for tests that move the clock by hand.
    pub async fn finish_tasks(&self) -> Result<()> {
        for of_one_kind in Vec::from_iter(self.queues()).chunk_by(|a, b| a.kind.name == b.kind.name)
        {
            try_join_all(Vec::from_iter(of_one_kind.iter().map(|queue| self.finish(queue, ALL))))
                .await?;
        }
        Ok(())
    }

    /// How many of a job's outputs have failed to be sent, and wait for another try.
    pub(crate) async fn unsent_outputs(&self, job: &str) -> Result<u64> {
        Ok(self.store.count_failing_tasks(&Queue::new(&OUTPUT, job).stored).await?)
    }

    /// Gives the tasks of what a job is about to lease a bounded time.
    pub(crate) async fn prepare_lanes(&self, lanes: &[Lane]) -> Result<()> {
        let queues: Vec<Queue> =
            lanes.iter().flat_map(|lane| self.queues_of(&lane.source)).collect();
        if queues.is_empty() {
            return Ok(());
        }
        let deadline = time::after(self.clock.now(), JOB_PATIENCE);
        let reach = self.store.reach(lanes.to_vec(), MAX_LIMIT).await?;
        // One kind after another, since a task may become one of a later kind.
        let work = async {
            for of_one_kind in KINDS.map(|kind| {
                Vec::from_iter(queues.iter().filter(|queue| queue.kind.name == kind.name))
            }) {
                try_join_all(Vec::from_iter(
                    of_one_kind.into_iter().map(|queue| self.finish(queue, 0..=reach)),
                ))
                .await?;
            }
            Ok(())
        };
        tokio::select! {
            done = work => done,
            () = self.clock.sleep_until(deadline) => Ok(()),
        }
    }

    /// Waits a little for one message's tasks, however old they are. Returns whether it had any.
    pub(crate) async fn await_message(&self, source: &str, seq: i64) -> Result<bool> {
        let (mut watch, mut had_any) = (self.store.watch([source]), false);
        for queue in
            Vec::from_iter(self.queues_of(source).filter(|it| !it.kind.awaited_for.is_zero()))
        {
            let untried = async || {
                let due = self.store.due_tasks(&queue.stored, &(seq..=seq), MAX_LIMIT).await?;
                Ok::<_, Error>(due.into_iter().find(|task| task.number == seq && task.tries == 0))
            };
            let Some(task) = untried().await? else { continue };
            had_any = true;
            if !self.is_served().await? {
                self.work_apart(queue.clone(), seq..=seq);
            }
            // A model that is slow must not hold up every reading.
            let from = if queue.kind.asks_model { task.created_at } else { self.clock.now() };
            while untried().await?.is_some() {
                tokio::select! {
                    () = watch.changed() => {}
                    () = self.clock.sleep_until(time::after(from, queue.kind.awaited_for)) => break,
                }
            }
        }
        Ok(had_any)
    }

    /// Returns once the sources' tasks that readers wait for are done, or have been waited for long enough.
    pub(crate) async fn await_tasks(&self, sources: &[String]) -> Result<()> {
        for kind in KINDS.into_iter().filter(|kind| !kind.awaited_for.is_zero()) {
            let mut keys = (kind.keys)(&self.settings);
            keys.retain(|key| sources.iter().any(|source| source == key));
            if !keys.is_empty() {
                self.await_kind(kind, &keys).await?;
            }
        }
        Ok(())
    }

    async fn await_kind(&self, kind: &'static Kind, keys: &[&str]) -> Result<()> {
        let names = Vec::from_iter(keys.iter().map(|&key| key.to_owned()));
        let mut watch = self.store.watch(keys.iter().copied());
        // Tasks that come during the wait are not waited for.
        let (mut through, mut is_taken_on) = (i64::MAX, false);
        while let Some((age, last)) =
            self.store.newest_untried(kind.name, names.clone(), through).await?
            && age < kind.awaited_for
        {
            through = last;
            if !std::mem::replace(&mut is_taken_on, true) && !self.is_served().await? {
                // Apart from this reader, since a late answer is still wanted.
                keys.iter().for_each(|key| self.work_apart(Queue::new(kind, key), 0..=last));
            }
            tokio::select! {
                () = watch.changed() => {}
                () = self.clock.sleep_until(time::after(self.clock.now(), kind.awaited_for - age)) => break,
            }
        }
        Ok(())
    }
}
