//! Turns the events of one connection into commits.

mod history;
mod reach;

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{json, value::RawValue};
use tidings_chat::{Party, record_id};
use tidings_core::{Batch, Sink, SourceError, time};
use tokio::sync::{mpsc, watch};

use self::reach::Survey;
use crate::wire::Departure;
use crate::{
    api::Denied,
    bot::Bot,
    cursor::{Cursor, Session},
    directory::Directory,
    gateway::Event,
    message,
    wire::{Deletion, Id, Message, Ready},
};

/// A quiet connection stores its cursor this often, so that it is not taken for an absence.
const SAVE_EVERY: Duration = Duration::from_hours(1);

pub(crate) struct Listener<'a> {
    bot: &'a Bot,
    sink: &'a dyn Sink,
    directory: Directory<'a>,
    /// What is not yet committed, and the cursor that goes with it.
    batch: Batch,
    cursor: Cursor,
    /// The sequence number in the cursor that was last committed.
    stored: watch::Sender<Option<u64>>,
    /// Whether an event has come. Until then the cursor's session may have ended long ago.
    has_heard: bool,
    reach: Survey,
}

impl<'a> Listener<'a> {
    pub(crate) fn new(
        bot: &'a Bot,
        sink: &'a dyn Sink,
        cursor: Option<&str>,
        stored: watch::Sender<Option<u64>>,
    ) -> Self {
        let mut batch = Batch::default();
        let cursor = cursor.map(serde_json::from_str).transpose().unwrap_or_else(|error| {
            batch
                .gaps
                .push(format!("Its cursor is not Discord's ({error}), so it starts from now."));
            None
        });
        let cursor = cursor.unwrap_or_else(|| Cursor::first(bot.clock.now()));
        stored.send_replace(cursor.session.as_ref().map(|session| session.seq));
        Self {
            bot,
            sink,
            directory: Directory::new(&bot.api),
            batch,
            cursor,
            stored,
            has_heard: false,
            reach: Survey::default(),
        }
    }

    pub(crate) fn session(&self) -> Option<&Session> {
        self.cursor.session.as_ref()
    }

    pub(crate) async fn forget_session(&mut self) -> Result<(), SourceError> {
        match self.cursor.session.take() {
            Some(_) => self.commit().await,
            None => Ok(()),
        }
    }

    /// Commits whatever has come together, until the connection has ended.
    pub(crate) async fn listen(
        &mut self,
        mut events: mpsc::Receiver<Event>,
    ) -> Result<(), SourceError> {
        let (mut waiting, most) = (Vec::new(), events.max_capacity());
        while events.recv_many(&mut waiting, most).await > 0 {
            for event in waiting.drain(..) {
                if let Event::Dispatch { name, seq, data } = event {
                    self.has_heard = true;
                    self.dispatch(&name, seq, &data).await?;
                }
            }
            if self.has_heard {
                self.look_around().await?;
                self.flush().await?;
                self.sink.alive().await?;
            }
        }
        Ok(())
    }

    /// An event counts only once all its work is done, so a crash in a catch-up has it replayed.
    async fn dispatch(&mut self, name: &str, seq: u64, data: &RawValue) -> Result<(), SourceError> {
        if name.starts_with("GUILD_")
            || name.starts_with("CHANNEL_") && name != "CHANNEL_PINS_UPDATE"
        {
            self.reach.is_current = false;
        }
        match (name, self.session().map(|session| session.me)) {
            ("READY", _) => self.open(data, seq).await?,
            (_, Some(me)) => self.handle(name, data, me).await?,
            (_, None) => {}
        }
        if let Some(session) = &mut self.cursor.session {
            session.seq = seq;
        }
        if matches!(name, "READY" | "RESUMED") {
            self.commit().await?;
        }
        Ok(())
    }

    async fn open(&mut self, ready: &RawValue, seq: u64) -> Result<(), SourceError> {
        let ready: Ready = serde_json::from_str(ready.get())
            .map_err(|error| SourceError::Retry(format!("Discord sent a bad READY: {error}")))?;
        let (id, resume_url, me) = (ready.session_id, ready.resume_gateway_url, ready.user.id);
        self.report_long_absence();
        self.catch_up_on_direct_messages(me).await?;
        self.cursor.session = Some(Session { id, resume_url, me, seq });
        Ok(())
    }

