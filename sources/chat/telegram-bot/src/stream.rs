//! The long poll.
//!
//! Telegram keeps an update until a poll's offset passes it, so the position is Telegram's to keep.
//! An offset is sent only in the poll that follows a commit, and is never stored: after a quiet week
//! ids start again at random, and an old offset could confirm what nobody has read. The cursor is
//! the time of the last contact, by which an outage longer than Telegram's memory is noticed.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::json;
use tidings_chat::{Party, Router};
use tidings_core::{Batch, Clock, Note, Sink, SourceError, Stream, time};
use tokio::{
    sync::OnceCell,
    time::{Instant, sleep_until},
};

use crate::{
    address::{self, Me},
    api::{Api, HOLD_SECONDS},
    check, message,
    wire::{self, KINDS, Membership, Update},
};

const UPDATES_KEPT_FOR: Duration = Duration::from_hours(24);
const UPGRADES_KEPT_FOR: Duration = Duration::from_hours(100 * 365 * 24);
/// Keeps a server that does not hold a poll from being asked in a tight loop.
const SHORTEST_HOLD: Duration = Duration::from_secs(1);

const BETWEEN_PIECES: Duration = Duration::from_secs(1);
const BEFORE_A_FORWARD: Duration = Duration::from_millis(400);
const MOST_WAITS: usize = 10;

pub(crate) struct Bot {
    pub name: String,
    pub api: Arc<Api>,
    pub router: Router,
    /// `source.allow_chats`, as written.
    pub chats: Vec<String>,
    pub clock: Arc<dyn Clock>,
    /// Its own, once a message has made that matter.
    pub profile: OnceCell<wire::Profile>,
}

#[async_trait]
impl Stream for Bot {
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        let mut heard_at = cursor.and_then(|cursor| cursor.parse().ok());
        // The first poll is not held, so that health shows at once that the bot is connected.
        let (mut offset, mut hold, mut knows_its_chats) = (None, 0, false);
        loop {
            let asked_at = Instant::now();
            let updates = self.poll_whole(offset, hold).await?;
            // So that the cursor is written once a minute at most.
            let now = time::minute_of(self.clock.now());
            let mut batch = Batch { cursor: Some(now.to_string()), ..Batch::default() };
            batch.gaps.extend(heard_at.replace(now).and_then(|then| outage(then, now)));
            self.route(&updates, &mut batch, sink).await?;
            sink.commit(batch).await?;
            sink.alive().await?;
            if !knows_its_chats || updates.iter().any(|update| update.my_chat_member.is_some()) {
                knows_its_chats = self.report_absence(sink).await?;
            }
            if updates.is_empty() && hold > 0 {
                sleep_until(asked_at + SHORTEST_HOLD).await;
            }
            (offset, hold) =
                (updates.last().map(|last| last.update_id.saturating_add(1)), HOLD_SECONDS);
        }
    }

    async fn check(&self) -> Result<Vec<String>, SourceError> {
        let collected = if self.router.policy().has_source() { &self.chats[..] } else { &[] };
        check::warnings(&self.api, collected).await
    }
}

impl Bot {
    /// Returns whether Telegram has told where the bot is. If not, that is no reason to stop reading.
    async fn report_absence(&self, sink: &dyn Sink) -> Result<bool, SourceError> {
        match check::absent_from(&self.api, &self.chats).await {
            Ok(absent) => {
                let absence = self.router.absence(absent, "add the bot there");
                sink.fall_short(Vec::from_iter(absence)).await.map(|()| true)
            }
            Err(error) => {
                tracing::warn!("{}: cannot tell which chats it is in: {error}", self.name);
                Ok(false)
            }
        }
    }

    /// A message in pieces is committed at once, so that it gets one answer. Telegram gives again what is unconfirmed.
    async fn poll_whole(&self, offset: Option<i64>, hold: u64) -> Result<Vec<Update>, SourceError> {
        // What is forwarded follows its comment as a message of its own.
        let may_be_a_comment = |it: &wire::Message| {
            self.router.policy().has_live_route()
                && it.edit_date.is_none()
                && (it.chat.kind == "private"
                    || address::names_anyone(it)
                    || it.parent().is_some()
                    || it.forward_origin.is_some())
        };
        let wait_after = |update: &Update| match serde_json::from_str::<wire::Message>(
            update.message.as_ref()?.get(),
        )
        .ok()?
        {
            message if message.may_go_on() => Some(BETWEEN_PIECES),
            message => may_be_a_comment(&message).then_some(BEFORE_A_FORWARD),
        };
        let (mut updates, mut had) = (self.poll(offset, hold).await?, 0);
        for _ in 0..MOST_WAITS {
            let Some(wait) = updates[had.min(updates.len())..].iter().filter_map(wait_after).max()
            else {
                break;
            };
            sleep_until(Instant::now() + wait).await;
            (had, updates) = (updates.len(), self.poll(offset, 0).await?);
        }
        Ok(updates)
    }

