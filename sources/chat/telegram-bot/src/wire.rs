//! The parts of the Bot API's types that are read.

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

/// The kinds of update that hold a message.
pub(crate) const KINDS: [&str; 4] =
    ["message", "edited_message", "channel_post", "edited_channel_post"];

#[derive(Deserialize)]
pub(crate) struct Update {
    pub update_id: i64,
    /// Left unread here, so that one message that makes no sense cannot hold up the others.
    #[serde(alias = "edited_message", alias = "channel_post", alias = "edited_channel_post")]
    pub message: Option<Box<RawValue>>,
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
    pub reply_to_message: Option<Parent>,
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
pub(crate) struct Parent {
    pub message_id: i64,
}

#[derive(Deserialize)]
pub(crate) struct DirectTopic {
    pub topic_id: i64,
}

#[derive(Deserialize)]
pub(crate) struct Entity {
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
    /// The new id and the old one, if this is either of the two messages that mark an upgrade.
    pub(crate) fn upgrade(&self) -> Option<(i64, i64)> {
        let to = self.migrate_to_chat_id.map(|new| (new, self.chat.id));
        to.or(self.migrate_from_chat_id.map(|old| (self.chat.id, old)))
    }
}
