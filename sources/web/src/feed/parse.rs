//! The feed parser, kept within bounds, and its errors in words for the owner.

use feed_rs::{
    model::Feed,
    parser::{Builder, ParseErrorKind, ParseFeedError},
};
use tidings_core::SourceError;

use super::{
    defuse::{self, Defused, malformed},
    download::{Download, FOR_THE_PUBLISHER, unusable},
};
use crate::without_byte_order_mark;

/// The parser spends far more memory on an empty element than the bytes that it takes.
const MOST_TAGS: usize = 1_000_000;

pub(super) fn parse(download: &Download) -> Result<Feed, SourceError> {
    let Download { reply, url, .. } = download;
    let body = without_byte_order_mark(&reply.body).trim_ascii_start();
    if body.iter().filter(|byte| matches!(byte, b'<' | b'{')).count() > MOST_TAGS {
        return Err(unusable(url, &format!("has over {MOST_TAGS} tags"), FOR_THE_PUBLISHER));
    }
    let refuse = |problem: String| unusable(url, &problem, FOR_THE_PUBLISHER);
    let defuse = if body.starts_with(b"{") { defuse::json } else { defuse::xml };
    let Defused { text, flaw } = defuse(body).map_err(refuse)?;
    // The parser's own stand-in for a missing id can be random.
    let parser =
        Builder::new().base_uri(Some(download.base())).id_generator(|_, _, _| String::new());
    match (parser.build().parse(&*text), flaw) {
        _ if body.is_empty() => Err(refuse("is empty".into())),
        (Err(ParseFeedError::ParseError(ParseErrorKind::NoFeedRoot)), _) => {
            let is_page =
                reply.header("content-type").is_some_and(|kind| kind.contains("text/html"));
            let what = if is_page { "is a web page, and not" } else { "is not" };
            let problem = format!("{what} RSS (0.91, 0.92, 1.0 or 2.0), Atom or JSON Feed");
            Err(unusable(url, &problem, "set `url` to the address of the feed itself"))
        }
        (_, Some(flaw)) => Err(refuse(malformed(flaw))),
        (feed, None) => feed.map_err(|error| refuse(malformed(error))),
    }
}
