//! Adds to a mail's record what only the IMAP server and the source's settings know.

use std::sync::Arc;

use tidings_content::mail::{self, Attachment, Reader};
use tidings_core::{OneOrMany, ReadMail, Record};

use super::{MatchConfig, mailbox::Mail};

pub(super) struct Mapper {
    pub reader: Reader,
    pub account: String,
    pub matching: MatchConfig,
}

impl Mapper {
    pub(super) fn record(&self, mailbox: &str, mut mail: Mail) -> Record {
        let raw = mail.bytes.take().unwrap_or_default();
        let (record, attachments) = self.reader.read_with_attachments(raw);
        self.complete(record, mailbox, &mail, &attachments)
    }

    /// Reads a mail from a file as if it had just arrived in the mailbox.
    pub(super) fn for_samples(self: Arc<Self>, mailbox: String) -> ReadMail {
        Arc::new(move |raw| self.record(&mailbox, Mail { bytes: Some(raw), ..Mail::default() }))
    }

    /// For a mail of which at most the header is to be had. `place` names it within the account.
    pub(super) fn placeholder(&self, mailbox: &str, place: &str, mail: &Mail, why: &str) -> Record {
        let header = mail.bytes.as_deref().filter(|header| !header.is_empty());
        let mut record = self.reader.placeholder(header.unwrap_or_default(), why);
        // Never the id of the mail itself, which must still get in if a later fetch succeeds.
        record.id = format!("unread-{}", mail::id(header.unwrap_or(place.as_bytes())));
        self.complete(record, mailbox, mail, &[])
    }

    fn complete(
        &self,
        mut record: Record,
        mailbox: &str,
        mail: &Mail,
        attachments: &[Attachment],
    ) -> Record {
        let has = |flag: &str| mail.flags.iter().any(|set| set.eq_ignore_ascii_case(flag));
        let from = record.metadata.get("from").and_then(|from| from.as_str()).unwrap_or_default();
        let matched = contains_any(from, &self.matching.sender_contains)
            || attachments
                .iter()
                .flat_map(|attachment| attachment.content_id.iter().chain([&attachment.name]))
                .any(|name| contains_any(name, &self.matching.attachment_contains));

        record.timestamp = record.timestamp.or(mail.arrived);
        record.quiet |= has("\\Draft");
        let facts = [
            ("account", self.account.as_str().into()),
            ("label", self.reader.label.as_str().into()),
            ("mailbox", mailbox.into()),
            ("matched", matched.into()),
            ("seen", has("\\Seen").into()),
            ("answered", has("\\Answered").into()),
        ];
        record.metadata.extend(facts.map(|(key, value)| (key.to_owned(), value)));
        record
    }
}

pub(super) fn contains_any(text: &str, needles: &OneOrMany<String>) -> bool {
    needles.0.iter().any(|needle| text.to_lowercase().contains(&needle.to_lowercase()))
}
