//! Bytes as text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use mail_parser::decoders::charsets::map::charset_decoder;

/// By the label, or with none that is known by a browser's guess.
pub fn decode(bytes: &[u8], label: Option<&str>) -> String {
    // ASCII is the label of programs that give it no thought.
    let label = label
        .map(|label| label.trim().to_ascii_lowercase())
        .filter(|label| !label.ends_with("ascii"));
    if let Some(decode) = label.as_ref().and_then(|label| charset_decoder(label.as_bytes())) {
        return decode(bytes);
    }
    let named =
        label.and_then(|label| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()));
    let encoding = named.unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
        detector.feed(&bytes[..bytes.len().min(SAMPLE_BYTES)], bytes.len() <= SAMPLE_BYTES);
        // A few letters decide nothing, and then mail is most often Western, as under this domain.
        detector.guess(Some(b"uk"), Utf8Detection::Allow)
    });
    encoding.decode(bytes).0.into_owned()
}

const SAMPLE_BYTES: usize = 1 << 20;
