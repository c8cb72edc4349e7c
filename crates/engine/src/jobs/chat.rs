//! Jobs that talk: what was said before in a conversation, and saying the answer.

use std::{fmt, time::Duration};

use serde::Serialize;
use serde_json::Value;
use tidings_core::{
    Note, SourceError,
    chat::{SENDER_KEY, Voice},
    text, time,
};

use super::{Action, Job, action::Assignment};
use crate::{
    Engine, Result,
    inbox::{Quoted, Shown, cost_in_reply},
};

const MOST_TURNS: usize = 40;
const TURN_CHARS: usize = 4000;
/// A runaway answer is cut after this many chat messages.
const MOST_PIECES: usize = 20;
/// Outlasts the tries to send one output.
const PROGRESS_KEPT: Duration = Duration::from_hours(48);

/// Something that was said in a conversation before this batch.
#[derive(Debug, Clone, PartialEq, Serialize)]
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

/// The group of a job that replies. Two chats may well use the same name for a place.
pub(super) fn conversation(source: &str, place: &str) -> String {
    format!("{source}/{place}")
}

impl Turn {
    fn new(sender: Option<&str>, content: &str) -> Self {
        Self {
            sender: sender.map(|name| text::shorten(name, 100).into_owned()),
            content: text::shorten(content.trim(), TURN_CHARS).into_owned(),
        }
    }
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
    pub(crate) fn reply_to(&self, conversation: &str) -> Option<Action> {
        self.settings.sources.iter().find_map(|source| {
            let place = conversation.strip_prefix(&source.name)?.strip_prefix('/')?.to_owned();
            Some(Action::Say { voice: source.adapter.chat.as_ref()?.voice.clone(), place })
        })
    }

    /// The latest turns before a batch that fit, oldest first: its thread, and the job's own answers.
    pub(super) async fn history(&self, job: &Job, batch: &[Shown]) -> Result<Vec<Turn>> {
        let first = batch.iter().min_by_key(|message| message.seq).filter(|_| job.reply);
        let Some(Shown { source, thread: Some(thread), seq, .. }) = first else {
            return Ok(Vec::new());
        };
        let mut heard = self.store.thread(source, thread, *seq, MOST_TURNS, |_| true).await?;
        // Or a message that the job fails on would spoil every later turn.
        let failed_on = self.store.failed_on(job.lanes.clone()).await?;
        heard.retain(|message| !failed_on.contains(&message.seq));
        let since = heard.first().map_or(*seq, |oldest| oldest.seq);
        // Twice what is shown, so that a long one is still seen to be cut once it is trimmed.
        let said = self
            .store
            .answers(&job.id, &conversation(source, thread), since, 2 * TURN_CHARS)
            .await?;

        let heard = heard.iter().map(|message| {
            let sender = message.metadata.get(SENDER_KEY).and_then(Value::as_str);
            (message.seq, Turn::new(sender.or(Some("someone")), &message.content))
        });
        let said =
            said.iter().filter(|(answered, answer)| answered < seq && !answer.trim().is_empty());
        let mut turns: Vec<_> = heard
            .chain(said.map(|(answered, answer)| (*answered, Turn::new(None, answer))))
            .collect();
        turns.sort_by_key(|&(seq, _)| seq);

        let mut spent = 0;
        let newest = turns.into_iter().rev().take(MOST_TURNS).map(|(_, turn)| turn);
        let mut fitting: Vec<Turn> = newest
            .take_while(|turn| {
                spent += cost_in_reply(&turn.to_string());
                spent <= job.history_tokens()
            })
            .collect();
        fitting.reverse();
        Ok(fitting)
    }

    /// Posts a text piece by piece. Tried again, it goes on after the last piece that got through.
    pub(super) async fn say(
        &self,
        job: &Job,
        voice: &dyn Voice,
        place: &str,
        assignment: &Assignment,
    ) -> Result<(), String> {
        let mut pieces = voice.split(text::visible(&assignment.text).0.trim());
        if pieces.len() > MOST_PIECES {
            pieces.truncate(MOST_PIECES - 1);
            // A job's log has what it printed, but not the batch that it was given.
            pieces.push(match assignment.seqs.as_slice() {
                [] => format!("[Cut here. `tidings jobs log {}` has all of it.]", job.id),
                [.., last] => {
                    format!("[Cut here. The inbox has all of it, up to `tidings show {last}`.]")
                }
            });
        }
        let key = format!("{} {place}", assignment.id);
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

    pub(super) async fn note(&self, job: &Job, key: &str) -> Result<Option<String>> {
        Ok(self.store.notes(&job.notes_owner(), vec![key.to_owned()]).await?.remove(key))
    }
}
