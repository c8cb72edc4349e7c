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
    let Some(code) = link.code else { return Ok(prompt(None, "")) };
    if session::use_link(&site, &code).await? || Session::find(&site, &headers).await?.is_some() {
        return begin(&site, &headers, "").await;
    }
    Ok(prompt(Some("That link has been used, or is over ten minutes old."), ""))
}

#[derive(Deserialize)]
struct Credentials {
    token: Secret,
    #[serde(default)]
    back: String,
}

pub(super) async fn by_token(State(app): State<Arc<App>>, request: Request) -> Result<Response> {
    let (site, (parts, body)) = (app.site.borrow().clone(), request.into_parts());
    let Credentials { token, back } = read_form(&parts.headers, body).await?;
    match site.engine.authenticate(&site.operator_token, token.expose().trim()).await? {
        Some(caller) if caller.is_operator() => begin(&site, &parts.headers, &back).await,
        _ => Ok(prompt(Some("That is not the operator token."), &back)),
    }
}

/// Not a redirect: after a click on another site, a browser would withhold the new cookie from it.
async fn begin(site: &Site, headers: &HeaderMap, back: &str) -> Result<Response> {
    // Other tabs have forms of the session that there is.
    let cookie = match Session::find(site, headers).await? {
        Some(_) => None,
        None => Some([(header::SET_COOKIE, Session::begin(site, headers).await?)]),
    };
    let back = within_the_pages(back);
    let page = frame::bare("Signed in", html! { p { a href=(back) { "Go on to your sources" } } });
    Ok((cookie, [(header::REFRESH, format!("0; url={back}"))], Html(page.into_string()))
        .into_response())
}

/// An address that a form has brought, unless it leads elsewhere.
pub(super) fn within_the_pages(address: &str) -> &str {
    let is_ours =
        address.starts_with("/sources") && address.bytes().all(|byte| byte.is_ascii_graphic());
    if is_ours { address } else { "/sources" }
}

pub(super) async fn read_form<P: DeserializeOwned>(headers: &HeaderMap, body: Body) -> Result<P> {
    let (body, _turn) = guard::read_body(headers, body, FORM_BYTES).await?;
    serde_urlencoded::from_bytes(&body)
        .map_err(|error| ApiError::invalid(format!("bad form: {error}")))
}

pub(super) fn prompt(problem: Option<&str>, back: &str) -> Response {
    let body = html! {
        @if let Some(problem) = problem { p.flash.bad role="alert" { (problem) } }
        p { "Run " code { "tidings open" } " for a link that signs you in." }
        form.stack method="post" action="/sources/sign-in" {
            input type="hidden" name="back" value=(within_the_pages(back));
            label for="token" { "Or paste what is in " code { "operator.token" } ", in the home folder:" }
            input id="token" name="token" type="password" autocomplete="current-password" required autofocus;
            button.primary { "Sign in" }
        }
    };
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, challenge, Html(frame::bare("Sign in", body).into_string()))
        .into_response()
}
