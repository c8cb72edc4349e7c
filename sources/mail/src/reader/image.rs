//! Finds the images in a mail.

use std::collections::VecDeque;

use tidings_core::model::Image;

use super::{mime::Part, transfer, without_preamble};

/// As base64, a larger one is more than Anthropic's API takes.
const IMAGE_BYTES: usize = 7_500_000;
const MOST_PARTS: usize = 200;

/// Each image that a model can read, with its file name and Content-ID.
pub(crate) fn images(raw: &[u8]) -> Vec<(String, Image)> {
    let (mut waiting, mut images) = (VecDeque::from([without_preamble(raw)]), Vec::new());
    for _ in 0..MOST_PARTS {
        let Some(next) = waiting.pop_front() else { break };
        let Ok(part) = Part::parse(next) else { continue };
        let headers = &part.headers;
        match headers.media_type().as_deref().unwrap_or_default() {
            kind if kind.starts_with("multipart/") => {
                waiting.extend(part.children().take(MOST_PARTS))
            }
            "message/rfc822" => waiting.push_back(part.body),
            _ => {
                let (bytes, _) = transfer::decode(part.body, headers.transfer_encoding());
                if let Some(media_type) = media_type(&bytes).filter(|_| bytes.len() <= IMAGE_BYTES)
                {
                    let names = [headers.file_name(), headers.first_id("Content-ID")];
                    let names = names.map(Option::unwrap_or_default).join("\n");
                    images.push((names, Image { media_type, bytes: bytes.into_owned() }));
                }
            }
        }
    }
    images
}

/// By the bytes, since scanners mislabel their files and the APIs refuse a wrong label.
fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
