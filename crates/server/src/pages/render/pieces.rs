//! What the renderers are given, and the pieces that they share.

use maud::{Markup, html};
use serde_json::Value;
use tidings_content::mail::MailBodies;
use tidings_engine::storage::Message;

/// All that a renderer may show. Anyone can push a record of any type, so none of it is trusted,
/// not even its shape.
pub(in crate::pages) struct Original<'a> {
    pub(in crate::pages) message: &'a Message,
    pub(in crate::pages) mail: &'a MailBodies,
}

/// Those with no value are left out.
pub(super) fn fields<'a>(pairs: impl Iterator<Item = (&'a str, String)>) -> Markup {
    html! { dl.fields { @for (label, value) in pairs.filter(|(_, value)| !value.is_empty()) { dt { (label) } dd { (value) } } } }
}

pub(super) fn fact(message: &Message, key: &str) -> String {
    message.metadata.get(key).map(words).unwrap_or_default()
}

pub(super) fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// One turn of a conversation.
pub(in crate::pages) fn turn(is_earlier: bool, heading: Markup, body: Markup) -> Markup {
    html! { div.turn.earlier[is_earlier] { p.speaker { (heading) } (body) } }
}

/// A link to the web, or for any other address the words alone.
pub(super) fn link(address: &str, words: Markup) -> Markup {
    html! {
        @if is_web(address) { a href=(address) title=(address) target="_blank" rel="noreferrer" { (words) } } @else { (words) }
    }
}

pub(super) fn is_web(address: &str) -> bool {
    address.starts_with("https://") || address.starts_with("http://")
}
