//! Undoes a transfer encoding as leniently as a mail program does.
//!
//! The decoders give up at the first fault, so they get input without one. HTML that stayed encoded
//! would lose its styles, and show what they hide.

use std::borrow::Cow;

use mail_parser::{
    Encoding,
    decoders::{base64::base64_decode, quoted_printable::quoted_printable_decode},
};

/// The decoded bytes, and whether the encoding was sound.
pub(super) fn decode(body: &[u8], encoding: Encoding) -> (Cow<'_, [u8]>, bool) {
    let decoded = match encoding {
        Encoding::Base64 => base64(body),
        Encoding::QuotedPrintable => quoted_printable(body),
        Encoding::None => return (body.into(), true),
    };
    decoded.map_or((body.into(), false), |(bytes, is_sound)| (bytes.into(), is_sound))
}

/// An `=` that starts no escape stands for itself.
fn quoted_printable(body: &[u8]) -> Option<(Vec<u8>, bool)> {
    let mut escaped = Vec::with_capacity(body.len());
    let mut copied = 0;
    for sign in memchr::memchr_iter(b'=', body) {
        let rest = &body[sign + 1..];
        let is_byte = rest.get(..2).is_some_and(|pair| pair.iter().all(u8::is_ascii_hexdigit));
        let next = rest.iter().find(|byte| !b" \t\r".contains(byte));
        if !is_byte && next.is_some_and(|&byte| byte != b'\n') {
            escaped.extend_from_slice(&body[copied..=sign]);
            escaped.extend_from_slice(b"3D");
            copied = sign + 1;
        }
    }
    escaped.extend_from_slice(&body[copied..]);
    Some((quoted_printable_decode(&escaped)?, copied == 0))
}

/// Skips stray characters, and the plain footer that a list may append. `None` for mislabelled text.
fn base64(body: &[u8]) -> Option<(Vec<u8>, bool)> {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut digits = Vec::with_capacity(body.len());
    let (mut is_sound, mut may_end) = (true, false);
    for line in body.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        if !line.iter().all(is_digit) {
            let strays = || line.iter().filter(|byte| !is_digit(byte));
            if digits.is_empty() {
                if strays().count() > 1 && !strays().all(u8::is_ascii_whitespace) {
                    return None;
                }
            } else if may_end || line.starts_with(b"--") || line.starts_with(b"__") {
                is_sound = false;
                break;
            }
            is_sound &= strays().all(u8::is_ascii_whitespace);
        }
        digits.extend(line.iter().copied().filter(is_digit));
        may_end = line.is_empty() || line.ends_with(b"=");
    }
    Some((base64_decode(&digits)?, is_sound))
}
