//! Binds a request to the operation that its route names, and renders the result.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    extract::{Request, State},
    http::{header, request::Parts},
    response::{IntoResponse, Response},
    routing::{self, MethodFilter},
};
use futures::{StreamExt, stream};
use serde_json::Value;
use tidings_engine::{
    Error,
    inbox::{Inbox, Unconfirmed},
};
use tidings_ops::{
    op::{Answer, Method, Op, Route},
    outcome::Reply,
    schema::Object,
    table::{self, OPS},
};

use super::{
    error::{ApiError, Result},
    guard,
    wire::LastReply,
};
use crate::{
    mcp::client::REQUEST_BYTES,
    site::{App, Served},
};

pub(crate) fn router() -> Router<Arc<App>> {
    let mut router = Router::new().route("/api/tools/{name}", routing::post(call_tool));
    for (op, route) in OPS.iter().flat_map(|op| op.routes.iter().map(move |route| (op, route))) {
        let method = match route.method {
            Method::Get => MethodFilter::GET,
            Method::Post => MethodFilter::POST,
            Method::Delete => MethodFilter::DELETE,
        };
        router = router.route(
            route.path,
            routing::on(method, move |app, request| call(op, route, app, request)),
        );
    }
    router
}

async fn call(
    op: &'static Op,
    route: &Route,
    State(app): State<Arc<App>>,
    request: Request,
) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let inbox = guard::authenticate(&app, &parts.headers).await?.through("HTTP");
    op.admit(inbox.scope())?;
    let mut texts = guard::path_pairs(&mut parts).await?;
    for (_, source) in texts.iter_mut().filter(|(name, _)| name == "source") {
        inbox.select_one(source)?.name.clone_into(source);
    }
    // Nerve's routes also take their token there. It opens nothing here.
    let is_nerves_token = |name: &str| name == "token" && route.path.starts_with("/api/sources");
    texts
        .extend(guard::query_pairs(&parts)?.into_iter().filter(|(name, _)| !is_nerves_token(name)));
    let (json, _turn) = match route.body {
        Some((name, max_bytes)) => {
            let (body, turn) = guard::read_body(&parts.headers, body, max_bytes).await?;
            let text =
                String::from_utf8(body).map_err(|_| ApiError::invalid("the body is not UTF-8"))?;
            (Object::from_iter([(name.to_owned(), text.into())]), turn)
        }
        None => (object_in(&parts, body).await?, None),
    };
    let arguments = op.bind(texts, json)?;
    let reply = if op.goes_on_alone {
        detached(op, Served { app, inbox }, arguments).await?
    } else {
        while_awaited(op, app, inbox, &parts, arguments).await?
    };
    Ok(render(reply, &route.answer, &parts))
}

async fn call_tool(State(app): State<Arc<App>>, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let inbox = guard::authenticate(&app, &parts.headers).await?.through("HTTP");
    let (_, name) = guard::path_pairs(&mut parts).await?.pop().unwrap_or_default();
    let tool = table::tool(&inbox, &name)?;
    tool.admit(inbox.scope())?;
    let arguments = tool.bind(guard::query_pairs(&parts)?, object_in(&parts, body).await?)?;
    Ok(render(while_awaited(&tool, app, inbox, &parts, arguments).await?, &Answer::Json, &parts))
}

async fn object_in(parts: &Parts, body: Body) -> Result<Object> {
    let (body, _turn) = guard::read_body(&parts.headers, body, REQUEST_BYTES).await?;
    if body.trim_ascii().is_empty() { Ok(Object::new()) } else { guard::parse_json(&body) }
}

/// A call that ends if its client stops waiting.
async fn while_awaited(
    op: &Op,
    app: Arc<App>,
    inbox: Inbox,
    parts: &Parts,
    arguments: Object,
) -> Result<Reply> {
    let door = Served { app, inbox };
    let reply = door.app.stopping.run_until_cancelled(op.call(&door, arguments)).await;
    let reply = reply.ok_or_else(ApiError::stopping)??;
    // A long poll may have outlived its token.
    if op.effect().is_some() || op.acts_as_consumer {
        guard::authenticate(&door.app, &parts.headers).await?;
    }
    Ok(reply)
}

/// A call that goes on if its client stops waiting, until the daemon stops.
pub(crate) fn detached(
    op: &'static Op,
    door: Served,
    arguments: Object,
) -> impl Future<Output = Result<Reply>> {
    let stopping = door.app.stopping.clone();
    let call = tokio::spawn(
        stopping.run_until_cancelled_owned(async move { op.call(&door, arguments).await }),
    );
    async { Ok(call.await.map_err(Error::from)?.ok_or_else(ApiError::stopping)??) }
}

fn render(mut reply: Reply, answer: &Answer, request: &Parts) -> Response {
    let response = match answer {
        Answer::Json => Json(reply.data()).into_response(),
        Answer::Reshaped(reshape, _) => Json::<Value>(reshape(reply.data())).into_response(),
        Answer::Text(media_type) => {
            ([(header::CONTENT_TYPE, *media_type)], reply.text()).into_response()
        }
    };
    confirming(
        response,
        Vec::from_iter(reply.unconfirmed.take()),
        request.extensions.get().cloned(),
    )
}

/// Acknowledges plain polls once the body has gone to the socket. If the client leaves sooner,
/// they are dropped, which returns their messages.
pub(super) fn confirming(
    response: Response,
    polls: Vec<Unconfirmed>,
    last_reply: Option<LastReply>,
) -> Response {
    if polls.is_empty() {
        return response;
    }
    let confirm = stream::iter(polls).filter_map(move |poll| {
        let last_reply = last_reply.clone();
        async move {
            // The server flushes what it holds when the body makes it wait.
            tokio::task::yield_now().await;
            last_reply.iter().for_each(|reply| reply.add(poll.handed()));
            poll.settle(true).await;
            None
        }
    });
    response.map(|body| Body::from_stream(body.into_data_stream().chain(confirm)))
}
