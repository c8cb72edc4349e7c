//! One run, a request at a time: the channels that are behind, and the state that all else shares.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use grammers_tl_types::{
    enums::{Message, Update, updates::Difference},
    functions::updates::{GetDifference, GetState},
    types,
};
use tidings_chat::record_id;
use tidings_core::{Batch, SourceError};

use crate::{
    api::{Api, Failure},
    cursor::Cursor,
    folders::Folders,
    peers::{Directory, Peer, channel_id, id_of, is_channel},
    record::{essence, record, time},
    session::Session,
    source::Settings,
};

/// Telegram's own notices, which hold the codes that log in to the account, and other services' codes.
const CHATS_OF_CODES: [i64; 2] = [777_000, 489_000];

pub(crate) struct Run {
    pub api: Api,
    pub directory: Directory,
    settings: Arc<Settings>,
    folders: Folders,
    /// Whether the last look at the common state reached its end.
    is_common_read: bool,
    /// Channels that failed by themselves. They wait for the next run, and hold up no others.
    put_off: BTreeMap<i64, SourceError>,
    /// Last, so that the lock outlasts the connection.
    session: Session,
}

/// What a step has found, and the position that it has reached.
pub(crate) struct Step {
    pub cursor: Cursor,
    pub messages: Vec<types::Message>,
    pub deleted: Vec<String>,
    pub gaps: Vec<String>,
}

impl Run {
    pub(crate) async fn start(settings: Arc<Settings>) -> Result<Self, SourceError> {
        let session = settings.session.take().await?.ok_or_else(|| SourceError::Fix {
            cause: "there is no Telegram login".into(),
            remedy: settings.how_to_log_in(),
        })?;
        let api = Api::open(&settings, Some(session.key));
        Ok(Self {
            folders: Folders::load(&api, &settings.folders, session.user).await?,
            directory: Directory::default(),
            is_common_read: false,
            put_off: BTreeMap::new(),
            api,
            settings,
            session,
        })
    }

    pub(crate) async fn step(&mut self, cursor: Option<Cursor>) -> Result<Batch, SourceError> {
        let user = self.session.user;
        let mut step = Step {
            cursor: Cursor::default(),
            messages: Vec::new(),
            deleted: Vec::new(),
            gaps: Vec::new(),
        };
        match cursor.filter(|cursor| cursor.user.is_none_or(|owner| owner == user)) {
            Some(cursor) => {
                step.cursor = cursor;
                self.advance(&mut step).await?;
            }
            None => self.take_baseline(&mut step.cursor).await?,
        }
        let Step { mut cursor, messages, deleted, gaps } = step;
        cursor.upgraded.extend(&self.directory.upgraded);
        let has_more = !self.is_common_read || self.next_channel(&cursor).is_some();
        Ok(Batch {
            records: messages.into_iter().map(|it| record(it, &self.directory, user)).collect(),
            cursor: Some(Cursor { user: Some(user), part: 0, ..cursor }.to_json()),
            failure: self.put_off.values().next().filter(|_| !has_more).cloned(),
            has_more,
            deleted,
            gaps,
            ..Batch::default()
        })
    }

    async fn take_baseline(&mut self, cursor: &mut Cursor) -> Result<(), Failure> {
        cursor.move_to(self.api.call(GetState {}).await?);
        for (id, pts) in self.list_channels().await? {
            self.remember(id, Some(pts), cursor);
        }
        self.is_common_read = true;
        Ok(())
    }

    async fn advance(&mut self, step: &mut Step) -> Result<(), Failure> {
        if !self.read_next_channel(step).await? {
            self.read_common(step).await?;
            if step.messages.is_empty() {
                self.read_next_channel(step).await?;
            }
        }
        Ok(())
    }

    /// Returns whether there was one to read.
    async fn read_next_channel(&mut self, step: &mut Step) -> Result<bool, Failure> {
        while let Some(id) = self.next_channel(&step.cursor) {
            match self.read_channel(id, step).await {
                Err(failure) if failure.is_isolated() => {
                    let cause = format!("chat {id}: {}", failure.error);
                    self.put_off.insert(id, SourceError::Retry(cause));
                }
                outcome => return outcome.map(|()| true),
            }
        }
        Ok(false)
    }

    fn next_channel(&self, cursor: &Cursor) -> Option<i64> {
        cursor.behind.keys().copied().find(|id| !self.put_off.contains_key(id))
    }

