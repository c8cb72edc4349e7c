//! What only the operator may see or do.

use std::{collections::BTreeMap, ops::Deref, path::Path};

use tidings_content::codes;
use tidings_core::Record;
use tidings_store::{JobRun, Lane, Message, ModelUse, RunStatus, SeekTo, SourceState};

use super::Inbox;
use crate::{
    DEFAULT_CONSUMER, Engine, Error, Result, access::Scope, jobs::JobRunRow, select::SYSTEM_SOURCE,
};

/// An inbox whose caller has proved to be the operator. No scope binds it.
#[derive(Clone)]
pub struct Operator(Inbox);

impl Engine {
    pub fn operator(&self, name: &str) -> Operator {
        Operator(self.inbox(Scope::operator(name)))
    }
}

impl Inbox {
    pub fn operator(&self) -> Result<Operator> {
        self.scope.require_operator().map(|()| Operator(self.clone()))
    }
}

impl Deref for Operator {
    type Target = Inbox;

    fn deref(&self) -> &Inbox {
        &self.0
    }
}

impl Operator {
    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// The bytes that a message was made from, where they differ from its content.
    pub async fn raw(&self, seq: i64) -> Result<Option<Vec<u8>>> {
        if let Some(message) = self.engine.store.message(seq).await? {
            self.check_reveals_nothing(&message).await?;
        }
        Ok(self.engine.store.raw(seq).await?)
    }

    /// A job may have a message's bytes, unless they hold a code that was withheld from it.
    pub(super) async fn check_reveals_nothing(&self, message: &Message) -> Result<()> {
        if self.scope.is_owner() {
            return Ok(());
        }
        let parts = self.engine.store.parts(message.seq).await?;
        let mut texts =
            parts.iter().map(|part| &part.text).chain([&message.summary, &message.content]);
        match texts.any(|text| codes::WITHHELD.is_match(text)) {
            true => Err(Error::Forbidden(format!(
                "message {} holds a sign-in code or link, so its original takes a person",
                message.seq
            ))),
            false => Ok(()),
        }
    }

    /// Tells those who read a source of something that the operator has done.
    pub async fn tell(&self, source: &str, record: Record) -> Result<()> {
        let source = self.engine.settings.source(source).map_or(SYSTEM_SOURCE, |it| &it.name);
        self.engine.post(source, record).await.map(drop)
    }

    /// Removes all that the sources have stored, and returns how many. Their ids stay known.
    pub async fn purge(&self, source: Option<&str>) -> Result<u64> {
        let mut deleted = 0;
        for source in self.select_names(source)? {
            deleted += self.engine.store.purge(&source).await?;
        }
        Ok(deleted)
    }

    /// Writes a consistent copy of the store to an empty file.
    pub async fn backup(&self, to: &Path) -> Result<()> {
        Ok(self.engine.store.backup(to).await?)
    }

    /// The sources that hold messages although the config no longer has them.
    pub async fn orphans(&self) -> Result<BTreeMap<String, SourceState>> {
        let mut sources = self.engine.store.sources().await?;
        sources.retain(|name, state| {
            state.messages() > 0
                && !name.starts_with('@')
                && self.engine.settings.source(name).is_none()
        });
        Ok(sources)
    }

    pub async fn count_approvals(&self) -> Result<u64> {
        Ok(self.engine.store.count_held_tasks().await?)
    }

    /// The newest runs before an id, of one job or of all.
    pub async fn job_runs(
        &self,
        job: Option<&str>,
        status: Option<RunStatus>,
        before_id: i64,
        limit: usize,
    ) -> Result<Vec<JobRun>> {
        Ok(self.engine.store.job_runs(job.map(Into::into), status, before_id, limit).await?)
    }

    /// Runs a job now, whatever its timers, backoff and limits. `None` if it has nothing to read.
    pub async fn run_job(&self, id: &str) -> Result<Option<JobRunRow>> {
        self.engine.run_job_now(self.engine.job(id)?, &self.stop).await
    }

    /// All that the model has ever used, if there is one.
    pub async fn model_use(&self) -> Result<Option<ModelUse>> {
        match self.engine.settings.model {
            Some(_) => Ok(Some(self.engine.store.model_use(None).await?)),
            None => Ok(None),
        }
    }

    /// Takes over where another program had got to upstream, even for a source that is switched off.
    pub async fn adopt_cursor(&self, source: &str, cursor: String) -> Result<()> {
        Ok(self.engine.store.set_cursor(source, Some(cursor)).await?)
    }

    /// Makes a consumer exist, at the newest message if it is new.
    pub async fn add_consumer(&self, name: &str) -> Result<()> {
        Ok(self.engine.store.greet(name, None, Vec::new()).await.map(drop)?)
    }

    /// Declares a consumer for a client. If it is new, it starts with what the default consumer has unread.
    /// Returns its name, which is never a job's.
    pub async fn add_client(&self, name: &str) -> Result<String> {
        let mut name = name.to_owned();
        while self.engine.settings.routes.is_a_jobs(&name) {
            name += crate::CLIENT_SUFFIX;
        }
        let sources = self.lanes(&name, None)?.into_iter().map(|lane| lane.source).collect();
        self.engine.store.add_client(&name, DEFAULT_CONSUMER, sources).await?;
        Ok(name)
    }

    /// Every name that has positions, Tidings' own among them.
    pub async fn consumer_names(&self) -> Result<Vec<String>> {
        Ok(self.engine.store.consumers().await?.into_iter().map(|consumer| consumer.name).collect())
    }

    /// Moves a position past a message, unless it is there already.
    pub async fn skip_through(&self, lane: Lane, seq: i64) -> Result<()> {
        let store = &self.engine.store;
        if store.backlogs(vec![lane.clone()]).await?.iter().all(|backlog| backlog.position < seq) {
            store.seek(vec![lane], SeekTo::Seq(seq + 1)).await?;
        }
        Ok(())
    }
}
