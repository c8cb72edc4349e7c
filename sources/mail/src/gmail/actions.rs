//! Drafts, sends and marks by Gmail's API, which files what is sent by itself.

use std::sync::Arc;

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::URL_SAFE};
use serde_json::json;
use tidings_core::{
    SourceError,
    actions::{
        Action, Actions, Deed, Letter, Mark, Original, Permits, Step, Target, Threshold, Undone,
    },
};

use super::{
    mailbox::{Format, Mailbox},
    rest::Rest,
};
use crate::letters::{self, Sender};

/// In units of the quota.
const SEND_COST: u32 = 100;
const CHANGE_COST: u32 = 20;
const TRASH: &str = "TRASH";

pub(super) struct GmailActions {
    pub rest: Arc<Rest>,
    pub sender: Sender,
}

/// The narrowest that serves. Google has none for drafts that could not send too.
pub(super) fn scope(permits: &Permits) -> &'static str {
    match (permits.is_on(Action::Mark), permits.is_on(Action::Draft), permits.sends()) {
        (true, ..) => "https://www.googleapis.com/auth/gmail.modify",
        (_, true, _) => {
            "https://www.googleapis.com/auth/gmail.readonly https://www.googleapis.com/auth/gmail.compose"
        }
        (.., true) => {
            "https://www.googleapis.com/auth/gmail.readonly https://www.googleapis.com/auth/gmail.send"
        }
        _ => "https://www.googleapis.com/auth/gmail.readonly",
    }
}

#[async_trait]
impl Actions for GmailActions {
    fn offers(&self) -> &'static [Action] {
        &Action::ALL
    }

    fn answer(&self, original: &Original, all: bool) -> Result<Letter, String> {
        Ok(Letter { place: original.handle.clone(), ..self.sender.answer(original, all)? })
    }

    fn address(&self, to: &[String], subject: &str) -> Result<Letter, String> {
        self.sender.address(to, subject)
    }

    fn steps(&self, deed: &Deed) -> Result<usize, String> {
        letters::check(deed).map(|()| 1)
    }

    async fn perform(&self, step: &Step<'_>, threshold: &dyn Threshold) -> Result<(), Undone> {
        let letter = match step.deed {
            Deed::Draft(letter) | Deed::Send(letter) => letter,
            Deed::Mark(target, mark) => {
                let change = match mark {
                    Mark::Archived => ("INBOX", false),
                    Mark::Read => ("UNREAD", false),
                    Mark::Unread => ("UNREAD", true),
                    Mark::Flagged => ("STARRED", true),
                    Mark::Trash => (TRASH, true),
                };
                return self.relabel(target, &[change], threshold).await;
            }
            Deed::Restore(target, undo) => {
                let changes: Vec<_> = serde_json::from_str(undo)
                    .map_err(|error| Undone::Refused(error.to_string()))?;
                return self.relabel(target, &changes, threshold).await;
            }
        };
        let mut mail = json!({"raw": URL_SAFE.encode(letters::write(step, letter)?)});
        if !letter.place.is_empty()
            && let Some(thread) = self
                .rest
                .message(&letter.place, Format::Metadata)
                .await?
                .and_then(|it| it.thread_id)
        {
            mail["threadId"] = thread.into();
        }
        match step.deed {
            Deed::Draft(_) => {
                self.rest.post(&["drafts"], json!({"message": mail}), CHANGE_COST, threshold).await
            }
            _ => self.rest.post(&["messages", "send"], mail, SEND_COST, threshold).await,
        }
    }

    async fn was_done(&self, step: &Step<'_>) -> Result<Option<bool>, SourceError> {
        let Some(letter) = step.deed.letter() else { return Ok(Some(false)) };
        let found = self
            .rest
            .search(&format!("rfc822msgid:{}", letters::message_id(step, letter)), None)
            .await?;
        // Its search lags, so that finding nothing proves nothing. A second draft does no harm.
        let is_there = !found.ids.is_empty();
        Ok((is_there || matches!(step.deed, Deed::Draft(_))).then_some(is_there))
    }
}

impl GmailActions {
    /// Each change is a label, and whether the mail is to have it.
    async fn relabel(
        &self,
        target: &Target,
        changes: &[(&str, bool)],
        threshold: &dyn Threshold,
    ) -> Result<(), Undone> {
        let id = target.handle.as_str();
        let mail =
            if id.is_empty() { None } else { self.rest.message(id, Format::Metadata).await? };
        let mail = mail.ok_or_else(|| Undone::Refused("Gmail has no such mail".into()))?;
        let changes = Vec::from_iter(
            changes.iter().filter(|&&(label, is_set)| mail.has_label(&[label]) != is_set),
        );
        let mut undo = Vec::from_iter(changes.iter().map(|&&(label, is_set)| (label, !is_set)));
        // A mail that leaves the trash does not return to the inbox by itself.
        if undo.contains(&(TRASH, false)) && mail.has_label(&["INBOX"]) {
            undo.push(("INBOX", true));
        }
        if !undo.is_empty() {
            threshold.keep_undo(json!(undo).to_string()).await;
        }
        for &(label, is_set) in changes {
            let (method, body) = match (label, is_set) {
                (TRASH, true) => ("trash", json!({})),
                (TRASH, false) => ("untrash", json!({})),
                (_, true) => ("modify", json!({"addLabelIds": [label]})),
                (_, false) => ("modify", json!({"removeLabelIds": [label]})),
            };
            self.rest.post(&["messages", id, method], body, CHANGE_COST, threshold).await?;
        }
        Ok(())
    }
}
