//! The work that needs a process to stay up: schedules, streams, jobs, tasks and upkeep.
//!
//! Each duty is a loop that reads what is due from the store and takes a lock to do it. So the
//! loops hold no state of their own, and restarting one, or running it on many nodes, is safe.

pub(crate) mod pulls;
mod streams;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::join_all;
use tidings_core::time;
use tidings_io::shell::Shell;
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use crate::jobs::shift;
use crate::{Engine, Result, SourceSpec, intake::StoreSink, jobs::Job, schedule::Doubling};

/// A lock that some daemon holds whenever any is running.
const PRESENCE: &str = "the daemon's presence";
/// A duty that fails while the store is away looks for it at least this often.
const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// The running duties of one engine, and the job runs that earlier engines have left to finish.
#[derive(Default)]
pub struct Daemon {
    duties: TaskTracker,
    /// Ends the present engine's duties, but lets job runs and tasks finish.
    retire: CancellationToken,
    abort_jobs: CancellationToken,
    /// Outlives reloads, so that the daemon is never seen to be absent.
    presence: Option<AbortOnDropHandle<()>>,
    /// What tells each engine that it has been given that a daemon runs.
    running: Vec<Arc<AtomicBool>>,
}

impl Daemon {
    /// Starts the engine's duties in place of those of the engine before it.
    pub fn run(&mut self, engine: &Engine) {
        self.start(engine, true, || true);
        self.duty("the store".into(), engine, async |engine| {
            engine.keep_watching_the_store().await
        });
        self.presence.get_or_insert_with(|| {
            let engine = engine.clone();
            AbortOnDropHandle::new(tokio::spawn(persist("presence".into(), move || {
                show_presence(engine.clone())
            })))
        });
        for source in &engine.settings.sources {
            if source.is_pulled() {
                self.source_duty(engine, source, pulls::follow_schedule);
            }
            if source.dials_out() && source.adapter.stream.is_some() {
                self.source_duty(engine, source, streams::host);
            }
        }
        for job in &engine.settings.jobs {
            let (engine, job, retire, abort) =
                (engine.clone(), job.clone(), self.retire.clone(), self.abort_jobs.clone());
            let name = format!("job {}", job.id);
            self.duties.spawn(persist(name, move || {
                tend(engine.clone(), job.clone(), retire.clone(), abort.clone())
            }));
        }
    }

    /// Starts only expiry, indexing, shells and the tasks that no daemon does, for a process that
    /// serves readers and collects nothing. Such a process reloads only when it is called, so it leaves the
    /// tasks alone unless its config `is_current`.
    pub fn keep_house(
        &mut self,
        engine: &Engine,
        is_current: impl Fn() -> bool + Clone + Send + Sync + 'static,
    ) {
        self.start(engine, false, is_current);
    }

    fn start(
        &mut self,
        engine: &Engine,
        is_daemon: bool,
        is_current: impl Fn() -> bool + Clone + Send + Sync + 'static,
    ) {
        std::mem::take(&mut self.retire).cancel();
        if is_daemon {
            engine.is_run.store(true, Ordering::Relaxed);
            self.running.push(engine.is_run.clone());
        }
        for queue in engine.queues() {
            let (engine, retire, is_current) =
                (engine.clone(), self.retire.clone(), is_current.clone());
            let cut_off = if queue.may_be_cut_off() { &self.retire } else { &self.abort_jobs };
            let retired = retire.clone();
            let queue = queue.only_while(move || !retired.is_cancelled() && is_current());
            let work = persist(queue.name(), move || {
                let (engine, queue, retire) = (engine.clone(), queue.clone(), retire.clone());
                async move { engine.keep_working(&queue, !is_daemon, &retire).await }
            });
            self.duties.spawn(cut_off.clone().run_until_cancelled_owned(work));
        }
        self.duties.spawn(host_shells(engine, self.retire.clone()));
        self.duty("cleanup".into(), engine, async |engine| engine.keep_cleaning_up().await);
        self.duty("indexing".into(), engine, async |engine| engine.keep_indexing().await);
    }

