//! The MIME tree, opened one level at a time.
//!
//! `mail-parser` reads every header and decodes every text part, but never gets a whole mail.
//! It follows attached mails to any depth and frees them recursively, so that a crafted mail would
//! overflow the stack, and it decodes attachments of which only the names and sizes are wanted.

use memchr::memmem;

use super::{Unreadable, headers::Headers, transfer};
use crate::{charset, html};

/// A whole mail, or one part of it.
pub(super) struct Entity<'a> {
    pub headers: Headers<'a>,
    /// Still in its transfer encoding.
    pub body: &'a [u8],
    ends_at_boundary: bool,
}

impl<'a> Entity<'a> {
    pub(super) fn parse(raw: &'a [u8]) -> Result<Self, Unreadable> {
        Headers::parse(raw).map(|(headers, body)| Self { headers, body, ends_at_boundary: false })
    }

    /// The mail that is its body.
    pub(super) fn inner(&self) -> Result<Self, Unreadable> {
        Ok(Self { ends_at_boundary: self.ends_at_boundary, ..Self::parse(self.body)? })
    }

    pub(super) fn is_a_part(&self) -> bool {
        self.ends_at_boundary
    }

    /// The body without the line break that belongs to the next boundary.
    pub(super) fn exact_body(&self) -> &'a [u8] {
        let cut = self.body.strip_suffix(b"\r\n").or_else(|| self.body.strip_suffix(b"\n"));
        cut.filter(|_| self.ends_at_boundary).unwrap_or(self.body)
    }

    /// The body as text, and whether its transfer encoding was sound.
    pub(super) fn text(&self) -> (String, bool) {
        let (bytes, is_sound) = transfer::decode(self.body, self.headers.transfer_encoding());
        let parameter = |name| self.headers.parameter("Content-Type", name);
        let is_html = self.headers.media_type().as_deref() == Some("text/html");
        let label = parameter("charset")
            .or_else(|| is_html.then(|| html::declared_charset(&bytes)).flatten());
        let mut text = charset::decode(&bytes, label);
        let is =
            |name, value| parameter(name).is_some_and(|it: &str| it.eq_ignore_ascii_case(value));
        if !is_html && is("format", "flowed") {
            text = unflow(&text, is("delsp", "yes"));
        }
        (text, is_sound)
    }

    /// The parts of a multipart body. The last may lack its closing boundary.
    pub(super) fn children(&self) -> impl Iterator<Item = Result<Self, Unreadable>> {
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
            Some(
                Self::parse(&body[start..end])
                    .map(|child| Self { ends_at_boundary: true, ..child }),
            )
        })
    }
}

/// Joins the lines that end in a space to the next that is quoted as deep (RFC 3676).
fn unflow(text: &str, drops_the_space: bool) -> String {
    let (mut joined, mut open) = (String::with_capacity(text.len()), None);
    for line in text.lines() {
        let rest = line.trim_start_matches('>');
        let (depth, words) = (line.len() - rest.len(), rest.strip_prefix(' ').unwrap_or(rest));
        if open != Some(depth) {
            joined.extend(open.map(|_| '\n'));
            joined.push_str(&line[..depth]);
            joined.extend((depth > 0 && !words.is_empty()).then_some(' '));
        }
        open = (words.ends_with(' ') && words != "-- ").then_some(depth);
        joined.push_str(if open.is_some() && drops_the_space {
            &words[..words.len() - 1]
        } else {
            words
        });
        joined.extend(open.is_none().then_some('\n'));
    }
    joined
}
