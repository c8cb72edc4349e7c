//! What the source asks of Gmail, and the replies that both ways of asking share.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::Error as _};
use tidings_core::{SourceError, limits::INPUT_BYTES};

/// Room for the largest mail that is read, in base64 and inside its JSON.
pub(super) const REPLY_BYTES: usize = INPUT_BYTES / 2 * 3;
pub(super) const DEADLINE: Duration = Duration::from_mins(3);

/// For a rate limit that names no time. Quota is counted by the minute.
pub(super) const RATE_LIMIT_WAIT: Duration = Duration::from_mins(1);

/// Mail with these labels is passed over.
pub(super) const PUT_AWAY: [&str; 2] = ["SPAM", "TRASH"];

/// The names of labels, by their ids.
pub(super) type Labels = HashMap<String, String>;

#[async_trait]
pub(super) trait Mailbox: Send + Sync {
    /// The present end of the history, if it can be learned.
    async fn history_id(&self) -> Result<Option<u64>, SourceError>;

    /// Mail that has come in after a history id, oldest first. `None` if that id has expired.
    async fn history(&self, after: u64, page: Option<&str>) -> Result<Option<Page>, SourceError>;

    /// Mail that matches a query, in no promised order.
    async fn search(&self, query: &str, page: Option<&str>) -> Result<Page, SourceError>;

    async fn labels(&self) -> Result<Labels, SourceError>;

    /// `None` if the mail has been deleted.
    async fn message(&self, id: &str, format: Format) -> Result<Option<Message>, SourceError>;

    /// Tries the login.
    async fn check(&self) -> Result<(), SourceError>;
}

#[derive(Default)]
pub(super) struct Page {
    pub ids: Vec<String>,
    /// On a page of history, the mails whose labels have changed.
    pub relabelled: Vec<String>,
    pub next: Option<String>,
    /// The end of the history, on a page of history.
    pub history_id: Option<u64>,
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    Raw,
    /// The headers alone.
    Metadata,
}

impl Format {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Raw => "raw",
            Self::Metadata => "metadata",
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Message {
    pub thread_id: Option<String>,
    pub label_ids: Vec<String>,
    #[serde(deserialize_with = "number")]
    pub history_id: Option<u64>,
    /// When Gmail accepted it, in milliseconds.
    #[serde(deserialize_with = "number")]
    internal_date: Option<i64>,
    /// The whole mail, in base64url.
    pub raw: Option<String>,
    pub payload: Payload,
}

impl Message {
    pub(super) fn arrived(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond(self.internal_date?).ok()
    }

    pub(super) fn has_label(&self, ids: &[&str]) -> bool {
        self.label_ids.iter().any(|id| ids.contains(&id.as_str()))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Payload {
    pub headers: Vec<Header>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Header {
    pub name: String,
    pub value: String,
}

#[derive(Deserialize)]
pub(super) struct Listed {
    pub id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SearchReply {
    messages: Option<Vec<Listed>>,
    next_page_token: Option<String>,
}

impl From<SearchReply> for Page {
    fn from(reply: SearchReply) -> Self {
        let ids = reply.messages.into_iter().flatten().map(|message| message.id).collect();
        Self { ids, next: reply.next_page_token, ..Self::default() }
    }
}

/// A mailbox always has labels, so a reply without them is not understood.
#[derive(Deserialize)]
pub(super) struct LabelsReply {
    labels: Vec<Label>,
}

#[derive(Deserialize)]
struct Label {
    id: String,
    name: String,
}

impl From<LabelsReply> for Labels {
    fn from(reply: LabelsReply) -> Self {
        reply.labels.into_iter().map(|label| (label.id, label.name)).collect()
    }
}

/// Google writes 64-bit numbers as strings.
pub(super) fn number<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: std::str::FromStr<Err = std::num::ParseIntError>,
{
    String::deserialize(deserializer)?.parse().map(Some).map_err(D::Error::custom)
}

/// Parses a reply from `who`. An error says where it went wrong, and quotes no mail.
pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8], who: &str) -> Result<T, SourceError> {
    if json.len() >= REPLY_BYTES {
        return Err(SourceError::Retry(format!("{who} sent over {} MiB", REPLY_BYTES >> 20)));
    }
    serde_json::from_slice(json).map_err(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        SourceError::Retry(format!("{who} sent a reply that is not the expected JSON, at {place}"))
    })
}