    /// Stops every duty. Job runs and tasks may finish until `hurry` returns; then they are ended, and
    /// left to be done again.
    pub async fn stop(self, hurry: impl Future<Output = ()>) {
        self.running.iter().for_each(|is_run| is_run.store(false, Ordering::Relaxed));
        self.retire.cancel();
        self.duties.close();
        tokio::select! {
            () = self.duties.wait() => {}
            () = hurry => self.abort_jobs.cancel(),
        }
        self.duties.wait().await;
    }

    fn source_duty<F>(
        &self,
        engine: &Engine,
        source: &SourceSpec,
        duty: fn(Engine, SourceSpec) -> F,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let source = source.clone();
        self.duty(format!("source {}", source.name), engine, move |engine| {
            duty(engine, source.clone())
        });
    }

    /// Runs a duty that may be dropped at any point, as all but job runs and tasks may.
    fn duty<F>(&self, name: String, engine: &Engine, duty: impl Fn(Engine) -> F + Send + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let engine = engine.clone();
        self.duties.spawn(
            self.retire
                .clone()
                .run_until_cancelled_owned(persist(name, move || duty(engine.clone()))),
        );
    }
}

/// Starts a duty again whenever it fails or panics, until it returns `Ok`.
async fn persist<F: Future<Output = Result<()>> + Send + 'static>(
    name: String,
    duty: impl Fn() -> F,
) {
    let (mut failures, mut last_error) = (0, String::new());
    loop {
        let error = match AbortOnDropHandle::new(tokio::spawn(duty())).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(panic) => panic.to_string(),
        };
        failures = if error == last_error { failures + 1 } else { 1 };
        if failures == 1 {
            tracing::warn!("{name}: {error}; trying again");
        }
        last_error = error;
        tokio::time::sleep(Doubling::EAGER.wait(failures).min(LONGEST_RETRY)).await;
    }
}

impl Engine {
    /// Collects, until it is dropped, for a source that is not in the config. No caller of the inbox
    /// can see such a source.
    pub async fn collect_apart(self, source: SourceSpec) {
        let name = format!("source {}", source.name);
        persist(name.clone(), || {
            let (engine, policy) = (self.clone(), source.policy());
            async move { Ok(engine.store.state_source(engine.settings.origin.clone(), policy).await?) }
        }).await;
        let pulls = persist(name.clone(), || pulls::follow_schedule(self.clone(), source.clone()));
        let streams = persist(name, || streams::host(self.clone(), source.clone()));
        tokio::join!(
            async {
                if source.adapter.pull.is_some() {
                    pulls.await
                }
            },
            streams
        );
    }

    /// Whether a daemon is running on this store, on any machine.
    pub async fn is_served(&self) -> Result<bool> {
        Ok(self.is_run.load(Ordering::Relaxed) || self.store.is_locked(PRESENCE).await?)
    }
}

async fn show_presence(engine: Engine) -> Result<()> {
    loop {
        engine.store.lock(PRESENCE).await?.lost().await;
    }
}

async fn tend(
    engine: Engine,
    job: Job,
    retire: CancellationToken,
    abort: CancellationToken,
) -> Result<()> {
    let mut watch = engine.store.watch(job.lanes.iter().map(|lane| lane.source.as_str()));
    while !retire.is_cancelled() {
        let next = engine.tend_job_until(&job, &retire, &abort).await?;
        // Another process may change a job's state without a word, so it is never left for long.
        let next = next.min(time::after(engine.clock.now(), Duration::from_mins(1)));
        tokio::select! {
            () = engine.clock.sleep_until(next) => {}
            () = watch.changed() => tokio::time::sleep(shift::PAUSE).await,
            () = retire.cancelled() => {}
        }
    }
    Ok(())
}

/// Lets the shells run commands, from now until `retire` is cancelled. The future then ends them.
fn host_shells(engine: &Engine, retire: CancellationToken) -> impl Future<Output = ()> + use<> {
    let mut shells = Vec::new();
    for source in &engine.settings.sources {
        if let Some(shell) = source.adapter.extras.get::<dyn Shell>() {
            shell.open(Arc::new(StoreSink::new(engine, source, None, None)));
            shells.push(shell.clone());
        }
    }
    async move {
        retire.cancelled().await;
        join_all(shells.iter().map(|shell| shell.close())).await;
    }
}
