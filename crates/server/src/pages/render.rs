//! Shows a message as a person would want to see it. [`RENDERERS`] picks the way by record type.

mod bluesky;
mod github;
pub(super) mod mail;
pub(super) mod pieces;

use maud::Markup;
use tidings_engine::storage::Message;

use self::pieces::{Original, fields, words};

type Renderer = (fn(&str) -> bool, fn(&Original) -> Markup);

/// The first that takes a record type renders it.
const RENDERERS: &[Renderer] = &[
    (mail::is_mail, mail::render),
    (|kind| kind.starts_with("github_"), github::render),
    (|kind| kind == "bluesky_posts", bluesky::render),
];

pub(super) fn original(original: &Original) -> Markup {
    match RENDERERS.iter().find(|(takes, _)| takes(&original.message.record_type)) {
        Some((_, render)) => render(original),
        None => super::widgets::as_it_is(&original.message.content),
    }
}

pub(super) fn facts(message: &Message) -> Markup {
    let metadata = message.metadata.iter().map(|(key, value)| (key.as_str(), words(value)));
    fields([("id", message.id.clone())].into_iter().chain(metadata))
}
