//! A mail as its sender wrote it, for its owner's eyes.

use std::{collections::HashMap, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use mail_parser::Encoding;
use tidings_core::MailBodies;

use super::{
    body::{MAX_DEPTH, MAX_PARTS, TIME_TO_READ},
    images,
    mime::Part,
    without_preamble,
};

/// The HTML stops taking in the mail's own images at this size.
const HTML_BYTES: usize = 16 << 20;

struct Piece {
    is_html: bool,
    text: String,
}

/// What a mail program would show, with nothing removed: as HTML that holds its own images, and as
/// plain text if all of it was also sent so.
pub fn bodies(raw: &[u8]) -> MailBodies {
    let pieces = |wants_html| {
        let mut walk = Walk { wants_html, parts: 0 };
        let root = Part::parse(without_preamble(raw)).ok()?;
        walk.part(&root, "text/plain", 0).filter(|pieces| !pieces.is_empty())
    };
    let html = pieces(true).filter(|pieces| has_html(pieces)).map(as_html);
    // The sanitiser that gets it next has no limits of its own.
    let html =
        html.filter(|html| crate::html::render(html, None, Instant::now() + TIME_TO_READ).is_ok());
    let text = pieces(false)
        .filter(|pieces| !has_html(pieces))
        .map(|pieces| pieces.into_iter().map(|piece| piece.text).collect::<Vec<_>>().join("\n\n"));
    MailBodies { html: html.map(|html| with_images(&html, raw)), text }
}

fn has_html(pieces: &[Piece]) -> bool {
    pieces.iter().any(|piece| piece.is_html)
}

fn as_html(pieces: Vec<Piece>) -> String {
    let markup = |Piece { is_html, text }| match is_html {
        true => text,
        false => format!(
            "<p style=\"white-space: pre-wrap\">{}</p>",
            text.replace('&', "&amp;").replace('<', "&lt;")
        ),
    };
    pieces.into_iter().map(markup).collect()
}

struct Walk {
    wants_html: bool,
    parts: usize,
}

impl Walk {
    /// `None` if the mail is over a limit.
    fn part(&mut self, part: &Part<'_>, default: &str, depth: usize) -> Option<Vec<Piece>> {
        self.parts += 1;
        if depth > MAX_DEPTH || self.parts > MAX_PARTS {
            return None;
        }
        let headers = &part.headers;
        let media_type = headers.media_type().unwrap_or_else(|| default.to_owned());
        let mut pieces = match media_type.split_once('/').unwrap_or_default() {
            ("multipart", kind) => self.multipart(part, kind, depth)?,
            ("message", "rfc822" | "global") if headers.transfer_encoding() == Encoding::None => {
                let inner = Part::parse(part.body).ok()?;
                let text = format!("[Attached mail]\n{}", inner.headers.heading().trim_end());
                let mut pieces = vec![Piece { is_html: false, text }];
                pieces.extend(self.part(&inner, "text/plain", depth + 1)?);
                pieces
            }
            ("text", kind @ ("html" | "plain")) if !headers.is_attachment() => {
                vec![Piece { is_html: kind == "html", text: part.text().0 }]
            }
            _ => Vec::new(),
        };
        pieces.retain(|piece| !piece.text.trim().is_empty());
        Some(pieces)
    }

    fn multipart(&mut self, part: &Part<'_>, kind: &str, depth: usize) -> Option<Vec<Piece>> {
        let default = if kind == "digest" { "message/rfc822" } else { "text/plain" };
        let children: Vec<Vec<Piece>> = part
            .children()
            .map(|child| self.part(&Part::parse(child).ok()?, default, depth + 1))
            .collect::<Option<_>>()?;
        let mut children = children.into_iter().filter(|child| !child.is_empty());
        Some(match kind {
            // Of those that suit equally, this is the last.
            "alternative" => {
                children.max_by_key(|child| has_html(child) == self.wants_html).unwrap_or_default()
            }
            "related" => children.next().unwrap_or_default(),
            _ => children.flatten().collect(),
        })
    }
}

fn with_images(html: &str, raw: &[u8]) -> String {
    let images = images(raw);
    let by_id: HashMap<_, _> = images
        .iter()
        .filter_map(|(names, image)| {
            Some((names.split_once('\n')?.1.trim_matches(['<', '>']), image))
        })
        .filter(|(id, _)| !id.is_empty())
        .collect();
    let mut stretches = html.split("cid:");
    let mut whole = stretches.next().unwrap_or_default().to_owned();
    for stretch in stretches {
        let end = stretch.find(['"', '\'', ')', '>', ' ', '\r', '\n']).unwrap_or(stretch.len());
        let (id, rest) = stretch.split_at(end);
        match by_id.get(id).filter(|image| whole.len() + image.bytes.len() < HTML_BYTES) {
            Some(image) => {
                let data = BASE64_STANDARD.encode(&image.bytes);
                whole.extend(["data:", image.media_type, ";base64,", &data, rest]);
            }
            None => whole.extend(["cid:", stretch]),
        }
    }
    whole
}
