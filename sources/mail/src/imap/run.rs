//! One run over one connection: what is new in each mailbox, a batch at a time.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tidings_content::mail::too_large;
use tidings_core::{Batch, Clock, Record, SourceError, limits::INPUT_BYTES};
use tokio::task::{JoinHandle, spawn_blocking};

use super::{
    connection::{Answer, Connection, Refusal},
    cursor::{Cursor, Failing},
    listing::{Backlog, Start},
    login::Account,
    mailbox::{Mail, Mails},
    records::Mapper,
};
use crate::BATCH_BYTES;

/// After this many failed fetches, a placeholder takes a mail's place.
const MAX_ATTEMPTS: u32 = 3;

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
    connection: Connection,
    /// Whether the connection has failed. The batch in hand is then the run's last.
    broken: bool,
    /// The mailbox that is open on the connection.
    open: Option<String>,
    cursor: Cursor,
    /// None of them is empty.
    backlogs: VecDeque<Backlog>,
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
        if let Some(mut backlog) = run.backlogs.pop_front() {
            run.reopen(&backlog).await?;
            parsing = self.read(&mut run, &mut backlog, limit.max(1), &mut batch).await?;
            run.keep(backlog);
        }

        if run.backlogs.is_empty() {
            batch.failure = batch.failure.or(run.unopened.take());
        }
        batch.cursor = (run.cursor != stored).then(|| run.cursor.to_text());
        batch.remaining = Some(run.backlogs.iter().map(|backlog| backlog.uids.len() as u64).sum());
        batch.has_more = batch.failure.is_none() && !run.backlogs.is_empty();
        Ok(Step { batch, parsing, cursor: run.cursor.clone(), run: (!run.broken).then_some(run) })
    }

    /// Connects, and lists what is new in every mailbox.
    async fn begin(&self, stored: &Cursor, batch: &mut Batch) -> Result<Run, SourceError> {
        let mut run = Run {
            connection: self.account.connect().await?.0,
            broken: false,
            open: None,
            cursor: stored.clone(),
            backlogs: VecDeque::new(),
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
                    let backlog =
                        Backlog::list(connection, mailbox, &opened, position, start, gaps).await?;
                    run.keep(backlog);
                }
                Err(error) => run.unopened = run.unopened.or(Some(error)),
            }
        }
        run.backlogs.make_contiguous().reverse();
        Ok(run)
    }

    /// Fills the batch from the front of the backlog, and moves the backlog past what it took.
    async fn read(
        &self,
        run: &mut Run,
        backlog: &mut Backlog,
        limit: usize,
        batch: &mut Batch,
    ) -> Result<Parsing, SourceError> {
        let mut uids: Vec<u32> = backlog.uids.iter().copied().take(limit).collect();
        // A mail that has failed is fetched on its own, so that it takes no other down with it.
        if let Some(failing) = backlog.position.failing
            && let Ok(index) = uids.binary_search(&failing.uid)
        {
            if index == 0 && failing.attempts >= MAX_ATTEMPTS {
                let why = format!("the server failed {MAX_ATTEMPTS} times to send it");
                return self.stand_in(run, backlog, Mail::default(), &why, batch).await;
            }
            uids.truncate(index.max(1));
        }

        let mut mails = Mails::new();
        let sizes = run.connection.fetch(&uids, "RFC822.SIZE", &mut mails).await;
        let mut failure = run.failure(sizes);
        let mut has_answer: fn(&Mail) -> bool = |mail| mail.size.is_some();
        if !run.broken {
            let size = |uid: &u32| mails.get(uid).and_then(|mail| mail.size).unwrap_or(0);
            if size(&uids[0]) > INPUT_BYTES {
                let mail = mails.remove(&uids[0]).unwrap_or_default();
                return self.stand_in(run, backlog, mail, &too_large(), batch).await;
            }
            uids.truncate(fitting(uids.iter().map(size)));
            let bodies = run.connection.fetch(&uids, "FLAGS INTERNALDATE BODY.PEEK[]", &mut mails);
            let bodies = bodies.await;
            failure = run.failure(bodies);
            has_answer = has_body;
        }

        let lacks = |test: fn(&Mail) -> bool| {
            uids.iter().copied().filter(|uid| !mails.get(uid).is_some_and(test)).collect::<Vec<_>>()
        };
        let mut missing = lacks(has_answer);
        let mut deleted = Vec::new();
        if !run.broken && !missing.is_empty() {
            let surviving = run.connection.surviving(&missing).await?;
            (missing, deleted) =
                missing.iter().partition(|uid| surviving.binary_search(uid).is_ok());
        }

        let now = self.clock.now();
        let mut whole = Vec::new();
        for uid in uids {
            match mails.remove(&uid).filter(has_body) {
                Some(mail) => {
                    backlog.pass(mail.arrived, now);
                    whole.push(mail);
                }
                None if deleted.contains(&uid) => backlog.pass(None, now),
                None => break,
            }
        }
        match missing.first() {
            Some(&uid) => {
                let why = failure.unwrap_or_else(|| "the server sent no body".into());
                batch.failure = count_attempt(backlog, uid, &why);
            }
            None if run.broken => batch.failure = failure.map(SourceError::Retry),
            None => {}
        }

        let (mapper, mailbox) = (self.mapper.clone(), backlog.mailbox.clone());
        let parse = move || whole.into_iter().map(|mail| mapper.record(&mailbox, mail)).collect();
        Ok(Some(spawn_blocking(parse)))
    }

    /// Puts a placeholder for the first mail of the backlog, with its header if that is to be had.
    async fn stand_in(
        &self,
        run: &mut Run,
        backlog: &mut Backlog,
        known: Mail,
        why: &str,
        batch: &mut Batch,
    ) -> Result<Parsing, SourceError> {
        let Some(&uid) = backlog.uids.front() else { return Ok(None) };
        let mut mails = Mails::from([(uid, known)]);
        let items = "FLAGS INTERNALDATE BODY.PEEK[HEADER]";
        let header = run.connection.fetch(&[uid], items, &mut mails).await;
        if let Some(failure) = run.failure(header) {
            tracing::warn!(mailbox = backlog.mailbox, uid, failure, "no header for a placeholder");
        }
        let mail = mails.remove(&uid).unwrap_or_default();
        backlog.pass(mail.arrived, self.clock.now());

        // The guardrail may drop the placeholder, so the owner is told as well.
        let place = format!("{}:{uid} in {}", backlog.position.uidvalidity, backlog.mailbox);
        batch.gaps.push(format!("Mail {place} was not read: {why}. It is still on the server."));
        let (mapper, mailbox, why) = (self.mapper.clone(), backlog.mailbox.clone(), why.to_owned());
        Ok(Some(spawn_blocking(move || vec![mapper.placeholder(&mailbox, &place, &mail, &why)])))
    }
}

