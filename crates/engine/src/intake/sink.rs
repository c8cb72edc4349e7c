//! Where the batches of pull sources, streams and receivers are committed.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use tidings_core::block::BlockSchemas;
use tidings_core::{
    Batch, Beyond, Posted, Refusal, Shortfall, Sink, SourceError, chat::Channel, text::count, time,
};
use tidings_store::{CursorMove, Fence, Half, Trimmed};
use tokio::sync::Mutex;

use super::{Tally, drops};
use crate::{Engine, Error, Result, SourceSpec, health::brief, news};

/// Contact is written down no more often than this.
const CONTACT_SLACK: Duration = Duration::from_mins(1);

impl Engine {
    /// Commits a source's batch with its cursor, provided that `cursor` is still the stored one.
    pub(crate) async fn commit_batch(
        &self,
        source: &SourceSpec,
        batch: Batch,
        cursor: &mut Option<String>,
        run_started_at: Timestamp,
        fence: Option<Fence>,
    ) -> Result<Tally> {
        let Batch { mut records, dropped, notes, gaps, deleted, skipped, .. } = batch;
        if let Some(schemas) = source.adapter.extras.get::<dyn BlockSchemas>() {
            let mut blocks = records.iter_mut().flat_map(|record| &mut record.blocks);
            blocks.try_for_each(|block| schemas.fit(block)).map_err(Error::Invalid)?;
        }
        if !deleted.is_empty() {
            records
                .retain(|record| !record.essence.as_ref().is_some_and(|it| deleted.contains(it)));
            for channel in self.settings.sources.iter().filter(|other| other.entry == source.entry)
            {
                self.store.erase_deleted(&channel.name, deleted.clone()).await?;
            }
        }
        // First, so that the cursor never passes a gap that nobody was told of.
        for gap in gaps {
            self.announce_gap(source, &gap).await?;
        }
        let moved_to = batch.cursor.filter(|to| Some(to) != cursor.as_ref());
        let is_empty = records.is_empty() && dropped.is_empty() && notes.is_empty();
        if is_empty && skipped.is_empty() && moved_to.is_none() {
            return Ok(Tally::default());
        }
        let live: Vec<_> =
            records.extract_if(.., |record| record.channel == Channel::Live).collect();
        let mut own = self.prepare(source, records, run_started_at);
        own.0.drops.extend(
            dropped
                .into_iter()
                .map(|dropped| drops::note(source, dropped, false, self.clock.now())),
        );
        own.0.cursor = moved_to.clone().map(|to| CursorMove { from: cursor.clone(), to });
        own.0.notes.extend(notes);
        (own.0.fence, own.0.is_history) = (fence, batch.is_history);
        own.0.skipped = skipped;
        own.0.messages.iter_mut().for_each(|message| message.quiet |= batch.is_history);
        let live_source =
            self.settings.channel_of(source, Channel::Live).filter(|_| !live.is_empty());
        let live = live_source.map(|source| self.prepare(source, live, run_started_at));
        let tally = self.commit_all([own].into_iter().chain(live).collect()).await?;
        *cursor = moved_to.or(cursor.take());
        if tally.records_ingested > 0 {
            for source in [source].into_iter().chain(live_source) {
                self.keep_to_cap(source).await?;
            }
        }
        Ok(tally)
    }

    async fn keep_to_cap(&self, source: &SourceSpec) -> Result<()> {
        let Some(cap) = source.max_unread else { return Ok(()) };
        let Some(Trimmed { unread, most }) = self.store.trim_unread(&source.name, cap).await?
        else {
            return Ok(());
        };
        let gap = format!(
            "Over {most} of its messages were unread, so Tidings removed the oldest {}. Read it more often, or raise max_stored_messages.",
            count(unread, "message")
        );
        self.announce_gap(source, &gap).await
    }

    async fn announce_gap(&self, source: &SourceSpec, gap: &str) -> Result<()> {
        let news = format!("Source {} has a gap\n{gap}", source.name);
        self.announce(news::SOURCE_GAP, &source.name, news).await
    }

