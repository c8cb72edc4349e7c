//! The position in an account's updates.
//!
//! One state covers private chats and basic groups. Each channel and supergroup counts by itself.

use std::collections::BTreeMap;

use grammers_tl_types::enums::updates::State;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub pts: i32,
    pub qts: i32,
    pub date: i32,
    pub seq: i32,
    /// The account. Its position means nothing to another.
    pub user: Option<i64>,
    /// Telegram's time when the common state was last read to its end.
    pub read_at: Option<i32>,
    #[serde(default)]
    pub channels: BTreeMap<i64, Channel>,
    /// The channels with news, each with a time from before that news.
    #[serde(default)]
    pub behind: BTreeMap<i64, i32>,
    /// Supergroups, each with the id that it had as a basic group.
    #[serde(default)]
    pub upgraded: BTreeMap<i64, i64>,
    /// How many batches were handed over from a reply that is too long for one. It only makes the
    /// cursor move: after a restart the whole reply is handed over again.
    #[serde(default)]
    pub part: u32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Channel {
    pub access_hash: i64,
    pub is_broadcast: bool,
    /// `None` while it is not followed: it is new, or outside the settings.
    pub pts: Option<i32>,
}

impl Cursor {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        serde_json::from_str(text).map_err(|error| {
            format!("the cursor must be JSON with the numbers pts, qts, date and seq ({error})")
        })
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub(crate) fn move_to(&mut self, State::State(state): State) {
        (self.pts, self.qts, self.date, self.seq) = (state.pts, state.qts, state.date, state.seq);
    }
}