impl Run {
    pub(super) async fn end(self) {
        log_out(self.connection).await;
    }

    async fn reopen(&mut self, backlog: &Backlog) -> Result<(), SourceError> {
        let mailbox = &backlog.mailbox;
        if self.open.as_ref() != Some(mailbox) {
            if self.connection.examine(mailbox).await??.uidvalidity != backlog.position.uidvalidity
            {
                return Err(self.connection.failed(format!("renumbered {mailbox} during the run")));
            }
            self.open = Some(mailbox.clone());
        }
        Ok(())
    }

    /// Notes where a backlog stands, and makes it the next to be read if it has more.
    fn keep(&mut self, backlog: Backlog) {
        self.cursor.0.insert(backlog.mailbox.clone(), backlog.position);
        if !backlog.uids.is_empty() {
            self.backlogs.push_front(backlog);
        }
    }

    /// Why a fetch failed, if it did. Some servers hang up on a mail that they cannot read, so
    /// that counts against the mail as a refusal does.
    fn failure(&mut self, outcome: Result<Answer, SourceError>) -> Option<String> {
        self.broken |= outcome.is_err();
        match outcome {
            Ok(Ok(())) => None,
            Ok(Err(Refusal(why))) => Some(why),
            Err(error) => Some(error.to_string()),
        }
    }
}

/// A server may send an empty body in place of one that it cannot read.
fn has_body(mail: &Mail) -> bool {
    mail.bytes.as_ref().is_some_and(|bytes| !bytes.is_empty() || mail.size == Some(0))
}

/// How many of these mails make a batch: at least one.
fn fitting(sizes: impl Iterator<Item = usize>) -> usize {
    let mut total = 0_usize;
    let fits = |size: &usize| {
        total = total.saturating_add(*size);
        total <= BATCH_BYTES
    };
    sizes.take_while(fits).count().max(1)
}

/// Fails the run, except at the last attempt: the run then goes on to the placeholder.
fn count_attempt(backlog: &mut Backlog, uid: u32, why: &str) -> Option<SourceError> {
    let earlier = backlog.position.failing.filter(|failing| failing.uid == uid);
    let attempts = earlier.map_or(0, |failing| failing.attempts).saturating_add(1);
    backlog.position.failing = Some(Failing { uid, attempts });
    let (mailbox, uidvalidity) = (&backlog.mailbox, backlog.position.uidvalidity);
    let failure = format!(
        "cannot fetch mail {uidvalidity}:{uid} in {mailbox}, attempt {attempts} of {MAX_ATTEMPTS}: {why}"
    );
    if attempts >= MAX_ATTEMPTS {
        tracing::warn!("{failure}");
        return None;
    }
    Some(SourceError::Retry(failure))
}

/// Says goodbye without waiting for the answer, on which nothing depends.
pub(super) async fn log_out(mut connection: Connection) {
    if let Err(error) = connection.begin("LOGOUT").await {
        tracing::debug!(%error, "could not log out");
    }
}
