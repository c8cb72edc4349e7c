//! Leases the messages for one run of a job.

use std::{collections::HashMap, time::Duration};

use tidings_core::{THREAD_KEY, chat::Channel};
use tidings_store::{Backlog, Fence, JobState, Lease, LeaseRequest, Message, Pick, Waiting};

use super::{
    Action, Input, Job, failure,
    group::{self, Choice},
    history,
    long_message::Reached,
};
use crate::{
    Engine, Result,
    access::Scope,
    inbox::{Budget, MAX_LIMIT, Outlet, Page, backlog_notices, page::REQUESTS},
    news::{Telling, Untold},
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
    /// Each message's seq, and how many runs have failed with it.
    pub(super) failures: Vec<(i64, u32)>,
    /// Whether others in its group have been failed on, and are not in it.
    pub(super) leaves_suspects: bool,
    pub(super) reached: Reached,
    pub(super) telling: Option<Telling>,
}

impl Engine {
    /// The batch that a run would get now. Nothing is leased.
    pub async fn preview_job(&self, job: &Job) -> Result<Page> {
        let (backlogs, state) =
            (self.store.backlogs(job.lanes.clone()).await?, self.store.job_state(&job.id).await?);
        let (budget, _) = self.job_budget(job, &backlogs).await?;
        let Choice { only, .. } = self.choose(job, &state, &backlogs, &[]).await?;
        let taken = self.store.peek(LeaseRequest { only, ..request(job) }, budget.fits()).await?;
        let remaining = unread(&backlogs).saturating_sub(taken.len() as u64);
        Ok(self.page_for(job, budget, taken, remaining).await?.0)
    }

    /// `before` is what waits in the job's lanes.
    pub(super) async fn lease_batch(
        &self,
        job: &Job,
        state: &JobState,
        before: &[Backlog],
        busy: &[String],
        fence: Fence,
    ) -> Result<Handout> {
        let (budget, untold) = self.job_budget(job, before).await?;
        let Choice { group, only, members, put_off } =
            self.choose(job, state, before, busy).await?;
        let is_holding_back = put_off.iter().any(|(_, wait)| wait.is_some());
        if !put_off.is_empty() {
            self.store.put_off(job.lanes.clone(), put_off).await?;
        }
        let request = LeaseRequest { only, fence: Some(fence), ..request(job) };
        let Lease { messages, receipt, backlogs } =
            self.store.lease(request, budget.fits()).await?;

        let mut suspects: HashMap<i64, u32> =
            members.iter().filter(|it| it.failures > 0).map(|it| (it.seq, it.failures)).collect();
        let failures =
            messages.iter().map(|it| (it.seq, suspects.remove(&it.seq).unwrap_or(0))).collect();
        let (page, reached) = self.page_for(job, budget, messages, unread(&backlogs)).await?;
        Ok(Handout {
            receipt: (!page.messages.is_empty()).then_some(receipt),
            telling: untold.told_by(&page.notices),
            page,
            group,
            leaves_work: is_holding_back
                || backlogs.iter().any(|backlog| backlog.urgency.is_some()),
            failures,
            leaves_suspects: !suspects.is_empty(),
            reached,
        })
    }

    /// What a run could be given, each with its value of a metadata key, or else with its thread.
    pub(super) async fn waiting_for(&self, job: &Job, key: Option<&str>) -> Result<Vec<Waiting>> {
        Ok(self.store.waiting(request(job), key.map(Into::into)).await?)
    }

    async fn choose(
        &self,
        job: &Job,
        state: &JobState,
        backlogs: &[Backlog],
        busy: &[String],
    ) -> Result<Choice> {
        let mut choice = Choice::default();
        if let Some(key) = job.group_by.as_deref() {
            let mut waiting =
                self.waiting_for(job, Some(key).filter(|&key| key != THREAD_KEY)).await?;
            waiting.retain(|message| !busy.contains(&group::group_of(job, message)));
            choice = group::choose(job, state, waiting, self.clock.now());
        } else if backlogs.iter().any(|backlog| backlog.failed > 0) {
            choice.members = self.waiting_for(job, None).await?;
        }
        choice.only = failure::next_piece(&choice.members).map(Pick::Seqs).or(choice.only);
        Ok(choice)
    }

    async fn page_for(
        &self,
        job: &Job,
        mut budget: Budget,
        messages: Vec<Message>,
        remaining: u64,
    ) -> Result<(Page, Reached)> {
        let mut reached = Reached::default();
        if let [only] = messages.as_slice() {
            reached = self.reached_in(job, only.seq).await?;
        }
        if reached.offset > 0 {
            budget = budget.noting(format!(
                "An earlier run had this message's first {} characters.",
                reached.offset
            ));
        }
        let mut page = budget.page(messages, reached.offset, remaining);
        let is_live = |name: &str| {
            self.settings.sources.iter().any(|it| it.name == name && it.channel == Channel::Live)
        };
        if job.reply && page.messages.iter().all(|message| is_live(&message.source)) {
            page.warning = REQUESTS;
        }
        self.attach_blocks(&mut page).await?;
        self.add_history(job, &mut page).await?;
        self.fill_parts(&mut page).await?;
        Ok((page, reached))
    }

    /// With the news among its notices. A job that answers in a chat would pass those on to whoever is there.
    async fn job_budget(&self, job: &Job, backlogs: &[Backlog]) -> Result<(Budget, Untold)> {
        let sources: Vec<String> = job.lanes.iter().map(|lane| lane.source.clone()).collect();
        let untold = match job.reply {
            true => Untold::default(),
            false => self.untold(&job.consumer, &Scope::operator(&job.id), &sources).await?,
        };
        let mut notices = backlog_notices(&job.consumer, backlogs);
        notices.extend(self.health_notices(&sources).await?.into_iter().chain(untold.notices()));
        let tokens = job.max_tokens - job.history_tokens();
        let is_text_only = job.input != Input::Json && !matches!(job.action, Action::Post(_));
        let budget = Budget::new(
            Some(tokens as i64),
            notices,
            Outlet { is_text_only, ..Outlet::default() },
            self.now(),
        )?;
        Ok((budget.leaving_for_history(history::TOKENS_FOR_A_REPLY), untold))
    }
}

/// A lapse is no fault of a job's messages, so its leases are not counted.
fn request(job: &Job) -> LeaseRequest {
    LeaseRequest {
        lanes: job.lanes.clone(),
        limit: MAX_LIMIT,
        limit_per_source: MAX_LIMIT,
        duration: LEASE,
        max_deliveries: None,
        only: None,
        member: None,
        fence: None,
    }
}

fn unread(backlogs: &[Backlog]) -> u64 {
    backlogs.iter().map(|backlog| backlog.unread).sum()
}
