//! Where the source stands. It stays small however large the backlog is.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cursor {
    /// Whose mailbox this is a place in. A history id means nothing in another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// Mail after this point of the history is still to be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_id: Option<u64>,
    /// The same point as a time, for when the id is missing or has expired.
    pub time: Timestamp,
    /// Mail since this time is being read first, as the history does not reach back to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search_from: Option<Timestamp>,
    /// Before even that, mail from this time up to that one is taken as already read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_from: Option<Timestamp>,
    /// How far the listing in hand has been read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<Progress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing: Option<Failing>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Progress {
    pub count: usize,
    pub last_id: String,
}

/// A mail that Gmail has failed to send.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Failing {
    pub id: String,
    pub attempts: u32,
}

impl Cursor {
    /// Just before the mail that arrived at this time.
    pub(super) fn at(time: Timestamp) -> Self {
        Self {
            account: None,
            history_id: None,
            time,
            search_from: None,
            read_from: None,
            read: None,
            failing: None,
        }
    }

    /// Takes what `to_text` gives, or a bare time from an operator.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self::at).or_else(|_| serde_json::from_str(text)).map_err(|error| {
            format!("give a time such as 2026-03-14T09:00:00Z, or a cursor's JSON ({error})")
        })
    }

    pub(super) fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
