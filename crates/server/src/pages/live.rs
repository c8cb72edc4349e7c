//! Tells an open page when to look again. The events carry nothing.

use std::{convert::Infallible, time::Duration};

use axum::response::{IntoResponse, Response, Sse, sse::Event};
use futures::{StreamExt, stream};
use tidings_ops::op::Nothing;

use super::visit::Visit;
use crate::http::error::Result;

/// Health, job runs and the time itself change without a word from the store.
const AT_THE_LATEST: Duration = Duration::from_secs(10);
const AT_THE_SOONEST: Duration = Duration::from_millis(500);

pub(super) async fn follow(visit: Visit, _: Nothing) -> Result<Response> {
    let watch = visit.inbox.watch();
    let changes = stream::unfold(watch, async |mut watch| {
        tokio::time::sleep(AT_THE_SOONEST).await;
        tokio::select! {
            () = watch.changed() => {}
            () = tokio::time::sleep(AT_THE_LATEST) => {}
        }
        Some(((), watch))
    });
    // The first is for whatever happened between the page and this request.
    let events = stream::iter([()])
        .chain(changes)
        .map(|()| Ok::<_, Infallible>(Event::default().data("look")));
    let events = Sse::new(events.take_until(visit.app.stopping.clone().cancelled_owned()));
    // Or nginx keeps the events until it has a buffer full.
    Ok(([("x-accel-buffering", "no")], events).into_response())
}
