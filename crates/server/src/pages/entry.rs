//! What every page and form passes: the sign-in, and for a form the proof that it is ours.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    http::{StatusCode, request::Parts},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{self, MethodRouter},
};
use futures::TryFutureExt;
use maud::html;
use serde::de::DeserializeOwned;
use serde_json::json;
use tidings_ops::{outcome::Question, schema::Object, table::OPS};

use super::{
    banner::Banner,
    frame, repeat, sign_in,
    visit::{self, Visit},
};
use crate::{
    http::{
        error::{ApiError, Result},
        guard, routes,
    },
    site::{App, Served},
};

/// How long a browser without the script is kept waiting for an operation, which goes on without it.
const PATIENCE: Duration = Duration::from_secs(10);

/// A form that has proved to be ours.
pub(super) struct Form {
    /// The last part of the address that it was posted to.
    name: String,
    fields: Vec<(String, String)>,
}

/// A route that shows something. `P` is read from its path and its query.
pub(super) fn page<P, F>(show: fn(Visit, P) -> F) -> MethodRouter<Arc<App>>
where
    P: DeserializeOwned + Send + 'static,
    F: Future<Output = Result<Response>> + Send + 'static,
{
    routing::get(async move |State(app): State<Arc<App>>, mut parts: Parts| {
        let shown = async {
            let Some(visit) = Visit::of(app, &parts).await? else {
                return Ok(sign_in::prompt(None, &visit::address_of(&parts)));
            };
            show(visit, guard::params(&mut parts).await?).await
        };
        shown.await.unwrap_or_else(failure)
    })
}

/// A route that takes a form, and then sends the browser back to where that was.
pub(super) fn action<F>(act: fn(Visit, Form) -> F) -> MethodRouter<Arc<App>>
where
    F: Future<Output = Result<Banner>> + Send + 'static,
{
    routing::post(async move |State(app): State<Arc<App>>, request: Request| {
        let (mut parts, body) = request.into_parts();
        let acted = async {
            let visit = Visit::of(app, &parts).await?;
            let Some((session, visit)) =
                visit.and_then(|visit| Some((visit.session.clone()?, visit)))
            else {
                return Ok(sign_in::prompt(None, ""));
            };
            let mut fields: Vec<(String, String)> =
                sign_in::read_form(&parts.headers, body).await?;
            let mut take =
                |key| fields.extract_if(.., |(name, _)| name == key).last().unwrap_or_default().1;
            let (csrf, back) = (take("csrf"), take("back"));
            // Comparing two hashes takes constant time.
            if !csrf.parse().is_ok_and(|given: blake3::Hash| given == session.csrf) {
                let advice = "that form is not from this sign-in; load the page again";
                return Err(ApiError::new(StatusCode::FORBIDDEN, advice));
            }
            fields.extend(guard::query_pairs(&parts)?);
            let (_, name) = guard::path_pairs(&mut parts).await?.pop().unwrap_or_default();
            let visit = Visit { address: sign_in::within_the_pages(&back).into(), ..visit };
            let posted = json!([csrf, name, fields]).to_string();
            let acting = act(visit.clone(), Form { name, fields }).unwrap_or_else(|error| {
                Banner::Bad(format!("That did not work: {}.", error.detail))
            });
            if visit.is_scripted {
                return Ok(Html(acting.await.show(&visit).into_string()).into_response());
            }
            let banner = repeat::once(posted, acting).await;
            session.flash(json!(banner).to_string()).await?;
            Ok(Redirect::to(&visit.address).into_response())
        };
        acted.await.unwrap_or_else(failure)
    })
}

/// Calls the operation that the form names.
pub(super) async fn operate(visit: Visit, Form { name, mut fields }: Form) -> Result<Banner> {
    let op = OPS.iter().find(|op| op.is_form && op.name == name).ok_or_else(ApiError::no_route)?;
    // A form cannot leave a field out.
    fields.retain(|(name, value)| {
        !(value.is_empty() && op.arguments().any(|(known, _)| known == name))
    });
    let door = Served { inbox: (*visit.inbox).clone(), app: visit.app };
    let call = routes::detached(op, door, op.bind(fields.clone(), Object::new())?);
    let patience = if visit.is_scripted { Duration::MAX } else { PATIENCE };
    let Ok(reply) = tokio::time::timeout(patience, call).await else {
        return Ok(Banner::Open("It had not ended when this page was made.".into()));
    };
    let reply = reply?;
    Ok(match reply.question() {
        Some(Question { yes, argument: (argument, value) }) => {
            fields.retain(|(name, _)| name != argument);
            fields.push((argument.into(), value));
            Banner::Question {
                words: reply.text(),
                yes: yes.into(),
                action: format!("/sources/do/{name}"),
                fields,
            }
        }
        None if reply.has_failed() => Banner::Bad(reply.text()),
        None => Banner::Good(reply.text()),
    })
}

pub(super) async fn sign_out(visit: Visit, _: Form) -> Result<Banner> {
    if let Some(session) = &visit.session {
        session.end().await?;
    }
    Ok(Banner::Good(String::new()))
}

fn failure(ApiError { status, detail, .. }: ApiError) -> Response {
    let body = html! { p.flash.bad role="alert" { (super::widgets::prose(&detail)) } p { a href="/sources" { "Back to your sources" } } };
    (status, Html(frame::bare("That did not work", body).into_string())).into_response()
}
