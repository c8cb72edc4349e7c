//! Finds the images in a mail.

use tidings_core::model::Image;

use super::{
    mime::{Part, leaves},
    transfer, without_preamble,
};

/// As base64, a larger one is more than Anthropic's API takes.
const IMAGE_BYTES: usize = 7_500_000;

/// Each image that a model can read, with its file name and Content-ID.
pub fn images(raw: &[u8]) -> Vec<(String, Image)> {
    let image = |part: Part<'_>| {
        let headers = &part.headers;
        let (bytes, _) = transfer::decode(part.body, headers.transfer_encoding());
        let media_type = media_type(&bytes).filter(|_| bytes.len() <= IMAGE_BYTES)?;
        let names = [headers.file_name(), headers.first_id("Content-ID")];
        let names = names.map(Option::unwrap_or_default).join("\n");
        Some((names, Image { media_type, bytes: bytes.into_owned() }))
    };
    leaves(without_preamble(raw)).filter_map(image).collect()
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
