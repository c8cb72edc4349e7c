//! The MIME tree, opened one level at a time.
//!
//! `mail-parser` reads every header and decodes every text part, but never gets a whole mail.
//! It follows attached mails to any depth and frees them recursively, so that a crafted mail would
//! overflow the stack, and it decodes attachments of which only the names are wanted.

use std::collections::VecDeque;

use mail_parser::decoders::charsets::map::charset_decoder;
use memchr::memmem;

use super::{Unreadable, headers::Headers, transfer};

const MOST_PARTS: usize = 200;

/// A whole mail, or one part of it.
pub(super) struct Part<'a> {
    pub headers: Headers<'a>,
    /// Still in its transfer encoding.
    pub body: &'a [u8],
}

impl<'a> Part<'a> {
    pub(super) fn parse(raw: &'a [u8]) -> Result<Self, Unreadable> {
        Headers::parse(raw).map(|(headers, body)| Self { headers, body })
    }

    /// The body as text, and whether its transfer encoding was sound.
    pub(super) fn text(&self) -> (String, bool) {
        let (bytes, is_sound) = transfer::decode(self.body, self.headers.transfer_encoding());
        // ASCII is the label of programs that give it no thought, and UTF-8 includes it.
        let is_ascii =
            |label: &str| ["us-ascii", "ascii"].iter().any(|name| label.eq_ignore_ascii_case(name));
        let charset =
            self.headers.parameter("Content-Type", "charset").filter(|label| !is_ascii(label));
        let text = match charset.and_then(|label| charset_decoder(label.as_bytes())) {
            Some(decode) => decode(&bytes),
            None => String::from_utf8_lossy(&bytes).into_owned(),
        };
        (text, is_sound)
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

/// Of a mail's first parts, those that hold no others, outermost first.
pub(super) fn leaves(mail: &[u8]) -> impl Iterator<Item = Part<'_>> {
    let mut waiting = VecDeque::from([mail]);
    (0..MOST_PARTS).filter_map(move |_| {
        let part = Part::parse(waiting.pop_front()?).ok()?;
        match part.headers.media_type().as_deref().unwrap_or_default() {
            kind if kind.starts_with("multipart/") => {
                waiting.extend(part.children().take(MOST_PARTS))
            }
            "message/rfc822" => waiting.push_back(part.body),
            _ => return Some(part),
        }
        None
    })
}
