//! The account's notifications, oldest first.
//!
//! GitHub lists them newest first, in pages that shift as threads change. So a run lists all that
//! wait, and then works through them. Its progress is kept thread by thread, which a restart or a
//! rate limit cannot undo.

mod details;
mod position;
mod record;

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tidings_core::{Batch, Record, Rehearsal, SourceError, guardrail::Rule, time};

pub(crate) use self::position::Position;
use self::{details::Details, position::Revision};
use crate::{
    api::{self, AT_ONCE, Api, Failure, Pace, Page},
    audience::{Audience, Authors},
    github::{FIRST_RUN_LOOKBACK, account, admits_repo},
    wire::Thread,
};

/// At 50 threads each.
const MAX_PAGES: usize = 2000;
const REMEDY: &str = "check `api_url`, and use a classic token with the `notifications` and \
    `repo` scopes: fine-grained tokens cannot read notifications";

pub(crate) struct Notifications {
    api: Arc<Api>,
    participating: bool,
    repos: Rule,
    actors: Rule,
    authors: Arc<Authors>,
    pace: Pace,
    /// What this run has listed.
    listing: Option<Listing>,
}

struct Listing {
    since: Timestamp,
    listed_at: Timestamp,
    /// Oldest first, each once.
    page: Page<Thread>,
    /// A thread that left the list while it was paged would have pulled another out of sight, so
    /// a backlog of several pages is listed a second time.
    needs_second_look: bool,
}

/// A thread as far as it could be read.
struct Reading {
    record: Record,
    revision: Revision,
    missing: Vec<String>,
}

impl Notifications {
    pub(crate) fn new(
        api: Arc<Api>,
        participating: bool,
        repos: Rule,
        actors: Rule,
        authors: Arc<Authors>,
    ) -> Self {
        Self { api, participating, repos, actors, authors, pace: Pace::default(), listing: None }
    }

    /// Reads a few that wait, or else the last few, whenever the last poll was.
    pub(crate) async fn rehearse(
        &self,
        batch: &mut Batch,
        mut position: Position,
    ) -> Result<(), SourceError> {
        position.last_modified = None;
        let mut threads = self.list(&position).await?.page.items;
        account(&self.api).await?;
        if threads.iter().any(|thread| position.is_new(thread)) {
            threads.retain(|thread| position.is_new(thread));
        } else {
            position.threads.clear();
        }
        self.deliver(&Vec::from_iter(threads.iter().take(Rehearsal::RECORDS)), batch, &mut position)
            .await
    }

    /// One thread, whatever the rules say of its repository.
    pub(crate) async fn as_at_first_sight(&self, id: &str) -> Result<Record, SourceError> {
        let thread = self.api.get(self.api.url(&["notifications", "threads", id], &[])).await;
        let thread: Thread = thread.map_err(|error| error.or_fix(REMEDY))?;
        let account = account(&self.api).await?;
        let audience = Audience { account: &account, authors: &self.authors };
        let since = time::before(thread.updated_at, FIRST_RUN_LOOKBACK);
        Ok(self.in_detail(&thread, Revision::default(), since, audience).await?.record)
    }

    pub(crate) fn end_run(&mut self) {
        self.listing = None;
    }

    /// Adds up to `limit` records to the batch. What it has added stands even if it then fails.
    pub(crate) async fn fill(
        &mut self,
        batch: &mut Batch,
        position: &mut Position,
        limit: usize,
    ) -> Result<(), SourceError> {
        let listing = match self.listing.take().filter(|listing| listing.since == position.since) {
            Some(listing) if listing.page.items.iter().any(|thread| position.is_new(thread)) => {
                listing
            }
            Some(_) => Listing { needs_second_look: false, ..self.list(position).await? },
            None if self.pace.allows_a_poll(self.api.clock()).await => self.list(position).await?,
            None => return Ok(()),
        };
        let Listing { page, listed_at, .. } = &listing;

        let mut waiting: Vec<&Thread> = page.items.iter().filter(|t| position.is_new(t)).collect();
        waiting.sort_by_key(|thread| position.goes_last(thread));
        let (now, later) = waiting.split_at(limit.min(waiting.len()));
        self.deliver(now, batch, position).await?;
        if !later.is_empty() || (listing.needs_second_look && !now.is_empty()) {
            (batch.has_more, batch.remaining) = (true, Some(later.len() as u64));
            self.listing = Some(listing);
            return Ok(());
        }

        self.pace = Pace::after(*listed_at, page.header("x-poll-interval"));
        if !page.is_unchanged() {
            batch.gaps.extend(page.passed_over(&mut position.unreadable));
            batch.gaps.extend(page.next.as_ref().map(|_| {
                format!(
                    "Over {} notifications waited. The oldest were passed over.",
                    MAX_PAGES * 50
                )
            }));
            position.last_modified = page.header("last-modified").map(str::to_owned);
            position.settle(*listed_at);
        }
        Ok(())
    }

