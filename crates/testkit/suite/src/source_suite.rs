//! What every pull source must do. Implement [`Upstream`], and call [`source_suite!`] with it.
//!
//! [`source_suite!`]: crate::source_suite!

use std::{ops::Range, pin::pin, sync::Arc};

use async_trait::async_trait;
use tidings_core::{Source, SourceError};

use crate::Inbox;

const BATCH_SIZE: usize = 4;

/// A service that the suite can fill and break. Items are known by a marker in their content.
#[async_trait]
pub trait Upstream: Sized + Sync {
    /// Whether its source can fetch a record again by its handle.
    const FETCHES_AGAIN: bool = false;

    /// Starts with no items.
    async fn start() -> Self;

    /// A new instance of the source, as after a restart.
    fn source(&self) -> Arc<dyn Source>;

    /// Adds an item that is newer than all others.
    async fn add(&self, marker: &str);

    /// Adds an item that the source cannot make sense of.
    async fn add_bad(&self);

    /// Fails every request when it comes to this item.
    async fn fail_at(&self, marker: &str);

    /// Stops answering at this item, with the connection left open.
    async fn stall_at(&self, marker: &str);

    /// Returns once a request has stalled.
    async fn stalled(&self);

    /// Ends failures and stalls.
    async fn recover(&self);
}

/// Defines a test for each part of the suite.
#[macro_export]
macro_rules! source_suite {
    ($upstream:ty) => {
        $crate::source_suite!($upstream:
            resumes_after_a_restart
            replays_a_batch_that_was_not_committed
            drains_a_backlog_oldest_first
            loses_nothing_to_a_failure_mid_batch
            passes_a_bad_item
            fetches_a_record_again_if_it_can
            gives_up_on_a_stall
        );
    };
    ($upstream:ty: $($case:ident)+) => {$(
        #[tokio::test]
        async fn $case() {
            $crate::source_suite::$case::<$upstream>().await;
        }
    )+};
}

/// Every part, one after the other.
pub async fn all<U: Upstream>() {
    resumes_after_a_restart::<U>().await;
    replays_a_batch_that_was_not_committed::<U>().await;
    drains_a_backlog_oldest_first::<U>().await;
    loses_nothing_to_a_failure_mid_batch::<U>().await;
    passes_a_bad_item::<U>().await;
    fetches_a_record_again_if_it_can::<U>().await;
    gives_up_on_a_stall::<U>().await;
}

pub async fn resumes_after_a_restart<U: Upstream>() {
    let (upstream, inbox) = begin::<U>(0..2).await;
    inbox.sync().await.unwrap();
    add(&upstream, 2..5).await;
    inbox.restart(upstream.source()).await;
    assert_eq!(inbox.sync().await.unwrap().len(), 3);
    assert_eq!(inbox.sync().await.unwrap(), []);
    assert_holds(&inbox, 0..5);
}

pub async fn replays_a_batch_that_was_not_committed<U: Upstream>() {
    let (upstream, inbox) = begin::<U>(0..6).await;
    let (source, cursor) = (upstream.source(), inbox.contents().cursor);
    let lost = source.fetch(cursor.as_deref(), BATCH_SIZE).await.unwrap().records;
    assert!(!lost.is_empty());
    // The same instance, which must go by the cursor and not by its memory.
    inbox.restart(source).await;
    assert_eq!(inbox.sync().await.unwrap()[..lost.len()], lost);
    assert_holds(&inbox, 0..6);
}

pub async fn drains_a_backlog_oldest_first<U: Upstream>() {
    let items = 0..BATCH_SIZE * 5 + 1;
    let (_upstream, inbox) = begin::<U>(items.clone()).await;
    inbox.sync().await.unwrap();
    assert_holds(&inbox, items);
}

pub async fn loses_nothing_to_a_failure_mid_batch<U: Upstream>() {
    let (upstream, inbox) = begin::<U>(0..10).await;
    upstream.fail_at(&marker(6)).await;
    inbox.sync().await.unwrap_err();
    upstream.recover().await;
    inbox.sync().await.unwrap();
    assert_holds(&inbox, 0..10);
}

pub async fn passes_a_bad_item<U: Upstream>() {
    let (upstream, inbox) = begin::<U>(0..1).await;
    upstream.add_bad().await;
    add(&upstream, 1..2).await;
    let records = inbox.sync().await.unwrap();
    assert!(records[0].content.contains(&marker(0)));
    assert!(records.last().unwrap().content.contains(&marker(1)));
    assert!(records.len() == 3 || !inbox.contents().gaps.is_empty(), "it vanished in silence");
    assert_eq!(inbox.sync().await.unwrap(), []);
}

pub async fn fetches_a_record_again_if_it_can<U: Upstream>() {
    let (upstream, inbox) = begin::<U>(0..3).await;
    let first = inbox.sync().await.unwrap().remove(1);
    let again = upstream.source().fetch_again(&first.handle.unwrap_or_default()).await.unwrap();
    let again = again.map(|again| (again.id, again.content));
    assert_eq!(again, U::FETCHES_AGAIN.then_some((first.id, first.content)));
}

pub async fn gives_up_on_a_stall<U: Upstream>() {
    let (upstream, inbox) = begin::<U>(0..3).await;
    upstream.stall_at(&marker(1)).await;
    let mut sync = pin!(inbox.sync());
    tokio::select! {
        outcome = &mut sync => panic!("the run ended before the stall: {outcome:?}"),
        () = upstream.stalled() => {}
    }
    assert!(matches!(skipping_time(sync).await, Err(SourceError::Retry(_))));
    upstream.recover().await;
    inbox.sync().await.unwrap();
    assert_holds(&inbox, 0..3);
}

/// Awaits something that only a timer can end, with Tokio's clock jumping to each timer in turn.
pub async fn skipping_time<T>(wait: impl Future<Output = T>) -> T {
    tokio::time::pause();
    let outcome = wait.await;
    tokio::time::resume();
    outcome
}

/// An inbox that has had its first run, and items that have come since.
async fn begin<U: Upstream>(items: Range<usize>) -> (U, Inbox) {
    let upstream = U::start().await;
    let inbox = Inbox::new(upstream.source(), BATCH_SIZE);
    assert_eq!(inbox.sync().await.unwrap(), []);
    add(&upstream, items).await;
    (upstream, inbox)
}

async fn add(upstream: &impl Upstream, items: Range<usize>) {
    for item in items {
        upstream.add(&marker(item)).await;
    }
}

pub(crate) fn marker(item: usize) -> String {
    format!("item{item:04}")
}

#[track_caller]
fn assert_holds(inbox: &Inbox, items: Range<usize>) {
    let records = inbox.contents().records;
    assert_eq!(records.len(), items.len());
    for (record, marker) in records.iter().zip(items.map(marker)) {
        assert!(record.content.contains(&marker), "{marker} is not in {:?}", record.content);
    }
}
