//! Leases the messages for one run of a job.

use std::time::Duration;

use tidings_core::THREAD_KEY;
use tidings_store::{Backlog, Fence, JobState, Lease, LeaseRequest};

use super::{
    Job,
    group::{self, Choice},
};
use crate::{
    Engine, Result,
    inbox::{Budget, MAX_LIMIT, Page, backlog_notices},
};

/// Short, and renewed while the job runs, so that others sharing its consumer soon get the batch
/// of a node that has died.
pub(super) const LEASE: Duration = Duration::from_mins(1);

pub(super) struct Handout {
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
        let Choice { only, .. } = self.choose(job, &state).await?;
        let taken = self.store.peek(LeaseRequest { only, ..request(job) }, budget.fits()).await?;
        let backlogs = self.store.backlogs(job.lanes.clone()).await?;
        let remaining = unread(&backlogs).saturating_sub(taken.len() as u64);
        self.with_context(job, budget.page(taken, 0, remaining)).await
    }

    pub(super) async fn lease_batch(
        &self,
        job: &Job,
        state: &JobState,
        fence: Fence,
    ) -> Result<Handout> {
        let budget = self.job_budget(job).await?;
        let Choice { group, only, put_off } = self.choose(job, state).await?;
        let is_holding_back = put_off.iter().any(|(_, wait)| wait.is_some());
        if !put_off.is_empty() {
            self.store.put_off(job.lanes.clone(), put_off).await?;
        }
        let request = LeaseRequest { only, fence: Some(fence), ..request(job) };
        let Lease { messages, receipt, backlogs } =
            self.store.lease(request, budget.fits()).await?;
        Ok(Handout {
            receipt: (!messages.is_empty()).then_some(receipt),
            page: self.with_context(job, budget.page(messages, 0, unread(&backlogs))).await?,
            group,
            leaves_work: is_holding_back
                || backlogs.iter().any(|backlog| backlog.urgency.is_some()),
        })
    }

    async fn choose(&self, job: &Job, state: &JobState) -> Result<Choice> {
        let Some(key) = &job.group_by else { return Ok(Choice::default()) };
        let key = (key != THREAD_KEY).then(|| key.clone());
        let waiting = self.store.waiting(request(job), key).await?;
        Ok(group::choose(job, state, waiting, self.clock.now()))
    }

    async fn with_context(&self, job: &Job, mut page: Page) -> Result<Page> {
        self.attach_blocks(&mut page).await?;
        page.history = self.history(job, &page.messages).await?;
        Ok(page)
    }

    async fn job_budget(&self, job: &Job) -> Result<Budget> {
        let sources: Vec<String> = job.lanes.iter().map(|lane| lane.source.clone()).collect();
        let mut notices =
            backlog_notices(&job.consumer, &self.store.backlogs(job.lanes.clone()).await?);
        notices.extend(self.health_notices(&sources).await?);
        let tokens = job.max_tokens - job.history_tokens();
        Budget::new(Some(tokens as i64), notices, false, self.clock.now())
    }
}

/// A job's failures never make dead letters, so its leases are not counted.
fn request(job: &Job) -> LeaseRequest {
    LeaseRequest {
        lanes: job.lanes.clone(),
        limit: MAX_LIMIT,
        limit_per_source: MAX_LIMIT,
        duration: LEASE,
        max_deliveries: None,
        only: None,
        fence: None,
    }
}

fn unread(backlogs: &[Backlog]) -> u64 {
    backlogs.iter().map(|backlog| backlog.unread).sum()
}
