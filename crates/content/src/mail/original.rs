//! A mail as its sender wrote it, for its owner's eyes.

use std::{collections::HashMap, time::Instant};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    image,
    mime::Entity,
    walk::{Attachment, Contents, Piece},
    without_preamble,
};
use crate::html;

/// The HTML stops taking in the mail's own images at this size.
const HTML_BYTES: usize = 16 << 20;

/// The two forms in which a mail may have been written.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MailBodies {
    pub html: Option<String>,
    pub text: Option<String>,
}

/// What a mail program would show, with nothing removed: as HTML that holds its own images, and as
/// plain text if all of it was also sent so.
pub fn bodies(raw: &[u8]) -> MailBodies {
    let contents = Entity::parse(without_preamble(raw)).and_then(|root| Contents::of(&root));
    let contents = contents.unwrap_or_default();
    let shown: Vec<_> = contents.shown().filter(is_written).collect();
    let plain: Vec<_> = contents.plain().filter(is_written).collect();
    let has_html = |pieces: &[&Piece]| pieces.iter().any(|piece| piece.html.is_some());

    let html = has_html(&shown).then(|| shown.iter().copied().map(markup).collect::<String>());
    // The sanitiser that gets it next has no limits, and the walk has checked only single pieces.
    let html = html.filter(|html| {
        shown.len() == 1 || html::render(html, None, Instant::now() + html::TIME_TO_READ).is_ok()
    });
    let text = (!plain.is_empty() && !has_html(&plain))
        .then(|| plain.iter().map(|piece| piece.text.as_str()).collect::<Vec<_>>().join("\n\n"));
    MailBodies { html: html.map(|html| with_images(&html, contents.attachments)), text }
}

fn is_written(piece: &&Piece) -> bool {
    !piece.html.as_ref().unwrap_or(&piece.text).trim().is_empty()
}

fn markup(piece: &Piece) -> String {
    piece.html.clone().unwrap_or_else(|| {
        let text = piece.text.replace('&', "&amp;").replace('<', "&lt;");
        format!("<p style=\"white-space: pre-wrap\">{text}</p>")
    })
}

fn with_images(html: &str, attachments: Vec<Attachment<'_>>) -> String {
    let by_id: HashMap<_, _> = attachments
        .into_iter()
        .filter(|attachment| attachment.content_id.is_some())
        .filter_map(image::decode)
        .filter_map(|found| {
            Some((found.content_id?.trim_matches(['<', '>']).to_owned(), found.image))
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
