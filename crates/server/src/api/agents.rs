//! The tools over HTTP: one route for each, and MCP.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tidings_engine::inbox::Unconfirmed;

use super::{ApiError, App, Call, Result, guard, table::Answer};
use crate::{
    mcp::{Handler, Line, Outbox, REQUEST_BYTES},
    schema::Object,
    tools::{self, Reply},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct ToolName {
    name: String,
}

pub(super) struct ToolResult(Reply);

impl Answer for ToolResult {
    fn content() -> Value {
        Json::<Object>::content()
    }
}

impl IntoResponse for ToolResult {
    fn into_response(self) -> Response {
        confirming(Json(self.0.data).into_response(), self.0.unconfirmed.into_iter().collect())
    }
}

pub(super) async fn tool(call: Call, ToolName { name }: ToolName) -> Result<ToolResult> {
    let tool = tools::find(&call.inbox, &name)?;
    let body = call.body(REQUEST_BYTES).await?;
    let arguments =
        if body.trim_ascii().is_empty() { Object::new() } else { guard::parse_json(&body)? };
    let reply =
        call.app.stopping.run_until_cancelled(tool.call(&call.caller, call.inbox, arguments));
    let reply = reply.await.ok_or_else(ApiError::stopping)??;
    // A long poll may have outlived its token.
    let site = call.app.site.borrow().clone();
    guard::authenticate(&site, &call.headers).await?;
    Ok(ToolResult(reply))
}

/// No sessions are kept, for either protocol, so any node can answer any request.
pub(super) async fn mcp(State(app): State<Arc<App>>, request: Request) -> Result<Response> {
    let site = app.site.borrow().clone();
    let (parts, body) = request.into_parts();
    let (headers, outbox) = (parts.headers.clone(), Outbox::default());
    let caller = guard::authenticate(&site, &headers).await?;
    let body = guard::read_body(&headers, body, REQUEST_BYTES).await?;

    let line =
        Line::Http(headers.get("mcp-name").and_then(|name| Some(name.to_str().ok()?.to_owned())));
    let handler = Handler { engine: site.engine.clone(), caller, outbox: outbox.clone(), line };
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        // Already checked, as for every route.
        .disable_allowed_hosts()
        .disable_allowed_origins();
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let response = app
        .stopping
        .run_until_cancelled(service.handle(Request::from_parts(parts, Body::from(body))));
    let response = response.await.ok_or_else(ApiError::stopping)?.map(Body::new);
    let polls = outbox.lock().drain().map(|(_, poll)| poll).collect();
    guard::authenticate(&site, &headers).await?;
    let is_stream = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind == "text/event-stream");
    Ok(confirming(if is_stream { while_allowed(response, app, headers) } else { response }, polls))
}

/// Ends a stream at a stop, at a reload, and before anything is sent to a token that has been revoked.
fn while_allowed(response: Response, app: Arc<App>, headers: HeaderMap) -> Response {
    let (mut sites, stopping) = (app.site.clone(), app.stopping.clone());
    let site = sites.borrow_and_update().clone();
    let is_allowed = move |_: &_| {
        let (site, headers) = (site.clone(), headers.clone());
        async move { guard::authenticate(&site, &headers).await.is_ok() }
    };
    let over = async move { stopping.run_until_cancelled(sites.changed()).await };
    response.map(|body| {
        Body::from_stream(body.into_data_stream().take_while(is_allowed).take_until(over))
    })
}

/// Acknowledges plain polls once the body has gone to the socket. If the client leaves sooner,
/// they are dropped, which returns their messages.
fn confirming(response: Response, polls: Vec<Unconfirmed>) -> Response {
    if polls.is_empty() {
        return response;
    }
    let confirm = stream::iter(polls).filter_map(async |poll| {
        // The server flushes what it holds when the body makes it wait.
        tokio::task::yield_now().await;
        poll.settle(true).await;
        None
    });
    response.map(|body| Body::from_stream(body.into_data_stream().chain(confirm)))
}
