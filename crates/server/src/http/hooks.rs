//! Requests that carry their own signature in place of a token.

use std::sync::Arc;

use axum::{
    extract::{Path, Request, State},
    http::StatusCode,
};
use tidings_core::{Posted, Refusal};

use super::{
    error::{ApiError, Result},
    guard,
};
use crate::site::App;

pub(crate) async fn receive(
    State(app): State<Arc<App>>,
    Path(name): Path<String>,
    request: Request,
) -> Result<String> {
    let engine = app.site.borrow().engine.clone();
    let sources = engine.settings().sources.iter().filter(|source| source.entry == name);
    // Anyone may ask, so the real names are not listed.
    let (source, receiver) = sources
        .filter_map(|source| Some((source, source.adapter.receiver.as_ref()?)))
        .next()
        .ok_or_else(|| {
            ApiError::new(StatusCode::NOT_FOUND, "no source of this name takes requests")
        })?;

    let (parts, body) = request.into_parts();
    let (body, _turn) = guard::read_body(&parts.headers, body, receiver.max_bytes()).await?;
    let headers = parts.headers.iter().map(|(name, value)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    let posted = Posted {
        headers: headers.collect(),
        query: parts.uri.query().unwrap_or_default().into(),
        body,
    };
    engine.receive(source, &posted).await.map_err(|refusal| match refusal {
        Refusal::Unsigned(why) => ApiError::new(StatusCode::UNAUTHORIZED, why),
        Refusal::Malformed(why) => ApiError::invalid(why),
        // The cause may name the database, and is in the log.
        Refusal::Later(_) => ApiError::unavailable("it cannot be stored now; send it again later"),
    })
}
