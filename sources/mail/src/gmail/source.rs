//! Fetches the mail of a backlog in batches, a few at a time and in order.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures::{StreamExt, stream};
use tidings_core::{Batch, Clock, Source, SourceError, time};
use tokio::sync::Mutex;

use super::{
    cursor::{Cursor, Failing},
    listing::{self, Backlog},
    mailbox::{Format, Labels, Mailbox, Message, SPAM},
    records::{Mail, Mapper},
};
use crate::{BATCH_BYTES, excerpt, off_thread};

const AT_ONCE: usize = 5;

/// After this many failures a placeholder takes a mail's place, if Gmail does send its headers.
const ATTEMPTS: u32 = 3;
/// If it sends not even those, it may be down for all mail, and is given hours to come back.
const ATTEMPTS_WITHOUT_HEADERS: u32 = 10;

pub(super) struct Gmail {
    account: String,
    mailbox: Arc<dyn Mailbox>,
    mapper: Arc<Mapper>,
    lookback: Duration,
    clock: Arc<dyn Clock>,
    /// A fetch takes it out and puts it back, so one that fails or is cancelled leaves none.
    run: Mutex<Option<Run>>,
}

/// `None` for a mail that has been deleted.
type Fetched = Result<Option<Mail>, SourceError>;

/// What lasts between the fetches of one run.
struct Run {
    backlog: Backlog,
    labels: Arc<Labels>,
}

#[async_trait]
impl Source for Gmail {
    async fn fetch(&self, stored: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        let mut cursor = self.place(stored).await?;
        let kept = self.run.lock().await.take().filter(|run| run.backlog.cursor == cursor);
        let (mut batch, mut mails) = (Batch::default(), Vec::new());
        let run = match kept {
            Some(run) => Ok(run),
            None => self.begin(&mut cursor).await,
        };
        match run {
            Err(failure) => batch.failure = Some(failure),
            Ok(mut run) => {
                batch.failure = self.read(&mut run, limit.max(1), &mut mails).await.err();
                batch.gaps = mails.iter().filter_map(gap).collect();
                let (mapper, labels) = (self.mapper.clone(), run.labels.clone());
                let parse = move || mails.into_iter().map(|m| mapper.record(m, &labels)).collect();
                batch.records = off_thread(parse).await?;
                batch.remaining = Some(run.backlog.ids.len() as u64);
                batch.has_more = batch.failure.is_none() && !run.backlog.ids.is_empty();
                cursor = run.backlog.cursor.clone();
                *self.run.lock().await = batch.has_more.then_some(run);
            }
        }
        batch.cursor = Some(cursor.to_text());
        Ok(batch)
    }

    async fn close(&self) {
        self.run.lock().await.take();
    }

    async fn check(&self) -> Result<(), SourceError> {
        self.mailbox.check().await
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
        lookback: Duration,
        clock: Arc<dyn Clock>,
    ) -> Self {
        let account = account.to_lowercase();
        Self { account, mailbox, mapper, lookback, clock, run: Mutex::default() }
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
            None => listing::start(&*self.mailbox, time::before(now, self.lookback), now).await?,
        };
        Ok(Cursor { account: Some(self.account.clone()), ..cursor })
    }

    async fn begin(&self, cursor: &mut Cursor) -> Result<Run, SourceError> {
        let backlog = Backlog::list(&*self.mailbox, cursor, self.clock.now()).await?;
        let labels =
            if backlog.ids.is_empty() { Labels::new() } else { self.mailbox.labels().await? };
        Ok(Run { backlog, labels: labels.into() })
    }

    /// Takes mail from the front of the backlog. What it has taken before a failure stays taken.
    async fn read(
        &self,
        Run { backlog, labels }: &mut Run,
        limit: usize,
        mails: &mut Vec<Mail>,
    ) -> Result<(), SourceError> {
        let ids = backlog.ids.iter().take(limit).cloned().collect();
        for (id, fetched) in self.download(ids).await {
            let mail = match fetched {
                Err(SourceError::Retry(why)) => {
                    self.stand_in(id, &why, &mut backlog.cursor).await?
                }
                fetched => fetched?,
            };
            if let Some(mail) = mail.filter(|mail| !mail.message.has_label(&[SPAM, "TRASH"])) {
                self.learn(&mail.message.label_ids, labels).await?;
                mails.push(mail);
            }
            backlog.pass();
        }
        Ok(())
    }

    /// Fetches mails until one fails or the batch is full, and gives them in the order of `ids`.
    async fn download(&self, ids: Vec<String>) -> Vec<(String, Fetched)> {
        let fetch = |id: String| async { (id.clone(), self.whole(id).await) };
        let mut fetches = stream::iter(ids).map(fetch).buffered(AT_ONCE);
        let (mut outcomes, mut bytes) = (Vec::new(), 0);
        while let Some((id, fetched)) = fetches.next().await {
            if let Ok(Some(Mail { bytes: Ok(mail), .. })) = &fetched {
                bytes += mail.len();
            }
            let is_last = fetched.is_err() || bytes >= BATCH_BYTES;
            outcomes.push((id, fetched));
            if is_last {
                break;
            }
        }
        outcomes
    }

    /// Rules go by names, so a label that was made during the run must not pass by its id.
    async fn learn(&self, ids: &[String], labels: &mut Arc<Labels>) -> Result<(), SourceError> {
        if ids.iter().any(|id| !labels.contains_key(id)) {
            let (named, labels) = (self.mailbox.labels().await?, Arc::make_mut(labels));
            labels.extend(named);
            // What Gmail does not name is not asked about again.
            for id in ids {
                labels.entry(id.clone()).or_insert_with(|| id.clone());
            }
        }
        Ok(())
    }

    async fn whole(&self, id: String) -> Fetched {
        let Some(mut message) = self.mailbox.message(&id, Format::Raw).await? else {
            return Ok(None);
        };
        let raw = message.raw.take().ok_or_else(|| SourceError::Retry("no body came".into()))?;
        let bytes = (URL_SAFE_NO_PAD.decode(raw.trim_end_matches('=')))
            .map_err(|error| SourceError::Retry(format!("its base64 is damaged: {error}")))?;
        Ok(Some(Mail { id, message, bytes: Ok(bytes) }))
    }

    /// Counts a failure against a mail. It fails the run until the mail is given up.
    async fn stand_in(&self, id: String, why: &str, cursor: &mut Cursor) -> Fetched {
        let attempts = cursor.attempts(&id).saturating_add(1);
        cursor.failing = Some(Failing { id: id.clone(), attempts });
        let failure = format!("cannot fetch mail {}, attempt {attempts}: {why}", excerpt(&id));
        if attempts < ATTEMPTS {
            return Err(SourceError::Retry(failure));
        }
        let message = match self.mailbox.message(&id, Format::Metadata).await {
            Err(SourceError::Retry(_)) if attempts < ATTEMPTS_WITHOUT_HEADERS => {
                return Err(SourceError::Retry(failure));
            }
            Err(SourceError::Retry(_)) => Some(Message::default()),
            headers => headers?,
        };
        tracing::warn!("{failure}");
        let bytes = Err(format!("Gmail failed {attempts} times to send it"));
        Ok(message.map(|message| Mail { id, message, bytes }))
    }
}

/// The guardrail may drop a placeholder, so the owner is told as well.
fn gap(mail: &Mail) -> Option<String> {
    let why = mail.bytes.as_ref().err()?;
    Some(format!("Mail {} was not read: {why}. It is still in Gmail.", excerpt(&mail.id)))
}
