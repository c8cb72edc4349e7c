//! Jobs that talk: what was said before in a conversation, and saying the answer.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidings_core::{
    Note, SourceError,
    chat::{PLACE_KEY, SENDER_KEY, Voice},
    text, time,
};
use tidings_store::{Message, StoreError};

use super::{Action, Job, action::Task};
use crate::{
    Engine, Result,
    inbox::{Page, Quoted, cost_in_reply},
};

const TURNS_KEPT: usize = 40;
const TURN_CHARS: usize = 4000;
/// A runaway answer is cut after this many chat messages.
const MOST_PIECES: usize = 20;
/// Outlasts the tries to send one output.
const PROGRESS_KEPT: Duration = Duration::from_hours(48);

/// Something that was said in a conversation before this batch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// Null for the job's own reply.
    pub sender: Option<String>,
    pub content: String,
}

impl fmt::Display for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.sender {
            Some(sender) => write!(f, "### Earlier message\n{}", Quoted(&format!("From {sender}"))),
            None => writeln!(f, "### Your earlier reply"),
        }?;
        Quoted(&self.content).fmt(f)
    }
}

/// The group of a message for a job that replies. Two chats may well use the same name for a place.
pub(super) fn conversation_of(message: &Message) -> String {
    let place = message.metadata.get(PLACE_KEY).and_then(Value::as_str).unwrap_or_default();
    format!("{}/{place}", message.source)
}

impl Job {
    /// The part of its budget that earlier turns may take.
    pub(super) fn history_tokens(&self) -> usize {
        if self.reply { self.max_tokens / 4 } else { 0 }
    }

    pub(super) fn notes_owner(&self) -> String {
        format!("@job {}", self.id)
    }
}

impl Engine {
    /// How to answer in a conversation, unless its chat has left the config.
    pub(super) fn reply_to(&self, conversation: &str) -> Option<Action> {
        self.settings.sources.iter().find_map(|source| {
            let place = conversation.strip_prefix(&source.name)?.strip_prefix('/')?.to_owned();
            Some(Action::Say { voice: source.chat.as_ref()?.voice.clone(), place })
        })
    }

    /// The latest turns that fit, oldest first.
    pub(super) async fn history(&self, job: &Job, conversation: &str) -> Result<Vec<Turn>> {
        if !job.reply {
            return Ok(Vec::new());
        }
        let stored = self.note(job, conversation).await?;
        let turns = stored.map(|turns| serde_json::from_str::<Vec<Turn>>(&turns)).transpose();
        let mut turns = turns.map_err(StoreError::from)?.unwrap_or_default();
        let mut spent = 0;
        let too_old = turns.iter().rposition(|turn| {
            spent += cost_in_reply(&turn.to_string());
            spent > job.history_tokens()
        });
        Ok(turns.split_off(too_old.map_or(0, |index| index + 1)))
    }

    /// The conversation once a batch has been answered.
    pub(super) fn history_after(&self, conversation: &str, page: &Page, answer: &str) -> Note {
        let turn = |sender: Option<&str>, content: &str| Turn {
            sender: sender.map(|name| text::shorten(name, 100).into_owned()),
            content: text::shorten(content.trim(), TURN_CHARS).into_owned(),
        };
        let heard = page.messages.iter().map(|message| {
            let sender = message.metadata.get(SENDER_KEY).and_then(Value::as_str);
            turn(sender.or(Some("someone")), &message.content)
        });
        let mut turns: Vec<Turn> = page.history.iter().cloned().chain(heard).collect();
        turns.extend(Some(turn(None, answer)).filter(|turn| !turn.content.is_empty()));
        let kept = &turns[turns.len().saturating_sub(TURNS_KEPT)..];
        Note::new(conversation, json!(kept).to_string(), self.settings.retention.messages)
    }

    /// Posts a text piece by piece. Tried again, it goes on after the last piece that got through.
    pub(super) async fn say(
        &self,
        job: &Job,
        voice: &dyn Voice,
        place: &str,
        task: &Task,
    ) -> Result<(), String> {
        let mut pieces = voice.split(text::visible(&task.text).0.trim());
        if pieces.len() > MOST_PIECES {
            pieces.truncate(MOST_PIECES - 1);
            // A job's log has what it printed, but not the batch that it was given.
            pieces.push(match task.seqs.as_slice() {
                [] => format!("[Cut here. `tidings jobs log {}` has all of it.]", job.id),
                [.., last] => {
                    format!("[Cut here. The inbox has all of it, up to `tidings show {last}`.]")
                }
            });
        }
        let key = format!("{} {place}", task.id);
        let said = self.note(job, &key).await.map_err(|error| error.to_string())?;
        let said = said.and_then(|count| count.parse().ok()).unwrap_or(0);
        for (index, piece) in pieces.iter().enumerate().skip(said) {
            while let Err(failure) = voice.say(place, piece).await {
                let SourceError::Wait { wait, .. } = failure else {
                    return Err(failure.to_string());
                };
                let wait = wait.max(Duration::from_secs(1));
                self.clock.sleep_until(time::after(self.clock.now(), wait)).await;
            }
            let progress = Note::new(&key, (index + 1).to_string(), PROGRESS_KEPT);
            let saved = self.store.save_notes(job.notes_owner(), vec![progress]).await;
            saved.map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    async fn note(&self, job: &Job, key: &str) -> Result<Option<String>> {
        Ok(self.store.notes(&job.notes_owner(), vec![key.to_owned()]).await?.remove(key))
    }
}
