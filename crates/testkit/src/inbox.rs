//! The least of an engine that a source can be tested against.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use tidings_core::{Batch, Record, Sink, Source, SourceError};
use tokio::sync::{Mutex, watch};

/// Keeps what a source hands over, and holds the source to its contract. It has no guardrail.
pub struct Inbox {
    source: Mutex<Arc<dyn Source>>,
    batch_size: usize,
    state: watch::Sender<Contents>,
}

#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// Each id once, in the order of first sight.
    pub records: Vec<Record>,
    /// How many records were skipped for a known id.
    pub repeats: usize,
    pub cursor: Option<String>,
    pub gaps: Vec<String>,
    /// How many runs have ended well.
    pub runs: usize,
    /// How often a stream has reported an answer.
    pub signs_of_life: usize,
    ids: HashSet<String>,
}

impl Inbox {
    pub fn new(source: Arc<dyn Source>, batch_size: usize) -> Self {
        Self { source: Mutex::new(source), batch_size, state: watch::Sender::default() }
    }

    /// Goes on with another instance of the source, as a new process would.
    pub async fn restart(&self, source: Arc<dyn Source>) {
        *self.source.lock().await = source;
    }

    /// Runs the source until it has no more, and returns the records that were new.
    pub async fn sync(&self) -> Result<Vec<Record>, SourceError> {
        let source = self.source.lock().await;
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
        self.state.send_modify(|state| {
            for record in batch.records {
                if state.ids.insert(record.id.clone()) {
                    state.records.push(record);
                } else {
                    state.repeats += 1;
                }
            }
            state.cursor = batch.cursor.or(state.cursor.take());
            state.gaps.extend(batch.gaps);
        });
        batch.failure.map_or(Ok(()), Err)
    }

    async fn catch_up(&self) -> Result<(), SourceError> {
        self.sync().await.map(drop)
    }

    async fn alive(&self) -> Result<(), SourceError> {
        self.state.send_modify(|state| state.signs_of_life += 1);
        Ok(())
    }
}
