//! Fetches what was written while there was no session.
//!
//! A note for each channel holds the last message that was seen there. A new session says which
//! is the last message now, and delivers every later one. History fills in what lies between.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidings_core::{Note, SourceError, time};

use super::Listener;
use crate::{
    api::{Answer, Denied, PAGE},
    wire::{Channel, Guild, Id, Message, Object},
};

/// How far back history is read. Notes last as long, so one that has expired is not needed.
const REACH: Duration = Duration::from_hours(30 * 24);
const WRITER_PREFIX: &str = "writer:";
const DEBT_PREFIX: &str = "owed:";
const MOST_DEBTS: usize = 10_000;
const MOST_WRITERS: usize = 1000;
const NO_HISTORY: &str = "they were deleted, or the bot lacks Read Message History there";

/// Channels that are caught up together: those of one server, or the DMs.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Reach {
    guild: Option<Id>,
    /// Nothing older is wanted.
    since: Timestamp,
    me: Id,
}

/// A part of a catch-up that has failed for now. It is kept in a note, and holds up no other.
#[derive(Serialize, Deserialize)]
pub(super) struct Debt {
    pub(super) channel: Id,
    /// After which message, and up to which. `None` stands for the channel's archived threads.
    span: Option<(Id, Id)>,
    scope: Reach,
}

impl Debt {
    fn key(&self) -> String {
        format!(
            "{DEBT_PREFIX}{}:{}",
            self.channel,
            self.span.map(|(_, last)| last.to_string()).unwrap_or_default()
        )
    }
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
                threads.extend(self.threads_or_debt(channel.id, scope).await?);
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
            if self.collects(channel.id, scope).await? || self.bot.router.policy().has_live_route()
            {
                self.history_or_debt(channel.id, after, last, scope).await?;
            }
            self.mark_seen(channel.id, last);
        }
        Ok(())
    }

    pub(super) async fn debts(&mut self) -> Result<Vec<Debt>, SourceError> {
        self.flush().await?;
        let notes = self.sink.recall_all(DEBT_PREFIX, MOST_DEBTS).await?;
        Ok(notes.values().filter_map(|note| serde_json::from_str(note).ok()).collect())
    }

    pub(super) async fn pay_debts(&mut self) -> Result<(), SourceError> {
        for debt @ Debt { channel, span, scope } in self.debts().await? {
            match span {
                Some((after, last)) => self.history_or_debt(channel, after, last, scope).await?,
                None => {
                    let threads = self.threads_or_debt(channel, scope).await?;
                    threads.iter().for_each(|thread| self.directory.learn(thread.clone()));
                    self.catch_up(&threads, scope).await?;
                }
            }
            // Only now, so that a crash meanwhile leaves it owed.
            if self.batch.notes.iter().all(|note| note.key != debt.key()) {
                self.batch.notes.push(Note::forget(debt.key()));
            }
        }
        Ok(())
    }

    fn owe(&mut self, debt: Debt, cause: &str) {
        tracing::warn!(
            "{}: cannot catch up on channel {} yet: {cause}",
            self.bot.name,
            debt.channel
        );
        self.batch.notes.push(Note::new(debt.key(), json!(debt).to_string(), REACH));
        (self.reach.is_current, self.reach.failed_at) = (false, Some(self.bot.clock.now()));
    }

    async fn threads_or_debt(
        &mut self,
        channel: Id,
        scope: Reach,
    ) -> Result<Vec<Channel>, SourceError> {
        match self.archived_threads(channel, scope.since).await {
            Err(SourceError::Retry(cause)) => {
                self.owe(Debt { channel, span: None, scope }, &cause);
                Ok(Vec::new())
            }
            other => other,
        }
    }

    async fn history_or_debt(
        &mut self,
        channel: Id,
        mut after: Id,
        last: Id,
        scope: Reach,
    ) -> Result<(), SourceError> {
        match self.read_history(channel, &mut after, last, scope).await {
            Ok(Ok(0)) if self.collects(channel, scope).await? => {
                self.report_missed(channel, NO_HISTORY)
            }
            // A server also lists what is hidden from the bot, which is seldom a mistake.
            Ok(Err(Denied(why))) if self.bot.channels.contains(&channel) => {
                self.report_missed(channel, &why)
            }
            Ok(_) => {}
            Err(SourceError::Retry(cause)) => {
                self.owe(Debt { channel, span: Some((after, last)), scope }, &cause)
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    /// Commits the messages after `after` and up to `last` by the page, moves `after` along, and counts them.
    async fn read_history(
        &mut self,
        channel: Id,
        after: &mut Id,
        last: Id,
        scope: Reach,
    ) -> Answer<usize> {
        let (mut reached, mut count) = (*after, 0);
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
            *after = reached;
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
