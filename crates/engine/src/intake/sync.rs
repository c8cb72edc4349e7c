//! One run of a pull source: batch after batch, until it has no more.

use schemars::JsonSchema;
use serde::Serialize;
use tidings_core::{Batch, Source, SourceError};
use tidings_store::{Fence, Half, Lock, RunKey};

use super::Tally;
use crate::{Engine, Error, Result, SourceSpec, health::brief};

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
                if failure.is_some() || !has_more || self.store.source(&source.name).await?.paused {
                    return Ok(failure);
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
