//! One run over one connection: what is new in each mailbox, a batch at a time.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use tidings_core::{Batch, Clock, Metadata, Record, SourceError, conversation::ARCHIVED_KEY};
use tokio::task::{JoinHandle, spawn_blocking};

use super::{
    connection::{Connection, Refusal},
    cursor::{Cursor, Position},
    download::OpenMailbox,
    folders::Use,
    listing::{Listing, Start},
    login::Account,
    mailbox::Mails,
    records::{self, Mapper, Place},
};
use crate::backlog;

pub(super) struct Fetcher {
    pub account: Arc<Account>,
    pub mapper: Arc<Mapper>,
    pub lookback: Duration,
    pub history: Duration,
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
            // The listing of its history has been through since this one was made.
            listing.position.history =
                run.cursor.0.get(&listing.mailbox).and_then(|now| now.history);
            let mut open = OpenMailbox { fetcher: &self, run: &mut run, listing: &mut listing };
            let taken = backlog::take(&mut open, limit, &mut batch).await;
            let (mapper, mailbox) = (self.mapper.clone(), listing.mailbox.clone());
            let Position { uidvalidity, sent, .. } = listing.position;
            let record = move |mail| mapper.record(&mailbox, uidvalidity, sent, mail);
            batch.is_history = listing.is_history;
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
        let named = &self.account.mailboxes;
        run.cursor.0.retain(|mailbox, position| {
            named.contains(mailbox) || position.sent && self.account.finds_sent
        });
        let sent = match run.cursor.0.iter().find(|(_, position)| position.sent) {
            Some((known, _)) => Some(known.clone()),
            None if self.account.finds_sent => run.connection.folder_for(Use::Sent).await?,
            None => None,
        };
        let sent = sent.filter(|sent| !named.contains(sent));
        let history = if stored.0.is_empty() { self.history } else { Duration::ZERO };
        let start = Start { now: self.clock.now(), lookback: self.lookback, history };
        let (mut histories, mut listings) = (Vec::new(), Vec::new());
        for mailbox in named.iter().chain(&sent) {
            let (opened, is_sent) =
                (run.connection.examine(mailbox).await?, Some(mailbox) == sent.as_ref());
            run.open = opened.is_ok().then(|| mailbox.clone());
            match opened {
                Ok(opened) => {
                    let (connection, position) =
                        (&mut run.connection, stored.0.get(mailbox).copied());
                    let mut listing = Listing::list(
                        connection,
                        mailbox,
                        &opened,
                        position,
                        start,
                        &mut batch.gaps,
                    )
                    .await?;
                    listing.position.sent = is_sent;
                    histories.extend(listing.history(connection).await?);
                    listings.push(listing);
                }
                // It may have been renamed, and is looked for again by the next run.
                Err(SourceError::Fix { .. }) if is_sent => drop(run.cursor.0.remove(mailbox)),
                Err(error) => run.unopened = run.unopened.or(Some(error)),
            }
        }
        histories.into_iter().chain(listings).rev().for_each(|listing| run.keep(listing));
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

    /// How these mails stand now, by their handles. It says nothing of those that it cannot find out about.
    pub(super) async fn review(
        &mut self,
        handles: Vec<String>,
    ) -> Result<BTreeMap<String, Metadata>, SourceError> {
        let mut places = BTreeMap::<(String, u32), BTreeMap<u32, String>>::new();
        for handle in handles {
            if let Ok(Place { mailbox, uidvalidity, uid }) = serde_json::from_str(&handle) {
                places
                    .entry((mailbox.into_owned(), uidvalidity))
                    .or_default()
                    .insert(uid, handle.clone());
            }
        }
        let mut states = BTreeMap::new();
        for ((mailbox, uidvalidity), handles) in places {
            let is_current =
                |position: &Position| position.uidvalidity == uidvalidity && !position.sent;
            if !self.cursor.0.get(&mailbox).is_some_and(is_current) {
                continue;
            }
            self.open = None;
            if !self
                .connection
                .examine(&mailbox)
                .await?
                .is_ok_and(|it| it.uidvalidity == uidvalidity)
            {
                continue;
            }
            let (uids, mut mails) = (Vec::from_iter(handles.keys().copied()), Mails::new());
            // Some servers refuse a fetch that names a mail which has gone.
            let there = self.connection.surviving(&uids).await?;
            let present =
                Vec::from_iter(uids.into_iter().filter(|uid| there.binary_search(uid).is_ok()));
            let answer = self.connection.fetch(&present, "FLAGS", &mut mails).await?;
            answer.map_err(|Refusal(why)| {
                self.connection.failed(format!("refused to tell the flags in {mailbox}: {why}"))
            })?;
            states.extend(handles.into_iter().filter_map(|(uid, handle)| {
                match present.binary_search(&uid) {
                    Ok(_) => Some((handle, records::state(mails.get(&uid)?))),
                    Err(_) => {
                        Some((handle, Metadata::from_iter([(ARCHIVED_KEY.into(), true.into())])))
                    }
                }
            }));
        }
        Ok(states)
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