    async fn list(&self, position: &Position) -> Result<Listing, SourceError> {
        let listed_at = self.api.clock().now();
        let query = [
            // Otherwise a thread that a person opens between two polls is never listed.
            ("all", "true"),
            ("participating", if self.participating { "true" } else { "false" }),
            ("since", &api::since(position.since)),
            ("per_page", "50"),
        ];
        let last_modified = position.last_modified.as_deref();
        let condition = last_modified
            .filter(|_| position.recheck_at.is_none_or(|at| at > listed_at))
            .map(|time| ("if-modified-since", time));
        let listed = async {
            let url = self.api.url(&["notifications"], &query);
            let mut page: Page<Thread> = self.api.page(url, condition).await?;
            let is_unmodified =
                last_modified.is_some() && page.header("last-modified") == last_modified;
            if is_unmodified && !page.items.iter().any(|thread| position.is_new(thread)) {
                page.next = None;
            }
            let needs_second_look = page.next.is_some();
            self.api.read_on(&mut page, MAX_PAGES, |_| true).await?;
            Ok((page, needs_second_look))
        };
        let (mut page, needs_second_look) =
            listed.await.map_err(|failure: Failure| failure.or_fix(REMEDY))?;

        let mut ids = HashSet::new();
        page.items.sort_by_key(|thread| Reverse(thread.updated_at));
        page.items.retain(|thread| ids.insert(thread.id.clone()));
        page.items.reverse();
        Ok(Listing { since: position.since, listed_at, page, needs_second_look })
    }

    /// Stops at the first thread whose details cannot be had for now. Without them it has no
    /// actors, and a rule would drop it for good.
    async fn deliver(
        &self,
        threads: &[&Thread],
        batch: &mut Batch,
        position: &mut Position,
    ) -> Result<(), SourceError> {
        if threads.is_empty() {
            return Ok(());
        }
        // Until all of them are in, "not modified" would be the wrong answer.
        position.last_modified = None;
        let account = account(&self.api).await?;
        let audience = Audience { account: &account, authors: &self.authors };
        let since = position.since;
        let last = |thread: &Thread| position.threads.get(&thread.id).cloned().unwrap_or_default();
        let reads: Vec<_> =
            threads.iter().map(|t| self.read(t, last(t), since, audience)).collect();

        let mut outcomes = stream::iter(reads).buffered(AT_ONCE).zip(stream::iter(threads));
        while let Some((outcome, thread)) = outcomes.next().await {
            let now = self.api.clock().now();
            let Reading { record, revision, .. } = match outcome {
                Err(SourceError::Retry(cause)) if position.is_hopeless(thread, now) => {
                    batch.gaps.push(format!(
                        "The details of notification {} could not be read for a day ({cause}). \
                         It was handed on without them, so `allow_actors` would drop it.",
                        thread.id
                    ));
                    let last = position.threads.get(&thread.id).cloned().unwrap_or_default();
                    self.bare(thread, last, vec![cause], audience)
                }
                Err(error @ SourceError::Retry(_)) => {
                    position.note_failure(thread, now);
                    return Err(error);
                }
                outcome => {
                    let reading = outcome?;
                    batch.gaps.extend(self.dropped_unread(&reading));
                    reading
                }
            };
            batch.records.push(record);
            position.note_delivery(thread, revision, now);
        }
        Ok(())
    }

    /// What GitHub refused may have named an allowed login, so such a drop must not be silent.
    fn dropped_unread(&self, Reading { record, missing, .. }: &Reading) -> Option<String> {
        (!missing.is_empty() && self.actors.judge("", record).drops()).then(|| {
            format!(
                "Notification {} could not be read in full ({}), and the actor lists drop what \
                 there is of it.",
                record.id,
                missing.join("; ")
            )
        })
    }

    async fn read(
        &self,
        thread: &Thread,
        last: Revision,
        since: Timestamp,
        audience: Audience<'_>,
    ) -> Result<Reading, SourceError> {
        // The guardrail will drop it whatever it says, so it is not worth any quota.
        if !admits_repo(&self.repos, &thread.repository.full_name) {
            return Ok(self.bare(thread, last, Vec::new(), audience));
        }
        self.in_detail(thread, last, since, audience).await
    }

    async fn in_detail(
        &self,
        thread: &Thread,
        last: Revision,
        since: Timestamp,
        audience: Audience<'_>,
    ) -> Result<Reading, SourceError> {
        Ok(match Details::read(&self.api, thread, &last, since, audience).await? {
            Ok((details, revision)) => {
                let record = record::of(thread, &self.repo_url(thread), Ok(&details), audience);
                Reading { record, revision, missing: details.missing }
            }
            Err(missing) => self.bare(thread, last, missing, audience),
        })
    }

    fn bare(
        &self,
        thread: &Thread,
        last: Revision,
        missing: Vec<String>,
        audience: Audience,
    ) -> Reading {
        let record = record::of(thread, &self.repo_url(thread), Err(&missing), audience);
        Reading { record, revision: Revision { at: thread.updated_at, ..last }, missing }
    }

    fn repo_url(&self, Thread { repository, .. }: &Thread) -> String {
        repository.html_url.clone().unwrap_or_else(|| self.api.web_url(&repository.full_name))
    }
}
