//! What the text form says of a message above its words. A record says much of it three times, in its
//! summary, its metadata and its content, and each thing is given once.

use std::borrow::Cow;

use serde_json::Value;
use tidings_content::mail::{RECORD_TYPES, Subject, split_heading};
use tidings_core::{
    Metadata,
    chat::SENDER_KEY,
    conversation::{ANSWERED_KEY, ARCHIVED_KEY, AUTOMATED_KEY, MAILBOX_KEY, OWN_KEY, is_set},
    guardrail::{SENDER_FAILED_KEY, SENDERS_KEY},
    text::{excerpt, one_line},
};
use tidings_store::Message;

use super::{Shown, page::View};

const SNIPPET_CHARS: usize = 100;
/// A longer address at which to leave a list is shown only with the original.
const SHORT_LINK_BYTES: usize = 80;
pub(super) const HAS_PARTS: &str = "with attachments";

/// A mail's flags, and the words for them.
const MARKS: [(&str, &str); 9] = [
    (OWN_KEY, "own"),
    ("seen", "seen"),
    (ANSWERED_KEY, "answered"),
    ("flagged", "flagged"),
    (ARCHIVED_KEY, "archived"),
    (AUTOMATED_KEY, "automated"),
    ("matched", "matched"),
    ("sender_verified", "verified"),
    (SENDER_FAILED_KEY, "FORGED SENDER"),
];
/// No tool takes these.
const IDS: [&str; 11] = [
    "thread_id",
    "message_id",
    "in_reply_to",
    "reply_to_message_id",
    "message_thread_id",
    "thread_ts",
    "channel_key",
    "conversation_id",
    "chat_id",
    "guild_id",
    "sender_id",
];
const BLUESKY_IDS: [&str; 5] = ["uris", "thread", "authors", "sole_author", "participants"];
/// Of a mail: what its source's name, its parts or its title say.
const SAID_ELSEWHERE: [&str; 4] = ["account", "label", "attachments", "from_address"];
const USUAL_LABELS: [&str; 4] = ["INBOX", "UNREAD", "SENT", "CATEGORY_PERSONAL"];

fn is_mail(record_type: &str) -> bool {
    RECORD_TYPES.contains(&record_type)
}

pub(super) fn marks(Message { record_type, metadata, parts, .. }: &Message) -> Vec<&'static str> {
    let flags = MARKS.into_iter().filter(|(key, _)| is_mail(record_type) && is_set(metadata, key));
    flags.map(|(_, word)| word).chain((!parts.is_empty()).then_some(HAS_PARTS)).collect()
}

/// A content without the heading that a mail has.
pub fn body<'a>(record_type: &str, content: &'a str, metadata: &Metadata) -> &'a str {
    if is_mail(record_type) { split_heading(content, metadata).1 } else { content }
}

impl Shown {
    /// Whether it answers an earlier mail.
    pub(crate) fn is_a_reply(&self) -> bool {
        is_mail(&self.record_type)
            && (self.metadata.contains_key("in_reply_to")
                || self.subject().is_some_and(|it| it.is_reply))
    }

