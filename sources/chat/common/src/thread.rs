//! When a thread is active.
//!
//! It goes by when messages were written and not by when they arrive, so that catching up after an
//! outage routes them as their events would have been.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::{Note, time};

use crate::Message;

pub(crate) const PREFIX: &str = "thread:";
const ACTIVE_FOR: Duration = Duration::from_hours(24);
/// The longest outage after which a reply still counts as one in an active thread.
const REMEMBERED_FOR: Duration = Duration::from_hours(7 * 24);

/// From a thread's first accepted message to a day after its last.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub(crate) since: Timestamp,
    pub(crate) until: Timestamp,
}

impl Span {
    pub(crate) fn read(note: &str) -> Option<Self> {
        let (since, until) = note.split_once(' ')?;
        Some(Self { since: since.parse().ok()?, until: until.parse().ok()? })
    }

    /// What it is once a message has been accepted. A late arrival never shortens it.
    pub(crate) fn after(message: &Message, before: Option<Self>) -> Self {
        let Message { written_at, edited_at, active_since, .. } = *message;
        let until = time::after(edited_at.unwrap_or(written_at), ACTIVE_FOR);
        Self {
            since: active_since.unwrap_or(written_at).min(written_at),
            until: before.map_or(until, |before| before.until.max(until)),
        }
    }

    pub(crate) fn note(self, key: String) -> Note {
        Note::new(key, format!("{} {}", self.since, self.until), REMEMBERED_FOR)
    }
}

pub(crate) fn key(message: &Message) -> Option<String> {
    message.thread.as_ref().map(|thread| format!("{PREFIX}{thread}"))
}
