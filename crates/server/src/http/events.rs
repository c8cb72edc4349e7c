//! New messages as server-sent events. An event's id is its seq, so a client resumes exactly.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::State,
    http::{HeaderMap, request::Parts},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use tidings_engine::{access::Can, inbox::Shown};

use super::{
    error::{ApiError, Result},
    guard,
};
use crate::site::App;

/// How soon a quiet stream notices a reload or a revoked token.
const RECHECK: Duration = Duration::from_secs(15);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Follow {
    /// A name, family or glob. Default all.
    source: Option<String>,
    /// Start after this message rather than from now. The header Last-Event-ID overrides it.
    after_seq: Option<i64>,
}

pub(crate) async fn follow(State(app): State<Arc<App>>, mut parts: Parts) -> Result<Response> {
    let inbox = guard::authenticate(&app, &parts.headers).await?;
    inbox.scope().require(Can::Read)?;
    let Follow { source, after_seq } = guard::params(&mut parts).await?;
    inbox.select(source.as_deref())?;
    let resumed = parts.headers.get("last-event-id").map(|id| {
        id.to_str()
            .ok()
            .and_then(|id| id.parse().ok())
            .ok_or_else(|| ApiError::invalid("Last-Event-ID must be a seq"))
    });
    let (head, asked) = (inbox.head().await?, resumed.transpose()?.or(after_seq));
    let seq = asked.map_or(head, |asked| asked.min(head));
    let doubt = inbox.doubt_about(asked.unwrap_or(0)).await?;
    let reset = doubt.map(|detail| {
        Event::default()
            .event("reset")
            .json_data(serde_json::json!({"detail": detail, "head": head}))
    });

    // Gives a client that has had no message yet a place to resume from.
    let start = Event::default().id(seq.to_string()).comment("following");
    let stopping = app.stopping.clone().cancelled_owned();
    let batches = stream::try_unfold(
        (Follower { app, headers: parts.headers, source }, seq),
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
    let events =
        stream::iter([Ok(start)].into_iter().chain(reset)).chain(events).take_until(stopping);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

struct Follower {
    app: Arc<App>,
    headers: HeaderMap,
    source: Option<String>,
}

impl Follower {
    /// The token is checked after each wait, so nothing is sent to one that has been revoked.
    async fn next_after(&self, seq: i64) -> Result<Vec<Shown>> {
        let inbox = guard::authenticate(&self.app, &self.headers).await?;
        let messages =
            tokio::time::timeout(RECHECK, inbox.next_after(self.source.as_deref(), seq)).await;
        guard::authenticate(&self.app, &self.headers).await?;
        Ok(messages.unwrap_or(Ok(Vec::new()))?.into_iter().map(Shown::from).collect())
    }
}
