//! Who speaks in a conversation, and whose turn it then is.

use serde_json::Value;

use crate::{Metadata, Record, chat::SENDER_KEY};

/// The metadata key that says that a mail has left the mailbox in which it came.
pub const ARCHIVED_KEY: &str = "archived";
pub const ANSWERED_KEY: &str = "answered";
pub const MAILBOX_KEY: &str = "mailbox";
/// The one that says that the account itself wrote it.
pub const OWN_KEY: &str = "from_self";
pub const AUTOMATED_KEY: &str = "automated";

/// Where sources name whoever speaks. In a list, that is the last.
pub const SPEAKER_KEYS: [&str; 6] = ["from", SENDER_KEY, "sender", "author", "actors", "handles"];

/// Who is to speak after a message. Its numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// It was not said to the owner.
    Anyones = 0,
    Mine = 1,
    Theirs = 2,
    /// It was the owner's, who has answered or put it away.
    Settled = 3,
}

impl Turn {
    pub const ALL: [Self; 4] = [Self::Anyones, Self::Mine, Self::Theirs, Self::Settled];

    /// `None` unless a person says it in a conversation.
    pub fn after(record: &Record) -> Option<Self> {
        let Record { metadata, thread, quiet, is_overheard, .. } = record;
        thread.as_ref().and(speaker(metadata)).filter(|_| !is_set(metadata, AUTOMATED_KEY))?;
        Some(match metadata.get(OWN_KEY).and_then(Value::as_bool).unwrap_or(*quiet) {
            _ if *is_overheard => Self::Anyones,
            true => Self::Theirs,
            false => Self::Mine.given(metadata),
        })
    }

    /// What it is once its message has this metadata.
    pub fn given(self, metadata: &Metadata) -> Self {
        match (self, is_set(metadata, ANSWERED_KEY) || is_set(metadata, ARCHIVED_KEY)) {
            (Self::Mine, true) => Self::Settled,
            (Self::Settled, false) => Self::Mine,
            _ => self,
        }
    }
}

pub fn speaker(metadata: &Metadata) -> Option<&str> {
    SPEAKER_KEYS.into_iter().find_map(|key| match metadata.get(key)? {
        Value::Array(names) => names.last()?.as_str(),
        name => name.as_str(),
    })
}

pub fn is_set(metadata: &Metadata, flag: &str) -> bool {
    metadata.get(flag) == Some(&Value::Bool(true))
}
