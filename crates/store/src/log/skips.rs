//! How many items each source has passed over, by reason. The counts are notes of an owner of their own.

use std::{collections::BTreeMap, time::Duration};

use tidings_core::time;

use crate::{
    Result, Store,
    backend::sql::{Tx, values},
};

/// After the last item of that reason.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const MOST_REASONS: usize = 100;

impl Store {
    pub async fn skipped(&self, source: &str) -> Result<BTreeMap<String, u64>> {
        let notes = self.notes_under(&owner(source), "", MOST_REASONS).await?;
        Ok(notes.into_iter().filter_map(|(why, count)| Some((why, count.parse().ok()?))).collect())
    }
}

pub(crate) fn count(tx: &mut Tx, source: &str, reasons: &[&str]) -> Result<()> {
    let sql = "INSERT INTO notes (owner, key, expires_at, value) VALUES ($1, $2, $3, '1')
        ON CONFLICT (owner, key) DO UPDATE
        SET expires_at = $3, value = CAST(CAST(notes.value AS BIGINT) + 1 AS TEXT)";
    let expires_at = time::after(tx.now, KEPT_FOR);
    reasons
        .iter()
        .try_for_each(|why| tx.execute(sql, &values![owner(source), *why, expires_at]).map(drop))
}

fn owner(source: &str) -> String {
    format!("@skipped {source}")
}
