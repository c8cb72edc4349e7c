//! New messages as server-sent events. An event's id is its seq, so a client resumes exactly.

use std::{sync::Arc, time::Duration};

use axum::{
    http::HeaderMap,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tidings_engine::inbox::Shown;

use super::{ApiError, App, Call, Result, guard, table::Answer};

/// How soon a quiet stream notices a reload or a revoked token.
const RECHECK: Duration = Duration::from_secs(15);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Follow {
    /// A name, family or glob. Default all.
    source: Option<String>,
    /// Start after this message rather than from now. The header Last-Event-ID overrides it.
    after_seq: Option<i64>,
}

pub(super) struct Events(Response);

impl Answer for Events {
    fn content() -> Value {
        json!({"text/event-stream": {}})
    }
}

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        self.0
    }
}

pub(super) async fn follow(call: Call, Follow { source, after_seq }: Follow) -> Result<Events> {
    call.inbox.select(source.as_deref())?;
    let resumed = call.headers.get("last-event-id").map(|id| {
        id.to_str()
            .ok()
            .and_then(|id| id.parse().ok())
            .ok_or_else(|| ApiError::invalid("Last-Event-ID must be a seq"))
    });
    let seq = match resumed.transpose()?.or(after_seq) {
        Some(seq) => seq,
        None => call.engine().store().head().await?,
    };

    // Gives a client that has had no message yet a place to resume from.
    let start = Event::default().id(seq.to_string()).comment("following");
    let stopping = call.app.stopping.clone().cancelled_owned();
    let batches = stream::try_unfold(
        (Follower { app: call.app, headers: call.headers, source }, seq),
        async |(follower, seq)| {
            let messages = follower.next_after(seq).await?;
            let seq = messages.last().map_or(seq, |message| message.seq);
            Ok::<_, ApiError>(Some((
                stream::iter(messages).map(Ok::<_, ApiError>),
                (follower, seq),
            )))
        },
    );
    let events = batches.try_flatten().map(|message| match message {
        Ok(message) => {
            Event::default().id(message.seq.to_string()).event("message").json_data(message)
        }
        Err(error) => Event::default().event("error").json_data(error),
    });
    let events = stream::iter([Ok(start)]).chain(events).take_until(stopping);
    Ok(Events(Sse::new(events).keep_alive(KeepAlive::default()).into_response()))
}

struct Follower {
    app: Arc<App>,
    headers: HeaderMap,
    source: Option<String>,
}

impl Follower {
    /// The token is checked after each wait, so nothing is sent to one that has been revoked.
    async fn next_after(&self, seq: i64) -> Result<Vec<Shown>> {
        let site = self.app.site.borrow().clone();
        let inbox = guard::authenticate(&site, &self.headers).await?.inbox(&site.engine, None);
        let messages =
            tokio::time::timeout(RECHECK, inbox.next_after(self.source.as_deref(), seq)).await;
        guard::authenticate(&site, &self.headers).await?;
        Ok(messages.unwrap_or(Ok(Vec::new()))?.into_iter().map(Shown::from).collect())
    }
}
