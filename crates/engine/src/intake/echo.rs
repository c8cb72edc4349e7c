//! Knows our own output when it comes back, as a digest does that is mailed to a watched mailbox.
//!
//! The program that sends it chooses the headers, so only the words can tell. They are compared by their
//! letters and digits alone, since mail is wrapped and encoded on its way.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use tidings_content::mail::Reader;
use tidings_core::{Metadata, Note, Priority, chat::Channel, time};
use tidings_store::{Commit, NewMessage, StoreError};

use crate::{Engine, Result, select::SYSTEM_SOURCE};

/// The metadata key that marks such a message.
pub(crate) const OWN_OUTPUT_KEY: &str = "own_output";
const NOTES: &str = "@output";
/// It may not be collected until a laptop wakes.
const REMEMBERED_FOR: Duration = Duration::from_hours(7 * 24);
/// Words that anyone might write are ours only if they arrive this soon.
const PROMPTLY: Duration = Duration::from_mins(10);
const MOST_REMEMBERED: usize = 10_000;
/// An output is known by this many of its first letters, and by how many it has.
const OPENING: usize = 200;
/// How many letters a greeting and a footer may add to a mail.
const WRAPPING: usize = 300;
/// A shorter output could be a part of anyone's mail, so it counts only as the whole of one.
const TELLING: usize = 24;

/// The letters and digits or, in a text that has none, the symbols.
fn letters(text: &str) -> impl Iterator<Item = char> {
    let has_letters = text.chars().any(char::is_alphanumeric);
    text.chars().filter(move |it| it.is_alphanumeric() || !has_letters && !it.is_whitespace())
}

/// What would be stored of an output that is sent as a mail of this type.
fn as_mail(output: &str, content_type: &str) -> String {
    let reader = Reader {
        label: String::new(),
        record_type: "",
        own_addresses: Vec::new(),
        trusted_receivers: Vec::new(),
    };
    let mail = format!("Subject: Output\nContent-Type: {content_type}; charset=utf-8\n\n{output}");
    below_heading(&reader.read(mail.into_bytes()).content).to_owned()
}

fn below_heading(mail: &str) -> &str {
    mail.split_once("\n\n").map_or(mail, |(_, body)| body)
}

struct Sent {
    letters: usize,
    at: Timestamp,
}

impl Engine {
    pub(crate) async fn remember_output(&self, output: &str) -> Result<()> {
        let forms =
            [as_mail(output, "text/html"), as_mail(output, "text/plain"), output.to_owned()];
        let now = self.clock.now();
        let openings = BTreeMap::from_iter(forms.iter().map(|form| {
            (
                String::from_iter(letters(form).take(OPENING)),
                format!("{} {now}", letters(form).count()),
            )
        }));
        let notes =
            openings.into_iter().map(|(opening, sent)| Note::new(opening, sent, REMEMBERED_FOR));
        Ok(self.store.save_notes(NOTES.into(), notes.collect()).await?)
    }

    /// An echo is stored and can be read, but wakes nobody. What a person says to a bot is never one.
    pub(super) async fn quieten_echoes(&self, commits: &mut [Commit]) -> Result<()> {
        let may_echo = |commit: &&mut Commit| {
            let source = self.settings.source(&commit.run.source);
            self.settings.sends_output
                && source.is_some_and(|it| it.name != SYSTEM_SOURCE && it.channel != Channel::Live)
        };
        let messages: Vec<_> =
            commits.iter_mut().filter(may_echo).flat_map(|commit| &mut commit.messages).collect();
        if messages.is_empty() {
            return Ok(());
        }
        let notes = self.store.notes_under(NOTES, "", MOST_REMEMBERED).await?;
        let outputs = BTreeMap::from_iter(notes.into_iter().filter_map(|(opening, note)| {
            let (letters, at) = note.split_once(' ')?;
            Some((opening, Sent { letters: letters.parse().ok()?, at: at.parse().ok()? }))
        }));
        for message in
            messages.into_iter().filter(|message| !outputs.is_empty() && is_echo(message, &outputs))
        {
            let mut metadata: Metadata =
                serde_json::from_str(&message.metadata).map_err(StoreError::from)?;
            metadata.insert(OWN_OUTPUT_KEY.into(), true.into());
            (message.metadata, message.quiet) =
                (serde_json::Value::Object(metadata).to_string(), true);
        }
        Ok(())
    }
}

fn is_echo(message: &NewMessage, outputs: &BTreeMap<String, Sent>) -> bool {
    let has = |key: &str| message.metadata.contains(&format!("\"{key}\":"));
    let is_mail = message.raw.is_some() && has("from_address");
    // A reply is somebody's own, whatever it quotes. So is an alarm.
    let is_anothers =
        if is_mail { has("in_reply_to") } else { message.priority == Priority::Critical };
    if is_anothers {
        return false;
    }
    let body = if is_mail { below_heading(&message.content) } else { &message.content };
    let is_within = |sent: &Sent, more: usize| letters(body).nth(sent.letters + more).is_none();

    let opening: String = letters(body).take(OPENING).collect();
    let arrived_at = message.arrived_at.unwrap_or(message.timestamp);
    let is_whole_and_prompt =
        |sent: &Sent| is_within(sent, 0) && time::apart(sent.at, arrived_at) <= PROMPTLY;
    !opening.is_empty() && outputs.get(&opening).is_some_and(is_whole_and_prompt)
        || is_mail && {
            let start: String = letters(body).take(WRAPPING + OPENING).collect();
            outputs.iter().any(|(opening, sent)| {
                opening.len() >= TELLING && start.contains(opening) && is_within(sent, WRAPPING)
            })
        }
}
