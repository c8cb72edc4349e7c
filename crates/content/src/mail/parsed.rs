//! A mail whose heading and body are still apart, for a source that has more to do with them.

use std::fmt;

use tidings_core::{Metadata, Record, THREAD_KEY};

/// A mail that has been read.
#[derive(Debug)]
pub struct ParsedMail {
    /// As yet without its content.
    pub record: Record,
    pub heading: Heading,
    pub body: String,
    /// The names and Content-IDs of its attachments, logos too.
    pub names: Vec<String>,
}

/// The lines that open a mail's content. Each value is one line.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Heading {
    pub subject: Option<String>,
    pub from: Option<String>,
    /// As its sender wrote it.
    pub date: Option<String>,
    /// What the account files it under.
    pub labels: Option<String>,
}

impl ParsedMail {
    /// Names its conversation, in the record's field and in its metadata alike.
    pub fn set_thread(&mut self, id: String) {
        self.record.metadata.insert(THREAD_KEY.into(), id.as_str().into());
        self.record.thread = Some(id);
        (self.record.known_as, self.record.follows) = Default::default();
    }

    /// The record, with the heading and the body as its content.
    pub fn into_record(self) -> Record {
        let content = format!("{}\n{}", self.heading, self.body).trim().to_owned();
        Record { content, ..self.record }
    }
}

impl fmt::Display for Heading {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { subject, from, date, labels } = self;
        [("Subject", subject), ("From", from), ("Date", date), ("Labels", labels)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)))
            .try_for_each(|(name, value)| writeln!(out, "{name}: {value}"))
    }
}

/// A mail's content as its heading, with the blank line below, and its body. A heading says nothing that
/// the metadata does not.
pub fn split_heading<'a>(content: &'a str, metadata: &Metadata) -> (&'a str, &'a str) {
    let end = content.find("\n\n").map_or(content.len(), |at| at + 2);
    let says = |key: &str, value: &str| metadata.get(key).is_some_and(|known| known == value);
    let is_ours = |line: &str| match line.split_once(": ") {
        Some(("Subject", subject)) => says("subject", subject),
        Some(("From", from)) => says("from", from),
        Some(("Date" | "Labels", _)) => {
            metadata.contains_key("from") || metadata.contains_key("subject")
        }
        _ => false,
    };
    content.split_at(if content[..end].trim_end().lines().all(is_ours) { end } else { 0 })
}
