//! Fetches the waiting mail of the mailbox that is open: many mails with one command.

use std::collections::{BTreeSet, VecDeque};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use tidings_core::{SourceError, limits::INPUT_BYTES};

use super::{
    cursor::Failing,
    listing::Listing,
    mailbox::{Mail, Mails, WHOLE},
    records::Place,
    refusal::USUAL_WAIT,
    run::{Fetcher, Run},
};
use crate::backlog::{BATCH_BYTES, Backlog, Download, Downloads};

pub(super) struct OpenMailbox<'a> {
    pub fetcher: &'a Fetcher,
    pub run: &'a mut Run,
    pub listing: &'a mut Listing,
}

#[async_trait]
impl Backlog for OpenMailbox<'_> {
    type Id = u32;
    type Mail = Mail;

    const SERVER: &'static str = "the server";
    const KEPT: &'static str = "on the server";

    fn waiting(&self) -> &VecDeque<u32> {
        &self.listing.uids
    }

    fn describe(&self, &uid: &u32) -> String {
        let Listing { mailbox, position, .. } = &*self.listing;
        Place { mailbox: mailbox.into(), uidvalidity: position.uidvalidity, uid }.to_string()
    }

    fn failing(&self) -> Option<(&u32, u32)> {
        self.listing.position.failing.as_ref().map(|failing| (&failing.uid, failing.attempts))
    }

    fn set_failing(&mut self, uid: u32, attempts: u32) {
        self.listing.position.failing = Some(Failing { uid, attempts });
    }

    /// The sizes come first, so that no more is asked for than a batch holds.
    async fn download(&mut self, mut uids: &[u32]) -> Result<Downloads<u32, Mail>, SourceError> {
        let (run, mut mails) = (&mut *self.run, Mails::new());
        let mut failure = run.fetch(uids, "RFC822.SIZE", &mut mails).await;
        let mut has_answer: fn(&Mail) -> bool = |mail| mail.size.is_some();
        let is_throttled = |failure: &Option<_>| matches!(failure, Some(SourceError::Wait { .. }));
        if !run.is_broken() && !is_throttled(&failure) {
            let size = |uid: &u32| mails.get(uid).and_then(|mail| mail.size).unwrap_or(0);
            if uids.first().is_some_and(|uid| size(uid) > INPUT_BYTES) {
                return Ok(stream::iter([Download::TooLarge]).boxed());
            }
            uids = uids.get(..fitting(uids.iter().map(size))).unwrap_or(uids);
            failure = run.fetch(uids, WHOLE, &mut mails).await;
            has_answer = Mail::has_body;
        }

        let mut missing = uids.to_vec();
        missing.retain(|uid| !mails.get(uid).is_some_and(has_answer));
        let mut deleted = Vec::new();
        if !run.is_broken() && !is_throttled(&failure) && !missing.is_empty() {
            let surviving = run.connection.surviving(&missing).await?;
            (missing, deleted) =
                missing.iter().partition(|uid| surviving.binary_search(uid).is_ok());
        }

        let download = |uid| match mails.remove(uid).filter(Mail::has_body) {
            Some(mail) => {
                let size = mail.bytes.as_ref().map_or(0, Vec::len);
                Some(Download::Whole(mail, size))
            }
            None => deleted.contains(uid).then_some(Download::Skipped),
        };
        let mut downloads: Vec<_> = uids.iter().map_while(download).collect();
        downloads.extend(match (missing.first(), failure) {
            (_, Some(wait @ SourceError::Wait { .. })) => Some(Download::Halted(wait)),
            (Some(&uid), Some(failure)) => Some(Download::Failed(uid, failure.to_string())),
            (Some(&uid), None) => Some(Download::Failed(uid, "the server sent no body".into())),
            (None, failure) => failure.filter(|_| run.is_broken()).map(Download::Halted),
        });
        Ok(stream::iter(downloads).boxed())
    }

    /// It tries the mails on either side, and the newest.
    async fn check_others_come(&mut self, &uid: &u32) -> Result<(), SourceError> {
        self.reopen().await?;
        let mut others = self.run.connection.search(0, self.listing.last_uid, "").await?;
        others.retain(|&other| other != uid);
        let next = others.partition_point(|&other| other < uid);
        let places = BTreeSet::from([next.saturating_sub(1), next, others.len().saturating_sub(1)]);
        let mut outcome = Ok(());
        for &other in places.into_iter().filter_map(|place| others.get(place)) {
            self.reopen().await?;
            let mut mails = Mails::new();
            let failure = self.run.fetch(&[other], WHOLE, &mut mails).await;
            if mails.get(&other).is_some_and(Mail::has_body) {
                return Ok(());
            }
            let why = failure.map_or("it says nothing".into(), |failure| failure.to_string());
            let cause =
                format!("the server sends none of the mail in {:?}: {why}", self.listing.mailbox);
            outcome = Err(SourceError::Wait { cause, wait: USUAL_WAIT });
        }
        outcome
    }

    /// A server that answers at all is up, so a header that it will not send is not waited for.
    async fn headers(&mut self, &uid: &u32) -> Result<Option<Mail>, SourceError> {
        self.reopen().await?;
        let (items, mut mails) = ("FLAGS INTERNALDATE BODY.PEEK[HEADER]", Mails::new());
        match self.run.fetch(&[uid], items, &mut mails).await {
            Some(wait @ SourceError::Wait { .. }) => return Err(wait),
            Some(failure) => {
                tracing::warn!(mail = self.describe(&uid), %failure, "no header for a placeholder")
            }
            None => {}
        }
        Ok(Some(mails.remove(&uid).unwrap_or_default()))
    }

    async fn pass(&mut self, mail: Option<&Mail>) -> Result<(), SourceError> {
        self.listing.pass(mail.and_then(|mail| mail.arrived), self.fetcher.clock.now());
        Ok(())
    }
}

impl OpenMailbox<'_> {
    async fn reopen(&mut self) -> Result<(), SourceError> {
        self.run.reopen(&self.fetcher.account, self.listing).await
    }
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
