//! Records that are legible only as an image.

use tidings_core::Record;

/// An image in a format that a model takes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

/// As base64, a larger one is more than Anthropic's API takes.
pub(crate) const IMAGE_BYTES: usize = 7_500_000;

impl Image {
    /// `None` if a model cannot take it.
    pub fn of(bytes: Vec<u8>) -> Option<Self> {
        Some(Self { media_type: media_type(&bytes).filter(|_| bytes.len() <= IMAGE_BYTES)?, bytes })
    }
}

/// By the bytes, since scanners mislabel their files and the APIs refuse a wrong label.
pub(crate) fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// What a model is to be asked about an image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageQuestion {
    pub prompt: String,
    pub image: Image,
    pub max_tokens: u32,
}

/// Turns such records into text. An adapter offers it among its extras. Its methods may take a
/// while to compute.
pub trait ImagePass: Send + Sync {
    /// Whether a record's pictures go to the model.
    fn wants(&self, record: &Record) -> bool;

    /// In place of the configured model's name.
    fn model(&self) -> Option<String> {
        None
    }

    /// What to ask about a record's raw bytes, if it is to be reworded by an image in them.
    fn question(&self, raw: &[u8]) -> Option<ImageQuestion>;

    /// The record's new summary and content. `reply` is `None` if the model would not read it.
    fn reword(&self, raw: Vec<u8>, reply: Option<&str>) -> (String, String);
}
