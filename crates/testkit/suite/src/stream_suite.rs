//! What every stream must do. Implement [`Upstream`], and call [`stream_suite!`] with it.
//!
//! It is the source suite, for sources that are not asked but connected.
//!
//! [`stream_suite!`]: crate::stream_suite!

use std::{ops::Range, pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_core::{SourceError, Stream};

use crate::{
    Contents, Inbox,
    source_suite::{marker, skipping_time},
};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_mins(1);

/// A service that the suite can fill and break. Items are known by a marker in their content.
#[async_trait]
pub trait Upstream: Sized + Sync {
    /// Starts with no items.
    async fn start() -> Self;

    /// A new instance of the stream, as after a restart.
    fn stream(&self) -> Arc<dyn Stream>;

    /// Adds an item that is newer than all others, whether or not anyone is connected.
    async fn add(&self, marker: &str);

    /// Adds an item that the stream cannot make sense of.
    async fn add_bad(&self);

    /// Drops every connection without a word.
    async fn cut(&self);

    /// Stops answering, with the connections left open. Returns once only a timer can help.
    async fn stall(&self);

    /// Answers again.
    async fn recover(&self);
}

/// Defines a test for each part of the suite.
#[macro_export]
macro_rules! stream_suite {
    ($upstream:ty) => {
        $crate::stream_suite!($upstream:
            resumes_after_a_restart
            confirms_nothing_that_was_not_committed
            loses_nothing_to_a_cut_connection
            passes_a_bad_item
            gives_up_on_a_stall
        );
    };
    ($upstream:ty: $($case:ident)+) => {$(
        #[tokio::test]
        async fn $case() {
            $crate::stream_suite::$case::<$upstream>().await;
        }
    )+};
}

/// Every part, one after the other.
pub async fn all<U: Upstream>() {
    resumes_after_a_restart::<U>().await;
    confirms_nothing_that_was_not_committed::<U>().await;
    loses_nothing_to_a_cut_connection::<U>().await;
    passes_a_bad_item::<U>().await;
    gives_up_on_a_stall::<U>().await;
}

pub async fn resumes_after_a_restart<U: Upstream>() {
    let (upstream, inbox) = (U::start().await, Inbox::default());
    hosting(&*upstream.stream(), &inbox, begin(&upstream, &inbox)).await;
    add(&upstream, 2..25).await;
    hosting(&*upstream.stream(), &inbox, arrival(&inbox, 25)).await;
    assert_holds(&inbox, 25);
}

pub async fn confirms_nothing_that_was_not_committed<U: Upstream>() {
    let (upstream, inbox) = (U::start().await, Inbox::default());
    let stream = upstream.stream();
    let refused = async {
        begin(&upstream, &inbox).await;
        inbox.set_refusing(true);
        add(&upstream, 2..5).await;
        inbox.until(|contents| contents.refusals > 0).await;
    };
    hosting(&*stream, &inbox, refused).await;
    inbox.set_refusing(false);
    // The same instance, which must go by the cursor and not by its memory.
    hosting(&*stream, &inbox, arrival(&inbox, 5)).await;
    assert_holds(&inbox, 5);
}

pub async fn loses_nothing_to_a_cut_connection<U: Upstream>() {
    let (upstream, inbox) = (U::start().await, Inbox::default());
    let cut = async {
        begin(&upstream, &inbox).await;
        add(&upstream, 2..6).await;
        upstream.cut().await;
        add(&upstream, 6..10).await;
        arrival(&inbox, 10).await;
    };
    hosting(&*upstream.stream(), &inbox, cut).await;
    assert_holds(&inbox, 10);
}

pub async fn passes_a_bad_item<U: Upstream>() {
    let (upstream, inbox) = (U::start().await, Inbox::default());
    let passed = async {
        begin(&upstream, &inbox).await;
        upstream.add_bad().await;
        add(&upstream, 2..3).await;
        arrival(&inbox, 3).await;
    };
    hosting(&*upstream.stream(), &inbox, passed).await;
    assert_holds(&inbox, 3);
}

pub async fn gives_up_on_a_stall<U: Upstream>() {
    let (upstream, inbox) = (U::start().await, Inbox::default());
    let stream = upstream.stream();
    {
        let mut run = pin!(stream.run(None, &inbox));
        tokio::select! {
            outcome = &mut run => panic!("the run ended before the stall: {outcome:?}"),
            () = async { begin(&upstream, &inbox).await; upstream.stall().await } => {}
        }
        assert!(matches!(skipping_time(run).await, Err(SourceError::Retry(_))));
    }
    upstream.recover().await;
    add(&upstream, 2..4).await;
    hosting(&*stream, &inbox, arrival(&inbox, 4)).await;
    assert_holds(&inbox, 4);
}

/// Keeps a stream connected, as the daemon would but with no backoff, until `scene` returns.
pub async fn hosting<T>(stream: &dyn Stream, inbox: &Inbox, scene: impl Future<Output = T>) -> T {
    let mut last = Ok(());
    let host = async {
        loop {
            last = stream.run(inbox.contents().cursor.as_deref(), inbox).await;
            tokio::task::yield_now().await;
        }
    };
    // On the real clock, which a scene that skips time does not move.
    let (_waiting, over) = std::sync::mpsc::channel::<()>();
    let (impatient, out_of_patience) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || impatient.send(over.recv_timeout(PATIENCE)));
    let outcome = tokio::select! {
        outcome = scene => Some(outcome),
        () = host => None,
        _ = out_of_patience => None,
    };
    outcome.unwrap_or_else(|| panic!("the scene did not end; the last run gave {last:?}"))
}

/// Waits for the first connection, and sends two items over it.
async fn begin(upstream: &impl Upstream, inbox: &Inbox) {
    inbox.until(|contents| contents.signs_of_life > 0).await;
    add(upstream, 0..2).await;
    arrival(inbox, 2).await;
}

async fn add(upstream: &impl Upstream, items: Range<usize>) {
    for item in items {
        upstream.add(&marker(item)).await;
    }
}

async fn arrival(inbox: &Inbox, items: usize) {
    inbox.until(|contents| (0..items).all(|item| copies(contents, item) > 0)).await;
}

fn copies(contents: &Contents, item: usize) -> usize {
    contents.records.iter().filter(|record| record.content.contains(&marker(item))).count()
}

#[track_caller]
fn assert_holds(inbox: &Inbox, items: usize) {
    let contents = inbox.contents();
    assert_eq!((0..items).map(|item| copies(&contents, item)).collect::<Vec<_>>(), vec![1; items]);
    assert_eq!(contents.revisions, [], "a replay must not look like a change");
}
