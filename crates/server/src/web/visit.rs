//! What every page and form passes: the sign-in, and for a form the proof that it is ours.

use std::sync::Arc;

use axum::{
    body::{Body, Bytes},
    extract::{Request, State},
    http::{HeaderMap, StatusCode, request::Parts},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{self, MethodRouter},
};
use maud::html;
use serde::{Deserialize, de::DeserializeOwned};
use tidings_documents::{Edited, Status};
use tidings_engine::{Engine, inbox::Inbox};

use super::{
    Result, frame,
    session::{self, Session},
};
use crate::{
    access::Caller,
    api::{App, Site, error::ApiError, guard, table},
};

const FORM_BYTES: usize = 1 << 20;

/// One request by the operator.
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) app: Arc<App>,
    pub(super) site: Site,
    pub(super) inbox: Inbox,
    /// `None` for a program that has sent the operator token instead.
    pub(super) session: Option<Session>,
    /// The path and the query.
    pub(super) address: String,
    /// The script is asking for a page that is already open.
    pub(super) is_refresh: bool,
}

/// What came of a form, in a sentence.
pub(super) enum Done {
    Good(String),
    Bad(String),
}

#[derive(Deserialize)]
pub(super) struct NoFields {}

/// The fields of every form.
#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    csrf: String,
    #[serde(default)]
    back: String,
}

impl Visit {
    async fn of(app: Arc<App>, parts: &Parts) -> Result<Option<Self>> {
        let site = app.site.borrow().clone();
        let session = Session::find(&site, &parts.headers).await?;
        let has_token = async || {
            guard::authenticate(&site, &parts.headers)
                .await
                .is_ok_and(|caller| caller.is_operator())
        };
        if session.is_none() && !has_token().await {
            return Ok(None);
        }
        Ok(Some(Self {
            inbox: Caller::operator("operator", None).inbox(&site.engine, Some("pages")),
            address: parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            is_refresh: parts.headers.contains_key("tidings-refresh"),
            app,
            site,
            session,
        }))
    }

    pub(super) fn engine(&self) -> &Engine {
        &self.site.engine
    }

    /// The names of the sources that a filter picks. With none, all, and the built-in one too.
    pub(super) fn sources(&self, filter: Option<&str>) -> Result<Vec<String>> {
        Ok(match filter {
            Some(_) => self.inbox.select_names(filter)?,
            None => self.inbox.visible().map(|source| source.name.clone()).collect(),
        })
    }
}

impl Done {
    pub(super) fn of_edit(edited: &Edited, applied: &str) -> Self {
        let reason = edited.reason.as_deref().unwrap_or_default();
        match (edited.status, edited.version) {
            (Status::Applied, Some(version)) => {
                Self::Good(format!("{applied} It is now at version {version}."))
            }
            (Status::Applied, None) => Self::Good(applied.into()),
            _ => Self::Bad(format!("Nothing was written: {reason}.")),
        }
    }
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
                return Ok(session::prompt(None));
            };
            show(visit, table::params(&mut parts).await?).await
        };
        shown.await.unwrap_or_else(failure)
    })
}

/// A route that takes a form, and then sends the browser back to where that was.
pub(super) fn action<P, F>(act: fn(Visit, P) -> F) -> MethodRouter<Arc<App>>
where
    P: DeserializeOwned + Send + 'static,
    F: Future<Output = Result<Done>> + Send + 'static,
{
    routing::post(async move |State(app): State<Arc<App>>, request: Request| {
        let (parts, body) = request.into_parts();
        let acted = async {
            let visit = Visit::of(app, &parts).await?;
            let Some((session, visit)) =
                visit.and_then(|visit| Some((visit.session.clone()?, visit)))
            else {
                return Ok(session::prompt(None));
            };
            let body = read_form(&parts.headers, body).await?;
            let Envelope { csrf, back } = form(&body)?;
            // Comparing two hashes takes constant time.
            if !csrf.parse().is_ok_and(|given: blake3::Hash| given == session.csrf) {
                let advice = "that form is not from this sign-in; load the page again";
                return Err(ApiError::new(StatusCode::FORBIDDEN, advice));
            }
            let line = match act(visit, form(&body)?).await {
                Ok(Done::Good(line)) => format!("good {line}"),
                Ok(Done::Bad(line)) => format!("bad {line}"),
                Err(error) => format!("bad That did not work: {}.", error.detail),
            };
            session.flash(line).await?;
            let is_ours =
                back.starts_with("/sources") && back.bytes().all(|byte| byte.is_ascii_graphic());
            Ok(Redirect::to(if is_ours { &back } else { "/sources" }).into_response())
        };
        acted.await.unwrap_or_else(failure)
    })
}

pub(super) async fn read_form(headers: &HeaderMap, body: Body) -> Result<Bytes> {
    guard::read_body(headers, body, FORM_BYTES).await
}

pub(super) fn form<P: DeserializeOwned>(body: &[u8]) -> Result<P> {
    serde_urlencoded::from_bytes(body)
        .map_err(|error| ApiError::invalid(format!("bad form: {error}")))
}

fn failure(ApiError { status, detail }: ApiError) -> Response {
    let body = html! { p.flash.bad role="alert" { (detail) } p { a href="/sources" { "Back to your sources" } } };
    (status, Html(frame::bare("That did not work", body).into_string())).into_response()
}
