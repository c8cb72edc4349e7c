//! Adds to a mail's record what only Gmail knows.

use tidings_content::mail::Reader;
use tidings_core::{Record, text};

use super::mailbox::{Labels, Message};

/// A mail as it was fetched.
pub(super) struct Mail {
    pub id: String,
    pub message: Message,
    /// Its bytes, or why they are not to be had.
    pub bytes: Result<Vec<u8>, String>,
}

/// The reader's label is the account.
pub(super) struct Mapper(pub Reader);

impl Mapper {
    pub(super) fn record(&self, Mail { id, message, bytes }: Mail, names: &Labels) -> Record {
        let mut record = match bytes {
            Ok(bytes) => Record { id, ..self.0.read(bytes) },
            // Never the id of the mail itself, which must still get in if a later fetch succeeds.
            Err(why) => Record {
                id: format!("unread-{id}"),
                ..self.0.placeholder(header(&message).as_bytes(), &why)
            },
        };
        // The sender writes the Date header, and Gmail this.
        record.timestamp = message.arrived().or(record.timestamp);
        record.quiet |= message.has_label(&["SENT", "DRAFT"]);
        record.metadata.extend(message.thread_id.map(|id| ("thread_id".to_owned(), id.into())));
        let labels = message.label_ids.iter().map(|id| names.get(id).unwrap_or(id).as_str());
        self.complete(record, &labels.collect::<Vec<_>>())
    }

    /// Reads a mail from a file as if it had just arrived.
    pub(super) fn sample(&self, raw: Vec<u8>) -> Record {
        self.complete(self.0.read(raw), &["INBOX", "UNREAD"])
    }

    fn complete(&self, mut record: Record, labels: &[&str]) -> Record {
        record.metadata.insert("account".into(), self.0.label.as_str().into());
        if !labels.is_empty() {
            record.metadata.insert("labels".into(), labels.into());
            let line = format!("Labels: {}", text::one_line(&labels.join(", ")));
            record.content = with_heading_line(&record.content, &line);
        }
        record
    }
}

fn with_heading_line(content: &str, line: &str) -> String {
    if !["Subject: ", "From: ", "Date: "].iter().any(|name| content.starts_with(name)) {
        return format!("{line}\n\n{content}");
    }
    let (heading, body) = content.split_at(content.find("\n\n").unwrap_or(content.len()));
    format!("{heading}\n{line}{body}")
}

/// Gmail gives headers decoded, so a line break in one must not begin another.
fn header(message: &Message) -> String {
    let line = |name, value| format!("{}\r\n", text::one_line(&format!("{name}: {value}")));
    message.payload.headers.iter().map(|header| line(&header.name, &header.value)).collect()
}
