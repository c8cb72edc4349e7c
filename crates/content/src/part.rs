//! Attached files that are text already. Documents take a reader that runs apart.

use std::{sync::LazyLock, time::Instant};

use regex::Regex;
use tidings_core::Part;

use crate::{charset, html, image};

pub const PICTURE: &str = "it is a picture, which get_message with its part shows";
pub const SCAN: &str = "it has only pictures, or letters that cannot be made out";
/// Follows the number of a document's pages that are so.
pub const SCANNED_PAGES: &str = "pages have little or no text that can be read";
/// The most text that is kept of one part.
pub const TEXT_BYTES: usize = 900 << 10;
const SNIFFED_BYTES: usize = 4096;
/// Programs export HTML under the names of spreadsheets and documents.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)^\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body|meta|style|table)[\s>]",
    )
    .expect("a valid pattern")
});

pub struct File {
    pub part: Part,
    pub bytes: Vec<u8>,
    pub charset: Option<String>,
}

impl File {
    /// Fills in its part and returns true, unless it may be a document.
    pub fn read_if_plain(&mut self) -> bool {
        let (Self { part, bytes, charset }, utf16) = (self, [b"\xFF\xFE", b"\xFE\xFF"]);
        if describe_picture(part, bytes) {
            return true;
        }
        let start = &bytes[..bytes.len().min(SNIFFED_BYTES)];
        let is_binary = start.iter().any(|byte| matches!(byte, 0..=8 | 14..=25))
            && !utf16.iter().any(|mark| start.starts_with(*mark));
        let opens_with = |mark: &[u8]| {
            start
                .trim_ascii_start()
                .get(..mark.len())
                .is_some_and(|it| it.eq_ignore_ascii_case(mark))
        };
        if is_binary || opens_with(b"%PDF") || opens_with(br"{\rtf") {
            return false;
        }
        let name = part.name.to_lowercase();
        let is_html = part.media_type == "text/html"
            || name.ends_with(".html")
            || name.ends_with(".htm")
            || part.media_type == "image/svg+xml"
            || MARKUP.is_match(&charset::decode(start, None));
        let text = charset::decode(
            bytes,
            charset.as_deref().or_else(|| is_html.then(|| html::declared_charset(bytes)).flatten()),
        );
        let text = match is_html {
            true => html::render(&text, None, Instant::now() + html::TIME_TO_READ)
                .map(|rendered| rendered.text),
            false => Ok(text),
        };
        (part.text, part.problem) = text.map_or_else(
            |limit| (String::new(), Some(limit.to_string())),
            |text| within_limit(text, None),
        );
        true
    }
}

/// If the first bytes of a file are a picture's, says so in its part.
pub(crate) fn describe_picture(part: &mut Part, start: &[u8]) -> bool {
    let Some(media_type) = image::media_type(start) else { return false };
    let fits = part.bytes <= image::IMAGE_BYTES as u64;
    part.media_type = media_type.into();
    part.problem =
        Some(if fits { PICTURE } else { "it is a picture, and too large to show" }.into());
    true
}

/// Whether a part has pictures that nobody has put into words.
pub fn has_unread_pictures(part: &Part) -> bool {
    part.problem
        .as_deref()
        .is_some_and(|it| it == PICTURE || it == SCAN || it.ends_with(SCANNED_PAGES))
}

/// Whether a file starts as a PDF or an Office file does.
pub fn is_a_document(bytes: &[u8]) -> bool {
    [&b"%PDF-"[..], b"PK\x03\x04", br"{\rtf", b"\xD0\xCF\x11\xE0"]
        .iter()
        .any(|mark| bytes.starts_with(mark))
}

/// A text as it is kept, and its problem. It is never empty or short in silence.
pub fn within_limit(mut text: String, problem: Option<String>) -> (String, Option<String>) {
    let own = match text.len() {
        _ if text.trim().is_empty() => Some("it has no text".into()),
        0..=TEXT_BYTES => None,
        _ => Some(format!(
            "it is too large, so only its first {} KiB of text are kept",
            TEXT_BYTES >> 10
        )),
    };
    text.truncate(text.floor_char_boundary(TEXT_BYTES));
    (text, problem.or(own))
}
