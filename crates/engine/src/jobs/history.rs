//! What was said before a batch: in the chat that a job answers in, and in the thread of each reply.

use std::{collections::HashSet, fmt};

use serde::Serialize;
use tidings_core::{conversation::speaker, text};

use super::{Input, Job, chat::conversation};
use crate::{
    Engine, Result,
    inbox::{Page, Quoted, Shown, body, cost_in_reply},
};

/// What a batch keeps free for each thread in which it has a mail's reply.
pub(super) const TOKENS_FOR_A_REPLY: usize = 500;
const MOST_TURNS: usize = 40;
const TURN_CHARS: usize = 4000;

/// Something that was said in a conversation before this batch.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Turn {
    /// Null for the job's own reply.
    pub sender: Option<String>,
    pub content: String,
    /// The first message of the batch that is in its thread.
    pub before_seq: i64,
}

impl fmt::Display for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.sender {
            Some(sender) => write!(
                f,
                "### Earlier message, before seq {}\n{}",
                self.before_seq,
                Quoted(&format!("From {sender}"))
            ),
            None => writeln!(f, "### Your earlier reply"),
        }?;
        Quoted(&self.content).fmt(f)
    }
}

impl Job {
    /// The part of its budget that is set aside for earlier turns.
    pub(super) fn history_tokens(&self) -> usize {
        if self.reply { self.max_tokens / 4 } else { 0 }
    }
}

impl Engine {
    /// Each thread has an equal share of the room. Attachments keep half of it, if there are any.
    pub(super) async fn add_history(&self, job: &Job, page: &mut Page) -> Result<()> {
        let (mut firsts, mut threads) = (Vec::from_iter(&page.messages), HashSet::new());
        firsts.sort_by_key(|message| (message.timestamp, message.seq));
        firsts.retain(|it| {
            (job.reply || it.is_a_reply() && job.input != Input::Plain)
                && threads.insert((&it.source, &it.thread))
        });
        let has_parts = page.messages.iter().any(|message| !message.parts.is_empty());
        let spare = if job.reply { 0 } else { page.room / if has_parts { 2 } else { 1 } };
        let (mut room, batch) = (
            spare + job.history_tokens(),
            HashSet::from_iter(page.messages.iter().map(|it| it.seq)),
        );
        for (left, first) in (1..=firsts.len()).rev().zip(firsts) {
            let (share, mut spent, at) = (room / left, 0, page.history.len());
            for mut turn in
                self.turns_before(job, first, &batch).await?.into_iter().rev().take(MOST_TURNS)
            {
                // The turn that is answered matters most, so it is cut rather than left out.
                while spent == 0
                    && !job.reply
                    && cost_in_reply(&turn.to_string()) > share
                    && turn.content.len() > 100
                {
                    turn.content =
                        text::shorten(&turn.content, turn.content.chars().count() * 3 / 4)
                            .into_owned();
                }
                match spent + cost_in_reply(&turn.to_string()) {
                    more if more <= share => spent = more,
                    _ => break,
                }
                page.history.insert(at, turn);
            }
            room -= spent;
            page.room = page.room.saturating_sub(if job.reply { 0 } else { spent });
        }
        Ok(())
    }

    /// Oldest first: the messages of its thread, and the job's own answers to them.
    async fn turns_before(
        &self,
        job: &Job,
        first: &Shown,
        batch: &HashSet<i64>,
    ) -> Result<Vec<Turn>> {
        let Shown { source, thread: Some(thread), seq, .. } = first else { return Ok(Vec::new()) };
        let mut heard = self.store.earlier(source, thread, *seq, MOST_TURNS).await?;
        // Or a message that the job fails on would spoil every later turn.
        let failed_on = self.store.failed_on(job.lanes.clone()).await?;
        heard.retain(|message| !failed_on.contains(&message.seq) && !batch.contains(&message.seq));
        let since = heard.iter().map(|message| message.seq).min().unwrap_or(*seq);
        // Twice what is shown, so that a long one is still seen to be cut once it is trimmed.
        let mut said = self
            .store
            .answers(&job.id, &conversation(source, thread), since, 2 * TURN_CHARS)
            .await?;
        said.retain(|(answered, answer)| answered < seq && !answer.trim().is_empty());

        let turn = |sender: Option<&str>, content: &str| Turn {
            sender: sender.map(|name| text::shorten(name, 100).into_owned()),
            content: text::shorten(content.trim(), TURN_CHARS).into_owned(),
            before_seq: *seq,
        };
        let mut turns = Vec::new();
        for message in &heard {
            let words = body(&message.record_type, message.text(), &message.metadata);
            turns.extend(
                said.extract_if(.., |(answered, _)| *answered < message.seq)
                    .map(|(_, answer)| turn(None, &answer)),
            );
            turns.push(turn(speaker(&message.metadata).or(Some("someone")), words));
        }
        Ok(turns.into_iter().chain(said.iter().map(|(_, answer)| turn(None, answer))).collect())
    }
}
