//! Catches up from history on whatever no event brought.
//!
//! Slack has no replay, and drops events without a word: when the bot is away, over its quota, or
//! sharing its app with another program. So history is read after every sign of that, and now and
//! then without one. The cursor is the time before which everything has been stored.

use std::{collections::BTreeSet, time::Duration};

use futures::{TryFutureExt, future::try_join_all};
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tidings_chat::{Party, unread_history};
use tidings_core::{Batch, Note, Sink, SourceError, time};
use tokio::sync::Notify;

use crate::{api::Failure, bot::Bot, directory::Conversation, event::Post, ts, voice::split_place};

const EVERY: Duration = Duration::from_mins(15);
/// The least time between two readings, and between two tries of a call.
const REST: Duration = Duration::from_secs(10);
const TRIES: usize = 5;
const LONGEST_WAIT: Duration = Duration::from_hours(1);
/// Covers a difference between Slack's clock and ours.
const OVERLAP: Duration = Duration::from_mins(5);
/// History lists a reply or an edit only under the older message, so it is read from this far back.
const LOOK_BACK: Duration = Duration::from_hours(24);
/// After an outage it is read further: this far, and through this many messages at least.
const AFTER_OUTAGE: (Duration, usize) = (Duration::from_hours(30 * 24), 1000);
/// Readings that are further apart than this had an outage between them.
const OUTAGE: Duration = Duration::from_mins(30);
const PROGRESS_KEPT_FOR: Duration = Duration::from_hours(7 * 24);
/// Of one list: a conversation's messages, a thread's replies, or the bot's conversations.
const MOST_ITEMS: usize = 100_000;
const MOST_THREADS: usize = 100_000;
const PAGE_SIZE: &str = "200";
const COMMITTED_TOGETHER: usize = 200;
/// What was deleted or left has no history to miss.
const GONE: [&str; 3] = ["channel_not_found", "not_in_channel", "thread_not_found"];
/// One conversation or thread that Slack keeps closed must not hold up the others.
const CLOSED: [&str; 7] = [
    "missing_scope",
    "channel_is_limited_access",
    "access_denied",
    "no_permission",
    "ekm_access_denied",
    "method_not_supported_for_channel_type",
    "list_record_comment_fetch_failed",
];

pub(crate) struct History<'a> {
    bot: &'a Bot,
    sink: &'a dyn Sink,
    since: Timestamp,
}

#[derive(Deserialize)]
struct Page {
    #[serde(alias = "channels")]
    messages: Vec<Box<RawValue>>,
    response_metadata: Option<Paging>,
}

#[derive(Deserialize)]
struct Paging {
    next_cursor: Option<String>,
}

impl<'a> History<'a> {
    /// Without a cursor it starts from now.
    pub(crate) async fn resume(
        bot: &'a Bot,
        cursor: Option<&str>,
        sink: &'a dyn Sink,
    ) -> Result<Self, SourceError> {
        bot.identity().await?;
        if let Some(since) = cursor.and_then(ts::parse) {
            return Ok(Self { bot, sink, since });
        }
        let since = bot.clock.now();
        let gap =
            cursor.map(|odd| format!("Its cursor {odd:?} is no Slack ts, so it starts anew."));
        let cursor = Some(ts::format(since));
        sink.commit(Batch { cursor, gaps: Vec::from_iter(gap), ..Batch::default() }).await?;
        Ok(Self { bot, sink, since })
    }

