//! The owner's pages, at `/sources`. [`router`] is all of them.
//!
//! They are rendered here and work without script. Each form posts, and is answered with a redirect
//! to a page that says what came of it, or for the script with those words alone.

mod approvals;
mod attention;
mod banner;
mod consumers;
mod conversation;
mod document;
mod documents;
mod dropped;
mod entry;
mod files;
mod frame;
mod inbox;
mod job_runs;
mod live;
mod message;
mod outbox;
mod overview;
mod render;
mod repeat;
mod runs;
mod session;
mod sign_in;
mod visit;
mod widgets;

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderValue, header},
    middleware::map_response,
    response::{Redirect, Response},
    routing::{MethodRouter, get},
};

use self::entry::{action, page};
pub use self::session::sign_in_link;
use crate::site::App;

/// Only our own files run or load. A mail's frame has a policy of its own.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) fn router() -> Router<Arc<App>> {
    let home = || get(async || Redirect::to("/sources"));
    Router::new()
        .route("/", home())
        .route("/sources/", home())
        .route("/sources", page(overview::show))
        .route("/sources/inbox", page(inbox::show))
        .route("/sources/inbox/{seq}/frame", page(files::mail_frame))
        .route("/sources/inbox/{seq}/raw", page(files::raw))
        .route("/sources/inbox/{seq}/parts/{part}", page(files::part))
        .route("/sources/inbox/{seq}/parts/{part}/text", page(files::part_text))
        .route("/sources/runs", page(runs::show))
        .route("/sources/dropped", page(dropped::show))
        .route("/sources/consumers", page(consumers::show))
        .route("/sources/documents", page(documents::show))
        .route("/sources/document", page(document::show))
        .route("/sources/approvals", page(approvals::show))
        .route("/sources/outbox", page(outbox::show))
        .route("/sources/do/{name}", action(entry::operate))
        .route("/sources/live", page(live::follow))
        .route("/sources/sign-in", get(sign_in::by_link).post(sign_in::by_token))
        .route("/sources/sign-out", action(entry::sign_out))
        .route("/sources/style.css", asset("text/css", include_str!("pages/assets/style.css")))
        .route("/sources/live.js", asset("text/javascript", include_str!("pages/assets/live.js")))
        .route("/sources/morph.js", asset("text/javascript", include_str!("pages/assets/morph.js")))
        .route("/sources/icon.svg", asset("image/svg+xml", include_str!("pages/assets/icon.svg")))
        .layer(map_response(harden))
}

fn asset(media_type: &'static str, text: &'static str) -> MethodRouter<Arc<App>> {
    get(async move || ([(header::CONTENT_TYPE, media_type)], text))
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer`, a browser would send our own forms with the origin `null`.
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_DNS_PREFETCH_CONTROL, "off"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
