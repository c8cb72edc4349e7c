//! Stand-ins on loopback for GitHub and Telegram, which answer with the samples.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, Uri},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_core::time;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// A little less than the adapter is ready to wait.
const LONG_POLL: Duration = Duration::from_secs(20);

/// By the path that is asked for.
type Replies = BTreeMap<String, Value>;

pub(super) struct Services {
    pub(super) url: String,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Services {
    pub(super) async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let lately = time::before(Timestamp::now(), Duration::from_mins(3));
        let samples = include_str!("samples/services.json")
            .replace("SERVICES", &url)
            .replace("\"LATELY_IN_SECONDS\"", &lately.as_second().to_string())
            .replace("LATELY", &format!("{lately:.0}"));
        let replies: Arc<Replies> = Arc::new(serde_json::from_str(&samples)?);
        let server = axum::serve(listener, Router::new().fallback(answer).with_state(replies));
        Ok(Self { url, _server: AbortOnDropHandle::new(tokio::spawn(server.into_future())) })
    }
}

async fn answer(
    State(replies): State<Arc<Replies>>,
    uri: Uri,
    body: String,
) -> Result<Json<Value>, StatusCode> {
    // Only a bot's first poll is not held, and the samples are all that will ever be said.
    if serde_json::from_str::<Value>(&body).is_ok_and(|poll| poll["timeout"].as_u64() > Some(0)) {
        tokio::time::sleep(LONG_POLL).await;
        return Ok(Json(json!({"ok": true, "result": []})));
    }
    replies.get(uri.path()).cloned().map(Json).ok_or(StatusCode::NOT_FOUND)
}
