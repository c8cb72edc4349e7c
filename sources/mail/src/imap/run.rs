//! One run over one connection: what is new in each mailbox, a batch at a time.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tidings_core::{Batch, Clock, Record, SourceError};
use tokio::task::{JoinHandle, spawn_blocking};

use super::{
    connection::{Connection, Refusal},
    cursor::Cursor,
    download::OpenMailbox,
    listing::{Listing, Start},
    login::Account,
    mailbox::Mails,
    records::Mapper,
};
use crate::backlog;

pub(super) struct Fetcher {
    pub account: Arc<Account>,
    pub mapper: Arc<Mapper>,
    pub lookback: Duration,
    pub clock: Arc<dyn Clock>,
}

/// The records of a batch, which are made while the connection goes on to the next.
type Parsing = Option<JoinHandle<Vec<Record>>>;

pub(super) struct Step {
    /// As yet without its records.
    pub batch: Batch,
    pub parsing: Parsing,
    /// Where the batch ends.
    pub cursor: Cursor,
    /// `None` if the connection has failed.
    pub run: Option<Run>,
}

/// What lasts between the fetches of one run.
pub(super) struct Run {
    pub connection: Connection,
    /// Whether the connection has failed. The batch in hand is then the run's last.
    pub broken: bool,
    /// The mailbox that is open on the connection.
    open: Option<String>,
    cursor: Cursor,
    /// None of them is empty.
    listings: VecDeque<Listing>,
    /// Why a mailbox could not be opened. It fails the run once the others have been read.
    unopened: Option<SourceError>,
}

impl Fetcher {
    /// Fetches what follows `stored`, where the run stands if there is one.
    pub(super) async fn step(
        self: Arc<Self>,
        run: Option<Run>,
        stored: Cursor,
        limit: usize,
    ) -> Result<Step, SourceError> {
        let (mut batch, mut parsing) = (Batch::default(), None);
        let mut run = match run {
            Some(run) => run,
            None => self.begin(&stored, &mut batch).await?,
        };
        if let Some(mut listing) = run.listings.pop_front() {
            run.reopen(&listing).await?;
            let mut open = OpenMailbox { fetcher: &self, run: &mut run, listing: &mut listing };
            let taken = backlog::take(&mut open, limit, &mut batch).await;
            let (mapper, mailbox) = (self.mapper.clone(), listing.mailbox.clone());
            let uidvalidity = listing.position.uidvalidity;
            let record = move |mail| mapper.record(&mailbox, uidvalidity, mail);
            parsing = Some(spawn_blocking(|| taken.into_iter().map(record).collect()));
            run.keep(listing);
        }

        if run.listings.is_empty() {
            batch.failure = batch.failure.or(run.unopened.take());
        }
        batch.cursor = (run.cursor != stored).then(|| run.cursor.to_text());
        batch.remaining = Some(run.listings.iter().map(|listing| listing.uids.len() as u64).sum());
        batch.has_more = batch.failure.is_none() && !run.listings.is_empty();
        Ok(Step { batch, parsing, cursor: run.cursor.clone(), run: (!run.broken).then_some(run) })
    }

    /// Connects, and lists what is new in every mailbox.
    async fn begin(&self, stored: &Cursor, batch: &mut Batch) -> Result<Run, SourceError> {
        let mut run = Run {
            connection: self.account.connect().await?.0,
            broken: false,
            open: None,
            cursor: stored.clone(),
            listings: VecDeque::new(),
            unopened: None,
        };
        run.cursor.0.retain(|mailbox, _| self.account.mailboxes.contains(mailbox));
        let start = Start { now: self.clock.now(), lookback: self.lookback };
        for mailbox in &self.account.mailboxes {
            let opened = run.connection.examine(mailbox).await?;
            run.open = opened.is_ok().then(|| mailbox.clone());
            match opened {
                Ok(opened) => {
                    let (connection, position) =
                        (&mut run.connection, stored.0.get(mailbox).copied());
                    let gaps = &mut batch.gaps;
                    let listing =
                        Listing::list(connection, mailbox, &opened, position, start, gaps).await?;
                    run.keep(listing);
                }
                Err(error) => run.unopened = run.unopened.or(Some(error)),
            }
        }
        run.listings.make_contiguous().reverse();
        Ok(run)
    }
}

impl Run {
    pub(super) async fn end(self) {
        log_out(self.connection).await;
    }

    pub(super) async fn reconnect(
        &mut self,
        account: &Account,
        listing: &Listing,
    ) -> Result<(), SourceError> {
        (self.connection, self.open) = (account.connect().await?.0, None);
        self.reopen(listing).await?;
        self.broken = false;
        Ok(())
    }

    async fn reopen(&mut self, listing: &Listing) -> Result<(), SourceError> {
        let mailbox = &listing.mailbox;
        if self.open.as_ref() != Some(mailbox) {
            if self.connection.examine(mailbox).await??.uidvalidity != listing.position.uidvalidity
            {
                return Err(self.connection.failed(format!("renumbered {mailbox} during the run")));
            }
            self.open = Some(mailbox.clone());
        }
        Ok(())
    }

    /// Notes where a listing stands, and makes it the next to be read if it has more.
    fn keep(&mut self, listing: Listing) {
        self.cursor.0.insert(listing.mailbox.clone(), listing.position);
        if !listing.uids.is_empty() {
            self.listings.push_front(listing);
        }
    }

    /// Adds to `mails`, and says why it failed, if it did. Some servers hang up on a mail that they
    /// cannot read, so that counts against the mail as a refusal does.
    pub(super) async fn fetch(
        &mut self,
        uids: &[u32],
        items: &str,
        mails: &mut Mails,
    ) -> Option<String> {
        let outcome = self.connection.fetch(uids, items, mails).await;
        self.broken |= outcome.is_err();
        match outcome {
            Ok(Ok(())) => None,
            Ok(Err(Refusal(why))) => Some(why),
            Err(error) => Some(error.to_string()),
        }
    }
}

/// Says goodbye without waiting for the answer, on which nothing depends.
pub(super) async fn log_out(mut connection: Connection) {
    if let Err(error) = connection.begin("LOGOUT").await {
        tracing::debug!(%error, "could not log out");
    }
}
