//! Knows our own output when it comes back, as a digest does that is mailed to a watched mailbox.
//!
//! The program that sends it chooses the headers, so only the words can tell. They are compared by their
//! letters and digits alone, since mail is wrapped and encoded on its way.

use std::{collections::BTreeMap, time::Duration};

use tidings_core::{Metadata, Note, chat::Channel};
use tidings_store::{Commit, NewMessage, StoreError};

use crate::{Engine, Result, select::SYSTEM_SOURCE};

/// The metadata key that marks such a message.
pub(crate) const OWN_OUTPUT_KEY: &str = "own_output";
const NOTES: &str = "@output";
/// It may not be collected until a laptop wakes.
const REMEMBERED_FOR: Duration = Duration::from_hours(7 * 24);
const MOST_REMEMBERED: usize = 10_000;
/// An output is known by this many of its first letters, and by how many it has.
const OPENING: usize = 200;
/// How many letters a greeting and a footer may add to a mail.
const WRAPPING: usize = 300;
/// A shorter output could be a part of anyone's mail, so it counts only as the whole of one.
const TELLING: usize = 24;

/// Without links, since a mail's last line of those is left out of its content.
fn letters(text: &str) -> impl Iterator<Item = char> {
    let words = text.split_whitespace().filter(|word| !word.contains("://"));
    words.flat_map(str::chars).filter(|character| character.is_alphanumeric())
}

impl Engine {
    pub(crate) async fn remember_output(&self, output: &str) -> Result<()> {
        let opening: String = letters(output).take(OPENING).collect();
        let note = Note::new(opening, letters(output).count().to_string(), REMEMBERED_FOR);
        Ok(self.store.save_notes(NOTES.into(), vec![note]).await?)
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
        let outputs = self.store.notes_under(NOTES, "", MOST_REMEMBERED).await?;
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

fn is_echo(message: &NewMessage, outputs: &BTreeMap<String, String>) -> bool {
    let has = |key: &str| message.metadata.contains(&format!("\"{key}\":"));
    let is_mail = message.raw.is_some() && has("from_address");
    let below_heading = message.content.split_once("\n\n").filter(|_| is_mail);
    let body = below_heading.map_or(&*message.content, |(_, body)| body);
    let is_within = |length: &String, more: usize| {
        length.parse().is_ok_and(|length: usize| letters(body).nth(length + more).is_none())
    };

    let opening: String = letters(body).take(OPENING).collect();
    if !opening.is_empty() && outputs.get(&opening).is_some_and(|length| is_within(length, 0)) {
        return true;
    }
    // A reply that quotes our words is somebody's own.
    is_mail && !has("in_reply_to") && {
        let start: String = letters(body).take(WRAPPING + OPENING).collect();
        outputs.iter().any(|(opening, length)| {
            opening.len() >= TELLING && start.contains(opening) && is_within(length, WRAPPING)
        })
    }
}
