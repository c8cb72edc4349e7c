//! One run over one connection: what is new in each mailbox, a batch at a time.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use tidings_core::{Batch, Clock, Metadata, Record, SourceError, conversation::ARCHIVED_KEY};
use tokio::task::{JoinHandle, spawn_blocking};

use super::{
    connection::Connection,
    cursor::{Cursor, Position},
    download::OpenMailbox,
    folders::Use,
    listing::{Listing, Start},
    login::Account,
    mailbox::{Mail, Mails, Opened},
    records::{self, Mapper, Place},
};
use crate::backlog::{self, Taken};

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
    pub run: Run,
}

/// What lasts between the fetches of one run.
pub(super) struct Run {
    pub connection: Connection,
    /// The mailbox that is open on the connection.
    open: Option<String>,
    cursor: Cursor,
    /// None of them is empty.
    pub listings: VecDeque<Listing>,
    /// What went wrong in a mailbox. It fails the run once the others have been read.
    pub trouble: Option<SourceError>,
    /// Whether a new connection has failed too, after which no more are tried.
    is_cut_off: bool,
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
        while let Some(mut listing) = run.listings.pop_front() {
            let (taken, has_failed) = self.take(&mut run, &mut listing, limit, &mut batch).await;
            let (mapper, mailbox) = (self.mapper.clone(), listing.mailbox.clone());
            let (Position { uidvalidity, sent, refill, .. }, is_history) =
                (listing.position, listing.is_history);
            if has_failed {
                listing.uids.clear();
                run.listings.retain(|other| other.mailbox != mailbox);
            }
            run.keep(listing);
            if !has_failed || !taken.is_empty() {
                let record = move |mail| {
                    let mut record = mapper.record(&mailbox, uidvalidity, sent, mail);
                    // It may be the start of a slow refill.
                    record.quiet |=
                        refill.zip(record.arrived_at).is_some_and(|(it, at)| at < it.before);
                    record
                };
                batch.is_history = is_history;
                parsing = Some(spawn_blocking(|| taken.into_iter().map(record).collect()));
                break;
            }
        }

        if run.listings.is_empty() {
            batch.failure = run.trouble.take();
        }
        batch.cursor = (run.cursor != stored).then(|| run.cursor.to_text());
        batch.remaining = Some(run.listings.iter().map(|listing| listing.uids.len() as u64).sum());
        batch.has_more = !run.listings.is_empty();
        Ok(Step { batch, parsing, cursor: run.cursor.clone(), run })
    }

    /// Takes mail from a mailbox, and says whether that ended in trouble.
    pub(super) async fn take(
        &self,
        run: &mut Run,
        listing: &mut Listing,
        limit: usize,
        batch: &mut Batch,
    ) -> (Vec<Taken<u32, Mail>>, bool) {
        // The listing of its history has been through since this one was made.
        listing.position.history = run.cursor.0.get(&listing.mailbox).and_then(|now| now.history);
        let (taken, failure) = match run.reopen(&self.account, listing).await {
            Ok(()) => {
                let taken =
                    backlog::take(&mut OpenMailbox { fetcher: self, run, listing }, limit, batch)
                        .await;
                (taken, batch.failure.take())
            }
            Err(failure) => (Vec::new(), Some(failure)),
        };
        (taken, failure.map(|failure| run.note(failure)).is_some())
    }

    /// Connects, and lists what is new in every mailbox.
    pub(super) async fn begin(
        &self,
        stored: &Cursor,
        batch: &mut Batch,
    ) -> Result<Run, SourceError> {
        let mut run = Run {
            connection: self.account.connect().await?.0,
            open: None,
            cursor: stored.clone(),
            listings: VecDeque::new(),
            trouble: None,
            is_cut_off: false,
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
            let is_sent = Some(mailbox) == sent.as_ref();
            let listed = async {
                let (opened, position) =
                    (run.open(&self.account, mailbox).await?, stored.0.get(mailbox).copied());
                let connection = &mut run.connection;
                let mut listing =
                    Listing::list(connection, mailbox, &opened, position, start, &mut batch.gaps)
                        .await?;
                listing.position.sent = is_sent;
                histories.extend(listing.history(connection).await?);
                Ok(listing)
            };
            match listed.await {
                Ok(listing) => listings.push(listing),
                // It may have been renamed, and is looked for again by the next run.
                Err(SourceError::Fix { .. }) if is_sent && !run.is_broken() => {
                    _ = run.cursor.0.remove(mailbox);
                }
                Err(failure) => run.note(failure),
            }
        }
        histories.into_iter().chain(listings).rev().for_each(|listing| run.keep(listing));
        Ok(run)
    }
}

impl Run {
    pub(super) async fn end(self) {
        if !self.is_broken() {
            log_out(self.connection).await;
        }
    }

    pub(super) fn is_broken(&self) -> bool {
        self.connection.is_mid_reply
    }

    /// The first trouble is the one to tell of, but a wait must be kept to.
    fn note(&mut self, failure: SourceError) {
        let is_wait = |it: &SourceError| matches!(it, SourceError::Wait { .. });
        self.trouble.take_if(|first| is_wait(&failure) && !is_wait(first));
        self.trouble.get_or_insert(failure);
    }

    /// Opens a mailbox, on a new connection if another mailbox or a mail has broken this one.
    async fn open(&mut self, account: &Account, mailbox: &str) -> Result<Opened, SourceError> {
        self.open = None;
        if self.is_broken() {
            if std::mem::replace(&mut self.is_cut_off, true) {
                return Err(self.connection.failed("closed the connection"));
            }
            self.connection.hang_up().await;
            (self.connection, self.is_cut_off) = (account.connect().await?.0, false);
        }
        let opened = self.connection.examine(mailbox).await??;
        self.open = Some(mailbox.into());
        Ok(opened)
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
            answer.map_err(|it| {
                self.connection.refused(&format!("refused to tell the flags in {mailbox:?}"), it)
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

    pub(super) async fn reopen(
        &mut self,
        account: &Account,
        listing: &Listing,
    ) -> Result<(), SourceError> {
        let Listing { mailbox, position, .. } = listing;
        let is_open = self.open.as_ref() == Some(mailbox) && !self.is_broken();
        if !is_open && self.open(account, mailbox).await?.uidvalidity != position.uidvalidity {
            self.open = None;
            return Err(self.connection.failed(format!("renumbered {mailbox:?} during the run")));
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
    ) -> Option<SourceError> {
        match self.connection.fetch(uids, items, mails).await {
            Ok(answer) => {
                answer.err().map(|refusal| self.connection.refused("refused it", refusal))
            }
            Err(failure) => Some(failure),
        }
    }
}

/// Says goodbye without waiting for the answer, on which nothing depends.
pub(super) async fn log_out(mut connection: Connection) {
    if let Err(error) = connection.begin("LOGOUT").await {
        tracing::debug!(%error, "could not log out");
    }
}
