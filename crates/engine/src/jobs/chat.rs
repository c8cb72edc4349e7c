//! Jobs that talk: saying the answer.

use std::time::Duration;

use tidings_core::actions::Letter;
use tidings_core::{Note, SourceError, chat::Voice, text, time};
use tidings_store::JobRun;

use super::{Job, action::Assignment};
use crate::outbox::MOST_PIECES;
use crate::{Engine, Result};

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
    /// Puts what a run has printed in the outbox, unless its chat has left the config.
    pub(crate) async fn reply_for(&self, job: &Job, run: &JobRun) -> Result<()> {
        let found = self.settings.sources.iter().find_map(|source| {
            let place = run.group_key.strip_prefix(&source.name)?.strip_prefix('/')?;
            Some((source, place, &source.adapter.chat.as_ref()?.voice))
        });
        let Some((source, place, voice)) = found else { return Ok(()) };
        let (text, pieces) =
            (text::visible(&run.output).0, pieces(job, &**voice, &run.output, &[]));
        let text = if pieces.len() == MOST_PIECES { pieces.join("\n") } else { text.trim().into() };
        let letter =
            Letter { to: vec![place.into()], place: place.into(), text, ..Letter::default() };
        self.queue_reply(source, run, letter).await
    }

    /// Posts a text piece by piece. Tried again, it goes on after the last piece that got through.
    pub(super) async fn say(
        &self,
        job: &Job,
        voice: &dyn Voice,
        place: &str,
        assignment: &Assignment,
    ) -> Result<(), String> {
        let pieces = pieces(job, voice, &assignment.text, &assignment.seqs);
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

fn pieces(job: &Job, voice: &dyn Voice, text: &str, seqs: &[i64]) -> Vec<String> {
    let mut pieces = voice.split(text::visible(text).0.trim());
    if pieces.len() > MOST_PIECES {
        pieces.truncate(MOST_PIECES - 1);
        // A job's log has what it printed, but not the batch that it was given.
        pieces.push(match seqs {
            [] => format!("[Cut here. `tidings jobs log {}` has all of it.]", job.id),
            [.., last] => {
                format!("[Cut here. The inbox has all of it, up to `tidings show {last}`.]")
            }
        });
    }
    pieces
}