    /// Reads history whenever `missed` is told, and otherwise at intervals. It ends only in failure.
    pub(crate) async fn keep_up(mut self, missed: &Notify) -> Result<(), SourceError> {
        let (mut reported, mut joined) = (BTreeSet::new(), Vec::<Party>::new());
        loop {
            tokio::select! {
                () = missed.notified() => {}
                () = self.sleep(EVERY) => {}
            }
            let (until, mut gaps) = (self.surely_before_now(self.since), Vec::new());
            let threads =
                self.bot.router.threads_active_after(self.since, self.sink, MOST_THREADS).await?;
            let (router, conversations) = (&self.bot.router, self.conversations(&mut gaps).await?);
            let was_in = std::mem::replace(
                &mut joined,
                conversations.iter().map(Conversation::party).collect(),
            );
            let left = was_in.iter().filter(|old| joined.iter().all(|it| it.id != old.id));
            gaps.extend(left.filter_map(|conversation| router.removal(conversation)));

            // One that keeps failing holds up no other, since each has its own note of progress.
            let mut failing = Vec::new();
            for conversation in &conversations {
                match self.catch_up(conversation, &threads, &mut gaps).await {
                    Err(SourceError::Retry(cause)) => {
                        tracing::warn!(
                            "{}: cannot catch up on {}: {cause}",
                            self.bot.name,
                            conversation.id
                        );
                        failing.push(conversation.id.clone());
                    }
                    other => other?,
                }
            }
            let absence = router.absence(router.unheard(&joined), "/invite the bot there");
            self.sink
                .fall_short(absence.into_iter().chain(unread_history(&failing)).collect())
                .await?;

            // A missing scope would otherwise be announced at every reading.
            gaps.retain(|gap| reported.insert(gap.clone()));
            if failing.is_empty() {
                self.since = until;
            }
            self.sink
                .commit(Batch { cursor: Some(ts::format(self.since)), gaps, ..Batch::default() })
                .await?;
            self.sleep(REST).await;
        }
    }

    /// The bot's conversations from which a route could take anything.
    async fn conversations(
        &self,
        gaps: &mut Vec<String>,
    ) -> Result<Vec<Conversation>, SourceError> {
        let policy = self.bot.router.policy();
        let direct = ["im", "mpim"].into_iter().filter(|_| policy.has_live_route());
        let mut all: Vec<Conversation> = Vec::new();
        // One type at a time, since each needs a scope of its own.
        for kind in direct.chain(["public_channel", "private_channel"]) {
            let what = format!("conversations of the type {kind}");
            all.extend(
                self.list("users.conversations", &[("types", kind)], &what, gaps, |_| false)
                    .await?,
            );
        }
        all.retain(|it| policy.has_live_route() || policy.watches(&it.party()) == Ok(true));
        Ok(all)
    }

    async fn catch_up(
        &self,
        conversation: &Conversation,
        active_threads: &[String],
        gaps: &mut Vec<String>,
    ) -> Result<(), SourceError> {
        // Under Slack's slowest rate limit a reading takes hours, and must not start over.
        let key = format!("read:{}", conversation.id);
        let noted = self.sink.recall(vec![key.clone()]).await?;
        let since = noted.values().filter_map(|it| ts::parse(it)).fold(self.since, Ord::max);
        let until = self.surely_before_now(since);

        let mut posts = self.posts(&conversation.id, since, active_threads, gaps).await?;
        for post in &mut posts {
            post.channel = Some(conversation.id.clone());
            post.channel_type = Some(conversation.channel_type());
        }
        for posts in posts.chunks(COMMITTED_TOGETHER) {
            let prepare = |post: &Post| {
                let post = post.clone();
                self.patiently(move || self.bot.prepare(post.clone()).err_into())
            };
            let prepared = try_join_all(posts.iter().map(prepare)).await?;
            // Most of what is skipped here has been counted when its event came.
            let batch = self.bot.route(prepared, self.sink).await?;
            self.sink.commit(Batch { skipped: Vec::new(), ..batch }).await?;
        }
        let notes = vec![Note::new(key, ts::format(until), PROGRESS_KEPT_FOR)];
        self.sink.commit(Batch { notes, ..Batch::default() }).await
    }

    /// What was written or edited in a conversation and its threads after `since`, oldest first.
    async fn posts(
        &self,
        channel: &str,
        since: Timestamp,
        active_threads: &[String],
        gaps: &mut Vec<String>,
    ) -> Result<Vec<Post>, SourceError> {
        let from = time::before(since, LOOK_BACK);
        let (oldest, what) = (ts::format(from), format!("conversation {channel}"));
        let mut posts = match time::between(since, self.bot.clock.now()) > OUTAGE {
            true => self.far_back(channel, since, &what, gaps).await?,
            false => {
                let arguments = [("channel", channel), ("oldest", &oldest)];
                self.list("conversations.history", &arguments, &what, gaps, |_| false).await?
            }
        };
        let replied_to = posts.iter().filter(|post| post.replied_at() > Some(since));
        let older = active_threads.iter().filter_map(|place| match split_place(place) {
            (of, Some(parent)) if of == channel && ts::parse(parent) <= Some(from) => Some(parent),
            _ => None,
        });
        let parents: BTreeSet<String> =
            replied_to.map(|post| post.ts.as_str()).chain(older).map(Into::into).collect();
        for parent in &parents {
            let arguments = [("channel", channel), ("ts", parent), ("oldest", &oldest)];
            posts.extend(
                self.list("conversations.replies", &arguments, &what, gaps, |_| false).await?,
            );
        }
        posts.retain(|post| post.changed_at() > Some(since));
        posts.sort_by_cached_key(|post| ts::parse(&post.ts));
        posts.dedup_by(|a, b| a.ts == b.ts);
        Ok(posts)
    }

