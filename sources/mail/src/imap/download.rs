//! Fetches the waiting mail of the mailbox that is open: many mails with one command.

use std::collections::VecDeque;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use tidings_core::{SourceError, limits::INPUT_BYTES};

use super::{
    cursor::Failing,
    listing::Listing,
    mailbox::{Mail, Mails, WHOLE},
    records::Place,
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
        if !run.broken {
            let size = |uid: &u32| mails.get(uid).and_then(|mail| mail.size).unwrap_or(0);
            if uids.first().is_some_and(|uid| size(uid) > INPUT_BYTES) {
                return Ok(stream::iter([Download::TooLarge]).boxed());
            }
            uids = uids.get(..fitting(uids.iter().map(size))).unwrap_or(uids);
            failure = run.fetch(uids, WHOLE, &mut mails).await;
            has_answer = has_body;
        }

        let mut missing = uids.to_vec();
        missing.retain(|uid| !mails.get(uid).is_some_and(has_answer));
        let mut deleted = Vec::new();
        if !run.broken && !missing.is_empty() {
            let surviving = run.connection.surviving(&missing).await?;
            (missing, deleted) =
                missing.iter().partition(|uid| surviving.binary_search(uid).is_ok());
        }

        let download = |uid| match mails.remove(uid).filter(has_body) {
            Some(mail) => {
                let size = mail.bytes.as_ref().map_or(0, Vec::len);
                Some(Download::Whole(mail, size))
            }
            None => deleted.contains(uid).then_some(Download::Skipped),
        };
        let mut downloads: Vec<_> = uids.iter().map_while(download).collect();
        let why = failure.unwrap_or_else(|| "the server sent no body".into());
        match missing.first() {
            Some(&uid) => downloads.push(Download::Failed(uid, why)),
            None if run.broken => downloads.push(Download::Halted(SourceError::Retry(why))),
            None => {}
        }
        Ok(stream::iter(downloads).boxed())
    }

    /// A server that answers at all is up, so a header that it will not send is not waited for.
    async fn headers(&mut self, &uid: &u32) -> Result<Option<Mail>, SourceError> {
        if self.run.broken {
            self.run.reconnect(&self.fetcher.account, self.listing).await?;
        }
        let (items, mut mails) = ("FLAGS INTERNALDATE BODY.PEEK[HEADER]", Mails::new());
        if let Some(failure) = self.run.fetch(&[uid], items, &mut mails).await {
            tracing::warn!(mail = self.describe(&uid), failure, "no header for a placeholder");
        }
        Ok(Some(mails.remove(&uid).unwrap_or_default()))
    }

    async fn pass(&mut self, mail: Option<&Mail>) -> Result<(), SourceError> {
        self.listing.pass(mail.and_then(|mail| mail.arrived), self.fetcher.clock.now());
        Ok(())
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
