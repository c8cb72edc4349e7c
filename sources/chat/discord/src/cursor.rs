//! What is stored with each batch, and lets a session outlive the process.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::wire::Id;

#[derive(Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// The very first connection. Nothing older is taken.
    pub(crate) since: Timestamp,
    /// The last commit in an open session, from which an absence counts.
    pub(crate) saved_at: Timestamp,
    pub(crate) session: Option<Session>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) id: String,
    pub(crate) resume_url: String,
    /// The bot's own user.
    pub(crate) me: Id,
    /// The last event that needs no replay.
    pub(crate) seq: u64,
}

impl Cursor {
    pub(crate) fn first(now: Timestamp) -> Self {
        Self { since: now, saved_at: now, session: None }
    }
}
