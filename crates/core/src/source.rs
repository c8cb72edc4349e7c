//! The ways in which records arrive: fetched from a [`Source`], heard by a [`Stream`], or posted to
//! a [`Receiver`].
//!
//! None touches the store or the guardrail. Each hands over a [`Batch`], all of which becomes
//! durable together or not at all.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Metadata, Record};

/// Records, and the position upstream that they bring the source to.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    /// Oldest first. Repeats are harmless: an unchanged record is skipped.
    pub records: Vec<Record>,

    /// Whether they are from before the source was set up, and count as read. Such batches come first.
    pub is_history: bool,
    /// What rules have kept out on the way here, for the run log and the drop hook.
    pub dropped: Vec<Dropped>,
    /// The records that their authors have deleted, each by its id or its essence. They are erased.
    pub deleted: Vec<String>,
    /// Changes to what the source remembers, applied in order.
    pub notes: Vec<Note>,
    /// Opaque to all but the source. `None` leaves the stored cursor as it is.
    pub cursor: Option<String>,
    /// Whether another fetch would return more right now. The cursor must have moved if so.
    pub has_more: bool,
    /// How many items still wait after this batch, if known. It sizes the progress bar.
    pub remaining: Option<u64>,
    /// Losses that the source could not prevent, each as a sentence for the owner.
    pub gaps: Vec<String>,
    /// Why each item was passed over that became no record, as words that can follow a number.
    pub skipped: Vec<&'static str>,
    /// What cut this batch short. The batch is committed, and then the run fails with this.
    pub failure: Option<SourceError>,
}

/// A record that a rule has kept out, without its content.
#[derive(Debug, Clone, PartialEq)]
pub struct Dropped {
    pub record: Record,
    /// The rule's field.
    pub field: String,
}

/// Something that a source remembers beside its cursor, and that no agent sees.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// At most [`NAME_BYTES`](crate::limits::NAME_BYTES) long.
    pub key: String,
    pub value: String,
    /// How long it can be recalled.
    pub keep_for: Duration,
}

impl Note {
    pub const FOR_GOOD: Duration = Duration::from_hours(100 * 365 * 24);

    pub fn new(key: impl Into<String>, value: impl Into<String>, keep_for: Duration) -> Self {
        Self { key: key.into(), value: value.into(), keep_for }
    }

    pub fn forget(key: impl Into<String>) -> Self {
        Self::new(key, "", Duration::ZERO)
    }
}

/// Why a source could not go on, by what has to happen next. The text never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceError {
    /// May pass by itself, so it is tried again with backoff.
    #[error("{0}")]
    Retry(String),
    /// Upstream asked to be left alone for a while.
    #[error("{cause}; waiting {} s as asked", wait.as_secs())]
    Wait { cause: String, wait: Duration },
    /// Will not pass until a person acts: a refused login, a missing mailbox, a bad certificate.
    #[error("{cause}; {remedy}")]
    Fix { cause: String, remedy: String },
}

/// What a run that stores nothing has found.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rehearsal {
    /// Some recent ones, on which to try the rules.
    pub records: Vec<Record>,
    /// What works, but should not be left so.
    pub warnings: Vec<String>,
    /// What the owner could set, and need not.
    pub hints: Vec<String>,
}

impl Rehearsal {
    pub const RECORDS: usize = 5;
}

impl TryFrom<Batch> for Rehearsal {
    type Error = SourceError;

    fn try_from(Batch { records, gaps, failure, .. }: Batch) -> Result<Self, SourceError> {
        failure.map_or(Ok(Self { records, warnings: gaps, hints: Vec::new() }), Err)
    }
}

/// Something that is asked for what is new.
#[async_trait]
pub trait Source: Send + Sync {
    /// Returns up to `limit` records after `cursor`, which is `None` on the very first run.
    ///
    /// The same cursor may be asked for again after a crash, and must then miss nothing.
    /// Every wait on the outside needs a deadline.
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError>;

    /// Fetches one record again, by its [handle](Record::handle). `None` if it is not to be had.
    async fn fetch_again(&self, _handle: &str) -> Result<Option<Record>, SourceError> {
        Ok(None)
    }

    /// Whether [`Source::review`] has anything to say.
    fn reviews(&self) -> bool {
        false
    }

    /// Is asked after the last fetch of a run how stored records stand now, by their handles. It gives
    /// the keys of their metadata that may have changed, which makes no news. Null removes one.
    async fn review(
        &self,
        _handles: Vec<String>,
    ) -> Result<BTreeMap<String, Metadata>, SourceError> {
        Ok(BTreeMap::new())
    }

