//! MCP over streamable HTTP.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, header},
    response::Response,
};
use futures::StreamExt;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};

use super::{
    error::{ApiError, Result},
    guard,
    routes::confirming,
};
use crate::{
    mcp::client::{Format, Handler, Line, REQUEST_BYTES, Unsent},
    site::App,
};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    #[serde(default)]
    format: Format,
}

/// No sessions are kept, for either protocol, so any node can answer any request.
pub(crate) async fn serve(State(app): State<Arc<App>>, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let (headers, unsent) = (parts.headers.clone(), Unsent::default());
    let last_reply = parts.extensions.get().cloned();
    let inbox = guard::authenticate(&app, &headers).await?;
    let Options { format } = guard::params(&mut parts).await?;
    let (body, _turn) = guard::read_body(&headers, body, REQUEST_BYTES).await?;

    let line =
        Line::Http(headers.get("mcp-name").and_then(|name| Some(name.to_str().ok()?.to_owned())));
    let handler = Handler { served: Arc::new(inbox), format, unsent: unsent.clone(), line };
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
    let polls = unsent.lock().drain().map(|(_, poll)| poll).collect();
    guard::authenticate(&app, &headers).await?;
    let is_stream = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind == "text/event-stream");
    Ok(confirming(
        if is_stream { while_allowed(response, app, headers) } else { response },
        polls,
        last_reply,
    ))
}

/// Ends a stream at a stop, at a reload, and before anything is sent to a token that has been revoked.
fn while_allowed(response: Response, app: Arc<App>, headers: HeaderMap) -> Response {
    let (mut sites, stopping) = (app.site.clone(), app.stopping.clone());
    sites.mark_unchanged();
    let is_allowed = move |_: &_| {
        let (app, headers) = (app.clone(), headers.clone());
        async move { guard::authenticate(&app, &headers).await.is_ok() }
    };
    let over = async move { stopping.run_until_cancelled(sites.changed()).await };
    response.map(|body| {
        Body::from_stream(body.into_data_stream().take_while(is_allowed).take_until(over))
    })
}
