//! The run log, as it is shown.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_core::model::Usage;
use tidings_store::{Run, RunKey};

use crate::{Engine, Result};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunRow {
    /// Unique within its source.
    pub id: i64,
    pub source: String,
    #[schemars(with = "String")]
    pub ran_at: Timestamp,
    pub records_fetched: u64,
    /// Stored as new or changed.
    pub records_processed: u64,
    pub records_dropped: u64,
    /// By the field of the rule.
    pub dropped_on: BTreeMap<String, u64>,
    pub error: Option<String>,
    /// What a model has used on its records.
    #[serde(flatten)]
    pub usage: Usage,
    /// Always null.
    pub session_id: Option<String>,
}

impl Engine {
    /// The newest runs of the sources, from just after `before` in that order.
    pub async fn run_log(
        &self,
        sources: Vec<String>,
        before: Option<RunKey>,
        limit: usize,
    ) -> Result<Vec<RunRow>> {
        let row = |Run { key, fetched, ingested, dropped, error, usage }| RunRow {
            id: key.started_at.as_microsecond(),
            source: key.source,
            ran_at: key.started_at,
            records_fetched: fetched,
            records_processed: ingested,
            records_dropped: dropped.values().sum(),
            dropped_on: dropped,
            error,
            usage,
            session_id: None,
        };
        Ok(self.store.runs(sources, before, limit).await?.into_iter().map(row).collect())
    }
}
