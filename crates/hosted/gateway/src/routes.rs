//! `/gateway/VERSION/PROVIDER`: a stream if it is upgraded, the status if not, and by POST a way to
//! speak in a chat. Only an agent's token opens it, and that opens nothing else.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::to_bytes,
    extract::{Path, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use hyper_util::rt::TokioIo;
use tidings_core::{SourceError, text::shorten};
use tidings_hosted::{
    Subscription,
    protocol::{Utterance, VERSION},
};
use tidings_io::socket::{Limits, Socket, derive_accept_key};
use tokio::sync::watch;

use crate::{Gateway, Queue, Shared, session};

/// The largest frame is a publication with a cursor.
const SOCKET: Limits = Limits { silence: Duration::from_secs(45), message_bytes: 8 << 20 };
const UTTERANCE_BYTES: usize = 64 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(30);

type Current = watch::Receiver<Option<Gateway>>;
type Refusal = (StatusCode, Json<SourceError>);

/// A reload replaces the gateway, and may add or remove it.
pub fn router(current: Current) -> Router {
    Router::new().route("/gateway/{version}/{provider}", get(open).post(say)).with_state(current)
}

fn refuse(status: StatusCode, cause: String, remedy: &str) -> Refusal {
    (status, Json(SourceError::Fix { cause, remedy: remedy.into() }))
}

fn admit(
    current: &Current,
    (version, provider): &(String, String),
    headers: &HeaderMap,
) -> Result<(Arc<Shared>, Queue), Refusal> {
    let shared = current.borrow().as_ref().map(|gateway| gateway.shared.clone());
    let shared = shared.ok_or_else(|| {
        refuse(
            StatusCode::NOT_FOUND,
            "this Tidings is no gateway".into(),
            "check the url, or give it a `gateway:` section",
        )
    })?;
    if version != VERSION {
        let cause = format!(
            "this gateway speaks {VERSION} of the protocol, not {:?}",
            shorten(version, 20)
        );
        return Err(refuse(StatusCode::BAD_REQUEST, cause, "update the older of the two"));
    }
    let token = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    let agent = token
        .and_then(|token| shared.settings.agents.get(*shared.tokens.get(&blake3::hash(token))?));
    let agent = agent.ok_or_else(|| {
        refuse(
            StatusCode::UNAUTHORIZED,
            "the gateway does not know this token".into(),
            "ask its operator for yours",
        )
    })?;
    if !shared.settings.providers.contains(&provider.as_str()) {
        let cause = format!("this gateway does not host {:?}", shorten(provider, 20));
        return Err(refuse(StatusCode::NOT_FOUND, cause, "update it"));
    }
    let queue = Queue::new(&shared.engine, agent, provider);
    Ok((shared, queue))
}

async fn open(
    State(current): State<Current>,
    Path(path): Path<(String, String)>,
    request: Request,
) -> Result<Response, Refusal> {
    let (shared, queue) = admit(&current, &path, request.headers())?;
    let Some(key) = request.headers().get(header::SEC_WEBSOCKET_KEY) else {
        return Ok(Json(shared.status(&queue)).into_response());
    };
    let accepted = [
        (header::CONNECTION, "upgrade".to_owned()),
        (header::UPGRADE, "websocket".to_owned()),
        (header::SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes())),
    ];
    tokio::spawn(async move {
        match hyper::upgrade::on(request).await {
            Ok(upgraded) => {
                let socket =
                    Socket::accept(TokioIo::new(upgraded), queue.name().to_owned(), SOCKET).await;
                session::serve(shared, queue, socket).await;
            }
            Err(error) => {
                tracing::debug!("gateway: {} did not open its stream: {error}", queue.name())
            }
        }
    });
    Ok((StatusCode::SWITCHING_PROTOCOLS, accepted).into_response())
}

async fn say(
    State(current): State<Current>,
    Path(path): Path<(String, String)>,
    request: Request,
) -> Result<(), Refusal> {
    let (_, Queue { credential, .. }) = admit(&current, &path, request.headers())?;
    let chat =
        credential.and_then(|credential| (credential.build)(&Subscription::default()).ok()?.chat);
    let chat = chat.ok_or_else(|| {
        refuse(
            StatusCode::CONFLICT,
            "no credential for that chat is connected".into(),
            "ask the gateway's operator",
        )
    })?;
    let malformed = |cause| {
        refuse(StatusCode::BAD_REQUEST, cause, "send a place and up to 64 KiB of text, as JSON")
    };
    let body =
        tokio::time::timeout(BODY_DEADLINE, to_bytes(request.into_body(), UTTERANCE_BYTES)).await;
    let utterance = body.ok().and_then(|body| serde_json::from_slice(&body.ok()?).ok());
    let Utterance { place, text } =
        utterance.ok_or_else(|| malformed("the gateway cannot read the request".into()))?;
    chat.voice.check_place(&place).map_err(malformed)?;
    chat.voice.say(&place, &text).await.map_err(|failure| (StatusCode::BAD_GATEWAY, Json(failure)))
}
