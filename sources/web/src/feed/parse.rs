//! The feed parser, kept within bounds, and its errors in words for the owner.

use std::borrow::Cow;

use feed_rs::{
    model::Feed,
    parser::{Builder, ParseErrorKind, ParseFeedError},
};
use quick_xml::{Reader, encoding::DecodingReader, events::Event};
use serde_json::Value;
use tidings_core::{SourceError, text};

use super::download::{Download, FOR_THE_PUBLISHER, unusable};
use crate::without_byte_order_mark;

/// The parser spends far more memory on an empty element than the bytes that it takes.
const MOST_TAGS: usize = 1_000_000;
/// The parser recurses into `media:group`, and an overflowing stack would end the process.
const MOST_DEPTH: usize = 100;

pub(super) fn parse(download: &Download) -> Result<Feed, SourceError> {
    let Download { reply, url, .. } = download;
    let body = without_byte_order_mark(&reply.body).trim_ascii_start();
    if body.iter().filter(|byte| matches!(byte, b'<' | b'{')).count() > MOST_TAGS {
        return Err(unusable(url, &format!("has over {MOST_TAGS} tags"), FOR_THE_PUBLISHER));
    }
    if !body.starts_with(b"{") && is_too_deep(body) {
        return Err(unusable(url, &format!("is nested over {MOST_DEPTH} deep"), FOR_THE_PUBLISHER));
    }
    // The parser's own stand-in for a missing id can be random.
    let parser =
        Builder::new().base_uri(Some(download.base())).id_generator(|_, _, _| String::new());
    parser.build().parse(&*with_ids_as_text(body)).map_err(|error| {
        let is_page = reply.header("content-type").is_some_and(|kind| kind.contains("text/html"));
        match error {
            _ if body.is_empty() => unusable(url, "is empty", FOR_THE_PUBLISHER),
            ParseFeedError::ParseError(ParseErrorKind::NoFeedRoot) => {
                let what = if is_page { "is a web page, and not" } else { "is not" };
                let problem = format!("{what} RSS (0.91, 0.92, 1.0 or 2.0), Atom or JSON Feed");
                unusable(url, &problem, "set `url` to the address of the feed itself")
            }
            error => {
                let cause = error.to_string();
                let problem = format!("is malformed: {}", text::shorten(&cause, 300));
                unusable(url, &problem, FOR_THE_PUBLISHER)
            }
        }
    })
}

/// JSON Feed has its readers take an id that is a number, which the parser refuses.
fn with_ids_as_text(body: &[u8]) -> Cow<'_, [u8]> {
    let Ok(mut feed) = serde_json::from_slice::<Value>(body) else { return body.into() };
    let items = feed.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
    for id in items.filter_map(|item| item.get_mut("id")).filter(|id| id.is_number()) {
        *id = id.to_string().into();
    }
    feed.to_string().into_bytes().into()
}

/// Reads as the parser does, and leaves what is malformed for it to report.
fn is_too_deep(xml: &[u8]) -> bool {
    let mut reader = Reader::from_reader(DecodingReader::new(xml));
    let (mut buffer, mut depth) = (Vec::new(), 0_usize);
    while depth <= MOST_DEPTH {
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Decl(declaration)) => {
                if let Some(encoding) = declaration.encoder() {
                    reader.get_mut().set_encoding(encoding);
                }
            }
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
        buffer.clear();
    }
    true
}
