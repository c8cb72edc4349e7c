//! A header that the parser would garble, written again so that it does not.

use std::sync::LazyLock;

use base64::{Engine, engine::general_purpose::STANDARD};
use mail_parser::decoders::{base64::base64_decode, quoted_printable::quoted_printable_decode};
use regex::Regex;

use crate::charset;

static ENCODED_WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"=\?([^?\s]+)\?([bBqQ])\?([^?]*)\?=").expect("a valid pattern"));
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)"?\s*;\s*(?:file)?name\*[1-9][0-9]*\*="?"#).expect("a valid pattern")
});

/// In UTF-8, and with the pieces joined between which a character may have been split. `label` is the
/// charset of its mail's body.
pub(super) fn mend(written: &[u8], label: Option<&str>) -> Vec<u8> {
    let text = String::from_utf8(written.to_vec()).unwrap_or_else(|_| {
        charset::decode(
            written,
            label.filter(|label| !label.to_ascii_lowercase().starts_with("utf")),
        )
    });
    join_words(&CONTINUATION.replace_all(&text, "")).into_bytes()
}

fn join_words(text: &str) -> String {
    let (mut joined, mut from) = (String::new(), 0);
    let mut open: Option<(&str, Vec<u8>)> = None;
    let close = |open: Option<(&str, Vec<u8>)>| {
        open.map(|(label, bytes)| format!("=?{label}?B?{}?=", STANDARD.encode(bytes)))
    };
    for word in ENCODED_WORD.captures_iter(text) {
        let (whole, (_, [label, encoding, encoded])) = (word.get_match(), word.extract());
        let bytes = match encoding {
            "b" | "B" => base64_decode(encoded.as_bytes()),
            _ => quoted_printable_decode(encoded.replace('_', "=20").as_bytes()),
        };
        let (Some(bytes), between) = (bytes, &text[from..whole.start()]) else { continue };
        match &mut open {
            Some((same, earlier))
                if same.eq_ignore_ascii_case(label) && between.trim().is_empty() =>
            {
                earlier.extend(bytes)
            }
            _ => {
                joined.extend(close(open.replace((label, bytes))));
                joined.push_str(between);
            }
        }
        from = whole.end();
    }
    joined.extend(close(open));
    joined + &text[from..]
}
