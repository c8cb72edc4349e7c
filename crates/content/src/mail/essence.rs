//! What makes two copies the same mail, whichever servers they have passed.

use super::headers::Headers;

/// What a mail's writer sets. Servers and filters add headers of their own, under any name.
const WRITTEN: [&str; 11] = [
    "From",
    "To",
    "Cc",
    "Reply-To",
    "Subject",
    "Date",
    "Message-ID",
    "In-Reply-To",
    "References",
    "List-ID",
    "Content-Type",
];

/// It is stored, so it must never change. `None` for a mail with neither an id nor a date: a device
/// sends each alarm in the same words, and only the servers' stamps tell them apart.
pub(super) fn of(headers: &Headers<'_>, body: &[u8]) -> Option<String> {
    ["Message-ID", "Date"].into_iter().find_map(|name| headers.all(name).next())?;
    let mut text = Vec::with_capacity(body.len() + 1024);
    for name in WRITTEN {
        // A server may fold a header anew.
        text.extend(
            headers.each_written(name).flatten().filter(|byte| !byte.is_ascii_whitespace()),
        );
        text.push(b'\n');
    }
    let (body, mut from) = (body.trim_ascii_end(), 0);
    for end in memchr::memchr_iter(b'\r', body).chain([body.len()]) {
        text.extend_from_slice(&body[from..end]);
        from = end + 1;
    }
    Some(super::id(&text))
}