    /// The messages under which replies may have been written during an outage.
    async fn far_back(
        &self,
        channel: &str,
        since: Timestamp,
        what: &str,
        gaps: &mut Vec<String>,
    ) -> Result<Vec<Post>, SourceError> {
        let (horizon, least) = (time::before(since, AFTER_OUTAGE.0), AFTER_OUTAGE.1);
        let is_enough = |posts: &[Post]| {
            posts.len() >= least
                && posts.last().is_some_and(|last| ts::parse(&last.ts) < Some(horizon))
        };
        let posts = self
            .list("conversations.history", &[("channel", channel)], what, gaps, is_enough)
            .await?;
        if is_enough(&posts) {
            gaps.push(format!("Replies since {since:.0} to threads from before {horizon:.0} may be missing from {what}."));
        }
        Ok(posts)
    }

    /// The items of every page, or of enough of them. What cannot be had is added to `gaps`.
    async fn list<T: DeserializeOwned>(
        &self,
        method: &str,
        arguments: &[(&str, &str)],
        what: &str,
        gaps: &mut Vec<String>,
        is_enough: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>, SourceError> {
        let (mut items, mut cursor, mut seen) = (Vec::new(), None::<String>, 0);
        let cause = loop {
            let mut arguments = [arguments, &[("limit", PAGE_SIZE)]].concat();
            arguments.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let page: Page = match self.patiently(|| self.bot.api.call(method, &arguments)).await {
                Ok(page) => page,
                Err(failure) if GONE.contains(&failure.code.as_str()) => return Ok(items),
                Err(failure) if CLOSED.contains(&failure.code.as_str()) => {
                    break failure.error.to_string();
                }
                Err(failure) => return Err(failure.into()),
            };
            seen += page.messages.len().max(1);
            items.extend(page.messages.iter().filter_map(|json| {
                serde_json::from_str(json.get()).inspect_err(|it| self.bot.log_unreadable(it)).ok()
            }));
            cursor =
                page.response_metadata.and_then(|it| it.next_cursor).filter(|it| !it.is_empty());
            match cursor {
                None => return Ok(items),
                Some(_) if is_enough(&items) => return Ok(items),
                Some(_) if seen >= MOST_ITEMS => break format!("It lists over {MOST_ITEMS} items"),
                Some(_) => {}
            }
        };
        gaps.push(format!("Messages that no event brought may be missing from {what}. {cause}."));
        Ok(items)
    }

    /// Sits out throttling and passing faults, which are no reason to drop the socket.
    async fn patiently<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, Failure> {
        let mut tries = 1;
        loop {
            let (wait, cause) = match attempt().await {
                Err(Failure { error: SourceError::Wait { wait, cause }, .. }) => (wait, cause),
                Err(Failure { error: SourceError::Retry(cause), .. }) if tries < TRIES => {
                    tries += 1;
                    (REST, cause)
                }
                outcome => return outcome,
            };
            tracing::info!("{}: catching up has to wait: {cause}", self.bot.name);
            self.sleep(wait.clamp(Duration::from_secs(1), LONGEST_WAIT)).await;
        }
    }

    fn surely_before_now(&self, at_least: Timestamp) -> Timestamp {
        time::before(self.bot.clock.now(), OVERLAP).max(at_least)
    }

    async fn sleep(&self, wait: Duration) {
        self.bot.clock.sleep_until(time::after(self.bot.clock.now(), wait)).await;
    }
}
