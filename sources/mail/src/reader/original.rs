//! A mail as its sender wrote it, for its owner's eyes.

use base64::{Engine, prelude::BASE64_STANDARD};
use tidings_core::MailBodies;

use super::{images, mime::leaves, without_preamble};

/// The HTML stops taking in the mail's own images at this size.
const HTML_BYTES: usize = 16 << 20;

/// The first HTML and the first plain body, with nothing removed. The HTML holds its own images.
pub fn bodies(raw: &[u8]) -> MailBodies {
    let first = |wanted: &str| {
        let mut parts = leaves(without_preamble(raw)).filter(|part| !part.headers.is_attachment());
        let part = parts
            .find(|part| part.headers.media_type().as_deref().unwrap_or("text/plain") == wanted);
        part.map(|part| part.text().0)
    };
    MailBodies {
        html: first("text/html").map(|html| with_images(html, raw)),
        text: first("text/plain"),
    }
}

fn with_images(mut html: String, raw: &[u8]) -> String {
    for (names, image) in images(raw) {
        let Some((_, id)) = names.split_once('\n').filter(|(_, id)| !id.is_empty()) else {
            continue;
        };
        if html.len() + image.bytes.len() < HTML_BYTES {
            let data = format!(
                "\"data:{};base64,{}\"",
                image.media_type,
                BASE64_STANDARD.encode(&image.bytes)
            );
            html = html.replacen(&format!("\"cid:{}\"", id.trim_matches(['<', '>'])), &data, 1);
        }
    }
    html
}
