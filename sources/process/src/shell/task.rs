//! A command that was left to run, and the loop that reports on it.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tidings_core::{
    Batch, Clock, Record, Sink,
    block::{AttachedBlock, Renewal},
    time,
};
use tidings_io::shell::{CommandState, Spawned};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::LocalShell;
use crate::{batcher::Batcher, records::Subject, running::Running, tail::Tail};

/// Small, since a poll carries the block beside the records.
const BLOCK_BYTES: usize = 8 << 10;
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How long a caller, or a process that is stopping, waits for a store that is away.
const PATIENCE: Duration = Duration::from_secs(10);

/// A task as the shell knows it.
#[derive(Clone)]
pub(super) struct Handle {
    pub(super) id: String,
    command: String,
    owner: String,
    started_at: Timestamp,
    progress: watch::Receiver<Progress>,
    killed: CancellationToken,
}

#[derive(Default)]
struct Progress {
    /// Whether its first record, and so its block, has been committed.
    is_announced: bool,
    output: Tail,
    /// Set once its last record has been committed.
    ended: Option<(CommandState, Timestamp)>,
}

impl Progress {
    fn last_output(&self) -> String {
        let mut output = self.output.clone();
        output.trim(BLOCK_BYTES);
        output.to_string()
    }
}

impl Handle {
    pub(super) fn is_running(&self) -> bool {
        self.progress.borrow().ended.is_none()
    }

    pub(super) fn describe(&self, now: Timestamp) -> Spawned {
        let progress = self.progress.borrow();
        let (status, until) = progress.ended.unwrap_or((CommandState::Running, now));
        Spawned {
            id: self.id.clone(),
            command: self.command.clone(),
            owner: self.owner.clone(),
            status,
            duration: time::between(self.started_at, until),
            output: progress.last_output(),
        }
    }

    pub(super) async fn until_announced(&self) {
        self.until(|progress| progress.is_announced).await;
    }

    pub(super) async fn kill(&self) {
        self.killed.cancel();
        self.until(|progress| progress.ended.is_some()).await;
    }

    /// If it takes too long, the caller is told how things stand by then.
    async fn until(&self, reached: fn(&Progress) -> bool) {
        tokio::time::timeout(PATIENCE, self.progress.clone().wait_for(reached)).await.ok();
    }
}

pub(super) struct Reporter {
    handle: Handle,
    subject: Subject,
    progress: watch::Sender<Progress>,
    batcher: Batcher,
    /// Kept until a commit has returned, which a kill may not let it do.
    unsent: Vec<Record>,
    sink: Arc<dyn Sink>,
    clock: Arc<dyn Clock>,
    closing: CancellationToken,
}

impl Reporter {
    pub(super) fn new(
        shell: &LocalShell,
        sink: Arc<dyn Sink>,
        owner: &str,
        command: &str,
    ) -> (Self, Handle) {
        let progress = watch::Sender::default();
        let handle = Handle {
            id: format!("task-{:08x}", fastrand::u32(..)),
            command: command.to_owned(),
            owner: owner.to_owned(),
            started_at: shell.clock.now(),
            progress: progress.subscribe(),
            killed: CancellationToken::new(),
        };
        let subject = Subject::new(command).with("task_id", &handle.id).with("owner", owner);
        let reporter = Self {
            handle: handle.clone(),
            unsent: vec![subject.start()],
            subject,
            progress,
            batcher: shell.batcher.clone(),
            sink,
            clock: shell.clock.clone(),
            closing: shell.closing.clone(),
        };
        (reporter, handle)
    }

    pub(super) async fn run(
        mut self,
        mut running: Running,
        stop: impl Future<Output = CommandState>,
    ) {
        let (killed, closing) = (self.handle.killed.clone(), self.closing.clone());
        let status = tokio::select! {
            exited = self.follow(&mut running) => exited,
            stopped = stop => stopped,
            () = killed.cancelled() => CommandState::Killed,
        };
        running.end(|line| self.add(line)).await;

        let ended_at = self.clock.now();
        self.take_lines();
        let ran_for = time::between(self.handle.started_at, ended_at);
        self.unsent.push(self.subject.exit(status, ran_for));
        let out_of_patience = async {
            closing.cancelled().await;
            tokio::time::sleep(PATIENCE).await;
        };
        tokio::select! {
            () = self.send() => {}
            () = out_of_patience => {
                tracing::warn!("{}: its last records could not be stored", self.handle.id);
            }
        }
        self.progress.send_modify(|progress| progress.ended = Some((status, ended_at)));
    }

    /// Commits what it prints, until it exits. While the store is away it is left to wait.
    async fn follow(&mut self, running: &mut Running) -> CommandState {
        self.send().await;
        self.progress.send_modify(|progress| progress.is_announced = true);
        let clock = self.clock.clone();
        loop {
            let due = self.batcher.due();
            tokio::select! {
                status = running.hear(|line| self.add(line)) => if status != CommandState::Running {
                    return status;
                },
                () = clock.sleep_until(due) => {}
            }
            if clock.now() >= self.batcher.due() {
                self.take_lines();
                self.send().await;
            }
        }
    }

    fn add(&mut self, line: &str) {
        self.batcher.add(line, self.clock.now());
        self.progress.send_modify(|progress| progress.output.push(line, BLOCK_BYTES));
    }

    fn take_lines(&mut self) {
        self.unsent.extend(self.batcher.take().map(|lines| self.subject.output(lines)));
    }

    async fn send(&mut self) {
        let block = AttachedBlock {
            id: self.handle.id.clone(),
            content: self.progress.borrow().last_output(),
            description: "The last output of a task".into(),
            renewal: Renewal::Whole,
            schema: None,
            ..AttachedBlock::default()
        };
        self.unsent.iter_mut().for_each(|record| record.blocks = vec![block.clone()]);
        let batch = Batch { records: self.unsent.clone(), ..Batch::default() };
        while let Err(error) = self.sink.commit(batch.clone()).await {
            tracing::warn!("{}: {error}; trying again", self.handle.id);
            self.clock.sleep_until(time::after(self.clock.now(), RETRY_AFTER)).await;
        }
        self.unsent.clear();
    }
}
