//! One run of a pull source: batch after batch, until it has no more.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tidings_core::{Batch, Metadata, Source, SourceError};
use tidings_store::{Fence, Half, Lock, RunKey};

use super::Tally;
use crate::{Engine, Error, Result, SourceSpec, health::brief};

const MOST_REVIEWED: usize = 3000;

/// How a sync or a push went.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct RunReport {
    #[serde(flatten)]
    pub tally: Tally,
    /// What ended it early. What was counted before that is stored.
    pub error: Option<String>,
    /// Why it did not run at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

/// Is told, after each batch, of its source, how many records it held and how many are thought to remain.
pub type Progress = dyn Fn(&str, u64, Option<u64>) + Send + Sync;

impl RunReport {
    fn skipped(why: &str) -> Self {
        Self { skipped: Some(why.to_owned()), ..Self::default() }
    }

    /// Says what a run that nobody is watching did, if anything.
    pub(crate) fn log(&self, SourceSpec { name, .. }: &SourceSpec) {
        let Tally { records_ingested, records_dropped, .. } = self.tally;
        if records_ingested + records_dropped > 0 {
            tracing::info!("{name}: {records_ingested} ingested, {records_dropped} dropped");
        }
        if let Some(error) = &self.error {
            tracing::warn!("{name}: {error}");
        }
    }
}

impl SourceSpec {
    /// Whoever runs it holds this lock.
    pub(crate) fn lock_name(&self) -> String {
        format!("source {}", self.name)
    }
}

impl Engine {
    /// Runs a source now, whatever its schedule and backoff. If it is already running, in any
    /// process, this returns at once and says so.
    ///
    /// The source's failure is part of the report. An error is the store's.
    pub async fn sync(&self, source: &SourceSpec, progress: &Progress) -> Result<RunReport> {
        let Some(lock) = self.store.try_lock(&source.lock_name()).await? else {
            return Ok(RunReport::skipped("it is already running"));
        };
        self.sync_holding(source, lock, progress).await
    }

    /// Replaces the cursor, or with `None` makes the next run a first run.
    pub async fn set_cursor(&self, source: &SourceSpec, cursor: Option<String>) -> Result<()> {
        let name = &source.name;
        if source.adapter.pull.is_none() && source.adapter.stream.is_none() {
            return Err(Error::Invalid(format!("source {name} has no cursor")));
        }
        if let (Some(pull), Some(cursor)) = (&source.adapter.pull, &cursor) {
            pull.validate_cursor(cursor)
                .map_err(|problem| Error::Invalid(format!("source {name}: {problem}")))?;
        }
        // A cursor is opaque, so any change may be a step back, over messages that have expired.
        self.store.forget_removed(name).await?;
        Ok(self.store.set_cursor(name, cursor).await?)
    }

    pub(crate) async fn sync_holding(
        &self,
        source: &SourceSpec,
        lock: Lock,
        progress: &Progress,
    ) -> Result<RunReport> {
        let report = match (&source.switched_off, &source.adapter.pull) {
            (Some(why), _) => Ok(RunReport::skipped(why)),
            (None, None) if source.adapter.is_relayed => {
                Ok(RunReport::skipped("the gateway manages it"))
            }
            (None, None) => Ok(RunReport::skipped("it has nothing to fetch")),
            (None, Some(pull)) => self.run(source, &**pull, lock.fence(), progress).await,
        };
        lock.release().await;
        report
    }

    /// Takes in a new source's history, and leaves what is news for its first run. Returns how many messages
    /// that was. What fails here is met again by that run.
    pub async fn take_history(&self, source: &SourceSpec, progress: &Progress) -> Result<u64> {
        let (Some(pull), Some(lock)) =
            (&source.adapter.pull, self.store.try_lock(&source.lock_name()).await?)
        else {
            return Ok(0);
        };
        let taking = async {
            let (mut cursor, started_at, mut taken) =
                (self.store.source(&source.name).await?.cursor, self.clock.now(), 0);
            while let Ok(batch @ Batch { is_history: true, .. }) =
                pull.fetch(cursor.as_deref(), source.batch_size).await
            {
                let goes_on = batch.has_more && batch.failure.is_none() && batch.cursor != cursor;
                progress(&source.name, batch.records.len() as u64, batch.remaining);
                taken += self
                    .commit_batch(source, batch, &mut cursor, started_at, Some(lock.fence()))
                    .await?
                    .records_ingested;
                if !goes_on {
                    break;
                }
            }
            Ok(taken)
        };
        let taken = taking.await;
        pull.close().await;
        lock.release().await;
        taken
    }

    /// Brings the flags of a source's newest messages up to date. It gives the source's failure, if any.
    async fn review(
        &self,
        source: &SourceSpec,
        pull: &dyn Source,
        fence: &Fence,
    ) -> Result<Option<SourceError>> {
        if !pull.reviews() {
            return Ok(None);
        }
        let stored = self.store.handles(&source.name, MOST_REVIEWED).await?;
        let mut now =
            match pull.review(stored.iter().map(|(_, handle, _)| handle.clone()).collect()).await {
                Ok(now) => now,
                Err(failure) => return Ok(Some(failure)),
            };
        let changed = |(seq, handle, metadata): (i64, String, Metadata)| {
            let mut change = now.remove(&handle)?;
            change.retain(|key, value| metadata.get(key).unwrap_or(&Value::Null) != value);
            (!change.is_empty()).then_some((seq, change))
        };
        let changes = BTreeMap::from_iter(stored.into_iter().filter_map(changed));
        if !changes.is_empty() {
            self.store.amend(&source.name, changes, fence.clone()).await?;
        }
        Ok(None)
    }

    async fn run(
        &self,
        source: &SourceSpec,
        pull: &dyn Source,
        fence: Fence,
        progress: &Progress,
    ) -> Result<RunReport> {
        let state = self.store.source(&source.name).await?;
        if state.paused {
            return Ok(RunReport::skipped("it is paused"));
        }
        let started_at = self.clock.now();
        let mut cursor = state.cursor;
        let mut tally = Tally::default();
        let drained: Result<Option<SourceError>> = async {
            loop {
                let batch = match pull.fetch(cursor.as_deref(), source.batch_size).await {
                    Ok(batch) => batch,
                    Err(failure) => return Ok(Some(failure)),
                };
                let Batch { has_more, remaining, .. } = batch;
                let (fetched, failure, before) =
                    (batch.records.len(), batch.failure.clone(), cursor.clone());
                tally += self
                    .commit_batch(source, batch, &mut cursor, started_at, Some(fence.clone()))
                    .await?;
                progress(&source.name, fetched as u64, remaining);
                if failure.is_some() || self.store.source(&source.name).await?.paused {
                    return Ok(failure);
                }
                if !has_more {
                    return self.review(source, pull, &fence).await;
                }
                if cursor == before {
                    return Ok(Some(SourceError::Retry(
                        "it reports more, but its cursor stands still".into(),
                    )));
                }
            }
        }
        .await;
        pull.close().await;

        let error = match &drained {
            Ok(failure) => failure.as_ref().map(brief),
            Err(error) => Some(brief(error)),
        };
        self.store
            .end_run(RunKey { source: source.name.clone(), started_at }, error.clone())
            .await?;
        let failure = drained.unwrap_or_else(|error| Some(SourceError::Retry(error.to_string())));
        self.note_health(source, Half::Pull, failure.as_ref(), None, fence).await?;
        Ok(RunReport { tally, error, skipped: None })
    }
}