    /// Ends a run of fetches, however it went. A connection kept between them is closed here.
    async fn close(&self) {}

    /// Goes through a run from this cursor, of which nothing is stored. It fails where a run would.
    async fn rehearse(&self, cursor: Option<&str>) -> Result<Rehearsal, SourceError> {
        let outcome = self.fetch(cursor, Rehearsal::RECORDS).await;
        self.close().await;
        outcome?.try_into()
    }

    /// Says what is wrong with a cursor that an operator wants to set.
    fn validate_cursor(&self, _cursor: &str) -> Result<(), String> {
        Ok(())
    }
}

/// Something that holds a connection and hears of what is new.
#[async_trait]
pub trait Stream: Send + Sync {
    /// Connects, resumes after `cursor`, and feeds `sink` for as long as the connection lasts.
    ///
    /// The host calls it again when it returns: at once after `Ok`, with backoff after an error.
    /// It is stopped by dropping the future, at any `await`.
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError>;

    /// Tries the address and the credentials without collecting anything or disturbing a
    /// connection that runs elsewhere. Returns a warning for each thing that works but should not
    /// be left so.
    async fn check(&self) -> Result<Vec<String>, SourceError> {
        Ok(Vec::new())
    }
}

/// Fetches the files that a source's records only name.
#[async_trait]
pub trait Files: Send + Sync {
    /// Takes a [part's handle](crate::Part::handle).
    async fn fetch(&self, handle: &str) -> Result<Vec<u8>, Unfetched>;
}

/// Why a file is not there, as a clause about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unfetched {
    /// Asking again would not help.
    ForGood(String),
    ForNow(String),
}

/// Something that upstream posts to, at `/hooks/NAME`. It checks the sender by itself.
#[async_trait]
pub trait Receiver: Send + Sync {
    /// A longer body is refused unread.
    fn max_bytes(&self) -> usize;

    /// Returns the plain text of a 200. It runs on any node, many at a time, so its batches carry
    /// no cursor.
    async fn receive(&self, posted: &Posted, sink: &dyn Sink) -> Result<String, Refusal>;
}

/// One request. It has no `Debug`, since its headers may be secrets.
#[derive(Clone, Default)]
pub struct Posted {
    /// With their names in lower case.
    pub headers: Vec<(String, String)>,
    /// What follows the `?` of its address, which may be a secret.
    pub query: String,
    pub body: Vec<u8>,
}

impl Posted {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }
}

/// Why a request was not taken, by what its sender does next. The sender sees the text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Sign it properly.
    #[error("{0}")]
    Unsigned(String),
    /// Send something else.
    #[error("{0}")]
    Malformed(String),
    /// Send it again later.
    #[error(transparent)]
    Later(#[from] SourceError),
}

/// How the go-between of a [relayed](crate::Adapter::is_relayed) source stands with upstream.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Beyond {
    pub has_credential: bool,
    /// Why it cannot collect with that.
    pub failure: Option<SourceError>,
}

/// Something that a source is meant to hear and does not, though it works otherwise. Agents are told
/// of it, so it holds ids and items of the config, and no outside text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shortfall {
    pub cause: String,
    pub remedy: String,
}

/// Where a stream or a receiver sends what it hears. After an error it must return, confirming
/// nothing.
#[async_trait]
pub trait Sink: Send + Sync {
    /// Returns once the batch is durable. Only then may upstream be told that it arrived.
    async fn commit(&self, batch: Batch) -> Result<(), SourceError>;

    /// The values of those of the source's notes that exist, by key.
    async fn recall(&self, keys: Vec<String>) -> Result<BTreeMap<String, String>, SourceError>;

    /// The first `limit` notes whose keys start with `prefix`.
    async fn recall_all(
        &self,
        prefix: &str,
        limit: usize,
    ) -> Result<BTreeMap<String, String>, SourceError>;

    /// Runs this source's [`Source`] half until it has no more. It serves streams that only hear
    /// that something is new, such as IMAP IDLE.
    async fn catch_up(&self) -> Result<(), SourceError>;

    /// Reports that upstream has just answered, which is what keeps a quiet stream healthy.
    async fn alive(&self) -> Result<(), SourceError>;

    /// Reports how things stand with a go-between that is connected. It holds until the next report,
    /// for as long as the stream stays [alive](Self::alive).
    async fn report(&self, _beyond: Beyond) -> Result<(), SourceError> {
        Ok(())
    }

    /// Reports all that the source does not hear now, in place of the last such report.
    async fn fall_short(&self, _shortfalls: Vec<Shortfall>) -> Result<(), SourceError> {
        Ok(())
    }
}
