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

/// The length of what [`decode`] gives, found a line at a time, so that no copy is made.
pub(super) fn decoded_size(body: &[u8], encoding: Encoding) -> usize {
    match encoding {
        Encoding::Base64 => {
            // Padding ends a run of digits, and the bits left over from it are dropped.
            let (mut size, mut run) = (0, 0);
            let counted = base64_digits(body, |digits| {
                let mut start = 0;
                for padding in memchr::memchr_iter(b'=', digits) {
                    size += (run + padding - start) * 3 / 4;
                    (run, start) = (0, padding + 1);
                }
                run += digits.len() - start;
            });
            counted.map_or(body.len(), |_| size + run * 3 / 4)
        }
        Encoding::QuotedPrintable => {
            let lines = body.split_inclusive(|&byte| byte == b'\n');
            lines.map(|line| decode(line, encoding).0.len()).sum()
        }
        Encoding::None => body.len(),
    }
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

fn base64(body: &[u8]) -> Option<(Vec<u8>, bool)> {
    let mut digits = Vec::with_capacity(body.len());
    let is_sound = base64_digits(body, |more| digits.extend_from_slice(more))?;
    Some((base64_decode(&digits)?, is_sound))
}

/// Skips stray characters, and the plain footer that a list may append. Says whether there were
/// none, or gives `None` for mislabelled text.
fn base64_digits(body: &[u8], mut take: impl FnMut(&[u8])) -> Option<bool> {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    let (mut is_sound, mut has_begun, mut may_end) = (true, false, false);
    for line in body.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        if line.iter().all(is_digit) {
            take(line);
        } else {
            let strays = || line.iter().filter(|byte| !is_digit(byte));
            if !has_begun {
                if strays().count() > 1 && !strays().all(u8::is_ascii_whitespace) {
                    return None;
                }
            } else if may_end || line.starts_with(b"--") || line.starts_with(b"__") {
                return Some(false);
            }
            is_sound &= strays().all(u8::is_ascii_whitespace);
            line.split(|byte| !is_digit(byte)).for_each(&mut take);
        }
        has_begun = has_begun || line.iter().any(is_digit);
        may_end = line.is_empty() || line.ends_with(b"=");
    }
    Some(is_sound)
}

#[cfg(test)]
mod tests {
    use tidings_testkit::fuzz;

    use super::*;

    #[test]
    fn the_size_is_that_of_the_decoded_bytes() {
        let samples = ["aGVs\nbG8g!d29y\nbA==aGk=\n\n-- \nFooter", "caf=C3=A9 lo=\nng \nx = y="];
        fuzz(&samples.map(|sample| sample.as_bytes().to_vec()), 1000, |body| {
            // With mixed line ends, the decoder's output depends on earlier lines.
            let body: Vec<u8> = body.iter().copied().filter(|&byte| byte != b'\r').collect();
            for encoding in [Encoding::Base64, Encoding::QuotedPrintable, Encoding::None] {
                assert_eq!(decoded_size(&body, encoding), decode(&body, encoding).0.len());
            }
        });
    }
}
