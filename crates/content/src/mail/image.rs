//! Finds the images in a mail.

use super::{
    mime::Entity,
    transfer,
    walk::{Attachment, Contents},
    without_preamble,
};
use crate::image::Image;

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
    let (bytes, _) = transfer::decode(&encoded, encoding);
    Some(MailImage { file_name, content_id, image: Image::of(bytes.into_owned())? })
}
