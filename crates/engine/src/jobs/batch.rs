//! Leases the messages for one run of a job.

use std::{collections::HashSet, time::Duration};

use serde_json::Value;
use tidings_core::{text, time};
use tidings_store::{Fence, JobState, LeaseRequest, Message};

use super::{Job, chat::conversation_of, plan::WHOLE_JOB};
use crate::{
    Engine, Result,
    inbox::{Budget, MAX_LIMIT, Page, backlog_notices},
};

/// Short, and renewed while the job runs, so that others sharing its consumer soon get the batch
/// of a node that has died.
pub(super) const LEASE: Duration = Duration::from_mins(1);
/// How much content is looked through to find the messages of one group.
const WINDOW_BYTES: usize = 32 << 20;

pub(super) struct Batch {
    pub(super) page: Page,
    pub(super) receipt: Option<String>,
    pub(super) group: String,
    /// Whether messages that wake are left over.
    pub(super) leaves_work: bool,
}

impl Engine {
    /// The batch that a run would get now. Nothing is leased.
    pub async fn preview_job(&self, job: &Job) -> Result<Page> {
        let (budget, state) = (self.job_budget(job).await?, self.store.job_state(&job.id).await?);
        let messages = self.store.peek(request(job, None), window(job, &budget)).await?;
        let unread: u64 = self
            .store
            .backlogs(job.lanes.clone())
            .await?
            .iter()
            .map(|backlog| backlog.unread)
            .sum();
        let Sorted { group, taken, .. } = self.sort(job, &state, &budget, messages);
        let remaining = unread.saturating_sub(taken.len() as u64);
        let mut page = budget.page(taken, 0, remaining);
        self.attach_blocks(&mut page).await?;
        page.history = self.history(job, &group).await?;
        Ok(page)
    }

    pub(super) async fn lease_batch(
        &self,
        job: &Job,
        state: &JobState,
        fence: Fence,
    ) -> Result<Batch> {
        let budget = self.job_budget(job).await?;
        let lease = self.store.lease(request(job, Some(fence)), window(job, &budget)).await?;
        let Sorted { group, taken, aside } = self.sort(job, state, &budget, lease.messages);

        let returned =
            aside.iter().filter(|(_, wait)| *wait == Some(Duration::ZERO)).count() as u64;
        let leaves_work = aside.iter().any(|(_, wait)| wait.is_some())
            || lease.backlogs.iter().any(|backlog| backlog.urgency.is_some());
        if !aside.is_empty() {
            self.store.set_aside(&lease.receipt, aside).await?;
        }
        let receipt = (!taken.is_empty()).then_some(lease.receipt);
        let remaining = returned + lease.backlogs.iter().map(|backlog| backlog.unread).sum::<u64>();
        let mut page = budget.page(taken, 0, remaining);
        self.attach_blocks(&mut page).await?;
        page.history = self.history(job, &group).await?;
        Ok(Batch { page, receipt, group, leaves_work })
    }

    async fn job_budget(&self, job: &Job) -> Result<Budget> {
        let sources: Vec<String> = job.lanes.iter().map(|lane| lane.source.clone()).collect();
        let mut notices =
            backlog_notices(&job.consumer, &self.store.backlogs(job.lanes.clone()).await?);
        notices.extend(self.health_notices(&sources).await?);
        let tokens = job.max_tokens - job.history_tokens();
        Budget::new(Some(tokens as i64), notices, false, self.clock.now())
    }

    /// Picks the first group that has something that wakes. Those that have failed come last.
    fn sort(&self, job: &Job, state: &JobState, budget: &Budget, messages: Vec<Message>) -> Sorted {
        let Some(key) = &job.group_by else {
            return Sorted { group: WHOLE_JOB.into(), taken: messages, aside: Vec::new() };
        };
        let now = self.clock.now();
        let wait = |group: &str| {
            state
                .backoffs
                .get(group)
                .map_or(Duration::ZERO, |backoff| time::between(now, backoff.until))
        };
        let messages: Vec<(String, Message)> =
            messages.into_iter().map(|message| (group_of(job, &message, key), message)).collect();
        let waking = || {
            messages.iter().filter(|(_, message)| !message.quiet).map(|(group, _)| group.clone())
        };
        let (chosen, has_work) = (
            waking()
                .filter(|group| wait(group).is_zero())
                .min_by_key(|group| state.backoffs.contains_key(group)),
            waking().collect::<HashSet<_>>(),
        );

        let mut sorted = Sorted {
            group: chosen.clone().unwrap_or_default(),
            taken: Vec::new(),
            aside: Vec::new(),
        };
        let mut fits = budget.fits();
        for (group, message) in messages {
            if Some(&group) == chosen.as_ref() && fits(&message) {
                sorted.taken.push(message);
            } else {
                // A thread with nothing but the account's own mail would never get a run.
                sorted.aside.push((message.seq, has_work.contains(&group).then(|| wait(&group))));
            }
        }
        sorted
    }
}

/// A leased window, split between this run and later ones.
struct Sorted {
    group: String,
    taken: Vec<Message>,
    /// The others, each with how long it is held back, or with `None` if it is passed over.
    aside: Vec<(i64, Option<Duration>)>,
}

/// A job's failures never make dead letters, so its leases are not counted.
fn request(job: &Job, fence: Option<Fence>) -> LeaseRequest {
    LeaseRequest {
        lanes: job.lanes.clone(),
        limit: MAX_LIMIT,
        limit_per_source: MAX_LIMIT,
        duration: LEASE,
        max_deliveries: None,
        fence,
    }
}

/// How much to lease: one batch, or with `group_by` a window to pick one from.
fn window(job: &Job, budget: &Budget) -> impl FnMut(&Message) -> bool + Send + 'static {
    let (grouped, mut fits, mut bytes) = (job.group_by.is_some(), budget.fits(), 0);
    move |message| {
        bytes += message.content.len();
        if grouped { bytes <= WINDOW_BYTES } else { fits(message) }
    }
}

/// Messages without the key form one group of their own.
fn group_of(job: &Job, message: &Message, key: &str) -> String {
    if job.reply {
        return conversation_of(message);
    }
    let value = match message.metadata.get(key) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text::one_line(text),
        Some(other) => other.to_string(),
    };
    match value.len() {
        0 => "(none)".into(),
        1..=500 => value,
        _ => blake3::hash(value.as_bytes()).to_string(),
    }
}