    /// Hands a request to a source's receiver, and returns the text to answer with.
    pub async fn receive(&self, source: &SourceSpec, posted: &Posted) -> Result<String, Refusal> {
        let later =
            |why: &str| Refusal::Later(SourceError::Retry(format!("source {} {why}", source.name)));
        let receiver =
            source.adapter.receiver.as_ref().ok_or_else(|| later("takes no requests"))?;
        if self.store.source(&source.name).await.map_err(retry)?.paused {
            return Err(later("is paused"));
        }
        let outcome = receiver.receive(posted, &StoreSink::new(self, source, None, None)).await;
        if let Err(refusal) = &outcome {
            tracing::warn!("{}: refused a request: {}", source.name, brief(refusal));
        }
        self.note_request(source, outcome.as_ref().err()).await.map_err(retry)?;
        outcome
    }
}

/// The sink of one connection. That of a request or a shell has neither a fence nor a cursor.
pub(crate) struct StoreSink {
    engine: Engine,
    source: SourceSpec,
    fence: Option<Fence>,
    cursor: Mutex<Option<String>>,
    contact: Mutex<Contact>,
}

#[derive(Default)]
struct Contact {
    noted_at: Option<Timestamp>,
    /// What the stream has reported of the far side. Its own connection does not outweigh that.
    beyond: Option<Beyond>,
}

impl StoreSink {
    pub(crate) fn new(
        engine: &Engine,
        source: &SourceSpec,
        fence: Option<Fence>,
        cursor: Option<String>,
    ) -> Self {
        let (engine, source) = (engine.clone(), source.clone());
        Self { engine, source, fence, cursor: cursor.into(), contact: Mutex::default() }
    }
}

#[async_trait]
impl Sink for StoreSink {
    async fn commit(&self, batch: Batch) -> Result<(), SourceError> {
        let Self { engine, source, .. } = self;
        let (mut cursor, failure) = (self.cursor.lock().await, batch.failure.clone());
        engine
            .commit_batch(source, batch, &mut cursor, engine.this_minute(), self.fence.clone())
            .await
            .map_err(retry)?;
        match failure {
            Some(failure) => Err(failure),
            None => self.alive().await,
        }
    }

    async fn recall(&self, keys: Vec<String>) -> Result<BTreeMap<String, String>, SourceError> {
        self.engine.store.notes(&self.source.name, keys).await.map_err(retry)
    }

    async fn recall_all(
        &self,
        prefix: &str,
        limit: usize,
    ) -> Result<BTreeMap<String, String>, SourceError> {
        self.engine.store.notes_under(&self.source.name, prefix, limit).await.map_err(retry)
    }

    async fn catch_up(&self) -> Result<(), SourceError> {
        let Self { engine, source, .. } = self;
        // A run that is under way may have looked before the news came, so ours follows it.
        let lock = engine.store.lock(&source.lock_name()).await.map_err(retry)?;
        // If the run fails, that is the pull half's failure, and it retries on its own.
        engine.sync_holding(source, lock, &|_, _, _| ()).await.map_err(retry)?.log(source);
        *self.cursor.lock().await = engine.store.source(&source.name).await.map_err(retry)?.cursor;
        Ok(())
    }

    async fn alive(&self) -> Result<(), SourceError> {
        let Some(fence) = &self.fence else { return Ok(()) };
        let (mut contact, now) = (self.contact.lock().await, self.engine.clock.now());
        if contact.noted_at.is_none_or(|at| time::apart(at, now) >= CONTACT_SLACK) {
            let beyond = &contact.beyond;
            let failure = beyond.as_ref().and_then(|beyond| beyond.failure.as_ref());
            let has_credential = beyond.as_ref().map(|beyond| beyond.has_credential);
            let noted = self.engine.note_health(
                &self.source,
                Half::Stream,
                failure,
                has_credential,
                fence.clone(),
            );
            noted.await.map_err(retry)?;
            contact.noted_at = Some(now);
        }
        Ok(())
    }

    async fn fall_short(&self, shortfalls: Vec<Shortfall>) -> Result<(), SourceError> {
        self.engine
            .note_shortfalls(&self.source, shortfalls, self.fence.clone())
            .await
            .map_err(retry)
    }

    async fn report(&self, beyond: Beyond) -> Result<(), SourceError> {
        *self.contact.lock().await = Contact { noted_at: None, beyond: Some(beyond) };
        self.alive().await
    }
}

fn retry(error: impl ToString) -> SourceError {
    SourceError::Retry(error.to_string())
}