    fn subject(&self) -> Option<Subject<'_>> {
        self.metadata.get("subject")?.as_str().map(Subject::of)
    }

    /// What its conversation is about.
    pub(super) fn topic(&self) -> &str {
        let place = ["conversation_title", "chat_title"]
            .into_iter()
            .find_map(|key| self.metadata.get(key)?.as_str());
        match self.subject() {
            Some(subject) => subject.topic,
            None if is_mail(&self.record_type) => "(no subject)",
            None => place.unwrap_or(&self.summary),
        }
    }

    /// Its content, without the labelled lines that its title has.
    pub(super) fn body(&self) -> Cow<'_, str> {
        if !self.record_type.starts_with("github") {
            return body(&self.record_type, &self.content, &self.metadata).into();
        }
        let (heading, rest) =
            self.content.split_at(self.content.find("\n\n").unwrap_or(self.content.len()));
        let is_said = |line: &&str| matches!(line.split_once(": "), Some(("Repository" | "Title", value)) if self.summary.contains(value));
        (Vec::from_iter(heading.lines().filter(|line| !is_said(line))).join("\n") + rest).into()
    }

    /// The start of its words.
    pub(super) fn start(&self, chars: usize) -> String {
        let words = match self
            .content
            .rsplit_once(" ---\n")
            .filter(|_| self.record_type.starts_with("github"))
        {
            Some((_, last_remark)) => last_remark,
            None => body(&self.record_type, &self.content, &self.metadata),
        };
        excerpt(&words[..words.floor_char_boundary(8 * chars)], chars)
    }

    /// The same, unless its summary has that.
    pub(super) fn opening(&self) -> Option<String> {
        Some(self.start(SNIPPET_CHARS))
            .filter(|start| !start.is_empty() && self.summary_before_content() == self.summary)
    }

    /// Its summary, without what is said above or, if its body is shown, below.
    pub(super) fn title(&self, previous: Option<&Self>, shows_body: bool) -> String {
        if !is_mail(&self.record_type) {
            return if shows_body { self.summary_before_content() } else { &self.summary }
                .to_owned();
        }
        let is_repeated = self.subject().is_some_and(|it| !it.is_forward)
            && previous.is_some_and(|it| it.topic() == self.topic());
        match self.metadata.get("from").and_then(Value::as_str) {
            Some(from) if is_repeated => format!("From {from}"),
            _ => self
                .summary
                .split_once("] ")
                .filter(|(label, _)| label.starts_with('['))
                .map_or(&*self.summary, |it| it.1)
                .into(),
        }
    }

    /// A summary often ends with the start of the content.
    fn summary_before_content(&self) -> &str {
        let (summary, content) = (&*self.summary, self.content.trim_start());
        // Enough to hold the summary, with room for runs of white space.
        let content = &content[..content.floor_char_boundary(8 * summary.len())];
        let (start, first_line) =
            (one_line(content), one_line(content.lines().next().unwrap_or_default()));
        let opens_content = |at: &usize| match summary[*at..].strip_suffix('…') {
            Some(cut) => start.starts_with(cut),
            None => summary[*at..] == start || summary[*at..] == first_line,
        };
        let mut places = [0].into_iter().chain(summary.match_indices(": ").map(|(at, _)| at + 2));
        summary[..places.find(opens_content).unwrap_or(summary.len())].trim_end()
    }

    /// Its metadata on one line, as far as an agent can use it and has it from nowhere else.
    pub(super) fn facts(&self, previous: Option<&Self>, view: View) -> String {
        let is_plain = self.record_type.ends_with("message") || view == View::Summaries;
        let kind = (!is_plain).then(|| format!("type={}", self.record_type));
        let is_news = |key: &str, value: &Value| {
            !["to", "cc"].contains(&key)
                || previous.is_none_or(|it| it.metadata.get(key) != Some(value))
        };
        let pairs = self.metadata.iter().filter(|(key, value)| is_news(key, value));
        let pairs = pairs
            .filter_map(|(key, value)| Some(format!("{key}={}", self.fact(key, value, view)?)));
        Vec::from_iter(kind.into_iter().chain(pairs)).join(" ")
    }

    fn fact<'a>(&self, key: &str, value: &'a Value, view: View) -> Option<Cow<'a, Value>> {
        let is_only = |other: &str| matches!(value.as_array().map(Vec::as_slice), Some([only]) if self.metadata.get(other).is_none_or(|it| it == only));
        let is_said = |text: &str| {
            let is_telling = text.len() > 8
                || [SENDER_KEY, "conversation_title", "chat_title", "subject", "from"]
                    .contains(&key);
            let heading = self
                .content
                .split("\n\n")
                .next()
                .filter(|_| self.record_type.starts_with("github"));
            is_telling && self.summary.contains(text)
                || heading
                    .is_some_and(|it| it.lines().any(|line| line.ends_with(&format!(": {text}"))))
        };
        let is_left_out = match (key, value) {
            (_, Value::Null | Value::Bool(false)) => true,
            (_, Value::Array(items)) if items.is_empty() => true,
            (_, Value::String(text)) if text.is_empty() || is_said(text) => true,
            _ if IDS.contains(&key) => true,
            _ if !is_mail(&self.record_type) => {
                self.record_type == "bluesky_posts" && BLUESKY_IDS.contains(&key)
            }
            ("to", _) => is_only("account") && !is_set(&self.metadata, OWN_KEY),
            ("reply_to" | SENDERS_KEY, _) => is_only("from_address"),
            (MAILBOX_KEY, _) => value == "INBOX" || is_set(&self.metadata, OWN_KEY),
            ("unsubscribe", _) => {
                view != View::Original && value.to_string().len() > SHORT_LINK_BYTES
            }
            ("labels", Value::Array(labels)) => {
                let own = Value::from_iter(
                    labels
                        .iter()
                        .filter(|&label| USUAL_LABELS.iter().all(|usual| label != usual))
                        .cloned(),
                );
                return own.get(0).is_some().then_some(Cow::Owned(own));
            }
            _ => SAID_ELSEWHERE.contains(&key) || MARKS.iter().any(|(flag, _)| *flag == key),
        };
        (!is_left_out).then_some(Cow::Borrowed(value))
    }
}
