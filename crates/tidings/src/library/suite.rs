//! The tests that every built-in source passes, for a source of your own. It needs the feature `suite`.
//!
//! Describe a stand-in for your service, and call [`check_source`] or [`check_stream`] from a
//! `#[tokio::test]`. They panic at the first failure. To wait out a stall they pause Tokio's clock, so
//! the test must have the default, single-threaded runtime, and the source's deadlines must be Tokio's.
//!
//! Each item that the suite adds is known by a marker, which has to be in its notification's content.

use std::sync::Arc;

use async_trait::async_trait;
use tidings_suite::{source_suite, stream_suite};

use super::source::{Own, Source, Stream};

/// A service that the suite can fill and break.
pub trait Upstream: Sized + Send + Sync {
    /// Starts with no items.
    fn start() -> impl Future<Output = Self> + Send;

    /// Adds an item that is newer than all others.
    fn add(&self, marker: &str) -> impl Future<Output = ()> + Send;

    /// Adds an item that the source cannot make sense of. It has to report a gap, or stand in for it.
    fn add_bad(&self) -> impl Future<Output = ()> + Send;

    /// Ends failures and stalls.
    fn recover(&self) -> impl Future<Output = ()> + Send;
}

/// The service of a [`Source`].
pub trait SourceUpstream: Upstream {
    /// The source under test.
    type Source: Source;

    /// A new instance of it, as after a restart.
    fn source(&self) -> Self::Source;

    /// Fails every request when it comes to this item.
    fn fail_at(&self, marker: &str) -> impl Future<Output = ()> + Send;

    /// Stops answering at this item.
    fn stall_at(&self, marker: &str) -> impl Future<Output = ()> + Send;

    /// Returns once a request has stalled.
    fn stalled(&self) -> impl Future<Output = ()> + Send;
}

/// The service of a [`Stream`].
pub trait StreamUpstream: Upstream {
    /// The stream under test.
    type Stream: Stream;

    /// A new instance of it, as after a restart.
    fn stream(&self) -> Self::Stream;

    /// Drops every connection without a word.
    fn cut(&self) -> impl Future<Output = ()> + Send;

    /// Stops answering, with the connections left open. Returns once only a timer can help.
    fn stall(&self) -> impl Future<Output = ()> + Send;
}

/// Checks that a source resumes, replays, drains a backlog in order, loses nothing to a failure,
/// passes a bad item, and gives up on a stall.
pub async fn check_source<U: SourceUpstream>() {
    source_suite::all::<Fitted<U>>().await;
}

/// Checks that a stream resumes, confirms nothing that was not committed, loses nothing to a cut
/// connection, passes a bad item, and gives up on a stall.
pub async fn check_stream<U: StreamUpstream>() {
    stream_suite::all::<Fitted<U>>().await;
}

struct Fitted<U>(U);

#[async_trait]
impl<U: SourceUpstream> source_suite::Upstream for Fitted<U> {
    async fn start() -> Self {
        Self(U::start().await)
    }

    fn source(&self) -> Arc<dyn tidings_core::Source> {
        Arc::new(Own(Arc::new(self.0.source())))
    }

    async fn add(&self, marker: &str) {
        self.0.add(marker).await;
    }

    async fn add_bad(&self) {
        self.0.add_bad().await;
    }

    async fn fail_at(&self, marker: &str) {
        self.0.fail_at(marker).await;
    }

    async fn stall_at(&self, marker: &str) {
        self.0.stall_at(marker).await;
    }

    async fn stalled(&self) {
        self.0.stalled().await;
    }

    async fn recover(&self) {
        self.0.recover().await;
    }
}

#[async_trait]
impl<U: StreamUpstream> stream_suite::Upstream for Fitted<U> {
    async fn start() -> Self {
        Self(U::start().await)
    }

    fn stream(&self) -> Arc<dyn tidings_core::Stream> {
        Arc::new(Own(Arc::new(self.0.stream())))
    }

    async fn add(&self, marker: &str) {
        self.0.add(marker).await;
    }

    async fn add_bad(&self) {
        self.0.add_bad().await;
    }

    async fn cut(&self) {
        self.0.cut().await;
    }

    async fn stall(&self) {
        self.0.stall().await;
    }

    async fn recover(&self) {
        self.0.recover().await;
    }
}
