//! Fetches what was written while there was no session.
//!
//! A note for each channel holds the last message that was seen there. A new session says which
//! is the last message now, and delivers every later one. History fills in what lies between.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use tidings_core::{Note, SourceError, time};

use super::Listener;
use crate::{
    api::{Answer, Denied, PAGE},
    wire::{Channel, Guild, Id, Message, Object},
};

/// How far back history is read. Notes last as long, so one that has expired is not needed.
const REACH: Duration = Duration::from_hours(30 * 24);
const WRITER_PREFIX: &str = "writer:";
const MOST_WRITERS: usize = 1000;
const NO_HISTORY: &str = "they were deleted, or the bot lacks Read Message History there";

/// Channels that are caught up together: those of one server, or the DMs.
#[derive(Clone, Copy)]
struct Reach {
    guild: Option<Id>,
    /// Nothing older is wanted.
    since: Timestamp,
    me: Id,
}

impl Listener<'_> {
    pub(super) fn mark_seen(&mut self, channel: Id, message: Id) {
        self.batch.notes.push(Note::new(seen_key(channel), message, REACH));
    }

    /// A DM is found by its user, whom `allow_users` does not name if it is `*`.
    pub(super) fn remember_writer(&mut self, user: Id) {
        self.batch.notes.push(Note::new(format!("{WRITER_PREFIX}{user}"), user, REACH));
    }

    pub(super) fn horizon(&self) -> Timestamp {
        self.cursor.since.max(time::before(self.bot.clock.now(), REACH))
    }

    pub(super) fn report_long_absence(&mut self) {
        let (left, horizon) = (self.cursor.saved_at, self.horizon());
        if left < horizon {
            self.batch.gaps.push(format!(
                "It was away for longer than its catch-up reaches, so messages from {left:.0} to {horizon:.0} are missing."
            ));
        }
    }

    pub(super) async fn catch_up_on_direct_messages(&mut self, me: Id) -> Result<(), SourceError> {
        let writers = self.sink.recall_all(WRITER_PREFIX, MOST_WRITERS).await?;
        let writers = writers.values().filter_map(|user| Id::written(user));
        let users: BTreeSet<Id> = writers.chain(self.bot.users.iter().copied()).collect();
        let mut channels = Vec::new();
        for user in users {
            match self.bot.api.direct_channel(user).await? {
                Ok(channel) => channels.push(channel),
                Err(Denied(why)) => {
                    tracing::warn!("{}: cannot look for DMs from user {user}: {why}", self.bot.name)
                }
            }
        }
        self.catch_up(&channels, Reach { guild: None, since: self.horizon(), me }).await
    }

    pub(super) async fn catch_up_on_guild(
        &mut self,
        guild: Guild,
        me: Id,
    ) -> Result<(), SourceError> {
        let since = self.horizon().max(guild.joined_at.unwrap_or(Timestamp::MIN));
        let scope = Reach { guild: Some(guild.id), since, me };
        let (mut channels, mut threads) = (guild.channels, guild.threads);
        channels.iter().for_each(|channel| self.directory.learn(channel.clone()));
        for channel in channels.iter().filter(|channel| channel.has_threads()) {
            if self.collects(channel.id, scope).await? {
                threads.extend(self.archived_threads(channel.id, since).await?);
            }
        }
        threads.iter().for_each(|thread| self.directory.learn(thread.clone()));
        // Threads come last, since a message in their channel may be what makes them active.
        channels.extend(threads);
        self.catch_up(&channels, scope).await
    }

    async fn catch_up(&mut self, channels: &[Channel], scope: Reach) -> Result<(), SourceError> {
        self.flush().await?;
        let seen = self.sink.recall(channels.iter().map(|it| seen_key(it.id)).collect()).await?;
        for channel in channels {
            let seen = seen.get(&seen_key(channel.id)).and_then(|id| Id::written(id));
            let after = seen.into_iter().fold(Id::at(scope.since), Id::max);
            let Some(last) = channel.last_message().filter(|&last| last > after) else { continue };
            let is_collected = self.collects(channel.id, scope).await?;
            if is_collected || self.bot.router.policy().has_live_route() {
                match self.read_history(channel.id, after, last, scope).await? {
                    Ok(0) if is_collected => self.report_missed(channel.id, NO_HISTORY),
                    // A server also lists what is hidden from the bot, which is seldom a mistake.
                    Err(Denied(why)) if self.bot.channels.contains(&channel.id) => {
                        self.report_missed(channel.id, &why)
                    }
                    _ => {}
                }
            }
            self.mark_seen(channel.id, last);
        }
        Ok(())
    }

    /// Commits the messages after `after` and up to `last` by the page, and counts them.
    async fn read_history(
        &mut self,
        channel: Id,
        after: Id,
        last: Id,
        scope: Reach,
    ) -> Answer<usize> {
        let (mut reached, mut count) = (after, 0);
        while reached < last {
            let page = match self.bot.api.history(channel, reached).await? {
                Ok(page) => page,
                Err(denied) => return Ok(Err(denied)),
            };
            count += page.len();
            let start = reached;
            for raw in page.iter().rev() {
                let Some(Object { id }) = self.read("message", raw) else { continue };
                if id <= last
                    && let Some(message) = self.read("message", raw)
                {
                    self.route(Message { guild_id: scope.guild, ..message }, scope.me).await?;
                }
                reached = reached.max(id.min(last));
            }
            self.mark_seen(channel, reached);
            self.commit().await?;
            if page.len() < PAGE || reached == start {
                break;
            }
        }
        Ok(Ok(count))
    }

    /// A new session names only the threads that are still open.
    async fn archived_threads(
        &self,
        channel: Id,
        since: Timestamp,
    ) -> Result<Vec<Channel>, SourceError> {
        let (mut threads, mut before) = (Vec::new(), None);
        // A channel that denies this denies its history too, and is reported for that.
        while let Ok(page) = self.bot.api.archived(channel, before).await? {
            let oldest = page.threads.last().and_then(Channel::archived_at);
            threads.extend(page.threads);
            if !page.has_more || oldest < Some(since) || oldest == before {
                break;
            }
            before = oldest;
        }
        Ok(threads)
    }

    async fn collects(&mut self, channel: Id, scope: Reach) -> Result<bool, SourceError> {
        let place = self.directory.place(scope.guild, channel).await?;
        let policy = self.bot.router.policy();
        Ok(place.is_ok_and(|place| policy.watches(&place.conversation) == Ok(true)))
    }
}

fn seen_key(channel: Id) -> String {
    format!("seen:{channel}")
}
