use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::{Map, Value};
use tidings_core::Priority;
use tidings_engine::inbox::{Inbox, Shown};

use super::error::{Public, Result};

/// One revision of a stored record. All its text comes from outside, and is not to be trusted.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// Its place in the whole inbox.
    pub seq: i64,
    /// The name of its source.
    pub source: String,
    /// Its name within that source.
    pub id: String,
    /// From 1.
    pub revision: u32,
    /// The kind of item. A change to a document from outside is a `file_change`.
    pub record_type: String,
    /// One line about it.
    pub summary: String,
    /// Cleaned of hidden text, and condensed if its source asks for that.
    pub content: String,
    /// Whether a poll has cut the content to fit its budget. The tool `get_message` has the rest.
    pub truncated: bool,
    /// When it happened.
    pub timestamp: Timestamp,
    /// Facts about it. `blocks` lists the labels of the blocks that it refers to.
    pub metadata: Map<String, Value>,
    /// How soon it wakes a job.
    pub priority: Priority,
}

impl Message {
    pub(super) fn of(shown: Shown) -> Self {
        Self {
            seq: shown.seq,
            source: shown.source,
            id: shown.id,
            revision: shown.revision,
            record_type: shown.record_type,
            summary: shown.summary,
            content: shown.content,
            truncated: shown.truncated,
            timestamp: shown.timestamp,
            metadata: shown.metadata,
            priority: shown.priority,
        }
    }
}

/// The messages that arrive after it was made. It reads them from the store, so a slow reader misses
/// none that has not expired, and it marks none as read.
pub struct Subscription {
    pub(super) inbox: Inbox,
    pub(super) sources: String,
    pub(super) seq: i64,
    pub(super) ready: VecDeque<tidings_engine::storage::Message>,
}

impl Subscription {
    /// Waits for the next. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Message> {
        loop {
            if let Some(message) = self.ready.pop_front() {
                self.seq = message.seq;
                return Ok(Message::of(message.into()));
            }
            self.ready =
                self.inbox.next_after(Some(&self.sources), self.seq).await.public()?.into();
        }
    }
}
