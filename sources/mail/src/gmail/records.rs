//! Adds to a mail's record what only Gmail knows.

use tidings_content::mail::{ParsedMail, Reader};
use tidings_core::{
    Metadata, Record,
    conversation::{ARCHIVED_KEY, OWN_KEY},
    text,
};

use super::mailbox::{Labels, Message};
use crate::backlog::{Taken, unread_id};

/// A mail as it was fetched.
#[derive(Default)]
pub(super) struct Mail {
    pub message: Message,
    /// Empty for a placeholder.
    pub bytes: Vec<u8>,
}

/// The reader's label is the account.
pub(super) struct Mapper(pub Reader);

impl Mapper {
    pub(super) fn record(&self, taken: Taken<String, Mail>, names: &Labels) -> Record {
        let Taken { id, mail: Mail { message, bytes }, unread } = taken;
        let (record_id, mut parsed) = match unread {
            None => (id.clone(), self.0.parse(bytes)),
            Some(why) => (unread_id(&id), self.0.placeholder(header(&message).as_bytes(), &why)),
        };
        let record = &mut parsed.record;
        (record.id, record.handle) = (record_id, Some(id));
        // The sender writes the Date header, and Gmail this.
        record.timestamp = message.arrived().or(record.timestamp);
        record.arrived_at = message.arrived().or(record.arrived_at);
        // A web form that sends through the account is in Sent too, and is someone else's news.
        let is_from_a_form =
            message.has_label(&["INBOX"]) && record.metadata.contains_key("reply_to");
        record.quiet |= message.has_label(&["SENT"]) && !is_from_a_form;
        if record.quiet && message.has_label(&["SENT"]) {
            record.metadata.insert(OWN_KEY.into(), true.into());
        }
        if message.has_label(&["SENT"]) && !message.has_label(&["INBOX"]) {
            record.written_to =
                record.raw.as_deref().map(tidings_content::mail::written_to).unwrap_or_default();
        }
        record.metadata.extend(is_archived(&message).then(|| (ARCHIVED_KEY.into(), true.into())));
        if let Some(thread) = message.thread_id {
            parsed.set_thread(thread);
        }
        let labels = message.label_ids.iter().map(|id| names.get(id).unwrap_or(id).as_str());
        self.complete(parsed, &labels.collect::<Vec<_>>())
    }

    /// Reads a mail from a file as if it had just arrived.
    pub(super) fn sample(&self, raw: Vec<u8>) -> Record {
        self.complete(self.0.parse(raw), &["INBOX", "UNREAD"])
    }

    fn complete(&self, mut parsed: ParsedMail, labels: &[&str]) -> Record {
        let metadata = &mut parsed.record.metadata;
        metadata.insert("account".into(), self.0.label.as_str().into());
        if !labels.is_empty() {
            metadata.insert("labels".into(), labels.into());
            parsed.heading.labels = Some(text::one_line(&labels.join(", ")));
        }
        parsed.into_record()
    }
}

/// What can change about a mail. A key that it lacks is null.
pub(super) fn state(message: &Message, names: &Labels) -> Metadata {
    let labels =
        Vec::from_iter(message.label_ids.iter().map(|id| names.get(id).unwrap_or(id).as_str()));
    let facts = [
        ("labels", (!labels.is_empty()).then_some(labels).into()),
        (ARCHIVED_KEY, is_archived(message).then_some(true).into()),
    ];
    facts.map(|(key, value)| (key.to_owned(), value)).into_iter().collect()
}

fn is_archived(message: &Message) -> bool {
    !message.has_label(&["INBOX", "SENT"])
}

/// Gmail gives headers decoded, so a line break in one must not begin another.
fn header(message: &Message) -> String {
    let line = |name, value| format!("{}\r\n", text::one_line(&format!("{name}: {value}")));
    message.payload.headers.iter().map(|header| line(&header.name, &header.value)).collect()
}
