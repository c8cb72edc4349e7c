//! Bringing records in at a caller's word. Whatever the door, the same work follows.

use std::{collections::BTreeMap, time::Duration};

use futures::future::try_join_all;
use jiff::Timestamp;
use tidings_core::{Record, time};
use tidings_store::RunKey;

use super::Inbox;
use crate::{
    Engine, Error, Result, SourceSpec,
    access::Caller,
    daemon::pulls,
    intake::{Prepared, RunReport, Tally},
    news,
    tasks::Mark,
};

/// How long a poll waits for the sources that it runs.
const POLL_PATIENCE: Duration = Duration::from_secs(4);

/// A push of any length, which is a run of its own. Batches can be prepared on one thread while
/// another commits them.
#[derive(Clone)]
pub struct Pushing {
    engine: Engine,
    source: SourceSpec,
    started_at: Timestamp,
    mark: Mark,
}

/// What a poll has found of its sources, with no daemon to run them.
pub(super) struct Collected {
    /// Of those that may have more.
    pub(super) notices: Vec<String>,
    /// When a poll that waits is to look again.
    pub(super) due_at: Timestamp,
}

impl Inbox {
    /// Runs sources now, until they have no more. With no selector, all that are pulled.
    pub async fn sync(&self, selector: Option<&str>) -> Result<BTreeMap<String, RunReport>> {
        let mut sources = self.select(selector)?;
        match selector {
            Some(_) => refuse_if_relayed(&sources)?,
            None => sources.retain(|source| source.is_pulled()),
        }
        if sources.is_empty() {
            self.engine.mark().await?;
        }
        let runs: Vec<_> = sources.iter().map(|source| self.sync_one(source)).collect();
        let reports = try_join_all(runs).await?;
        Ok(sources.iter().map(|source| source.name.clone()).zip(reports).collect())
    }

    /// With no daemon, runs those of the sources that are due, and waits a short while for them. What takes
    /// longer goes on for as long as this process does.
    pub(super) async fn collect_what_is_due(&self, names: &[String]) -> Result<Collected> {
        let (engine, mut collected) =
            (&self.engine, Collected { notices: Vec::new(), due_at: Timestamp::MAX });
        let mut sources =
            Vec::from_iter(self.visible().filter(|source| names.contains(&source.name)));
        sources.retain(|source| source.is_pulled() || source.lacks_a_variable);
        if sources.is_empty() || engine.is_served().await? {
            return Ok(collected);
        }

        let mut runs = Vec::new();
        for source in sources {
            if let Some(why) = &source.switched_off {
                collected.notices.push(format!(
                    "Nothing collects for source {}: {why}. To fix it, start `tidings serve`.",
                    source.name
                ));
            } else if pulls::due_at(engine, source, Timestamp::MIN).await? <= engine.clock.now() {
                let (inbox, spec) = (self.clone(), source.clone());
                runs.push((&source.name, tokio::spawn(async move { inbox.sync_one(&spec).await })));
            }
        }
        let deadline = time::after(engine.clock.now(), POLL_PATIENCE);
        for (name, run) in runs {
            let is_done = tokio::select! {
                biased;
                report = run => report??.skipped.is_none(),
                () = engine.clock.sleep_until(deadline) => false,
            };
            collected.notices.extend((!is_done).then(|| {
                format!("Source {name} is slow to fetch, so messages may be missing. `tidings sync` waits for it, and `tidings serve` keeps it up to date.")
            }));
        }
        Ok(Collected { due_at: time::after(engine.clock.now(), pulls::LOOK_AGAIN), ..collected })
    }

    /// Stores a new source's history as read, and returns how many messages that was.
    pub async fn take_history(&self, source: &str) -> Result<u64> {
        let (source, mark) = (self.select_one(source)?, self.engine.mark().await?);
        let taken = self.engine.take_history(source, &*self.progress).await?;
        self.engine.follow_up(source, mark, Tally::default()).await?;
        Ok(taken)
    }

