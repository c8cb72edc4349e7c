//! What sending mail needs to know of other mail.

use super::{headers::Headers, without_preamble};

/// What Tidings sends has this as its `X-Mailer`, and at the start of its Message-ID.
pub const MAILER: &str = "Tidings";
/// Of a long conversation the first is named, and the last of this many.
const MOST_REFERENCES: usize = 20;

/// The References of an answer to this mail.
pub fn references(raw: &[u8]) -> Vec<String> {
    let Ok((headers, _)) = Headers::parse(without_preamble(raw)) else { return Vec::new() };
    let mut ids = headers.ids("References");
    if ids.is_empty() {
        ids.extend(headers.first_id("In-Reply-To"));
    }
    ids.extend(headers.message_id());
    ids.retain(|id| {
        id.len() < 255 && id.bytes().all(|it| it.is_ascii_graphic() && !b"<>".contains(&it))
    });
    if ids.len() > MOST_REFERENCES {
        ids.drain(1..=ids.len() - MOST_REFERENCES);
    }
    ids
}

/// Whom the owner has written to, with a mail that lies among the sent ones.
pub fn written_to(raw: &[u8]) -> Vec<String> {
    let Ok((headers, _)) = Headers::parse(without_preamble(raw)) else { return Vec::new() };
    // Gmail files a mail from outside as sent if it claims the account's address.
    let was_received =
        ["Delivered-To", "Received-SPF"].into_iter().any(|it| headers.all(it).next().is_some());
    let is_ours = headers.each_written("X-Mailer").any(|it| it.trim_ascii() == MAILER.as_bytes())
        || headers.message_id().is_some_and(|id| id.starts_with(MAILER));
    if was_received || is_ours || headers.is_automated() || headers.is_draft() {
        return Vec::new();
    }
    headers.addresses("To").chain(headers.addresses("Cc")).collect()
}
