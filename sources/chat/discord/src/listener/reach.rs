//! Finds out what the bot is meant to hear and does not, and reports it.

use std::time::Duration;

use jiff::Timestamp;
use tidings_chat::unread_history;
use tidings_core::{SourceError, time};

use super::Listener;
use crate::wire::Id;

/// Between two tries of what has failed.
const REST: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct Survey {
    /// False at first, and after any event that may change who sees what.
    pub(super) is_current: bool,
    /// When something has last failed, if it is still owed.
    pub(super) failed_at: Option<Timestamp>,
    unseen: Vec<Id>,
}

impl Listener<'_> {
    /// What fails here is tried again later, and costs the connection nothing.
    pub(super) async fn look_around(&mut self) -> Result<(), SourceError> {
        let now = self.bot.clock.now();
        let is_rested = self.reach.failed_at.map(|at| time::apart(at, now) >= REST);
        if self.reach.is_current && is_rested != Some(true) {
            return Ok(());
        }
        self.flush().await?;
        if is_rested != Some(false) {
            self.reach.failed_at = None;
            self.pay_debts().await?;
        }
        if !self.bot.channels.is_empty() {
            match async { self.bot.unseen(&self.bot.api.guilds().await?).await }.await {
                Ok(unseen) => self.reach.unseen = unseen.into_iter().map(|(id, _)| id).collect(),
                Err(error) => {
                    tracing::warn!(
                        "{}: cannot tell which channels it sees: {error}",
                        self.bot.name
                    );
                    self.reach.failed_at = Some(now);
                }
            }
        }
        self.reach.is_current = true;
        let remedy = "invite the bot to the server and give it View Channel";
        let absence = self.bot.router.absence(&self.reach.unseen, remedy);
        let owed = Vec::from_iter(self.debts().await?.iter().map(|debt| debt.channel.to_string()));
        self.sink.fall_short(absence.into_iter().chain(unread_history(&owed)).collect()).await
    }
}
