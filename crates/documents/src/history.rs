//! Versions as Loro operations.
//!
//! A chain is one Loro document: a snapshot, then an update for each later version. Chains are kept
//! short, so reading any version costs the same however long the history is, and retention is
//! the removal of whole chains.
//!
//! Loro only records here. Its own merge would turn two edits of one line into text that nobody
//! wrote, so merging is done on the text beforehand.

use loro::{ExportMode, LoroDoc};
use tidings_engine::storage::StoreError;

use crate::{
    merge::{self, Change},
    text::lines,
};

const TEXT: &str = "text";
/// A longer line is compared in pieces, so that a small change to it is stored as one.
const LONG_LINE: usize = 1000;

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
        let was = current.to_string();
        let (old, new) = (pieces(&was), pieces(text));
        let starts = Vec::from_iter(std::iter::once(0).chain(old.iter().scan(0, |end, piece| {
            *end += piece.len();
            Some(*end)
        })));
        for Change { old, new, .. } in merge::changes(&old, &new, true).into_iter().rev() {
            let (start, new) = (starts[old.start], new.concat());
            let (kept, removed, added) = between_like_ends(&was[start..starts[old.end]], &new);
            current
                .delete_utf8(start + kept, removed)
                .and_then(|()| current.insert_utf8(start + kept, added))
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

fn pieces(text: &str) -> Vec<&str> {
    let split = |line: &str| {
        let is_long = line.len() > LONG_LINE;
        move |it: char| is_long && matches!(it, ' ' | ',' | ';' | '>' | '.' | '。')
    };
    lines(text).into_iter().flat_map(|line| line.split_inclusive(split(line))).collect()
}

/// How many bytes two texts start with alike, how many of the old then differ, and what the new has there.
fn between_like_ends<'a>(old: &str, new: &'a str) -> (usize, usize, &'a str) {
    let alike = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        pairs.take_while(|(a, b)| a == b).map(|(it, _)| it.len_utf8()).sum::<usize>()
    };
    let start = alike(&mut old.chars().zip(new.chars()));
    let end = alike(&mut old[start..].chars().rev().zip(new[start..].chars().rev()));
    (start, old.len() - start - end, &new[start..new.len() - end])
}
