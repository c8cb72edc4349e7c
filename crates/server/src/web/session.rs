//! Signing in, by a link that works once or by the operator token.
//!
//! The store holds only hashes, keyed by the operator token. So a session lasts across restarts and
//! nodes, and a new operator token ends them all.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Query, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use maud::html;
use serde::Deserialize;
use tidings_core::{Note, Secret};
use tidings_store::Store;

use super::{
    Result, frame,
    visit::{Done, NoFields, Visit, form, read_form},
};
use crate::{
    access,
    api::{App, Site},
};

/// The owner of our notes. No source's name starts with `@`.
const NOTES: &str = "@pages";
const LINK_LASTS: Duration = Duration::from_mins(10);
const SESSION_LASTS: Duration = Duration::from_hours(14 * 24);
const FLASH_LASTS: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(super) struct Session {
    store: Store,
    key: String,
    /// What each of its forms carries. A page on another site cannot know it.
    pub(super) csrf: blake3::Hash,
    has_flash: bool,
}

fn digest(operator: &Secret, purpose: &str, secret: &str) -> blake3::Hash {
    let key = blake3::hash(operator.expose().as_bytes());
    blake3::keyed_hash(key.as_bytes(), format!("{purpose} {secret}").as_bytes())
}

/// Browsers share cookies between ports, so two homes on one machine need two names.
fn cookie_name(site: &Site) -> String {
    format!("tidings_{}", &digest(&site.operator_token, "cookie", "").to_hex()[..8])
}

/// An address that signs a browser in, once, within ten minutes. `base` is the daemon's.
pub async fn sign_in_link(
    store: &Store,
    operator: &Secret,
    base: &str,
) -> tidings_engine::Result<String> {
    let code = access::random()?.to_hex()[..32].to_owned();
    let note = Note::new(digest(operator, "link", &code).to_string(), "", LINK_LASTS);
    store.save_notes(NOTES.into(), vec![note]).await?;
    Ok(format!("{base}/sources/sign-in?code={code}"))
}

impl Session {
    pub(super) async fn find(site: &Site, headers: &HeaderMap) -> Result<Option<Self>> {
        let name = cookie_name(site);
        let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut cookies =
            lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        let Some((_, secret)) = cookies.find(|(given, _)| *given == name) else { return Ok(None) };

        let (store, key) = (
            site.engine.store().clone(),
            digest(&site.operator_token, "session", secret).to_string(),
        );
        let notes = store.notes(NOTES, vec![key.clone(), flash_key(&key)]).await?;
        let csrf = digest(&site.operator_token, "form", secret);
        Ok(notes.contains_key(&key).then(|| Self { has_flash: notes.len() > 1, store, key, csrf }))
    }

    /// Leaves a line for the next page to show.
    pub(super) async fn flash(&self, line: String) -> Result<()> {
        let note = Note::new(flash_key(&self.key), line, FLASH_LASTS);
        Ok(self.store.save_notes(NOTES.into(), vec![note]).await?)
    }

    pub(super) async fn take_flash(&self) -> Result<Option<String>> {
        Ok(if self.has_flash {
            self.store.take_note(NOTES, flash_key(&self.key)).await?
        } else {
            None
        })
    }
}

fn flash_key(session: &str) -> String {
    format!("{session} flash")
}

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
    let key = digest(&site.operator_token, "link", &code).to_string();
    if site.engine.store().take_note(NOTES, key).await?.is_some()
        || Session::find(&site, &headers).await?.is_some()
    {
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
    let Credentials { token } = form(&read_form(&parts.headers, body).await?)?;
    match access::authenticate(&site.engine, &site.operator_token, token.expose().trim()).await? {
        Some(caller) if caller.is_operator() => begin(&site, &parts.headers).await,
        _ => Ok(prompt(Some("That is not the operator token."))),
    }
}

pub(super) async fn sign_out(visit: Visit, _: NoFields) -> Result<Done> {
    if let Some(Session { store, key, .. }) = &visit.session {
        store.take_note(NOTES, key.clone()).await?;
    }
    Ok(Done::Good(String::new()))
}

/// Not a redirect: after a click on another site, a browser would withhold the new cookie from it.
async fn begin(site: &Site, headers: &HeaderMap) -> Result<Response> {
    let secret = access::random()?.to_hex();
    let note =
        Note::new(digest(&site.operator_token, "session", &secret).to_string(), "", SESSION_LASTS);
    site.engine.store().save_notes(NOTES.into(), vec![note]).await?;
    let is_behind_tls = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let cookie = format!(
        "{}={secret}; Path=/sources; Max-Age={}; HttpOnly; SameSite=Strict{}",
        cookie_name(site),
        SESSION_LASTS.as_secs(),
        if is_behind_tls { "; Secure" } else { "" }
    );
    let page =
        frame::bare("Signed in", html! { p { a href="/sources" { "Go on to your sources" } } });
    let headers = [(header::SET_COOKIE, cookie), (header::REFRESH, "0; url=/sources".into())];
    Ok((headers, Html(page.into_string())).into_response())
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