    async fn sync_one(&self, source: &SourceSpec) -> Result<RunReport> {
        let mark = self.engine.mark().await?;
        let report = self.engine.sync(source, &*self.progress).await?;
        self.engine.follow_up(source, mark, report.tally).await?;
        Ok(report)
    }

    /// Pauses or resumes those of the selected sources that collect.
    pub async fn set_paused(&self, selector: &str, paused: bool) -> Result<()> {
        let sources = self.collecting(selector)?;
        refuse_if_relayed(&sources)?;
        for source in sources.iter().filter(|source| !source.adapter.is_relayed) {
            let (store, name) = (&self.engine.store, &self.engine.settings.feeder_of(source).name);
            if paused && self.scope.caller != Caller::Owner && !store.source(name).await?.paused {
                let news = format!(
                    "Source {name} was paused by {}, and collects nothing until `tidings resume {name}`",
                    self.caller()
                );
                self.engine.announce(news::SOURCE_PAUSED, name, news).await?;
            }
            store.set_paused(name, paused).await?;
        }
        Ok(())
    }

    pub(super) fn collecting(&self, selector: &str) -> Result<Vec<&SourceSpec>> {
        let mut sources = self.select(Some(selector))?;
        sources.retain(|source| source.collects());
        if sources.is_empty() {
            return Err(Error::Invalid(format!(
                "{selector} collects nothing by itself, so there is nothing to pause, resume or pull"
            )));
        }
        Ok(sources)
    }

    /// Stores records, all of them or none, and returns once they are durable.
    pub async fn push(&self, source: &str, records: Vec<Record>) -> Result<Tally> {
        self.push_each(source, records.into_iter().map(Ok)).await
    }

    /// The same for records that are read one by one, so that only their stored form is held. An error stores none.
    pub async fn push_each(
        &self,
        source: &str,
        records: impl Iterator<Item = Result<Record>> + Send,
    ) -> Result<Tally> {
        let source = self.select_one(source)?;
        source.check_takes_pushes()?;
        let (mark, mut read) = (self.engine.mark().await?, Ok(()));
        let records = records.map_while(|record| record.map_err(|error| read = Err(error)).ok());
        let batch = self.engine.prepare(source, records, self.engine.this_minute());
        read?;
        let tally = self.engine.commit(batch).await?;
        self.engine.follow_up(source, mark, tally).await?;
        Ok(tally)
    }

    pub async fn begin_push(&self, source: &str) -> Result<Pushing> {
        let source = self.select_one(source)?;
        source.check_takes_pushes()?;
        let (mark, started_at) = (self.engine.mark().await?, self.engine.clock.now());
        Ok(Pushing { engine: self.engine.clone(), source: source.clone(), started_at, mark })
    }
}

impl Pushing {
    pub fn source(&self) -> &SourceSpec {
        &self.source
    }

    pub fn prepare(&self, records: Vec<Record>) -> Prepared {
        self.engine.prepare(&self.source, records, self.started_at)
    }

    pub async fn commit(&self, batch: Prepared) -> Result<Tally> {
        self.engine.commit(batch).await
    }

    /// Logs how it went.
    pub async fn finish(self, report: &RunReport) -> Result<()> {
        let run = RunKey { source: self.source.name.clone(), started_at: self.started_at };
        self.engine.store.end_run(run, report.error.clone()).await?;
        self.engine.follow_up(&self.source, self.mark, report.tally).await
    }
}

/// Fails if none of the sources is ours to sync, pause or resume.
fn refuse_if_relayed(sources: &[&SourceSpec]) -> Result<()> {
    match sources {
        [first, ..] if sources.iter().all(|source| source.adapter.is_relayed) => {
            Err(Error::Busy(format!(
                "source {} is managed by the gateway; to stop it, set `enabled: false` or remove its credential there",
                first.name
            )))
        }
        _ => Ok(()),
    }
}
