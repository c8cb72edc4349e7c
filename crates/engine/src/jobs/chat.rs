//! Jobs that talk: saying the answer.

use std::time::Duration;

use tidings_core::{Note, SourceError, chat::Voice, text, time};

use super::{Action, Job, action::Assignment};
use crate::{Engine, Result};

/// A runaway answer is cut after this many chat messages.
const MOST_PIECES: usize = 20;
/// Outlasts the tries to send one output.
const PROGRESS_KEPT: Duration = Duration::from_hours(48);

/// The group of a job that replies. Two chats may well use the same name for a place.
pub(super) fn conversation(source: &str, place: &str) -> String {
    format!("{source}/{place}")
}

impl Job {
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
