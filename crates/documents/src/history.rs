//! Versions as Loro operations.
//!
//! A chain is one Loro document: a snapshot, then an update for each later version. Chains are kept
//! short, so reading any version costs the same however long the history is, and retention is
//! the removal of whole chains.
//!
//! Loro only records here. Its own merge would turn two edits of one line into text that nobody
//! wrote, so merging is done on the text beforehand.

use loro::{ExportMode, LoroDoc, UpdateOptions};
use tidings_engine::storage::StoreError;

const TEXT: &str = "text";
const DIFF_TIME_LIMIT_MS: f64 = 500.0;

/// The state of a chain at its last version.
pub(crate) struct Chain(LoroDoc);

impl Chain {
    /// With no deltas, this begins a new chain.
    pub(crate) fn load(deltas: &[Vec<u8>]) -> Result<Self, StoreError> {
        let doc = LoroDoc::new();
        for delta in deltas {
            doc.import(delta).map_err(damaged)?;
        }
        // A chain has one writer at a time, and one peer keeps its operations compact.
        doc.set_peer_id(1).map_err(damaged)?;
        Ok(Self(doc))
    }

    pub(crate) fn text(&self) -> String {
        self.0.get_text(TEXT).to_string()
    }

    /// Records the text as one edit, and returns that edit's delta.
    pub(crate) fn record(
        &self,
        text: &str,
        author: &str,
        time: jiff::Timestamp,
    ) -> Result<Vec<u8>, StoreError> {
        let (before, current) = (self.0.oplog_vv(), self.0.get_text(TEXT));
        let options =
            UpdateOptions { timeout_ms: Some(DIFF_TIME_LIMIT_MS), ..UpdateOptions::default() };
        if current.is_empty() || current.update_by_line(text, options).is_err() {
            current
                .delete_utf8(0, current.len_utf8())
                .and_then(|()| current.insert_utf8(0, text))
                .map_err(damaged)?;
        }
        self.0.set_next_commit_message(author);
        self.0.set_next_commit_timestamp(time.as_second());
        self.0.commit();
        let mode =
            if before.is_empty() { ExportMode::Snapshot } else { ExportMode::updates(&before) };
        self.0.export(mode).map_err(damaged)
    }
}

pub(crate) fn damaged(error: impl std::fmt::Display) -> StoreError {
    StoreError::Failed(format!("a document's history cannot be used: {error}"))
}
