//! Finds the images in a mail.

use super::{
    mime::Entity,
    transfer,
    walk::{Attachment, Contents},
    without_preamble,
};
use crate::image::Image;

/// As base64, a larger one is more than Anthropic's API takes.
const IMAGE_BYTES: usize = 7_500_000;

/// An image in a mail, with the names that it goes by there.
#[derive(Debug)]
pub struct MailImage {
    pub file_name: Option<String>,
    pub content_id: Option<String>,
    pub image: Image,
}

/// Each image that a model can read. A mail that is over a limit has none.
pub fn images(raw: &[u8]) -> Vec<MailImage> {
    let contents = Entity::parse(without_preamble(raw)).and_then(|root| Contents::of(&root));
    contents.unwrap_or_default().attachments.into_iter().filter_map(decode).collect()
}

/// `None` if it is no such image.
pub(super) fn decode(attachment: Attachment<'_>) -> Option<MailImage> {
    let Attachment { file_name, content_id, encoded, encoding, .. } = attachment;
    let (bytes, _) = transfer::decode(encoded, encoding);
    let media_type = media_type(&bytes).filter(|_| bytes.len() <= IMAGE_BYTES)?;
    Some(MailImage {
        file_name,
        content_id,
        image: Image { media_type, bytes: bytes.into_owned() },
    })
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
