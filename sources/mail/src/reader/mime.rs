//! The MIME tree, opened one level at a time.
//!
//! `mail-parser` reads every header and decodes every text part, but is never handed a container.
//! It follows attached mails to any depth and frees them recursively, so that a crafted mail would
//! overflow the stack, and it decodes attachments of which only the names are wanted.

use std::sync::LazyLock;

use mail_parser::{MessageParser, parsers::MessageStream};
use memchr::memmem;

use super::{Unreadable, headers::Headers};

const HEADER_BYTES: usize = 1 << 20;

static PARSER: LazyLock<MessageParser> = LazyLock::new(MessageParser::default);

/// A whole mail, or one part of it.
pub(super) struct Part<'a> {
    pub headers: Headers<'a>,
    /// Still in its transfer encoding.
    pub body: &'a [u8],
    raw: &'a [u8],
}

impl<'a> Part<'a> {
    pub(super) fn parse(raw: &'a [u8]) -> Result<Self, Unreadable> {
        let mut stream = MessageStream::new(&raw[..raw.len().min(HEADER_BYTES)]);
        let mut fields = Vec::new();
        if !stream.parse_headers(&PARSER, &mut fields) && raw.len() > HEADER_BYTES {
            return Err(Unreadable(format!("its headers exceed {} MiB", HEADER_BYTES >> 20)));
        }
        let body = raw.get(stream.offset()..).unwrap_or_default();
        Ok(Self { headers: Headers::new(raw, fields), body, raw })
    }

    /// The body as text, and whether its transfer encoding was sound. Not for `message/*`.
    pub(super) fn text(&self) -> (String, bool) {
        let message = PARSER.parse(self.raw);
        let part = message.as_ref().and_then(|message| message.parts.first());
        let text = part.and_then(|part| part.text_contents()).unwrap_or_default();
        (
            text.to_owned(),
            self.body.is_empty() || part.is_some_and(|part| !part.is_encoding_problem),
        )
    }

    /// The bytes of each part of a multipart body. The last may lack its closing boundary.
    pub(super) fn children(&self) -> impl Iterator<Item = &'a [u8]> {
        let body = self.body;
        let marker = self.headers.parameter("Content-Type", "boundary").map(|b| format!("--{b}"));
        let finder = marker.map(|marker| memmem::Finder::new(&marker).into_owned());
        let mut at = 0;
        let mut next_boundary = move || {
            let finder = finder.as_ref()?;
            loop {
                let start = at + finder.find(&body[at..])?;
                let rest = start + finder.needle().len();
                at = memchr::memchr(b'\n', &body[rest..]).map_or(body.len(), |end| rest + end + 1);
                let trailer = body[rest..at].trim_ascii();
                if (start == 0 || body[start - 1] == b'\n') && matches!(trailer, b"" | b"--") {
                    return Some((start, trailer.is_empty().then_some(at)));
                }
            }
        };
        let mut opened = next_boundary().and_then(|(_, next)| next);
        std::iter::from_fn(move || {
            let start = opened?;
            let (end, next) = next_boundary().unwrap_or((body.len(), None));
            opened = next;
            Some(&body[start..end])
        })
    }
}
