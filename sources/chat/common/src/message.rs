//! A message from any chat, and the record that it becomes.

use std::fmt;

use jiff::Timestamp;
use tidings_core::{
    Metadata, Part, Record,
    chat::{PLACE_KEY, SENDER_KEY},
    text::{excerpt, one_line},
};

use crate::Citation;

pub(crate) const CONVERSATION_ID_KEY: &str = "conversation_id";
pub(crate) const CONVERSATION_TITLE_KEY: &str = "conversation_title";
pub(crate) const SENDER_ID_KEY: &str = "sender_id";
const EXCERPT_CHARS: usize = 80;

/// What a transport has heard. One without its three ids is malformed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    pub kind: Kind,
    /// Unique within the conversation. An edit has the id of its original.
    pub id: String,
    pub conversation: Party,
    pub sender: Party,
    /// Whether the conversation is a direct or group DM, or may be one.
    pub is_direct: bool,
    /// Whether it speaks to the bot by the transport's own test, active threads aside.
    pub is_addressed: bool,
    /// The thread that it continues or would open, unique across conversations. With `None`,
    /// accepting it makes no thread active.
    pub thread: Option<String>,
    /// Since when that thread has been active. [`Router::recall_thread`](crate::Router::recall_thread) sets it.
    pub active_since: Option<Timestamp>,
    /// Where an answer belongs, as the transport's [`Voice`](tidings_core::chat::Voice) takes it.
    pub place: String,
    pub text: String,
    /// Its words as they were sent, if names have been filled into the text since.
    pub markup: Option<String>,
    pub cited: Vec<Citation>,
    pub attachments: Vec<Attachment>,
    /// Those of them that are files.
    pub parts: Vec<Part>,
    pub written_at: Timestamp,
    /// Only a message that has this can revise a stored one.
    pub edited_at: Option<Timestamp>,
    /// The transport's own keys, such as the id of the message that it replies to.
    pub metadata: Metadata,
}

/// What a message is. Only a person's or another bot's is ever routed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Person,
    /// Written by this very bot.
    Own,
    /// Written by another bot, an app or a webhook. It never takes the live route.
    Bot,
    /// A join, a new topic and the like.
    Service,
    /// A `/pair` command, which may hold a secret.
    Pairing,
}

/// A conversation or a sender.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Party {
    pub id: String,
    /// Other ids by which a list may name it: a thread's channel, or a group's id before an upgrade.
    pub other_ids: Vec<String>,
    /// What records call it. The id stands in for a blank.
    pub title: String,
    pub names: Names,
}

/// The names that lists are matched against.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Names {
    #[default]
    NotLookedUp,
    /// The service will not tell. No name grants then, and every name denies.
    Withheld,
    Known {
        /// Names that the service keeps unique within a workspace. They grant and deny.
        assigned: Vec<String>,
        /// Names that anyone can take. They only deny.
        chosen: Vec<String>,
    },
}

impl Party {
    /// One of which only the id is known so far.
    pub fn new(id: impl ToString) -> Self {
        Self { id: id.to_string(), ..Self::default() }
    }

    /// One whose names are all its own choice. The first that is not blank is its title.
    pub fn calling_itself(id: impl ToString, names: impl IntoIterator<Item = String>) -> Self {
        let chosen: Vec<String> = names.into_iter().filter(|name| !name.is_empty()).collect();
        Self {
            title: chosen.first().cloned().unwrap_or_default(),
            names: Names::Known { assigned: Vec::new(), chosen },
            ..Self::new(id)
        }
    }

    pub(crate) fn shown(&self) -> String {
        Some(one_line(&self.title)).filter(|title| !title.is_empty()).unwrap_or(self.id.clone())
    }
}

/// How the content names an upload.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Attachment {
    /// With its name.
    File(String),
    Photo,
    /// With its emoji or name.
    Sticker(String),
    /// Another kind, such as `Voice message`.
    Other(String),
}

impl fmt::Display for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = match self {
            Self::File(name) => ("File", one_line(name)),
            Self::Photo => ("Photo", String::new()),
            Self::Sticker(name) => ("Sticker", one_line(name)),
            Self::Other(kind) => (kind.as_str(), String::new()),
        };
        if name.is_empty() { write!(f, "[{kind}]") } else { write!(f, "[{kind}: {name}]") }
    }
}

/// The metadata of every chat's records.
pub(crate) const KEYS: [&str; 6] = [
    CONVERSATION_ID_KEY,
    CONVERSATION_TITLE_KEY,
    SENDER_ID_KEY,
    SENDER_KEY,
    "message_id",
    PLACE_KEY,
];

impl Message {
    pub fn into_record(self, record_type: &str) -> Record {
        let mut lines: Vec<String> = self.attachments.iter().map(Attachment::to_string).collect();
        let gist = self.markup.unwrap_or_else(|| {
            let forwards = self.cited.iter().filter(|it| it.is_forward).flat_map(|it| &it.text);
            forwards.fold(self.text.clone(), |words, more| words + "\n" + more)
        });
        lines.extend(Some(self.text).filter(|text| !text.trim().is_empty()));
        lines.extend(self.cited.iter().map(Citation::to_string));
        let content = lines.join("\n");
        let (title, name) = (self.conversation.shown(), self.sender.shown());
        let summary = format!("[{title}] {name}: {}", excerpt(&content, EXCERPT_CHARS));
        let id = record_id(&self.conversation.id, &self.id);
        let (thread, handle) =
            (self.place.clone(), format!("{} {}", self.conversation.id, self.id));
        let values = [self.conversation.id, title, self.sender.id, name, self.id, self.place];
        let common =
            KEYS.into_iter().zip(values).map(|(key, value)| (key.to_owned(), value.into()));
        Record {
            record_type: record_type.into(),
            summary,
            timestamp: Some(self.written_at),
            metadata: common.chain(self.metadata).collect(),
            thread: Some(thread),
            handle: Some(handle),
            parts: self.parts,
            is_overheard: !self.is_direct,
            gist: Some(gist),
            // So a repeat is no news though a name has changed, and never undoes an edit.
            immutable: self.edited_at.is_none(),
            version: Some(self.edited_at.map_or(0, |at| at.as_microsecond()).to_string()),
            ..Record::new(id, content)
        }
    }
}

pub fn record_id(conversation: impl std::fmt::Display, message: impl std::fmt::Display) -> String {
    format!("{conversation}:{message}")
}
