//! The text of a record: labelled lines, then what people wrote.
//!
//! A value stays on its line and a body is quoted line by line, so nobody can write a heading
//! that puts words in another's mouth.

use std::fmt::Display;

use serde_json::Value;
use tidings_core::{Record, text};

use crate::{
    audience::{Audience, is_bot},
    conversation::Remark,
    markdown,
};

#[derive(Default)]
pub(crate) struct Content {
    lines: String,
    quotes: String,
    hidden: usize,
    withheld: u64,
}

impl Content {
    /// An empty value gives no line.
    pub(crate) fn line(&mut self, label: &str, value: impl Display) -> &mut Self {
        let value = text::one_line(&value.to_string());
        if !value.is_empty() {
            self.lines += &format!("{label}: {value}\n");
        }
        self
    }

    /// Where there is nothing to see, there is no heading either.
    pub(crate) fn quote(&mut self, heading: &str, markdown: &str) -> &mut Self {
        let (shown, hidden) = markdown::visible(markdown);
        self.hidden += hidden;
        if !shown.is_empty() {
            self.heading(heading);
            self.quotes.extend(shown.lines().map(|line| format!("> {line}\n")));
        }
        self
    }

    pub(crate) fn withhold(&mut self) {
        self.withheld += 1;
    }

    /// People come before bots, so that a reader with a budget gets to them.
    pub(crate) fn remarks(&mut self, prefix: &str, remarks: &[Remark], audience: Audience) {
        let (bots, people): (Vec<_>, Vec<_>) =
            remarks.iter().partition(|remark| is_bot(&remark.author) && !remark.mentions_us);
        for Remark { kind, author, at, url, body, .. } in people.into_iter().chain(bots) {
            let heading = format!("{prefix}{kind} by {author} at {at} {url}");
            if !audience.may_read(author) {
                self.withhold();
            } else if body.trim().is_empty() {
                self.heading(&heading);
            } else {
                self.quote(&heading, body);
            }
        }
    }

    /// A record with this content and the fields of the `metadata` object that are not null.
    pub(crate) fn into_record(mut self, metadata: Value) -> Record {
        let mut record = Record::default();
        if let Value::Object(fields) = metadata {
            record.metadata = fields.into_iter().filter(|(_, value)| !value.is_null()).collect();
        }
        if self.withheld > 0 {
            record.metadata.insert("withheld".into(), self.withheld.into());
            let texts = text::count(self.withheld, "text");
            self.line(
                "Withheld",
                format!("{texts} by logins outside allow_actors or in deny_actors"),
            );
        }
        record.count_hidden(self.hidden);
        record.content = (self.lines + &self.quotes).trim_end().to_owned();
        record
    }

    fn heading(&mut self, heading: &str) {
        self.quotes += &format!("\n--- {} ---\n", text::one_line(heading));
    }
}
