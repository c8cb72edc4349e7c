//! Taking new messages as a consumer.

use std::{fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{text::count, time};
use tidings_store::{Backlog, Lane, Lease, LeaseRequest, Within};

use super::{Handed, Inbox, MAX_LIMIT, Page, Unconfirmed, collect::Collected};
use crate::Result;

/// The lease behind a plain poll, which only has to last while the reply is written.
const PLAIN_LEASE: Duration = Duration::from_secs(30);
/// Whether the member of a group that has a thread is still active.
const LOOK_AGAIN: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_hours(1);
const LONGEST_LEASE: Duration = Duration::from_hours(24);

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poll {
    /// A name, family or glob.
    pub source: Option<String>,
    /// Default inbox.
    pub consumer: Option<String>,
    #[schemars(range(min = 1, max = 1000), extend("default" = 50))]
    pub limit: Option<i64>,
    #[schemars(range(min = 1, max = 1_000_000), extend("default" = 8000))]
    pub max_tokens: Option<i64>,
    /// If none is unread; MCP: under 25.
    pub wait_seconds: Option<f64>,
    /// They return after this unless acknowledged.
    pub lease_seconds: Option<f64>,
    pub summaries_only: Option<bool>,
    /// Whether `limit` holds for each source rather than for all together.
    #[serde(skip)]
    pub limit_is_per_source: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ack {
    pub receipt: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Acked {
    pub acknowledged: u64,
}

impl fmt::Display for Acked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.acknowledged {
            0 => writeln!(
                f,
                "That receipt holds nothing: it was acknowledged, leased again or voided, or it is mistyped."
            ),
            settled => writeln!(f, "Acknowledged {}.", count(settled, "message")),
        }
    }
}

impl Inbox {
    /// Hands out unread messages, waiting for some if asked to.
    pub async fn poll(&self, poll: Poll) -> Result<(Page, Option<Unconfirmed>)> {
        let (store, clock) = (&self.engine.store, &self.engine.clock);
        let consumer = self.consumer_to_take_as(poll.consumer.as_deref())?;
        let lanes = self.lanes(consumer, poll.source.as_deref())?;
        let limit = super::limit(poll.limit, 50)?;
        let wait = super::seconds("wait_seconds", poll.wait_seconds, LONGEST_WAIT)?;
        let lease = super::seconds("lease_seconds", poll.lease_seconds, LONGEST_LEASE)?;
        // A bad budget is refused before the wait rather than after it.
        self.budget(poll.max_tokens, Vec::new())?;
        let request = LeaseRequest {
            lanes: lanes.clone(),
            limit: if poll.limit_is_per_source { MAX_LIMIT } else { limit },
            limit_per_source: limit,
            duration: lease.unwrap_or(PLAIN_LEASE),
            max_deliveries: Some(self.engine.settings.max_deliveries),
            only: None,
            member: Some(consumer.to_owned()),
            fence: None,
        };

        let deadline = time::after(clock.now(), wait.unwrap_or_default());
        let may_wait = || clock.now() < deadline && !self.stop.is_cancelled();
        let sources: Vec<String> = lanes.iter().map(|lane| lane.source.clone()).collect();
        let mut watch = store.watch(sources.iter().filter(|_| wait.is_some()).map(String::as_str));
        // It is in use for all that it is subscribed to, whichever source it asks for today.
        let read = [self.lanes(consumer, None)?, lanes.clone()].concat();
        let welcome = self.greet(consumer, Some(self.reader()), &sources, read).await?;
        loop {
            let Collected { notices: uncollected, due_at } =
                self.collect_what_is_due(&sources).await?;
            let backlogs = store.backlogs(lanes.clone()).await?;
            let has_news = backlogs.iter().any(|backlog| backlog.unread > 0 || backlog.lost > 0);
            if !has_news && may_wait() {
                let lapse = backlogs.iter().filter_map(|backlog| backlog.next_lapse).min();
                let until =
                    lapse.map_or(deadline, |lapse| time::after(clock.now(), lapse).min(deadline));
                tokio::select! {
                    () = watch.changed() => continue,
                    () = self.stop.cancelled() => continue,
                    () = clock.sleep_until(until.min(due_at)) => continue,
                }
            }

            let untold = self.engine.untold(consumer, &self.scope, &sources).await?;
            let mut notices = backlog_notices(consumer, &backlogs);
            notices.extend(welcome.clone().into_iter().chain(uncollected));
            notices.extend(
                self.engine.health_notices(&sources).await?.into_iter().chain(untold.notices()),
            );
            let budget = self.budget(poll.max_tokens, notices)?.summaries_if(poll.summaries_only);

            let mut taken = Lease::default();
            if has_news {
                self.engine.await_tasks(&sources).await?;
                if wait.is_some() {
                    store.greet(consumer, None, Vec::new()).await?;
                }
                taken = store.lease(request.clone(), budget.fits()).await?;
            }
            let Lease { messages, receipt, backlogs } = taken;
            if messages.is_empty() && backlogs.iter().all(|backlog| backlog.lost == 0) && may_wait()
            {
                // A competing poll got there first, or what is left is for another member of its group.
                if backlogs.iter().any(|backlog| backlog.unread > 0) {
                    tokio::select! {
                        () = watch.changed() => {}
                        () = self.stop.cancelled() => {}
                        () = clock.sleep_until(time::after(clock.now(), LOOK_AGAIN).min(deadline)) => {}
                    }
                }
                continue;
            }

            let plain = messages.iter().filter(|_| lease.is_none());
            let plain = plain
                .map(|message| {
                    (self.engine.settings.routes.lane(consumer, &message.source), message.seq)
                })
                .collect();
            let mut page =
                budget.page(messages, 0, backlogs.iter().map(|backlog| backlog.unread).sum());
            if page.messages.is_empty() && page.remaining > 0 {
                page.notices.push(
                    "What remains is in threads that other members of the group have.".into(),
                );
            }
            page.receipt =
                Some(receipt.clone()).filter(|_| lease.is_some() && !page.messages.is_empty());
            let telling = untold.told_by(&page.notices);
            let unconfirmed =
                Handed { store: store.clone(), receipt, messages: plain, telling }.unconfirmed();
            self.engine.attach_blocks(&mut page).await?;
            return Ok((page, unconfirmed));
        }
    }

    /// Settles a leased poll. Doing so twice is harmless.
    pub async fn ack(&self, ack: Ack) -> Result<Acked> {
        let sources = self.visible().map(|source| source.name.clone()).collect();
        let consumers = self
            .scope
            .consumer
            .as_deref()
            .map(|own| self.all_lanes(own).into_iter().map(|lane| lane.consumer).collect());
        Ok(Acked {
            acknowledged: self
                .engine
                .store
                .ack(ack.receipt.trim(), Some(Within { sources, consumers }))
                .await?,
        })
    }

    /// Notes that a consumer is in use. One that is new, or back after expiring, is told what
    /// lies behind it.
    pub(super) async fn greet(
        &self,
        consumer: &str,
        reader: Option<String>,
        sources: &[String],
        polls: Vec<Lane>,
    ) -> Result<Option<String>> {
        if !self.engine.store.greet(consumer, reader, polls).await? {
            return Ok(None);
        }
        let states = self.engine.store.sources().await?;
        let earlier: u64 =
            sources.iter().filter_map(|name| states.get(name)).map(|state| state.messages()).sum();
        Ok((earlier > 0).then(|| {
            format!(
                "This consumer is new or had expired, so it starts after {}. \
                 Browse with read_source, or rewind with `tidings seek --consumer {consumer} --to start`.",
                count(earlier, "earlier message")
            )
        }))
    }
}

/// What a consumer should know besides its messages.
pub(crate) fn backlog_notices(consumer: &str, backlogs: &[Backlog]) -> Vec<String> {
    let lost: u64 = backlogs.iter().map(|backlog| backlog.lost).sum();
    let dead: u64 = backlogs.iter().map(|backlog| backlog.dead).sum();
    let lost = (lost > 0).then(|| {
        format!(
            "{} expired unread. Poll more often, or raise message_ttl_days or a chat's max_stored_messages.",
            count(lost, "message")
        )
    });
    let dead = (dead > 0).then(|| {
        format!("{} set aside, never acknowledged. See `tidings dead-letters list --consumer {consumer}`.", count(dead, "dead letter"))
    });
    lost.into_iter().chain(dead).collect()
}
