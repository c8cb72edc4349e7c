//! What a request must pass before anything is done for it.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::{FromRequestParts, Path, Request, State},
    http::{HeaderMap, StatusCode, Uri, header, request::Parts, uri::Authority},
    middleware::Next,
    response::Response,
};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use tidings_core::text::{self, without_byte_order_mark};
use tidings_engine::inbox::Inbox;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::error::{ApiError, Result};
use crate::site::App;

const BODY_DEADLINE: Duration = Duration::from_mins(2);
/// A longer body waits for one of a few turns, so that many at once cannot take all memory.
const LARGE_BYTES: usize = 1 << 20;
static LARGE_TURNS: Semaphore = Semaphore::const_new(3);
const TURN_DEADLINE: Duration = Duration::from_secs(30);

/// To be kept for as long as anything that is made from its body.
pub(crate) type Turn = Option<SemaphorePermit<'static>>;

/// Refuses requests that a web page made, directly or by pointing its own name at this machine.
pub(crate) async fn check_host(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    check_origin(&app, request.headers())?;
    Ok(next.run(request).await)
}

fn check_origin(app: &App, headers: &HeaderMap) -> Result<()> {
    let named = |name| {
        headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    let is_listed = |host: &str| {
        let site = app.site.borrow();
        host.eq_ignore_ascii_case("localhost")
            || site.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host))
    };
    let address = |host: &str| host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let refuse = |what: &str, value: &str| {
        let detail = format!(
            "{what} {:?} is not allowed; if it is yours, add it to allowed_hosts",
            text::shorten(value, 100)
        );
        Err(ApiError::new(StatusCode::FORBIDDEN, detail))
    };

    let host = named(header::HOST).unwrap_or_default();
    if !host
        .parse::<Authority>()
        .is_ok_and(|host| is_listed(host.host()) || address(host.host()).is_some())
    {
        return refuse("the host", &host);
    }
    if let Some(origin) = named(header::ORIGIN) {
        let from =
            origin.parse::<Uri>().ok().and_then(|uri| uri.scheme().and(uri.authority().cloned()));
        let is_ours = |from: Authority| {
            from == *host
                || is_listed(from.host())
                || address(from.host()).is_some_and(|ip| ip.is_loopback())
        };
        if !from.is_some_and(is_ours) {
            return refuse("the origin", &origin);
        }
    }
    Ok(())
}

/// The inbox as the bearer of the request's token may see it, under the config as it is now.
pub(crate) async fn authenticate(app: &App, headers: &HeaderMap) -> Result<Inbox> {
    let refuse = |detail| ApiError::new(StatusCode::UNAUTHORIZED, detail);
    let credentials =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        return Err(refuse(
            "send the header `Authorization: Bearer TOKEN`; `tidings token create` makes one",
        ));
    };
    let site = app.site.borrow().clone();
    let mut scope = site.engine.authenticate(&site.operator_token, token.trim()).await?;
    if scope.is_none() {
        // A token that has replaced the operator's must get as far as the reload that ends the old one.
        scope = site.engine.authenticate(&app.home.operator_token()?, token.trim()).await?;
    }
    scope
        .map(|scope| site.engine.inbox(scope))
        .ok_or_else(|| refuse("the token is unknown or has been revoked"))
}

/// Reads a body of at most `max_bytes`. One that is declared to be longer is refused unread.
pub(crate) async fn read_body(
    headers: &HeaderMap,
    body: Body,
    max_bytes: usize,
) -> Result<(Vec<u8>, Turn)> {
    let too_long = || {
        ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is over {} MiB; send less at a time", max_bytes >> 20),
        )
    };
    let declared = headers
        .get(header::CONTENT_LENGTH)
        .and_then(|value| value.to_str().ok()?.parse::<usize>().ok());
    if declared > Some(max_bytes) {
        return Err(too_long());
    }
    let read = async {
        let (mut chunks, mut bytes, mut turn) = (body.into_data_stream(), Vec::new(), None);
        while let Some(chunk) = chunks.next().await {
            bytes
                .extend_from_slice(&chunk.map_err(|error| {
                    ApiError::invalid(format!("the body was cut off: {error}"))
                })?);
            if bytes.len() > max_bytes {
                return Err(too_long());
            }
            if bytes.len() > LARGE_BYTES && turn.is_none() {
                let busy = |_| {
                    ApiError::unavailable(
                        "too many large requests are under way; send it again later",
                    )
                };
                turn = tokio::time::timeout(TURN_DEADLINE, LARGE_TURNS.acquire())
                    .await
                    .map_err(busy)?
                    .ok();
                bytes.reserve_exact(declared.unwrap_or(0).saturating_sub(bytes.len()));
            }
        }
        Ok((bytes, turn))
    };
    let too_slow = |_| {
        ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive within two minutes")
    };
    tokio::time::timeout(BODY_DEADLINE, read).await.map_err(too_slow)?
}

/// Reads JSON, with or without a byte order mark.
pub(super) fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(without_byte_order_mark(bytes)).map_err(|error| {
        ApiError::invalid(format!(
            "the body is not the JSON that this route takes: {}",
            text::shorten(&error.to_string(), 400)
        ))
    })
}

pub(crate) async fn path_pairs(parts: &mut Parts) -> Result<Vec<(String, String)>> {
    let path = Path::from_request_parts(parts, &()).await;
    path.map(|Path(pairs)| pairs).map_err(|error| ApiError::invalid(error.body_text()))
}

pub(crate) fn query_pairs(parts: &Parts) -> Result<Vec<(String, String)>> {
    serde_urlencoded::from_str(parts.uri.query().unwrap_or_default()).map_err(ApiError::invalid)
}

/// Reads the path and the query of what is no operation, as one type. An empty value counts as none.
pub(crate) async fn params<P: DeserializeOwned>(parts: &mut Parts) -> Result<P> {
    let mut pairs = path_pairs(parts).await?;
    pairs.extend(query_pairs(parts)?.into_iter().filter(|(_, value)| !value.is_empty()));
    // Only as a query string are the numbers in them read as numbers.
    let joined = serde_urlencoded::to_string(pairs).map_err(ApiError::invalid)?;
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(joined.as_bytes()));
    serde_path_to_error::deserialize(pairs)
        .map_err(|error| ApiError::invalid(format!("bad parameter: {error}")))
}
