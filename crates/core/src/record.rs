//! What a source hands over.

use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{block::AttachedBlock, chat::Channel, limits};

/// Facts about a record that rules can match and agents can read.
pub type Metadata = serde_json::Map<String, Value>;

/// The metadata key that counts the characters removed because a person would not have seen them.
pub const HIDDEN_KEY: &str = "hidden_removed";

/// The metadata key that stands for a record's thread, to those who push records or group them.
pub const THREAD_KEY: &str = "thread_id";

/// One item from outside, before cleaning and the guardrail. All of it is untrusted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    #[serde(skip)]
    pub raw: Option<Vec<u8>>,
    /// When it happened upstream. The time of arrival when absent.
    pub timestamp: Option<Timestamp>,
    /// When its service took it in, if the timestamp is only its sender's word. A time to come is now.
    pub arrived_at: Option<Timestamp>,
    pub metadata: Metadata,
    /// The whole of each value that the metadata has only the start of. Rules see it, and it is not stored.
    #[serde(skip)]
    pub in_full: Metadata,
    /// Equal for two copies of one item that have different ids. Only the first is stored.
    pub essence: Option<String>,
    /// What must change for it to be a revision, if not just anything: its words without the names, counters and
    /// addresses that change around them.
    #[serde(skip)]
    pub gist: Option<String>,
    /// Names its conversation within its source, if it belongs to one.
    pub thread: Option<String>,
    /// What other records of its source may call it, where none of them knows the thread for sure.
    pub known_as: Vec<String>,
    /// It joins the thread of the first of these that a stored record is known as.
    pub follows: Vec<String>,
    /// For a mail that the account itself is known to have sent: to whom.
    #[serde(skip)]
    pub written_to: Vec<String>,
    /// The sign-in codes and links that have been taken out of it.
    #[serde(skip)]
    pub withheld: Vec<String>,
    /// It was not said to the owner, so it awaits no answer: a post in a channel.
    pub is_overheard: bool,
    /// How its source finds it again upstream. No agent sees it, and it is no part of what makes a
    /// record news.
    pub handle: Option<String>,
    /// What came attached to it.
    pub parts: Vec<Part>,
    pub channel: Channel,
    /// The source's configured priority when absent.
    pub priority: Option<Priority>,
    /// Upstream's own version, a number or a time. A record older than the stored one is skipped.
    pub version: Option<String>,
    pub blocks: Vec<AttachedBlock>,
    /// The item never changes, so a known id is skipped whatever its metadata says now.
    pub immutable: bool,
    /// Readable like any other, but never a reason to start an agent: the account's own mail.
    pub quiet: bool,
}

/// Something that came attached to a record.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    pub name: String,
    pub media_type: String,
    /// Its size as it was sent.
    pub bytes: u64,
    /// What a person would read in it, as far as that has been read.
    pub text: String,
    /// Why its text is missing or incomplete.
    pub problem: Option<String>,
    /// How its source's [`Files`](crate::Files) fetch it, unless the record's original holds it.
    pub handle: Option<String>,
    /// What they have fetched.
    #[serde(skip)]
    pub file: Option<Vec<u8>>,
}

impl Part {
    /// The problem of a part that has yet to be read.
    pub const PENDING: &str = "its text is on its way";

    /// One that is fetched once its record is stored, if it could be read.
    pub fn upstream(name: &str, media_type: Option<&str>, bytes: u64, handle: &str) -> Self {
        let media_type = media_type.unwrap_or("application/octet-stream");
        let problem = match media_type.split('/').next() {
            Some("audio" | "video") => "it is sound or video, which is not read",
            _ => Self::PENDING,
        };
        Self {
            name: name.into(),
            media_type: media_type.into(),
            bytes,
            problem: Some(problem.into()),
            handle: Some(handle.into()),
            ..Self::default()
        }
    }

    pub fn is_pending(&self) -> bool {
        self.problem.as_deref() == Some(Self::PENDING)
    }

    /// The bytes that it takes to store.
    pub fn size(&self) -> usize {
        self.text.len() + self.file.as_ref().map_or(0, Vec::len)
    }
}

impl Record {
    /// A record with only an id and content.
    pub fn new(id: impl Into<String>, content: impl Into<String>) -> Self {
        Self { id: id.into(), content: content.into(), ..Self::default() }
    }

    /// Says which limit the record breaks, of those that cannot be met by cutting its text.
    pub fn check_limits(&self) -> Result<(), String> {
        let [version, thread, handle] = [&self.version, &self.thread, &self.handle]
            .map(|name| name.as_deref().unwrap_or_default());
        if handle.len() > limits::HANDLE_BYTES {
            return Err(format!("handle is over {} bytes; shorten it", limits::HANDLE_BYTES));
        }
        for (field, value) in [
            ("id", &*self.id),
            ("record_type", &self.record_type),
            ("version", version),
            ("thread", thread),
        ] {
            if value.len() > limits::NAME_BYTES {
                return Err(format!("{field} is over {} bytes; shorten it", limits::NAME_BYTES));
            }
        }
        let is_oversize = |block: &AttachedBlock| {
            block.id.len() + block.description.len() > limits::NAME_BYTES
                || block.content.len() > limits::BLOCK_BYTES
        };
        if self.blocks.len() > limits::BLOCKS_ATTACHED || self.blocks.iter().any(is_oversize) {
            let (most, name, size) =
                (limits::BLOCKS_ATTACHED, limits::NAME_BYTES, limits::BLOCK_BYTES >> 10);
            return Err(format!(
                "a record takes up to {most} blocks, each with {name} bytes of id and description and {size} KiB of content"
            ));
        }
        if self.metadata.values().any(|value| is_deeper(value, limits::METADATA_DEPTH - 1)) {
            return Err(format!(
                "metadata is nested over {} deep; flatten it",
                limits::METADATA_DEPTH
            ));
        }
        if serde_json::to_vec(&self.metadata).is_ok_and(|json| json.len() > limits::METADATA_BYTES)
        {
            let limit = limits::METADATA_BYTES >> 10;
            return Err(format!("metadata is over {limit} KiB; move the bulk of it to content"));
        }
        Ok(())
    }

    /// Adds to the `hidden_removed` count, which tells a reader that text was withheld.
    pub fn count_hidden(&mut self, characters: usize) {
        if characters > 0 {
            let before = self.metadata.get(HIDDEN_KEY).and_then(Value::as_u64).unwrap_or(0);
            self.metadata
                .insert(HIDDEN_KEY.into(), before.saturating_add(characters as u64).into());
        }
    }
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(map) => levels == 0 || map.values().any(|item| is_deeper(item, levels - 1)),
        _ => false,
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
