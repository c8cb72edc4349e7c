//! Jobs: agents that are started when there is something for them to read.

mod action;
mod batch;
mod chat;
mod ending;
mod failure;
mod filter;
mod group;
mod history;
mod limits;
mod long_message;
mod plan;
mod run;
pub(crate) mod shift;
mod status;

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use tidings_agents::mentions;
use tidings_core::{Priority, time};
use tidings_store::{Fence, JobState, Lane};
use tokio_util::sync::CancellationToken;

use self::plan::{Facts, Next};
pub use self::{
    action::{Action, Assignment, Worker},
    filter::Filter,
    history::Turn,
    status::{JobRunRow, JobStatus},
};
use crate::{
    Engine, Error, Result, Schedule,
    inbox::Page,
    intake::echo::OWN_OUTPUT_KEY,
    select::SYSTEM_SOURCE,
    tasks::{ALL, OUTPUT, Queue},
};

/// The id and the consumer of the job that tells the owner of trouble.
pub const OWNER: &str = "@notify";

/// How soon to look again at a job that another process is running.
const WHILE_LOCKED: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Job {
    pub id: String,
    pub consumer: String,
    /// What its batches are drawn from.
    pub lanes: Vec<Lane>,
    /// Each gate is some of its sources, and is open while one of those has something that wakes.
    /// With no gates, its schedule starts it for any message, or with no input for none at all.
    pub gates: Vec<Vec<String>>,
    /// Further gates, each open while a message of its own kind waits.
    pub filters: Vec<Filter>,
    /// Starts it, whatever its gates say, when it has not run for this long.
    pub force_after: Option<Duration>,
    pub schedule: Option<Schedule>,
    pub on_delivery: bool,
    /// The sources whose critical messages start it even without `on_delivery`.
    pub alarms: Vec<String>,
    pub debounce: Duration,
    pub action: Action,
    pub input: Input,
    /// Gets the output of each successful run that printed something.
    pub notify: Option<Action>,
    /// Whether it runs once for each conversation, and its output is posted there.
    pub reply: bool,
    pub timeout: Duration,
    pub max_tokens: usize,
    /// `thread_id` for the thread, or else a metadata key. Messages with different values of it never share a run.
    pub group_by: Option<String>,
    /// How many groups may have a run at the same time.
    pub runs_at_once: usize,
    pub max_runs_per_hour: u32,
    pub max_runs_per_day: Option<u32>,
}

/// What a job is given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// The batch, framed as untrusted text.
    #[default]
    Text,
    /// The batch, as `tidings poll --json` prints it.
    Json,
    /// Nothing: the agent polls by itself.
    None,
    /// The bare contents, for a person.
    #[serde(skip)]
    Plain,
}

impl Input {
    /// A batch as it goes to standard input.
    pub fn of(self, batch: &Page) -> String {
        match self {
            Self::Json => mentions::escape_in_json(&serde_json::json!(batch)) + "\n",
            Self::Plain => Vec::from_iter(
                batch.messages.iter().map(|message| format!("{}\n", message.content)),
            )
            .join("\n"),
            Self::Text | Self::None => mentions::escape(&batch.to_string()),
        }
    }
}

impl Job {
    /// A job that runs on delivery, with every other setting at its default.
    pub fn new(id: &str, consumer: &str, lanes: Vec<Lane>, action: Action) -> Self {
        Self {
            id: id.to_owned(),
            consumer: consumer.to_owned(),
            gates: vec![lanes.iter().map(|lane| lane.source.clone()).collect()],
            lanes,
            filters: Vec::new(),
            force_after: None,
            schedule: None,
            on_delivery: true,
            alarms: Vec::new(),
            debounce: Duration::from_mins(1),
            action,
            input: Input::Text,
            notify: None,
            reply: false,
            timeout: Duration::from_mins(30),
            max_tokens: 50_000,
            group_by: None,
            runs_at_once: 1,
            max_runs_per_hour: 12,
            max_runs_per_day: None,
        }
    }

    /// Whether what it prints is sent anywhere.
    pub(crate) fn has_audience(&self) -> bool {
        self.reply || self.notify.is_some()
    }

    /// The top-level `notify`. As a job on the built-in source, it is durable and retried like any.
    pub fn for_owner(action: Action) -> Self {
        let lane = Lane { consumer: OWNER.into(), source: SYSTEM_SOURCE.into() };
        Self {
            input: Input::Plain,
            debounce: Duration::from_secs(1),
            timeout: action::NOTIFY_TIME_LIMIT,
            max_runs_per_hour: 60,
            ..Self::new(OWNER, OWNER, vec![lane], action)
        }
    }
}

impl Engine {
    pub fn job(&self, id: &str) -> Result<&Job> {
        let jobs = &self.settings.jobs;
        jobs.iter().find(|job| job.id == id).ok_or_else(|| {
            let ids: Vec<&str> = jobs.iter().map(|job| job.id.as_str()).collect();
            let known = if ids.is_empty() {
                "the config has none".into()
            } else {
                format!("the jobs are: {}", ids.join(", "))
            };
            Error::Invalid(format!("there is no job {id:?}; {known}"))
        })
    }

