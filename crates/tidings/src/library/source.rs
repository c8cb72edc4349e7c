use std::sync::Arc;

use async_trait::async_trait;
use tidings_core::SourceError;

use super::notification::Batch;

/// Something that is asked for what is new.
pub trait Source: Send + Sync + 'static {
    /// Returns up to `limit` notifications after `cursor`, which is `None` on the very first run.
    ///
    /// The same cursor may be asked for again after a crash, and must then miss nothing. Give every
    /// wait on the outside a deadline.
    fn fetch(
        &self,
        cursor: Option<&str>,
        limit: usize,
    ) -> impl Future<Output = Result<Batch, SourceError>> + Send;
}

/// Something that holds a connection and hears of what is new.
pub trait Stream: Send + Sync + 'static {
    /// Connects, resumes after `cursor`, and feeds `sink` for as long as the connection lasts.
    ///
    /// It is called again when it returns: at once after `Ok`, and with backoff after an error. A pause
    /// or a stop drops the future.
    fn run(
        &self,
        cursor: Option<&str>,
        sink: Sink<'_>,
    ) -> impl Future<Output = Result<(), SourceError>> + Send;
}

/// Where a [`Stream`] sends what it hears. After an error the stream must return, confirming nothing.
#[derive(Clone, Copy)]
pub struct Sink<'a>(&'a dyn tidings_core::Sink);

impl Sink<'_> {
    /// Returns once the batch is durable. Only then may upstream be told that it has arrived.
    pub async fn commit(&self, Batch(batch): Batch) -> Result<(), SourceError> {
        self.0.commit(batch).await
    }

    /// Says that upstream has just answered. Call it on connecting, and every few minutes while it is
    /// quiet, or the source counts as overdue.
    pub async fn alive(&self) -> Result<(), SourceError> {
        self.0.alive().await
    }
}

/// Fits a program's own source to the engine's contract.
pub(super) struct Own<T>(pub(super) Arc<T>);

#[async_trait]
impl<T: Source> tidings_core::Source for Own<T> {
    async fn fetch(
        &self,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<tidings_core::Batch, SourceError> {
        self.0.fetch(cursor, limit).await.map(|Batch(batch)| batch)
    }
}

#[async_trait]
impl<T: Stream> tidings_core::Stream for Own<T> {
    async fn run(
        &self,
        cursor: Option<&str>,
        sink: &dyn tidings_core::Sink,
    ) -> Result<(), SourceError> {
        self.0.run(cursor, Sink(sink)).await
    }
}
