//! Adds to a mail's record what only the IMAP server and the source's settings know.

use std::{borrow::Cow, fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use tidings_content::mail::{self, ParsedMail, ReadMail, Reader};
use tidings_core::{
    Metadata, OneOrMany, Record,
    conversation::{ANSWERED_KEY, ARCHIVED_KEY, OWN_KEY},
    guardrail::SENDER_FAILED_KEY,
};

use super::folders::Use;
use super::{MatchConfig, mailbox::Mail};
use crate::backlog::{Taken, unread_id};

/// Names a mail within its account; as JSON, it is a record's handle. A UID is never reused under
/// one UIDVALIDITY, so a stale place names no mail rather than another.
#[derive(Serialize, Deserialize)]
pub(super) struct Place<'a> {
    pub mailbox: Cow<'a, str>,
    pub uidvalidity: u32,
    pub uid: u32,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{} in {}", self.uidvalidity, self.uid, self.mailbox)
    }
}

pub(super) struct Mapper {
    pub reader: Reader,
    pub account: String,
    pub matching: MatchConfig,
}

impl Mapper {
    pub(super) fn record(
        &self,
        mailbox: &str,
        uidvalidity: u32,
        is_sent: bool,
        taken: Taken<u32, Mail>,
    ) -> Record {
        let Taken { id: uid, mut mail, unread } = taken;
        let place = Place { mailbox: mailbox.into(), uidvalidity, uid };
        let bytes = mail.bytes.take().unwrap_or_default();
        let mut parsed = match unread {
            None => self.reader.parse(bytes),
            Some(why) => {
                let mut parsed = self.reader.placeholder(&bytes, &why);
                let known = if bytes.is_empty() { place.to_string().into_bytes() } else { bytes };
                parsed.record.id = unread_id(&mail::id(&known));
                parsed
            }
        };
        parsed.record.handle = Some(serde_json::json!(place).to_string());
        if is_sent || Use::Sent.is_usual_name(mailbox) {
            parsed.record.written_to =
                parsed.record.raw.as_deref().map(mail::written_to).unwrap_or_default();
        }
        if is_sent {
            parsed.record.quiet = true;
            parsed.record.metadata.insert(OWN_KEY.into(), true.into());
        }
        self.complete(parsed, mailbox, &mail)
    }

    /// Reads a mail from a file as if it had just arrived in the mailbox.
    pub(super) fn for_samples(self: Arc<Self>, mailbox: String) -> Arc<ReadMail> {
        Arc::new(move |raw| self.complete(self.reader.parse(raw), &mailbox, &Mail::default()))
    }

    fn complete(&self, parsed: ParsedMail, mailbox: &str, mail: &Mail) -> Record {
        let from = parsed.heading.from.as_deref().unwrap_or_default();
        let mut names = parsed.names.iter();
        let is_forged = parsed.record.metadata.contains_key(SENDER_FAILED_KEY);
        let matched = !is_forged && contains_any(from, &self.matching.sender_contains)
            || names.any(|name| contains_any(name, &self.matching.attachment_contains));

        let mut record = parsed.into_record();
        record.timestamp = record.timestamp.or(mail.arrived);
        record.arrived_at = mail.arrived.or(record.arrived_at);
        record.quiet |= mail.has("\\Draft");
        let facts = [
            ("account", self.account.as_str().into()),
            ("label", self.reader.label.as_str().into()),
            ("mailbox", mailbox.into()),
            ("matched", matched.into()),
        ];
        record.metadata.extend(facts.map(|(key, value)| (key.to_owned(), value)));
        record.metadata.extend(state(mail).into_iter().filter(|(_, value)| !value.is_null()));
        record
    }
}

/// What can change about a mail that is in its mailbox. A key that it lacks is null.
pub(super) fn state(mail: &Mail) -> Metadata {
    let facts = [
        ("seen", mail.has("\\Seen").into()),
        (ANSWERED_KEY, mail.has("\\Answered").into()),
        ("flagged", mail.has("\\Flagged").then_some(true).into()),
        (ARCHIVED_KEY, mail.has("\\Deleted").then_some(true).into()),
    ];
    facts.map(|(key, value)| (key.to_owned(), value)).into_iter().collect()
}

impl MatchConfig {
    pub(super) fn is_set(&self) -> bool {
        !(self.sender_contains.0.is_empty() && self.attachment_contains.0.is_empty())
    }
}

pub(super) fn contains_any(text: &str, needles: &OneOrMany<String>) -> bool {
    needles.0.iter().any(|needle| text.to_lowercase().contains(&needle.to_lowercase()))
}
