//! The parts of the Bot API's types that are read.

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

/// The kinds of update that hold a message, and the one that says that the bot was added or removed.
pub(crate) const KINDS: [&str; 5] =
    ["message", "edited_message", "channel_post", "edited_channel_post", "my_chat_member"];

#[derive(Deserialize)]
pub(crate) struct Update {
    pub update_id: i64,
    /// Left unread here, so that one message that makes no sense cannot hold up the others.
    #[serde(alias = "edited_message", alias = "channel_post", alias = "edited_channel_post")]
    pub message: Option<Box<RawValue>>,
    pub my_chat_member: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
pub(crate) struct Membership {
    pub chat: Profile,
    pub new_chat_member: Member,
}

#[derive(Deserialize)]
pub(crate) struct Member {
    pub status: String,
    /// Of one that is restricted.
    is_member: Option<bool>,
}

impl Member {
    pub(crate) fn is_gone(&self) -> bool {
        matches!(&*self.status, "left" | "kicked") || self.is_member == Some(false)
    }
}

#[derive(Deserialize)]
pub(crate) struct Message {
    pub message_id: i64,
    pub date: i64,
    pub edit_date: Option<i64>,
    pub chat: Profile,
    pub from: Option<Profile>,
    pub sender_chat: Option<Profile>,
    pub author_signature: Option<String>,
    pub forward_origin: Option<Origin>,
    /// An inline bot, which wrote what its sender picked.
    pub via_bot: Option<Profile>,
    pub reply_to_message: Option<Box<Message>>,
    /// The part of its parent that it picks out.
    pub quote: Option<Quote>,
    /// Its parent, if that is in another chat.
    pub external_reply: Option<ExternalReply>,
    pub media_group_id: Option<String>,
    pub message_thread_id: Option<i64>,
    #[serde(default)]
    pub is_topic_message: bool,
    pub direct_messages_topic: Option<DirectTopic>,
    #[serde(alias = "caption")]
    pub text: Option<String>,
    #[serde(default, alias = "caption_entities")]
    pub entities: Vec<Entity>,
    pub migrate_to_chat_id: Option<i64>,
    pub migrate_from_chat_id: Option<i64>,
    /// Attachments and service events, each of which is a field of its own.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

/// A user or a chat.
#[derive(Deserialize)]
pub(crate) struct Profile {
    pub id: i64,
    #[serde(default, rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub is_bot: bool,
    #[serde(default)]
    pub is_direct_messages: bool,
    pub title: Option<String>,
    pub first_name: Option<String>,
    pub last_name: Option<String>,
    pub username: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Origin {
    #[serde(alias = "sender_user", alias = "sender_chat")]
    pub chat: Option<Profile>,
    pub sender_user_name: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Quote {
    pub text: String,
}

#[derive(Deserialize)]
pub(crate) struct ExternalReply {
    pub origin: Origin,
    pub chat: Option<Profile>,
}

#[derive(Deserialize)]
pub(crate) struct DirectTopic {
    pub topic_id: i64,
}

#[derive(Deserialize)]
pub(crate) struct Entity {
    #[serde(default, rename = "type")]
    pub kind: String,
    pub user: Option<Profile>,
    pub offset: usize,
    pub length: usize,
    pub url: Option<String>,
}

impl Profile {
    pub(crate) fn name(&self) -> String {
        let parts = [&self.title, &self.first_name, &self.last_name];
        parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ")
    }
}

impl Message {
    /// In a forum, a message that answers nobody is sent as a reply to its topic's first.
    pub(crate) fn parent(&self) -> Option<&Self> {
        let topic = self.message_thread_id.filter(|_| self.is_topic_message);
        self.reply_to_message.as_deref().filter(|parent| Some(parent.message_id) != topic)
    }

    /// Beside `sender_chat`, `from` is a stand-in, which for an anonymous admin looks like a bot.
    pub(crate) fn sender(&self) -> Option<&Profile> {
        let channel = (self.chat.kind == "channel").then_some(&self.chat);
        self.sender_chat.as_ref().or(self.from.as_ref()).or(channel)
    }

    /// Whether more of it may be on its way: the app splits an album, and a paste at 4,096 characters.
    pub(crate) fn may_go_on(&self) -> bool {
        let is_long = self.text.as_ref().is_some_and(|text| text.encode_utf16().count() > 3000);
        self.edit_date.is_none() && (is_long || self.media_group_id.is_some())
    }

    /// The new id and the old one, if this is either of the two messages that mark an upgrade.
    pub(crate) fn upgrade(&self) -> Option<(i64, i64)> {
        let to = self.migrate_to_chat_id.map(|new| (new, self.chat.id));
        to.or(self.migrate_from_chat_id.map(|old| (self.chat.id, old)))
    }
}
