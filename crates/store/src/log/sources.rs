//! Each source's cursor, pause switch and counters.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tidings_core::Priority;

use crate::{
    Result, Store,
    backend::{
        Region,
        sql::{FromRow, Row, Tx, values},
    },
};

/// What the store knows of a source. One that has never stored anything has the default.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SourceState {
    pub cursor: Option<String>,
    pub paused: bool,
    /// The size of its stored messages.
    pub bytes: u64,
    /// How many records its rules have ever dropped.
    pub dropped: u64,
    /// The seq of its newest message, expired or not.
    pub head_seq: i64,
    /// A source's messages are also numbered 1, 2, 3, with no gap. So every count
    /// is the difference of two ordinals.
    pub(crate) head_ordinal: u64,
    pub(crate) removed_ordinal: u64,
    /// How many have been erased, after which the later ones were numbered again.
    pub(crate) erased: u64,
    /// For each priority, the seq of the newest message that may wake an agent.
    pub waking_seqs: [i64; 4],
}

impl SourceState {
    pub(crate) const COLUMNS: &'static str =
        "cursor, paused, bytes, dropped, head_seq, head_ordinal, removed_ordinal,
        low_seq, normal_seq, high_seq, critical_seq, erased";

    /// How many of its messages are stored.
    pub fn messages(&self) -> u64 {
        self.head_ordinal - self.removed_ordinal
    }

    /// How many messages it has ever stored.
    pub fn ingested(&self) -> u64 {
        self.head_ordinal + self.erased
    }

    /// The highest priority among the waking messages after `seq`.
    pub(crate) fn urgency_after(&self, seq: i64) -> Option<Priority> {
        Priority::ALL.into_iter().rfind(|&priority| self.waking_seqs[priority as usize] > seq)
    }
}

impl FromRow for SourceState {
    fn from_row(row: &mut Row) -> Result<Self> {
        let cursor: Option<Vec<u8>> = row.take()?;
        Ok(Self {
            cursor: cursor.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            paused: row.take()?,
            bytes: row.take()?,
            dropped: row.take()?,
            head_seq: row.take()?,
            head_ordinal: row.take()?,
            removed_ordinal: row.take()?,
            waking_seqs: [row.take()?, row.take()?, row.take()?, row.take()?],
            erased: row.take()?,
        })
    }
}

impl Store {
    /// Every source that has ever stored something, whether or not it is still configured.
    pub async fn sources(&self) -> Result<BTreeMap<String, SourceState>> {
        self.read_in_company("sources".into(), all).await
    }

    pub async fn source(&self, name: &str) -> Result<SourceState> {
        let name = name.to_owned();
        self.read(move |tx| Ok(find(tx, &name)?.unwrap_or_default())).await
    }

    /// Replaces the cursor. A run in progress fails its next commit rather than undo this.
    pub async fn set_cursor(&self, source: &str, cursor: Option<String>) -> Result<()> {
        let source = source.to_owned();
        self.write(&[Region::Log], move |tx| {
            let mut state = find_or_add(tx, &source)?;
            state.cursor = cursor;
            save(tx, &source, &state)
        })
        .await
    }

    /// Forgets the ids of the messages that have gone, so that they are news if they are fetched again.
    pub async fn forget_removed(&self, source: &str) -> Result<()> {
        self.remove_sightings(source, Timestamp::MAX).await
    }

    pub async fn set_paused(&self, source: &str, paused: bool) -> Result<()> {
        let source = source.to_owned();
        self.write(&[Region::Log], move |tx| {
            let state = find_or_add(tx, &source)?;
            save(tx, &source, &SourceState { paused, ..state })?;
            tx.announce(&source)
        })
        .await
    }
}

pub(crate) fn all(tx: &mut Tx) -> Result<BTreeMap<String, SourceState>> {
    let sql = format!("SELECT name, {} FROM sources", SourceState::COLUMNS);
    Ok(tx.all(&sql, &[])?.into_iter().collect())
}

pub(crate) fn find(tx: &mut Tx, name: &str) -> Result<Option<SourceState>> {
    tx.first(
        &format!("SELECT {} FROM sources WHERE name = $1", SourceState::COLUMNS),
        &values![name],
    )
}

pub(crate) fn find_or_add(tx: &mut Tx, name: &str) -> Result<SourceState> {
    if let Some(state) = find(tx, name)? {
        return Ok(state);
    }
    tx.execute("INSERT INTO sources (name) VALUES ($1)", &values![name])?;
    Ok(SourceState::default())
}

pub(crate) fn save(tx: &mut Tx, name: &str, state: &SourceState) -> Result<()> {
    // A cursor is opaque, so it is kept as bytes, where even NUL survives.
    let cursor = state.cursor.clone().map(String::into_bytes);
    let SourceState { paused, bytes, dropped, head_seq, head_ordinal, removed_ordinal, .. } = state;
    let [low, normal, high, critical] = state.waking_seqs;
    let sql = format!(
        "UPDATE sources SET ({}) = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) WHERE name = $1",
        SourceState::COLUMNS
    );
    let params = values![
        name,
        cursor,
        paused,
        bytes,
        dropped,
        head_seq,
        head_ordinal,
        removed_ordinal,
        low,
        normal,
        high,
        critical,
        state.erased
    ];
    tx.post(&sql, &params)
}
