//! The two ways in which records arrive: fetched from a [`Source`], or sent by a [`Stream`].
//!
//! Neither touches the store or the guardrail. Both hand over a [`Batch`], whose records and
//! cursor become durable together or not at all.

use std::time::Duration;

use async_trait::async_trait;

use crate::Record;

/// Records, and the position upstream that they bring the source to.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    /// Oldest first. Repeats are harmless: an unchanged record is skipped.
    pub records: Vec<Record>,
    /// Opaque to all but the source. `None` leaves the stored cursor as it is.
    pub cursor: Option<String>,
    /// Whether another fetch would return more right now. The cursor must have moved if so.
    pub has_more: bool,
    /// How many items still wait after this batch, if known. It sizes the progress bar.
    pub remaining: Option<u64>,
    /// Losses that the source could not prevent, each as a sentence for the owner.
    pub gaps: Vec<String>,
    /// What cut this batch short. The batch is committed, and then the run fails with this.
    pub failure: Option<SourceError>,
}

/// Why a source could not go on, by what has to happen next. The text never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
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

/// Something that is asked for what is new.
#[async_trait]
pub trait Source: Send + Sync {
    /// Returns up to `limit` records after `cursor`, which is `None` on the very first run.
    ///
    /// The same cursor may be asked for again after a crash, and must then miss nothing.
    /// Every wait on the outside needs a deadline.
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError>;

    /// Ends a run of fetches, however it went. A connection kept between them is closed here.
    async fn close(&self) {}

    /// Tries the address and the credentials without collecting anything.
    async fn check(&self) -> Result<(), SourceError> {
        let outcome = self.fetch(None, 1).await;
        self.close().await;
        outcome?.failure.map_or(Ok(()), Err)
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
}

/// Where a stream sends what it hears. After an error the stream must return, confirming nothing.
#[async_trait]
pub trait Sink: Send + Sync {
    /// Returns once the batch is durable. Only then may upstream be told that it arrived.
    async fn commit(&self, batch: Batch) -> Result<(), SourceError>;

    /// Runs this source's [`Source`] half until it has no more. It serves streams that only hear
    /// that something is new, such as IMAP IDLE.
    async fn catch_up(&self) -> Result<(), SourceError>;

    /// Reports that upstream has just answered, which is what keeps a quiet stream healthy.
    async fn alive(&self) -> Result<(), SourceError>;
}
