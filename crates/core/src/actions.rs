//! What a source can do in its owner's name, and what the owner permits.
//!
//! A source only addresses and performs. Whether and when it does is the engine's to decide.

use std::fmt;

use async_trait::async_trait;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Metadata, OneOrMany, SourceError};

/// Each is a key under `actions`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Draft,
    Reply,
    Send,
    Mark,
}

impl Action {
    pub const ALL: [Self; 4] = [Self::Draft, Self::Reply, Self::Send, Self::Mark];
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Leave {
    #[default]
    Off,
    Ask,
    Allow,
}

/// What agents may do through the source: each off, ask or allow.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permits {
    draft: Leave,
    reply: Leave,
    send: Leave,
    mark: Leave,
    /// Patterns for those who may be written to unasked, besides those whom you have written to.
    pub recipients: OneOrMany<String>,
    /// How many of each are done unasked in an hour.
    max_per_hour: Caps,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Caps {
    draft: u32,
    reply: u32,
    send: u32,
    mark: u32,
}

impl Default for Caps {
    fn default() -> Self {
        Self { draft: 60, reply: 20, send: 10, mark: 200 }
    }
}

impl Permits {
    pub fn leave(&self, action: Action) -> Leave {
        [self.draft, self.reply, self.send, self.mark][action as usize]
    }

    pub fn is_on(&self, action: Action) -> bool {
        self.leave(action) != Leave::Off
    }

    /// Whether anything may leave.
    pub fn sends(&self) -> bool {
        self.is_on(Action::Reply) || self.is_on(Action::Send)
    }

    pub fn cap(&self, action: Action) -> u32 {
        let Caps { draft, reply, send, mark } = self.max_per_hour;
        [draft, reply, send, mark][action as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Archived,
    Read,
    Unread,
    Flagged,
    Trash,
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The stored message that an action is about.
#[derive(Debug, Clone, Default)]
pub struct Original {
    pub id: String,
    pub handle: String,
    pub thread: String,
    pub metadata: Metadata,
    /// Its words, as an agent may read them.
    pub body: String,
    pub raw: Vec<u8>,
    /// When it was written, in the owner's zone.
    pub date: String,
}

impl Original {
    /// A text in its metadata, or nothing.
    pub fn fact(&self, key: &str) -> &str {
        self.metadata.get(key).and_then(|it| it.as_str()).unwrap_or_default()
    }
}

/// A text with all that decides who gets it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Letter {
    pub from: String,
    /// Addresses, or else the conversation as `actions.recipients` names it.
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub subject: String,
    pub text: String,
    /// What follows the text.
    pub quote: String,
    /// How the source finds the conversation.
    pub place: String,
    /// The ids of the mails that it follows, of which it answers the last.
    pub references: Vec<String>,
}

/// What a source needs to find a message again, and to be sure that it is the same.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub id: String,
    pub handle: String,
    pub message_id: String,
}

/// It is stored, so its names never change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Deed {
    Draft(Letter),
    Send(Letter),
    Mark(Target, Mark),
    /// Undoes a mark, by what the source has said of it.
    Restore(Target, String),
}

impl Deed {
    pub fn letter(&self) -> Option<&Letter> {
        match self {
            Self::Draft(letter) | Self::Send(letter) => Some(letter),
            Self::Mark(..) | Self::Restore(..) => None,
        }
    }
}

/// One step of a deed. Each is done at most once.
pub struct Step<'a> {
    pub deed: &'a Deed,
    /// From 0.
    pub number: usize,
    /// Random, and the same for every step and try of one deed.
    pub token: &'a str,
    pub decided_at: Timestamp,
}

/// Stands before the point from which a step may have had its effect.
#[async_trait]
pub trait Threshold: Send + Sync {
    /// Returns once it is durable that the step has begun. After an error it must not go on.
    async fn cross(&self) -> Result<(), Undone>;

    /// What would undo the step, given before crossing so that a crash does not lose it. The first stands.
    async fn keep_undo(&self, undo: String);
}

/// Why a step has not been done, by what happens next.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Undone {
    /// Nothing has happened, and trying again would not help.
    Refused(String),
    /// Nothing has happened yet. If an HTTP request was left without a clear answer, the engine knows better.
    Later(SourceError),
    /// It may have happened.
    Unknown(String),
}

impl From<SourceError> for Undone {
    fn from(error: SourceError) -> Self {
        Self::Later(error)
    }
}

#[async_trait]
pub trait Actions: Send + Sync {
    fn offers(&self) -> &'static [Action];

    /// Addresses an answer, from the message alone. `all` takes in everyone who had that.
    fn answer(&self, original: &Original, all: bool) -> Result<Letter, String>;

    /// Addresses a letter that answers nothing.
    fn address(&self, _to: &[String], _subject: &str) -> Result<Letter, String> {
        Err("it can only answer; give a seq".into())
    }

    /// Everyone whom it would reach.
    fn recipients(&self, letter: &Letter) -> Vec<String> {
        [&*letter.to, &*letter.cc].concat()
    }

    /// How many steps it takes, or why it cannot be done.
    fn steps(&self, _deed: &Deed) -> Result<usize, String> {
        Ok(1)
    }

    /// Whether a step only tidies up, so that its deed is done without it.
    fn is_afterwork(&self, _step: &Step<'_>) -> bool {
        false
    }

    /// Crosses the threshold as late as it can.
    async fn perform(&self, step: &Step<'_>, threshold: &dyn Threshold) -> Result<(), Undone>;

    /// Looks upstream for a step that was begun. `None` if that cannot tell.
    async fn was_done(&self, _step: &Step<'_>) -> Result<Option<bool>, SourceError> {
        Ok(None)
    }

    /// Tries the access that the permitted actions need, and changes nothing.
    async fn check(&self) -> Result<(), SourceError> {
        Ok(())
    }
}
