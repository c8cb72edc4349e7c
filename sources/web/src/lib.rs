//! The general sources of the web: webhooks that are posted to Tidings, and feeds that it fetches.
//!
//! This crate is internal, and its API may change in any release.

mod feed;
mod webhook;

use std::borrow::Cow;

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

/// Half a surrogate pair becomes U+FFFD. JSON allows one, and a text that was cut short in JavaScript
/// often ends in one, but serde refuses it.
fn mend_json(json: &[u8]) -> Cow<'_, [u8]> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut at) = (Cow::from(json), 0);
    while let Some(&byte) = json.get(at) {
        at += match (byte == b'\\').then(|| (unit(at), unit(at + 6))) {
            None => 1,
            Some((Some(0xD800..0xDC00), Some(0xDC00..0xE000))) => 12,
            Some((Some(0xD800..0xE000), _)) => {
                mended.to_mut()[at..at + 6].copy_from_slice(br"\uFFFD");
                6
            }
            Some(_) => 2,
        };
    }
    mended
}
