//! The least of an engine that a source can be tested against.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use async_trait::async_trait;
use tidings_core::{
    Batch, Note, Record, Shortfall, Sink, Source, SourceError, chat::Channel, limits,
};
use tokio::sync::{Mutex, watch};

/// Keeps what a source hands over, and holds the source to its contract. It has no guardrail.
/// The default one has no pull half, and is a [`Sink`] alone.
#[derive(Default)]
pub struct Inbox {
    source: Mutex<Option<Arc<dyn Source>>>,
    batch_size: usize,
    state: watch::Sender<Contents>,
}

#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// Each id once, in the order of first sight.
    pub records: Vec<Record>,
    /// The same for a chat's live route.
    pub live: Vec<Record>,
    /// Records whose id was known, and whose content or metadata was not.
    pub revisions: Vec<Record>,
    /// What the source has said was deleted.
    pub deleted: Vec<String>,
    /// Each with its value. They never expire.
    pub notes: BTreeMap<String, String>,
    /// Makes every commit fail, as a store that is away would.
    pub refuses: bool,
    /// How many commits have failed for that.
    pub refusals: usize,
    /// How many records were skipped for a known id.
    pub repeats: usize,
    pub cursor: Option<String>,
    pub gaps: Vec<String>,
    pub skipped: Vec<&'static str>,
    /// The causes in the last report.
    pub shortfalls: Vec<String>,
    /// How many runs have ended well.
    pub runs: usize,
    /// How often a stream has reported an answer.
    pub signs_of_life: usize,
    /// The newest record of each id, on each channel.
    latest: HashMap<(Channel, String), Record>,
}

impl Contents {
    fn add(&mut self, record: Record) {
        match self.latest.insert((record.channel, record.id.clone()), record.clone()) {
            None if record.channel == Channel::Live => self.live.push(record),
            None => self.records.push(record),
            Some(last) => {
                self.repeats += 1;
                if (&last.content, &last.metadata) != (&record.content, &record.metadata) {
                    self.revisions.push(record);
                }
            }
        }
    }
}

impl Inbox {
    pub fn new(source: Arc<dyn Source>, batch_size: usize) -> Self {
        Self { source: Mutex::new(Some(source)), batch_size, state: watch::Sender::default() }
    }

    pub fn set_refusing(&self, refuses: bool) {
        self.state.send_modify(|state| state.refuses = refuses);
    }

    /// Goes on with another instance of the source, as a new process would.
    pub async fn restart(&self, source: Arc<dyn Source>) {
        *self.source.lock().await = Some(source);
    }

    /// Runs the source until it has no more, and returns the records that were new.
    pub async fn sync(&self) -> Result<Vec<Record>, SourceError> {
        let source = self.source.lock().await;
        let source = source.as_ref().expect("this inbox has no pull half");
        let before = self.state.borrow().records.len();
        let outcome = self.drain(&**source).await;
        source.close().await;
        outcome?;
        self.state.send_modify(|state| state.runs += 1);
        Ok(self.state.borrow().records[before..].to_vec())
    }

    pub fn contents(&self) -> Contents {
        self.state.borrow().clone()
    }

    pub fn set_cursor(&self, cursor: Option<&str>) {
        self.state.send_modify(|state| state.cursor = cursor.map(Into::into));
    }

    /// Returns once the contents meet the condition.
    pub async fn until(&self, condition: impl FnMut(&Contents) -> bool) {
        self.state.subscribe().wait_for(condition).await.unwrap();
    }

    async fn drain(&self, source: &dyn Source) -> Result<(), SourceError> {
        loop {
            let cursor = self.state.borrow().cursor.clone();
            let batch = source.fetch(cursor.as_deref(), self.batch_size).await?;
            assert!(batch.records.len() <= self.batch_size, "the batch is over its limit");
            let has_more = batch.has_more;
            let moved = batch.cursor.is_some() && batch.cursor != cursor;
            assert!(moved || !has_more, "there is more, but the cursor stands still");
            self.commit(batch).await?;
            if !has_more {
                return Ok(());
            }
        }
    }
}

#[async_trait]
impl Sink for Inbox {
    async fn commit(&self, batch: Batch) -> Result<(), SourceError> {
        if self.state.borrow().refuses {
            self.state.send_modify(|state| state.refusals += 1);
            return Err(SourceError::Retry("the store is away".into()));
        }
        self.state.send_modify(|state| {
            batch.records.into_iter().for_each(|record| state.add(record));
            for Note { key, value, keep_for } in batch.notes {
                assert!(key.len() <= limits::NAME_BYTES, "the key of a note is too long");
                if keep_for.is_zero() {
                    state.notes.remove(&key);
                } else {
                    state.notes.insert(key, value);
                }
            }
            state.cursor = batch.cursor.or(state.cursor.take());
            state.gaps.extend(batch.gaps);
            state.skipped.extend(batch.skipped);
            state.deleted.extend(batch.deleted);
        });
        batch.failure.map_or(Ok(()), Err)
    }

    async fn recall(&self, keys: Vec<String>) -> Result<BTreeMap<String, String>, SourceError> {
        let notes = &self.state.borrow().notes;
        Ok(keys
            .into_iter()
            .filter_map(|key| Some((key.clone(), notes.get(&key)?.clone())))
            .collect())
    }

    async fn recall_all(
        &self,
        prefix: &str,
        limit: usize,
    ) -> Result<BTreeMap<String, String>, SourceError> {
        let notes = &self.state.borrow().notes;
        let under = notes.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        Ok(under.take(limit).map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    async fn catch_up(&self) -> Result<(), SourceError> {
        // As in the engine, a run that fails does not end the stream.
        self.sync().await.ok();
        Ok(())
    }

    async fn fall_short(&self, shortfalls: Vec<Shortfall>) -> Result<(), SourceError> {
        let causes = shortfalls.into_iter().map(|it| it.cause).collect();
        self.state.send_modify(|state| state.shortfalls = causes);
        Ok(())
    }

    async fn alive(&self) -> Result<(), SourceError> {
        self.state.send_modify(|state| state.signs_of_life += 1);
        Ok(())
    }
}