    async fn poll(&self, offset: Option<i64>, hold: u64) -> Result<Vec<Update>, SourceError> {
        // Telegram remembers the kinds that were last asked for, even by another program.
        let mut parameters = json!({"timeout": hold, "allowed_updates": KINDS});
        if let Some(offset) = offset {
            parameters["offset"] = offset.into();
        }
        Ok(self.api.call("getUpdates", parameters).await?)
    }

    async fn route(
        &self,
        updates: &[Update],
        batch: &mut Batch,
        sink: &dyn Sink,
    ) -> Result<(), SourceError> {
        let mut messages = Vec::new();
        for Update { update_id, message, my_chat_member } in updates {
            if let Some(Ok(Membership { chat, new_chat_member })) =
                my_chat_member.as_ref().map(|raw| serde_json::from_str(raw.get()))
                && new_chat_member.is_gone()
                && chat.kind != "private"
            {
                batch
                    .gaps
                    .extend(self.router.removal(&Party::calling_itself(chat.id, [chat.name()])));
            }
            match message.as_ref().map(|raw| serde_json::from_str(raw.get())) {
                Some(Ok(message)) => messages.push(message),
                // Not the error's own words, which may quote the message.
                Some(Err(_)) => batch.gaps.push(format!(
                    "Update {update_id} holds a message that is not in the Bot API's form, and was passed over."
                )),
                None => {}
            }
        }
        let former_ids = self.former_ids(&messages, batch, sink).await?;
        if self.router.policy().has_live_route() && messages.iter().any(address::names_anyone) {
            self.profile.get_or_try_init(|| self.api.call("getMe", json!({}))).await?;
        }
        let me = Me {
            id: self.api.bot_id(),
            username: self.profile.get().and_then(|it| it.username.as_deref()),
        };
        for (wire, is_addressed) in messages.iter().zip(address::each_speaks_to(&messages, me)) {
            let former_id =
                former_ids.get(&upgrade_key(wire.chat.id)).and_then(|id| id.parse().ok());
            let mut message = message::read(wire, me.id, former_id);
            message.is_addressed |= is_addressed;
            self.router.route(message, batch, sink).await?;
        }
        Ok(())
    }

    /// A group gets a new id when it becomes a supergroup. Its old one is noted, so that the rules
    /// which name that go on allowing or denying it.
    async fn former_ids(
        &self,
        messages: &[wire::Message],
        batch: &mut Batch,
        sink: &dyn Sink,
    ) -> Result<BTreeMap<String, String>, SourceError> {
        let supergroups = messages.iter().filter(|message| message.chat.kind == "supergroup");
        let keys: Vec<String> = supergroups.map(|message| upgrade_key(message.chat.id)).collect();
        let mut former_ids =
            if keys.is_empty() { BTreeMap::new() } else { sink.recall(keys).await? };
        for (new, old) in messages.iter().filter_map(wire::Message::upgrade) {
            if former_ids.insert(upgrade_key(new), old.to_string()).is_none() {
                tracing::info!(
                    "{}: group {old} is now the supergroup {new}; lists that name either id apply to it",
                    self.name
                );
                batch.notes.push(Note::new(upgrade_key(new), old.to_string(), UPGRADES_KEPT_FOR));
            }
        }
        Ok(former_ids)
    }
}

fn upgrade_key(supergroup: i64) -> String {
    format!("upgrade:{supergroup}")
}

fn outage(heard_at: Timestamp, now: Timestamp) -> Option<String> {
    let kept_since = time::before(now, UPDATES_KEPT_FOR);
    (heard_at < kept_since).then(|| {
        format!(
            "The bot did not read for {}, and Telegram keeps its messages for 24 hours. Whatever was written from {heard_at} to {kept_since} is lost.",
            time::rough(time::between(heard_at, now))
        )
    })
}
