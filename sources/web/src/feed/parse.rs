//! A downloaded feed of any format as entries, or what is wrong with it in words for the owner.

use std::{sync::LazyLock, time::Instant};

use jiff::Timestamp;
use regex::bytes::Regex;
use tidings_content::charset;
use tidings_core::{
    SourceError,
    text::{shorten, without_byte_order_mark},
};
use tidings_io::http::{Reply, Url};

use super::{
    download::{Download, FOR_THE_PUBLISHER, unusable},
    json, markup, xml,
};
use crate::mend_json;

/// An empty element takes far more memory than its bytes.
const MOST_TAGS: usize = 1_000_000;

static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)<\?xml[^>]{0,99}encoding\s*=\s*["']([\w.-]+)"#).expect("a valid pattern")
});

pub(super) struct Parsed {
    pub entries: Vec<Entry>,
    /// Those of any entry that names none.
    pub authors: Vec<String>,
    /// Whether it ends within an entry, which is left out.
    pub is_cut: bool,
}

pub(super) struct Entry {
    pub id: String,
    pub title: Option<Text>,
    pub link: Option<Url>,
    /// Where the relative links in its texts start.
    pub base: Url,
    /// The fullest first.
    pub texts: Vec<Text>,
    pub authors: Vec<String>,
    pub categories: Vec<String>,
    pub attachments: Vec<Url>,
    pub date: Option<Timestamp>,
}

pub(super) enum Text {
    Plain(String),
    Html(String),
}

pub(super) fn resolve(base: &Url, address: &str) -> Option<Url> {
    base.join(address.trim()).ok().filter(|_| !address.trim().is_empty())
}

pub(super) fn parse(download: &Download, deadline: Instant) -> Result<Parsed, SourceError> {
    let Download { reply, url, .. } = download;
    let refuse = |problem: &str| unusable(url, problem, FOR_THE_PUBLISHER);
    let body = without_byte_order_mark(&reply.body).trim_ascii_start();
    if body.is_empty() {
        return Err(refuse("is empty"));
    }
    if body.iter().filter(|byte| matches!(byte, b'<' | b'{')).count() > MOST_TAGS {
        return Err(refuse(&format!("has over {MOST_TAGS} tags")));
    }
    let parsed = if body.starts_with(b"{") {
        let malformed = |why: serde_json::Error| {
            refuse(&format!("is malformed: {}", shorten(&why.to_string(), 300)))
        };
        json::read(&serde_json::from_slice(&mend_json(body)).map_err(malformed)?, &download.base())
    } else {
        let text = charset::decode(&reply.body, Some(charset_of(reply)));
        let parsed = markup::read(&text, deadline)
            .map_err(refuse)?
            .map(|root| xml::read(&root, &download.base()));
        let has_entries = ["<item>", "<item ", "<entry>", "<entry ", ":item>", ":entry>"]
            .iter()
            .any(|tag| text.contains(tag));
        if has_entries && parsed.as_ref().is_some_and(|it| it.entries.is_empty()) {
            return Err(refuse("is malformed: it has entries, and none of them is whole"));
        }
        parsed
    };
    parsed.ok_or_else(|| {
        let is_page = reply.header("content-type").is_some_and(|kind| kind.contains("text/html"));
        let what = if is_page { "is a web page, and not" } else { "is not" };
        unusable(
            url,
            &format!("{what} RSS, Atom or JSON Feed"),
            "set `url` to the address of the feed itself",
        )
    })
}

/// Its own word counts before its server's, which is often a default.
fn charset_of(reply: &Reply) -> &str {
    let is_wide = matches!(reply.body[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    let declared = DECLARED.captures(&reply.body[..reply.body.len().min(4096)]);
    let declared = declared.and_then(|found| str::from_utf8(found.get(1)?.as_bytes()).ok());
    let served = reply.header("content-type").and_then(|kind| kind.split_once("charset="));
    let served = served.and_then(|(_, name)| name.trim_start_matches('"').split(['"', ';']).next());
    is_wide
        .then_some("utf-16")
        .or(declared.filter(|it| !it.eq_ignore_ascii_case("utf-16")))
        .or(served)
        .unwrap_or("utf-8")
}