    /// Does whatever the job is due, and returns when to look again if no message comes sooner.
    /// `abort` stops its runs and gives their batches back.
    pub async fn tend_job(&self, job: &Job, abort: &CancellationToken) -> Result<Timestamp> {
        self.tend_job_until(job, abort, abort).await
    }

    /// The same, but no run starts after `retire`.
    pub(crate) async fn tend_job_until(
        &self,
        job: &Job,
        retire: &CancellationToken,
        abort: &CancellationToken,
    ) -> Result<Timestamp> {
        // Most looks change nothing, and those need no lock.
        let (stored, facts) = self.job_facts(job).await?;
        let mut state = stored.clone();
        let has_open_run = !self.store.open_job_runs(&job.id).await?.is_empty();
        let next = plan::next(job, &self.settings.zone, &mut state, &facts);
        if let Next::Limited(until) = next {
            self.tell_of_limit(job, until).await?;
        }
        if let Next::Wait(until) | Next::Limited(until) = next
            && state == stored
            && !has_open_run
        {
            return Ok(until.min(facts.next_lapse));
        }

        let tended = self.holding_job(job, abort, async |fence| {
            self.work_a_shift(job, fence, retire, abort).await
        });
        match tended.await {
            Err(Error::Busy(_)) => Ok(time::after(facts.now, WHILE_LOCKED)),
            tended => tended.map(|()| facts.now),
        }
    }

    /// Runs a job now, whatever its timers, backoff and limits. `None` if it has nothing to read.
    pub async fn run_job_now(
        &self,
        job: &Job,
        abort: &CancellationToken,
    ) -> Result<Option<JobRunRow>> {
        let ran = self.holding_job(job, abort, async |fence| {
            self.store.recall(job.lanes.clone()).await?;
            let (mut state, facts) = self.job_facts(job).await?;
            if facts.unread == 0 && !job.gates.is_empty() {
                return Ok(false);
            }
            state.backoffs.values_mut().for_each(|backoff| backoff.until = facts.now);
            let Some(begun) = self.begin_run(job, run::MANUAL, state, &[], &fence, abort).await?
            else {
                return Ok(false);
            };
            let ended = CancellationToken::new();
            let run = async {
                let _ending = ended.drop_guard_ref();
                self.carry_out(job, &begun, &fence, abort).await
            };
            let (outcome, acted) = tokio::join!(run, self.act_for_a_job(&ended));
            self.finish_run(job, begun, outcome, &fence, abort).await.and(acted).map(|()| true)
        });
        Ok(if ran.await? { self.job_log(Some(job), 1).await?.pop() } else { None })
    }

    async fn job_facts(&self, job: &Job) -> Result<(JobState, Facts)> {
        let (backlogs, now) = (self.store.backlogs(job.lanes.clone()).await?, self.clock.now());
        let mut facts = Facts::new(job, &backlogs, now);
        if facts.urgency.is_some() && !self.passes_filters(job).await? {
            facts.urgency = None;
        }
        facts.opens_gates = facts.urgency.is_some()
            || (job.gates.is_empty()
                && (job.input == Input::None || self.has_more_than_echoes(job).await?));
        facts.limited_until =
            self.limited_until(job, facts.urgency == Some(Priority::Critical), now).await?;
        if backlogs.iter().any(|backlog| backlog.failed > 0) {
            facts.has_untried = failure::has_untried(&self.waiting_for(job, None).await?);
        }
        if let Some(patience) = job.force_after {
            let last_start = self.store.nth_last_start(&job.id, 1, None, now).await?;
            facts.overdue_at = Some(last_start.map_or(now, |at| time::after(at, patience)));
        }
        Ok((self.store.job_state(&job.id).await?, facts))
    }

    async fn has_more_than_echoes(&self, job: &Job) -> Result<bool> {
        let waiting = self.waiting_for(job, Some(OWN_OUTPUT_KEY)).await?;
        Ok(waiting.iter().any(|message| !(message.quiet && message.value == true)))
    }

    async fn send_outputs(&self, job: &Job, abort: &CancellationToken) -> Result<()> {
        let outputs = Queue::new(&OUTPUT, &job.id);
        abort.run_until_cancelled(self.finish(&outputs, ALL)).await.unwrap_or(Ok(()))
    }

    /// Does `work` under the job's lock, after closing a run whose process died and before
    /// sending the output that is due.
    async fn holding_job<T>(
        &self,
        job: &Job,
        abort: &CancellationToken,
        work: impl AsyncFnOnce(Fence) -> Result<T>,
    ) -> Result<T> {
        let busy = || Error::Busy(format!("job {} is already running", job.id));
        let lock = self.store.try_lock(&format!("job {}", job.id)).await?.ok_or_else(busy)?;
        let done = async {
            for run in self.store.open_job_runs(&job.id).await? {
                self.close_dead_run(&run, lock.fence()).await?;
            }
            let value = work(lock.fence()).await?;
            self.send_outputs(job, abort).await?;
            Ok(value)
        };
        let outcome = tokio::select! {
            outcome = done => outcome,
            () = lock.lost() => Err(Error::Busy(format!("this node lost its hold on job {}", job.id))),
        };
        lock.release().await;
        outcome
    }
}