    async fn read_common(&mut self, step: &mut Step) -> Result<(), Failure> {
        let cursor = &mut step.cursor;
        let Cursor { pts, qts, date, .. } = *cursor;
        let since = *cursor.read_at.get_or_insert(date);
        let request = GetDifference {
            pts,
            qts,
            date,
            pts_limit: None,
            pts_total_limit: None,
            qts_limit: None,
        };
        let difference = match self.api.call(request).await {
            Err(failure) if failure.is_lost_position() => {
                let now = self.api.call(GetState {}).await?.into();
                let types::updates::State { pts, qts, .. } = now;
                if (pts, qts) == (cursor.pts, cursor.qts) {
                    return Err(failure);
                }
                cursor.qts = qts;
                types::updates::DifferenceTooLong { pts }.into()
            }
            difference => difference?,
        };
        self.is_common_read =
            matches!(difference, Difference::Empty(_) | Difference::Difference(_));
        let (messages, updates) = match difference {
            Difference::Empty(empty) => {
                (cursor.date, cursor.seq) = (empty.date, empty.seq);
                Default::default()
            }
            Difference::Difference(all) => {
                cursor.move_to(all.state);
                self.directory.learn(all.users, all.chats);
                (all.new_messages, all.other_updates)
            }
            Difference::Slice(some) => {
                cursor.move_to(some.intermediate_state);
                self.directory.learn(some.users, some.chats);
                (some.new_messages, some.other_updates)
            }
            Difference::TooLong(skipped) => {
                cursor.pts = skipped.pts;
                step.gaps.push(gap("private chats and basic groups", date));
                Default::default()
            }
        };
        if self.is_common_read {
            cursor.read_at = Some(cursor.date);
        }

        let mut named: BTreeSet<i64> = updates.iter().filter_map(channel_with_news).collect();
        step.deleted.extend(self.deleted(&updates));
        let messages = written(messages, updates);
        named.extend(messages.iter().map(|it| id_of(&it.peer_id)).filter(|&id| is_channel(id)));
        self.mark_behind(named, since, cursor).await?;

        for message in messages {
            let id = id_of(&message.peer_id);
            // A channel's own difference brings it again, after those that came before it.
            if !step.cursor.behind.contains_key(&id)
                && self.wants(&self.directory.peer(id), &step.cursor).await?
            {
                step.messages.push(message);
            }
        }
        Ok(())
    }

    pub(crate) fn deleted(&self, updates: &[Update]) -> Vec<String> {
        let names = |update: &Update| match update {
            Update::DeleteMessages(it) => {
                Vec::from_iter(it.messages.iter().map(|&id| essence(self.session.user, id)))
            }
            Update::DeleteChannelMessages(it) => Vec::from_iter(
                it.messages.iter().map(|id| record_id(channel_id(it.channel_id), id)),
            ),
            _ => Vec::new(),
        };
        updates.iter().flat_map(names).collect()
    }

    /// Whether the settings take a chat's messages.
    pub(crate) async fn wants(&mut self, chat: &Peer, cursor: &Cursor) -> Result<bool, Failure> {
        if CHATS_OF_CODES.contains(&chat.id) || self.is_excluded(chat.id, cursor) {
            return Ok(false);
        }
        self.folders.hold(&self.api, chat, cursor.date).await
    }

    /// Whether `exclude_chats` names it, or the basic group that it was.
    pub(crate) fn is_excluded(&self, chat: i64, cursor: &Cursor) -> bool {
        let former = self.directory.upgraded.get(&chat).or(cursor.upgraded.get(&chat));
        [&chat].into_iter().chain(former).any(|id| self.settings.excluded.contains(id))
    }
}

fn channel_with_news(update: &Update) -> Option<i64> {
    match update {
        Update::ChannelTooLong(behind) => Some(channel_id(behind.channel_id)),
        Update::Channel(joined_or_left) => Some(channel_id(joined_or_left.channel_id)),
        _ => None,
    }
}

/// What someone has written or changed, without service events.
pub(crate) fn written(messages: Vec<Message>, updates: Vec<Update>) -> Vec<types::Message> {
    let in_updates = updates.into_iter().filter_map(|update| match update {
        Update::NewMessage(new) => Some(new.message),
        Update::NewChannelMessage(new) => Some(new.message),
        Update::EditMessage(edit) => Some(edit.message).filter(is_edited),
        Update::EditChannelMessage(edit) => Some(edit.message).filter(is_edited),
        _ => None,
    });
    let ordinary = |message| match message {
        Message::Message(message) => Some(message),
        Message::Service(_) | Message::Empty(_) => None,
    };
    messages.into_iter().chain(in_updates).filter_map(ordinary).collect()
}

/// A reaction also comes as an edit, and would bring up a message from before the baseline.
fn is_edited(message: &Message) -> bool {
    matches!(message, Message::Message(it)
        if it.edit_date.is_some() && !(it.edit_hide && it.reactions.is_some()))
}

pub(crate) fn gap(place: &str, since: i32) -> String {
    format!(
        "Telegram no longer hands over all that was written in {place} since {}. Some of it is missing here; the Telegram app still has it.",
        time(since)
    )
}