    async fn handle(&mut self, name: &str, data: &RawValue, me: Id) -> Result<(), SourceError> {
        match name {
            "MESSAGE_CREATE" if let Some(message) = self.read::<Message>(name, data) => {
                self.mark_seen(message.channel_id, message.id);
                self.route(message, me).await?;
            }
            // A pin or a link's preview is an update too, and may be of a message of any age.
            "MESSAGE_UPDATE" if let Some(message) = self.read::<Message>(name, data) && message.edited_timestamp >= Some(self.horizon()) => {
                self.route(message, me).await?;
            }
            "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK" if let Some(Deletion { channel_id, id, ids }) = self.read(name, data) => {
                self.batch.deleted.extend(ids.into_iter().chain(id).map(|id| record_id(channel_id, id)));
            }
            "GUILD_DELETE" if let Some(Departure { id, unavailable: false }) = self.read(name, data) => {
self.batch.gaps.extend(self.bot.router.removal(&Party::calling_itself(id, []))); }
"GUILD_CREATE" => match self.read(name, data) {
                Some(guild) => self.catch_up_on_guild(guild, me).await?,
                None => self.batch.gaps.push(
                    "Discord's list of a server's channels could not be read, so what was written there while the bot was away is missing.".into(),
                ),
            },
            "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE" => {
                if let Some(channel) = self.read(name, data) {
                    self.directory.learn(channel);
                }
            }
            "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE" => self.directory.forget_roles(),
            _ => {}
        }
        Ok(())
    }

    async fn route(&mut self, heard: Message, me: Id) -> Result<(), SourceError> {
        let place = match self.directory.place(heard.guild_id, heard.channel_id).await? {
            Ok(place) => place,
            // Without its names and its parents, a place cannot be held against the deny lists.
            Err(Denied(why)) => {
                self.report_missed(heard.channel_id, &why);
                return Ok(());
            }
        };
        let known = self
            .directory
            .names(heard.guild_id.filter(|_| !heard.body.mention_roles.is_empty()))
            .await?;
        let writer = heard.guild_id.is_none().then_some(heard.author.id);
        let message = message::read(heard, place, known, me);
        let route = self.bot.router.route(message, &mut self.batch, self.sink).await?;
        if let Some(user) = writer.filter(|_| route.is_live()) {
            self.remember_writer(user);
        }
        Ok(())
    }

    /// What cannot be read is passed over, since it would only come again.
    fn read<T: DeserializeOwned>(&self, what: &str, data: &RawValue) -> Option<T> {
        let skipped = |error: &serde_json::Error| {
            // The error's own text may quote a message that nobody allowed.
            let (name, column) = (&self.bot.name, error.column());
            tracing::warn!("{name}: skipped a {what} that is malformed at byte {column}");
        };
        serde_json::from_str(data.get()).inspect_err(skipped).ok()
    }

    fn report_missed(&mut self, channel: Id, why: &str) {
        let gap = format!("Messages in channel {channel} could not be recovered: {why}.");
        if !self.batch.gaps.contains(&gap) {
            self.batch.gaps.push(gap);
        }
    }

    /// Commits if there is more to store than a sequence number, or if it is time to.
    async fn flush(&mut self) -> Result<(), SourceError> {
        let Batch { records, notes, gaps, deleted, skipped, .. } = &self.batch;
        let is_empty = records.is_empty()
            && notes.is_empty()
            && gaps.is_empty()
            && deleted.is_empty()
            && skipped.is_empty();
        if is_empty && time::between(self.cursor.saved_at, self.bot.clock.now()) < SAVE_EVERY {
            return Ok(());
        }
        self.commit().await
    }

    async fn commit(&mut self) -> Result<(), SourceError> {
        if self.has_heard {
            self.cursor.saved_at = self.bot.clock.now();
        }
        let cursor = Some(json!(self.cursor).to_string());
        // It is kept until it is durable, since a catch-up goes on after a failure.
        self.sink.commit(Batch { cursor, ..self.batch.clone() }).await?;
        self.batch = Batch::default();
        self.stored.send_replace(self.session().map(|session| session.seq));
        Ok(())
    }
}
