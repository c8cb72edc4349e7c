//! The shell behind the tool: a session for each caller, and the tasks that they leave running.

mod paths;
mod policy;
mod session;
mod task;

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use tidings_core::{Clock, Sink, text, time};
use tidings_io::{
    program::Program,
    shell::{CommandState, Excluded, Executed, Shell, ShellError, Spawned},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use self::{
    paths::Paths,
    policy::{Level, Pattern, Policy},
};
use self::{
    policy::Plan,
    session::{Capture, Session},
    task::{Handle, Reporter},
};
use crate::{batcher::Batcher, running::Running};

const MOST_RUNNING: usize = 16;
/// How many tasks are listed, those that have ended included.
const MOST_REMEMBERED: usize = 50;

pub(crate) struct LocalShell {
    policy: Policy,
    /// The folder and the variables that a session starts with.
    start: Program,
    /// Each task gets a copy, and so an allowance of its own.
    batcher: Batcher,
    clock: Arc<dyn Clock>,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
    sink: Mutex<Option<Arc<dyn Sink>>>,
    /// Oldest first.
    tasks: Mutex<Vec<Handle>>,
    reporters: TaskTracker,
    closing: CancellationToken,
}

impl LocalShell {
    pub(crate) fn new(
        policy: Policy,
        start: Program,
        batcher: Batcher,
        clock: Arc<dyn Clock>,
    ) -> Self {
        Self {
            policy,
            start,
            batcher,
            clock,
            sessions: Mutex::default(),
            sink: Mutex::default(),
            tasks: Mutex::default(),
            reporters: TaskTracker::new(),
            closing: CancellationToken::new(),
        }
    }

    fn session(&self, caller: &str) -> Result<Arc<Session>, ShellError> {
        let mut sessions = lock(&self.sessions);
        self.check_not_closed()?;
        let new = || Arc::new(Session::new(self.start.clone()));
        Ok(sessions.entry(caller.to_owned()).or_insert_with(new).clone())
    }

    fn sink(&self) -> Result<Arc<dyn Sink>, ShellError> {
        self.check_not_closed()?;
        let advice = "tasks need a process that stays; call the tool through `tidings serve` or `tidings mcp`";
        lock(&self.sink).clone().ok_or_else(|| ShellError::Unavailable(advice.into()))
    }

    fn check_not_closed(&self) -> Result<(), ShellError> {
        if self.closing.is_cancelled() {
            return Err(ShellError::Unavailable(
                "Tidings is stopping or reloading; try again shortly".into(),
            ));
        }
        Ok(())
    }

    fn handle(&self, id: &str) -> Result<Handle, ShellError> {
        self.sink()?;
        let found = lock(&self.tasks).iter().find(|task| task.id == id).cloned();
        found.ok_or_else(|| ShellError::NoSuchTask(text::shorten(id, 80).into_owned()))
    }

    /// Returns, with the reason, when a command must be ended.
    fn stop(&self, timeout: Option<Duration>) -> impl Future<Output = CommandState> + use<> {
        let (clock, closing) = (self.clock.clone(), self.closing.clone());
        let deadline = timeout.map_or(Timestamp::MAX, |timeout| time::after(clock.now(), timeout));
        async move {
            let timed_out = closing.run_until_cancelled(clock.sleep_until(deadline)).await;
            timed_out.map_or(CommandState::Stopped, |()| CommandState::TimedOut)
        }
    }
}

#[async_trait]
impl Shell for LocalShell {
    fn open(&self, sink: Arc<dyn Sink>) {
        *lock(&self.sink) = Some(sink);
    }

    async fn close(&self) {
        self.closing.cancel();
        lock(&self.sessions).clear();
        lock(&self.sink).take();
        self.reporters.close();
        self.reporters.wait().await;
    }

    fn keep_from(&self, excluded: Excluded) {
        *lock(&self.policy.paths.excluded) = Some(excluded);
    }

    fn allows(&self) -> String {
        self.policy.to_string()
    }

    async fn execute(
        &self,
        caller: &str,
        command: &str,
        timeout: Duration,
    ) -> Result<Executed, ShellError> {
        let (session, mut stop) = (self.session(caller)?, pin!(self.stop(Some(timeout))));
        let mut turn = tokio::select! {
            biased;
            turn = session.turn() => turn,
            _ = &mut stop => return Err(ShellError::Busy(
                "your session is still running an earlier command; wait for it, or use spawn".into(),
            )),
        };
        let (place, started_at) = (session.place()?, self.clock.now());
        let mut output = Capture::default();
        let status = match self.policy.plan(command, place)? {
            Plan::Script { text, shell } => turn.run(&text, &shell, &mut output, stop).await?,
            Plan::Program(program) => {
                let mut running =
                    Running::start(&program, None).map_err(ShellError::Unavailable)?;
                let status = tokio::select! {
                    exited = running.until_exit(|line| output.add(line)) => exited,
                    stopped = stop => stopped,
                };
                running.end(|line| output.add(line)).await;
                status
            }
            Plan::Enter(folder) => {
                session.enter(folder);
                CommandState::Exited { exit_code: 0 }
            }
        };
        Ok(Executed {
            status,
            truncated: output.is_truncated(),
            output: output.to_string(),
            duration: time::between(started_at, self.clock.now()),
            cwd: session.cwd().display().to_string(),
        })
    }

    async fn spawn(
        &self,
        caller: &str,
        command: &str,
        timeout: Option<Duration>,
    ) -> Result<Spawned, ShellError> {
        let sink = self.sink()?;
        let program = match self.policy.plan(command, self.session(caller)?.place()?)? {
            Plan::Script { text, shell } => Program { args: vec!["-c".into(), text], ..shell },
            Plan::Program(program) => program,
            Plan::Enter(_) => return Err(ShellError::Invalid("cd is for op=execute".into())),
        };
        let handle = {
            let mut tasks = lock(&self.tasks);
            if tasks.iter().filter(|task| task.is_running()).count() >= MOST_RUNNING {
                let refusal = format!("{MOST_RUNNING} tasks are running already; kill one first");
                return Err(ShellError::Busy(refusal));
            }
            let running = Running::start(&program, None).map_err(ShellError::Unavailable)?;
            let (reporter, handle) = Reporter::new(self, sink, caller, command);
            self.reporters.spawn(reporter.run(running, self.stop(timeout)));
            if tasks.len() >= MOST_REMEMBERED
                && let Some(oldest) = tasks.iter().position(|task| !task.is_running())
            {
                tasks.remove(oldest);
            }
            tasks.push(handle.clone());
            handle
        };
        handle.until_announced().await;
        Ok(handle.describe(self.clock.now()))
    }

    async fn kill(&self, id: &str) -> Result<Spawned, ShellError> {
        let handle = self.handle(id)?;
        handle.kill().await;
        Ok(handle.describe(self.clock.now()))
    }

    fn task(&self, id: &str) -> Result<Spawned, ShellError> {
        Ok(self.handle(id)?.describe(self.clock.now()))
    }

    fn tasks(&self) -> Vec<Spawned> {
        let now = self.clock.now();
        let mut tasks: Vec<_> =
            lock(&self.tasks).iter().rev().map(|task| task.describe(now)).collect();
        tasks.sort_by_key(|task| task.status != CommandState::Running);
        tasks
    }
}

impl Drop for LocalShell {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
