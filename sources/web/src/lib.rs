//! The general sources of the web: webhooks that are posted to Tidings, and feeds that it fetches.
//!
//! This crate is internal, and its API may change in any release.

mod feed;
mod webhook;

use serde_json::Value;
use tidings_core::Metadata;

pub use self::{feed::FeedConfig, webhook::WebhookConfig};

/// 128 bits of a hash, in hex.
fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}

/// The facts that say something.
fn metadata<'a>(facts: impl IntoIterator<Item = (&'a str, Value)>) -> Metadata {
    let is_blank = |value: &Value| {
        value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
    };
    let facts = facts.into_iter().filter(|(_, value)| !is_blank(value));
    facts.map(|(key, value)| (key.to_owned(), value)).collect()
}

fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes)
}
