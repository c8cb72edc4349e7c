//! The Gmail source: it finds its place, lists what waits once a run, and hands that over in batches.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use tidings_core::{Batch, Clock, Metadata, Record, Rehearsal, Source, SourceError, time};
use tokio::sync::Mutex;

use super::{
    cursor::Cursor,
    download::{self, Run},
    listing::{self, Listing},
    mailbox::{Format, Labels, Mailbox},
    records::{self, Mapper},
};
use crate::{
    backlog::{self, Download, Taken},
    off_thread,
};

pub(super) struct Gmail {
    account: String,
    mailbox: Arc<dyn Mailbox>,
    mapper: Arc<Mapper>,
    /// How far back the first run takes mail as news, and as history.
    lookback: [Duration; 2],
    clock: Arc<dyn Clock>,
    /// The mails whose labels the history says have changed, since that was last asked.
    relabelled: Mutex<HashSet<String>>,
    /// A fetch takes it out and puts it back, so one that fails or is cancelled leaves none.
    run: Mutex<Option<Run>>,
}

#[async_trait]
impl Source for Gmail {
    async fn fetch(&self, stored: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        let mut cursor = self.place(stored).await?;
        let kept = self.run.lock().await.take().filter(|run| run.listing.cursor == cursor);
        let mut batch = Batch::default();
        let run = match kept {
            Some(run) => Ok(run),
            None => self.begin(&mut cursor).await,
        };
        match run {
            Err(failure) => batch.failure = Some(failure),
            Ok(mut run) => {
                batch.is_history = cursor.read_from.is_some();
                let mails = backlog::take(&mut run, limit, &mut batch).await;
                let (mapper, labels) = (self.mapper.clone(), run.labels.clone());
                let parse = move || mails.into_iter().map(|m| mapper.record(m, &labels)).collect();
                batch.records = off_thread(parse).await?;
                batch.remaining = Some(run.listing.ids.len() as u64);
                let goes_on = batch.failure.is_none() && !run.listing.ids.is_empty();
                batch.has_more = goes_on || batch.is_history && batch.failure.is_none();
                cursor = run.listing.cursor.clone();
                *self.run.lock().await = goes_on.then_some(run);
            }
        }
        batch.cursor = Some(cursor.to_text());
        Ok(batch)
    }

    async fn fetch_again(&self, handle: &str) -> Result<Option<Record>, SourceError> {
        let taken = match download::whole(self.mailbox.clone(), handle.to_owned()).await {
            Download::Whole(mail, _) => Taken { id: handle.to_owned(), mail, unread: None },
            Download::Skipped | Download::TooLarge => return Ok(None),
            Download::Failed(_, why) => return Err(SourceError::Retry(why)),
            Download::Halted(error) => return Err(error),
        };
        let (mapper, labels) = (self.mapper.clone(), self.mailbox.labels().await?);
        off_thread(move || mapper.record(taken, &labels)).await.map(Some)
    }

    fn reviews(&self) -> bool {
        true
    }

    async fn review(
        &self,
        mut handles: Vec<String>,
    ) -> Result<BTreeMap<String, Metadata>, SourceError> {
        let mut relabelled = self.relabelled.lock().await;
        handles.retain(|id| relabelled.contains(id));
        let names = if handles.is_empty() { Labels::new() } else { self.mailbox.labels().await? };
        let mut states = BTreeMap::new();
        for id in handles {
            let message = self.mailbox.message(&id, Format::Metadata).await?.unwrap_or_default();
            states.insert(id, records::state(&message, &names));
        }
        relabelled.clear();
        Ok(states)
    }

    async fn close(&self) {
        self.run.lock().await.take();
    }

    async fn rehearse(&self, cursor: Option<&str>) -> Result<Rehearsal, SourceError> {
        self.mailbox.check().await?;
        let mut rehearsal = Rehearsal::try_from(self.fetch(cursor, Rehearsal::RECORDS).await?)?;
        if rehearsal.records.is_empty() {
            let recently = time::before(self.clock.now(), crate::days(3)).to_string();
            rehearsal.records =
                Rehearsal::try_from(self.fetch(Some(&recently), Rehearsal::RECORDS).await?)?
                    .records;
        }
        self.close().await;
        Ok(rehearsal)
    }

    fn validate_cursor(&self, cursor: &str) -> Result<(), String> {
        Cursor::parse(cursor).map(drop)
    }
}

impl Gmail {
    pub(super) fn new(
        account: String,
        mailbox: Arc<dyn Mailbox>,
        mapper: Arc<Mapper>,
        lookback: [Duration; 2],
        clock: Arc<dyn Clock>,
    ) -> Self {
        let account = account.to_lowercase();
        Self {
            account,
            mailbox,
            mapper,
            lookback,
            clock,
            relabelled: Mutex::default(),
            run: Mutex::default(),
        }
    }

    /// The stored cursor if it is this account's, and otherwise that of a first run.
    async fn place(&self, stored: Option<&str>) -> Result<Cursor, SourceError> {
        let stored = stored.map(Cursor::parse).transpose().map_err(|problem| SourceError::Fix {
            cause: format!("the stored cursor is unusable: {problem}"),
            remedy: "replace it with `tidings cursor set`".into(),
        })?;
        let is_ours = |cursor: &Cursor| cursor.account.iter().all(|whose| *whose == self.account);
        let now = self.clock.now();
        let cursor = match stored.filter(is_ours) {
            Some(cursor) => cursor,
            None => {
                let [news, history] = self.lookback.map(|age| time::before(now, age));
                Cursor {
                    read_from: (history < news).then_some(history),
                    ..listing::start(&*self.mailbox, news, now).await?
                }
            }
        };
        Ok(Cursor { account: Some(self.account.clone()), ..cursor })
    }

    async fn begin(&self, cursor: &mut Cursor) -> Result<Run, SourceError> {
        let mut listing = Listing::list(&*self.mailbox, cursor, self.clock.now()).await?;
        self.relabelled.lock().await.extend(listing.relabelled.drain(..));
        let labels =
            if listing.ids.is_empty() { Labels::new() } else { self.mailbox.labels().await? };
        Ok(Run { mailbox: self.mailbox.clone(), listing, labels: labels.into() })
    }
}
