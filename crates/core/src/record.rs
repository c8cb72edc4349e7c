//! What a source hands over.

use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Facts about a record that rules can match and agents can read.
pub type Metadata = serde_json::Map<String, serde_json::Value>;

/// One item from outside, before cleaning and the guardrail. All of it is untrusted.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record {
    /// Names the item within its source; the same id with other content is a new revision.
    /// Generated when empty.
    pub id: String,
    /// The kind of item, such as `imap_message`. `message` when empty.
    pub record_type: String,
    /// One line about the item. The first line of the content when empty.
    pub summary: String,
    /// What an agent reads.
    pub content: String,
    /// The original bytes, for the operator alone.
    pub raw: Option<Vec<u8>>,
    /// When it happened upstream. The time of arrival when absent.
    pub timestamp: Option<Timestamp>,
    pub metadata: Metadata,
    /// The source's configured priority when absent.
    pub priority: Option<Priority>,
    /// Upstream's own version, a number or a time. A record older than the stored one is skipped.
    pub version: Option<String>,
    /// The item never changes, so a known id is skipped whatever its metadata says now.
    pub immutable: bool,
    /// Readable like any other, but never a reason to start an agent: the account's own mail.
    pub quiet: bool,
}

impl Record {
    /// A record with only an id and content.
    pub fn new(id: impl Into<String>, content: impl Into<String>) -> Self {
        Self { id: id.into(), content: content.into(), ..Self::default() }
    }

    /// Adds to the `hidden_removed` count, which tells a reader that text was withheld.
    pub fn count_hidden(&mut self, characters: usize) {
        const KEY: &str = "hidden_removed";
        if characters > 0 {
            let before = self.metadata.get(KEY).and_then(serde_json::Value::as_u64).unwrap_or(0);
            self.metadata.insert(KEY.into(), before.saturating_add(characters as u64).into());
        }
    }
}

/// How soon a message should wake an agent. It never changes the order of delivery.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
    Critical,
}

impl Priority {
    /// Every priority, lowest first.
    pub const ALL: [Self; 4] = [Self::Low, Self::Normal, Self::High, Self::Critical];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}

impl FromStr for Priority {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|priority| priority.as_str().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| format!("{text:?} is not a priority; use low, normal, high or critical"))
    }
}
