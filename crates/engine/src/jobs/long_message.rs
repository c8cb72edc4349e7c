//! A message that is too long for one batch. It gets several runs, and is acknowledged after the last.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tidings_core::Note;
use tidings_store::StoreError;

use super::Job;
use crate::{Engine, Result, inbox::Page, news};

/// Any stranger can send megabytes, and each run is paid for.
const MOST_RUNS: u32 = 4;
const REMEMBERED_FOR: Duration = Duration::from_hours(30 * 24);

/// How far a job has got with one message.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Reached {
    pub(super) offset: usize,
    runs: u32,
}

fn key(seq: i64) -> String {
    format!("reached in {seq}")
}

impl Engine {
    pub(super) async fn reached_in(&self, job: &Job, seq: i64) -> Result<Reached> {
        let note = self.note(job, &key(seq)).await?;
        Ok(note
            .map(|note| serde_json::from_str(&note))
            .transpose()
            .map_err(StoreError::from)?
            .unwrap_or_default())
    }

    /// Notes that a run has dealt with a page, and returns whether the rest of its message is owed another.
    pub(super) async fn leaves_a_rest(
        &self,
        job: &Job,
        page: &Page,
        before: Reached,
    ) -> Result<bool> {
        let [message] = page.messages.as_slice() else { return Ok(false) };
        let (seq, runs) = (message.seq, before.runs + 1);
        let note = match message.next_offset {
            None if before.runs == 0 => return Ok(false),
            None => Note::forget(key(seq)),
            Some(offset) if runs < MOST_RUNS => {
                Note::new(key(seq), json!(Reached { offset, runs }).to_string(), REMEMBERED_FOR)
            }
            Some(offset) => {
                let news = format!(
                    "Job {} got only the first {offset} characters of message {seq}, in {runs} runs; `tidings show {seq}` has it whole, and max_tokens sets how much a run gets",
                    job.id
                );
                self.announce(news::MESSAGE_CUT, &job.id, news).await?;
                Note::forget(key(seq))
            }
        };
        let is_owed = !note.value.is_empty();
        self.store.save_notes(job.notes_owner(), vec![note]).await?;
        Ok(is_owed)
    }
}
