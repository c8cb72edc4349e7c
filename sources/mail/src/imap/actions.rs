//! Drafts, sends and marks for an IMAP account. A send has two steps: the mail, and its copy in Sent.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidings_core::{
    SourceError,
    actions::{Action, Actions, Deed, Letter, Mark, Original, Step, Threshold, Undone},
};

use super::{
    changes::Found, connection::Connection, folders::Use, login::Account, run::log_out, smtp::Smtp,
};
use crate::letters::{self, Sender};

pub(super) struct ImapActions {
    pub account: Arc<Account>,
    pub sender: Sender,
    /// Only if something may be sent.
    pub smtp: Option<Smtp>,
}

/// What a mark does to a mail. As JSON, it is how one is undone.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    MoveTo(String),
    Flag(String, bool),
}

#[async_trait]
impl Actions for ImapActions {
    fn offers(&self) -> &'static [Action] {
        &Action::ALL
    }

    fn answer(&self, original: &Original, all: bool) -> Result<Letter, String> {
        self.sender.answer(original, all)
    }

    fn address(&self, to: &[String], subject: &str) -> Result<Letter, String> {
        self.sender.address(to, subject)
    }

    fn steps(&self, deed: &Deed) -> Result<usize, String> {
        let needs_a_copy =
            matches!(deed, Deed::Send(_)) && self.smtp.as_ref().is_some_and(|it| !it.files_a_copy);
        letters::check(deed).map(|()| 1 + usize::from(needs_a_copy))
    }

    fn is_afterwork(&self, step: &Step<'_>) -> bool {
        step.number > 0
    }

    async fn perform(&self, step: &Step<'_>, threshold: &dyn Threshold) -> Result<(), Undone> {
        if let (Deed::Send(letter), 0) = (step.deed, step.number) {
            let smtp =
                self.smtp.as_ref().ok_or_else(|| Undone::Refused("sending is off".into()))?;
            return smtp.send(letter, &letters::write(step, letter)?, threshold).await;
        }
        let (mut connection, capabilities) = self.account.connect().await?;
        let undo =
            perform(&mut connection, capabilities.iter().any(|it| it == "MOVE"), step, threshold)
                .await?;
        log_out(connection).await;
        Ok(undo)
    }

    async fn was_done(&self, step: &Step<'_>) -> Result<Option<bool>, SourceError> {
        let (folder, letter) = match step.deed {
            Deed::Draft(letter) => (Use::Drafts, letter),
            Deed::Send(letter) => (Use::Sent, letter),
            // A mark that is made again changes nothing.
            Deed::Mark(..) | Deed::Restore(..) => return Ok(Some(false)),
        };
        let (mut connection, _) = self.account.connect().await?;
        let is_there = connection.has(folder, &letters::message_id(step, letter)).await?;
        log_out(connection).await;
        // A mail may have left and have no copy.
        Ok((is_there || folder == Use::Drafts || step.number > 0).then_some(is_there))
    }

    async fn check(&self) -> Result<(), SourceError> {
        match &self.smtp {
            Some(smtp) => smtp.check().await,
            None => Ok(()),
        }
    }
}

async fn perform(
    connection: &mut Connection,
    can_move: bool,
    step: &Step<'_>,
    threshold: &dyn Threshold,
) -> Result<(), Undone> {
    let (target, change) = match step.deed {
        Deed::Draft(letter) | Deed::Send(letter) => {
            let (kind, flags) = if step.number == 0 {
                (Use::Drafts, "\\Draft \\Seen")
            } else {
                (Use::Sent, "\\Seen")
            };
            // Some servers file what is sent, though nothing says that they do.
            if kind == Use::Drafts
                || !connection.has(kind, &letters::message_id(step, letter)).await?
            {
                let (folder, mail) =
                    (connection.folder_to_file_in(kind).await?, letters::write(step, letter)?);
                threshold.cross().await?;
                connection.append(&folder, flags, &mail).await?;
            }
            return Ok(());
        }
        Deed::Mark(target, Mark::Archived) => {
            (target, Change::MoveTo(connection.folder_to_file_in(Use::Archive).await?))
        }
        Deed::Mark(target, Mark::Trash) => {
            (target, Change::MoveTo(connection.folder_to_file_in(Use::Trash).await?))
        }
        Deed::Mark(target, Mark::Flagged) => (target, Change::Flag("\\Flagged".into(), true)),
        Deed::Mark(target, mark) => (target, Change::Flag("\\Seen".into(), *mark == Mark::Read)),
        Deed::Restore(target, undo) => (
            target,
            serde_json::from_str(undo).map_err(|error| Undone::Refused(error.to_string()))?,
        ),
    };
    let Found { mailbox, uid, mail } = connection.locate(target).await?;
    let undo = match &change {
        Change::MoveTo(folder) if *folder != mailbox => Change::MoveTo(mailbox),
        Change::Flag(flag, is_set) if mail.has(flag) != *is_set => {
            Change::Flag(flag.clone(), !is_set)
        }
        _ => return Ok(()),
    };
    threshold.keep_undo(json!(undo).to_string()).await;
    threshold.cross().await?;
    match change {
        Change::MoveTo(folder) => connection.move_to(uid, &folder, can_move).await?,
        Change::Flag(flag, is_set) => connection.set_flag(uid, &flag, is_set).await?,
    }
    Ok(())
}
