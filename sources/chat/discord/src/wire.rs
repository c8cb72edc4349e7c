//! Discord's objects, with the fields that are used.

use std::{fmt, num::ParseIntError};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The first millisecond of 2015.
const EPOCH: i64 = 1_420_070_400_000;

/// A snowflake. Its high bits are the time at which the object was made, so ids sort by age.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Id(u64);

impl Id {
    /// The id that a text is, if it is long enough to be one. A short number is a name.
    pub(crate) fn written(text: &str) -> Option<Self> {
        let text = text.trim();
        let is_id = text.len() >= 15 && text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse().ok().filter(|_| is_id).map(Self)
    }

    /// The lowest id of that millisecond.
    pub(crate) fn at(time: Timestamp) -> Self {
        Self(u64::try_from(time.as_millisecond() - EPOCH).unwrap_or(0).saturating_mul(1 << 22))
    }
}

impl TryFrom<String> for Id {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Any object of which only the id matters.
#[derive(Deserialize)]
pub(crate) struct Object {
    pub(crate) id: Id,
}

/// A server that the bot has left, or that is down.
#[derive(Deserialize)]
pub(crate) struct Departure {
    pub(crate) id: Id,
    #[serde(default)]
    pub(crate) unavailable: bool,
}

/// Of one message, or of several.
#[derive(Deserialize)]
pub(crate) struct Deletion {
    pub(crate) channel_id: Id,
    pub(crate) id: Option<Id>,
    #[serde(default)]
    pub(crate) ids: Vec<Id>,
}

#[derive(Deserialize)]
pub(crate) struct Ready {
    pub(crate) session_id: String,
    pub(crate) resume_gateway_url: String,
    pub(crate) user: Object,
}

/// A server. One that is unavailable has nothing but its id.
#[derive(Deserialize)]
pub(crate) struct Guild {
    pub(crate) id: Id,
    pub(crate) joined_at: Option<Timestamp>,
    #[serde(default)]
    pub(crate) channels: Vec<Channel>,
    /// Those that are not archived.
    #[serde(default)]
    pub(crate) threads: Vec<Channel>,
}

/// A channel, a thread, a category or a DM.
#[derive(Clone, Deserialize)]
pub(crate) struct Channel {
    pub(crate) id: Id,
    #[serde(rename = "type")]
    kind: u32,
    pub(crate) name: Option<String>,
    /// A thread's channel, or a channel's category.
    pub(crate) parent_id: Option<Id>,
    last_message_id: Option<Id>,
    thread_metadata: Option<ThreadMetadata>,
    flags: Option<u64>,
}

#[derive(Clone, Deserialize)]
struct ThreadMetadata {
    archive_timestamp: Timestamp,
}

impl Channel {
    /// Discord describes a channel that the bot may not view with this flag, and little else.
    pub(crate) fn is_hidden(&self) -> bool {
        self.flags.unwrap_or(0) & 1 << 17 != 0
    }

    pub(crate) fn is_thread(&self) -> bool {
        matches!(self.kind, 10..=12)
    }

    /// Text and announcement channels have them, and forums have nothing else.
    pub(crate) fn has_threads(&self) -> bool {
        matches!(self.kind, 0 | 5) || self.is_forum()
    }

    /// A forum puts its newest thread in this field.
    pub(crate) fn last_message(&self) -> Option<Id> {
        self.last_message_id.filter(|_| !self.is_forum())
    }

    pub(crate) fn archived_at(&self) -> Option<Timestamp> {
        self.thread_metadata.as_ref().map(|thread| thread.archive_timestamp)
    }

    fn is_forum(&self) -> bool {
        matches!(self.kind, 15 | 16)
    }
}

#[derive(Deserialize)]
pub(crate) struct Role {
    pub(crate) id: Id,
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) tags: RoleTags,
}

#[derive(Default, Deserialize)]
pub(crate) struct RoleTags {
    pub(crate) bot_id: Option<Id>,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    pub(crate) id: Id,
    pub(crate) channel_id: Id,
    /// Absent from a direct message, and from all history.
    pub(crate) guild_id: Option<Id>,
    #[serde(rename = "type")]
    pub(crate) kind: u32,
    pub(crate) author: User,
    pub(crate) webhook_id: Option<Id>,
    pub(crate) timestamp: Timestamp,
    pub(crate) edited_timestamp: Option<Timestamp>,
    #[serde(flatten)]
    pub(crate) body: Body,
    pub(crate) message_reference: Option<Reference>,
    pub(crate) referenced_message: Option<Authored>,
    /// What it forwards.
    #[serde(default)]
    pub(crate) message_snapshots: Vec<Snapshot>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Body {
    pub(crate) content: String,
    pub(crate) mentions: Vec<User>,
    pub(crate) mention_roles: Vec<Id>,
    pub(crate) attachments: Vec<File>,
    pub(crate) sticker_items: Vec<Sticker>,
    pub(crate) poll: Option<Poll>,
    pub(crate) embeds: Vec<Value>,
    pub(crate) components: Vec<Value>,
}

#[derive(Deserialize)]
pub(crate) struct User {
    pub(crate) id: Id,
    #[serde(default)]
    pub(crate) username: String,
    pub(crate) global_name: Option<String>,
    #[serde(default)]
    pub(crate) bot: bool,
    #[serde(default)]
    pub(crate) system: bool,
}

#[derive(Deserialize)]
pub(crate) struct Reference {
    pub(crate) message_id: Option<Id>,
    pub(crate) channel_id: Option<Id>,
}

#[derive(Deserialize)]
pub(crate) struct Authored {
    pub(crate) author: User,
    #[serde(flatten)]
    pub(crate) body: Body,
}

#[derive(Deserialize)]
pub(crate) struct Snapshot {
    pub(crate) message: Body,
}

#[derive(Deserialize)]
pub(crate) struct File {
    pub(crate) filename: String,
    pub(crate) content_type: Option<String>,
    #[serde(default)]
    pub(crate) size: u64,
    #[serde(default)]
    pub(crate) url: String,
}

#[derive(Deserialize)]
pub(crate) struct Sticker {
    pub(crate) name: String,
}

#[derive(Deserialize)]
pub(crate) struct Poll {
    pub(crate) question: Question,
    #[serde(default)]
    pub(crate) answers: Vec<Value>,
}

#[derive(Deserialize)]
pub(crate) struct Question {
    #[serde(default)]
    pub(crate) text: String,
}
