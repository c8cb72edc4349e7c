//! The IMAP source. While one batch is parsed and committed, it fetches the next.
//!
//! That is safe because fetching changes nothing on the server: what was read ahead and is not
//! asked for is simply forgotten.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use tidings_core::{Batch, Metadata, Record, Rehearsal, Source, SourceError};
use tokio::{sync::Mutex, task::spawn_blocking, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{
    cursor::Cursor,
    mailbox::{Mails, WHOLE},
    records::Place,
    run::{Fetcher, Run, Step, log_out},
};
use crate::{backlog::Taken, cut_short};

const LONGEST_WAIT: Duration = Duration::from_hours(1);

pub(super) struct Imap {
    fetcher: Arc<Fetcher>,
    /// A fetch takes it out and puts it back, so one that fails or is cancelled leaves none.
    kept: Mutex<Option<Kept>>,
}

enum Kept {
    /// The step that follows this cursor, with this limit.
    Ahead((Cursor, usize), AbortOnDropHandle<Result<Step, SourceError>>),
    /// The run has no more, and is kept to be ended.
    Done(Box<Run>),
}

impl Imap {
    pub(super) fn new(fetcher: Fetcher) -> Self {
        Self { fetcher: Arc::new(fetcher), kept: Mutex::default() }
    }

    fn read(&self, cursor: Option<&str>) -> Result<Cursor, SourceError> {
        let stored =
            cursor.map(|text| Cursor::parse(text, &self.fetcher.account.mailboxes)).transpose();
        stored.map(Option::unwrap_or_default).map_err(|problem| SourceError::Fix {
            cause: format!("the stored cursor is unusable: {problem}"),
            remedy: "replace it with `tidings cursor set`".into(),
        })
    }
}

#[async_trait]
impl Source for Imap {
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        let asked = (self.read(cursor)?, limit);
        let kept = self.kept.lock().await.take();
        let step = match kept {
            Some(Kept::Ahead(of, step)) if of == asked => step.await.map_err(cut_short)?,
            other => {
                drop(other);
                self.fetcher.clone().step(None, asked.0, limit).await
            }
        };
        let failure = step.as_ref().map_or_else(Some, |step| step.batch.failure.as_ref());
        self.fetcher.account.throttled_until.send_replace(match failure {
            Some(SourceError::Wait { wait, .. }) => Some(Instant::now() + LONGEST_WAIT.min(*wait)),
            _ => None,
        });
        let Step { mut batch, parsing, cursor, run } = step?;
        let kept = match batch.has_more {
            true => {
                let step = self.fetcher.clone().step(Some(run), cursor.clone(), limit);
                Kept::Ahead((cursor, limit), AbortOnDropHandle::new(tokio::spawn(step)))
            }
            false => Kept::Done(Box::new(run)),
        };
        if let Some(parsing) = parsing {
            batch.records = parsing.await.map_err(cut_short)?;
        }
        *self.kept.lock().await = Some(kept);
        Ok(batch)
    }

    async fn fetch_again(&self, handle: &str) -> Result<Option<Record>, SourceError> {
        let Ok(Place { mailbox, uidvalidity, uid }) = serde_json::from_str(handle) else {
            return Ok(None);
        };
        let (mut connection, _) = self.fetcher.account.connect().await?;
        let mut mails = Mails::new();
        if connection.examine(&mailbox).await??.uidvalidity == uidvalidity {
            let answer = connection.fetch(&[uid], WHOLE, &mut mails).await?;
            answer.map_err(|refusal| connection.refused("refused to send the mail", refusal))?;
        }
        log_out(connection).await;
        let Some(mail) = mails.remove(&uid).filter(|mail| mail.bytes.is_some()) else {
            return Ok(None);
        };
        let (mapper, taken) = (self.fetcher.mapper.clone(), Taken { id: uid, mail, unread: None });
        let is_sent = !self.fetcher.account.mailboxes.iter().any(|named| *named == mailbox)
            && self.fetcher.account.finds_sent;
        let read = spawn_blocking(move || mapper.record(&mailbox, uidvalidity, is_sent, taken));
        read.await.map(Some).map_err(cut_short)
    }

    fn reviews(&self) -> bool {
        true
    }

    async fn review(
        &self,
        handles: Vec<String>,
    ) -> Result<BTreeMap<String, Metadata>, SourceError> {
        let mut kept = self.kept.lock().await;
        let Some(Kept::Done(mut run)) = kept.take() else { return Ok(BTreeMap::new()) };
        let states = run.review(handles).await?;
        *kept = Some(Kept::Done(run));
        Ok(states)
    }

    async fn close(&self) {
        let kept = self.kept.lock().await.take();
        if let Some(Kept::Done(run)) = kept {
            run.end().await;
        }
    }

    async fn rehearse(&self, cursor: Option<&str>) -> Result<Rehearsal, SourceError> {
        self.fetcher.rehearse(&self.read(cursor)?).await
    }

    fn validate_cursor(&self, cursor: &str) -> Result<(), String> {
        let mailboxes = &self.fetcher.account.mailboxes;
        match Cursor::parse(cursor, mailboxes)?
            .0
            .iter()
            .find(|(name, at)| !mailboxes.contains(name) && !at.sent)
        {
            Some((name, _)) => Err(format!("{name:?} is not one of the mailboxes {mailboxes:?}")),
            None => Ok(()),
        }
    }
}
