//! Signing in, by a link that works once or by the operator token.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Query, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use maud::html;
use serde::{Deserialize, de::DeserializeOwned};
use tidings_core::Secret;

use super::{
    frame,
    session::{self, Session},
};
use crate::{
    http::{
        error::{ApiError, Result},
        guard,
    },
    site::{App, Site},
};

const FORM_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub(super) struct Link {
    code: Option<String>,
}

pub(super) async fn by_link(
    State(app): State<Arc<App>>,
    Query(link): Query<Link>,
    headers: HeaderMap,
) -> Result<Response> {
    let site = app.site.borrow().clone();
    let Some(code) = link.code else { return Ok(prompt(None)) };
    if session::use_link(&site, &code).await? || Session::find(&site, &headers).await?.is_some() {
        return begin(&site, &headers).await;
    }
    Ok(prompt(Some("That link has been used, or is over ten minutes old.")))
}

#[derive(Deserialize)]
struct Credentials {
    token: Secret,
}

pub(super) async fn by_token(State(app): State<Arc<App>>, request: Request) -> Result<Response> {
    let (site, (parts, body)) = (app.site.borrow().clone(), request.into_parts());
    let Credentials { token } = read_form(&parts.headers, body).await?;
    match site.engine.authenticate(&site.operator_token, token.expose().trim()).await? {
        Some(caller) if caller.is_operator() => begin(&site, &parts.headers).await,
        _ => Ok(prompt(Some("That is not the operator token."))),
    }
}

/// Not a redirect: after a click on another site, a browser would withhold the new cookie from it.
async fn begin(site: &Site, headers: &HeaderMap) -> Result<Response> {
    let cookie = Session::begin(site, headers).await?;
    let page =
        frame::bare("Signed in", html! { p { a href="/sources" { "Go on to your sources" } } });
    let headers = [(header::SET_COOKIE, cookie), (header::REFRESH, "0; url=/sources".into())];
    Ok((headers, Html(page.into_string())).into_response())
}

pub(super) async fn read_form<P: DeserializeOwned>(headers: &HeaderMap, body: Body) -> Result<P> {
    let body = guard::read_body(headers, body, FORM_BYTES).await?;
    serde_urlencoded::from_bytes(&body)
        .map_err(|error| ApiError::invalid(format!("bad form: {error}")))
}

pub(super) fn prompt(problem: Option<&str>) -> Response {
    let body = html! {
        @if let Some(problem) = problem { p.flash.bad role="alert" { (problem) } }
        p { "Run " code { "tidings open" } " for a link that signs you in." }
        form.stack method="post" action="/sources/sign-in" {
            label for="token" { "Or paste what is in " code { "operator.token" } ", in the home folder:" }
            input id="token" name="token" type="password" autocomplete="current-password" required autofocus;
            button.primary { "Sign in" }
        }
    };
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, challenge, Html(frame::bare("Sign in", body).into_string()))
        .into_response()
}
