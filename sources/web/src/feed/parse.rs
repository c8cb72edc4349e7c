//! The feed parser, kept within bounds, and its errors in words for the owner.

use feed_rs::{
    model::Feed,
    parser::{Builder, ParseErrorKind, ParseFeedError},
};
use tidings_core::{SourceError, text};

use super::{
    defuse,
    download::{Download, FOR_THE_PUBLISHER, unusable},
};
use crate::{read_json, without_byte_order_mark};

/// The parser spends far more memory on an empty element than the bytes that it takes.
const MOST_TAGS: usize = 1_000_000;

pub(super) fn parse(download: &Download) -> Result<Feed, SourceError> {
    let Download { reply, url, .. } = download;
    let body = without_byte_order_mark(&reply.body).trim_ascii_start();
    if body.iter().filter(|byte| matches!(byte, b'<' | b'{')).count() > MOST_TAGS {
        return Err(unusable(url, &format!("has over {MOST_TAGS} tags"), FOR_THE_PUBLISHER));
    }
    let defused = if body.starts_with(b"{") {
        read_json(body).ok().map(defuse::json).transpose()
    } else {
        defuse::xml(body)
    };
    let defused = defused.map_err(|problem| unusable(url, &problem, FOR_THE_PUBLISHER))?;
    // The parser's own stand-in for a missing id can be random.
    let parser =
        Builder::new().base_uri(Some(download.base())).id_generator(|_, _, _| String::new());
    parser.build().parse(defused.as_deref().unwrap_or(body)).map_err(|error| {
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
