//! Shows a message as a person would want to see it. [`RENDERERS`] picks the way by record type.

mod bluesky;
mod chat;
mod github;
pub(super) mod mail;
mod markdown;

use maud::{Markup, html};
use serde_json::Value;
use tidings_core::MailBodies;
use tidings_store::Message;

use super::visit::Visit;

type Renderer = (fn(&str) -> bool, fn(&Original) -> Markup);

/// The first that takes a record type renders it.
const RENDERERS: &[Renderer] = &[
    (mail::is_mail, mail::render),
    (|kind| kind.starts_with("github_"), github::render),
    (|kind| matches!(kind, "slack_message" | "telegram_message" | "discord_message"), chat::render),
    (|kind| kind == "bluesky_posts", bluesky::render),
];

/// All that a renderer may show. Anyone can push a record of any type, so none of it is trusted,
/// not even its shape.
pub(super) struct Original<'a> {
    pub(super) visit: &'a Visit,
    pub(super) message: &'a Message,
    pub(super) mail: &'a MailBodies,
    /// What was said before it in its conversation, oldest first.
    pub(super) earlier: &'a [Message],
}

pub(super) fn original(original: &Original) -> Markup {
    match RENDERERS.iter().find(|(takes, _)| takes(&original.message.record_type)) {
        Some((_, render)) => render(original),
        None => markdown::render(&original.message.content),
    }
}

pub(super) fn facts(message: &Message) -> Markup {
    let metadata = message.metadata.iter().map(|(key, value)| (key.as_str(), words(value)));
    fields([("id", message.id.clone())].into_iter().chain(metadata))
}

/// Those with no value are left out.
fn fields<'a>(pairs: impl Iterator<Item = (&'a str, String)>) -> Markup {
    html! { dl.fields { @for (label, value) in pairs.filter(|(_, value)| !value.is_empty()) { dt { (label) } dd { (value) } } } }
}

fn fact(message: &Message, key: &str) -> String {
    message.metadata.get(key).map(words).unwrap_or_default()
}

fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// One turn of a conversation.
fn turn(is_earlier: bool, heading: Markup, body: Markup) -> Markup {
    html! { div.turn.earlier[is_earlier] { p.speaker { (heading) } (body) } }
}

/// A link to the web, or for any other address the words alone.
fn link(address: &str, words: Markup) -> Markup {
    html! {
        @if is_web(address) { a href=(address) title=(address) target="_blank" rel="noreferrer" { (words) } } @else { (words) }
    }
}

fn is_web(address: &str) -> bool {
    address.starts_with("https://") || address.starts_with("http://")
}
