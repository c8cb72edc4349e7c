//! Changes to a stored message that are no news: its flags, and where its source now has it.

use std::collections::BTreeMap;

use serde_json::Value;
use tidings_core::{
    Metadata,
    conversation::{MAILBOX_KEY, Turn},
};

use crate::{
    Fence, NewMessage, Result, Store, StoreError,
    backend::{
        Region,
        sql::{AnyOf, Tx, values},
    },
    log::{search::mends, sources, threads},
};

impl Store {
    /// The seq, handle and metadata of those of a source's last `limit` messages that have a handle.
    pub async fn handles(
        &self,
        source: &str,
        limit: usize,
    ) -> Result<Vec<(i64, String, Metadata)>> {
        let source = source.to_owned();
        self.read(move |tx| {
            let sql = format!(
                "SELECT * FROM (SELECT seq, handle, metadata FROM messages WHERE {} ORDER BY source DESC, seq DESC LIMIT $2) newest
                WHERE handle IS NOT NULL",
                tx.db.source_is()
            );
            tx.all(&sql, &values![source, limit])
        })
        .await
    }

    /// Lays keys over the metadata of a source's messages, by their seqs. Null removes one.
    pub async fn amend(
        &self,
        source: &str,
        changes: BTreeMap<i64, Metadata>,
        fence: Fence,
    ) -> Result<()> {
        let source = source.to_owned();
        self.write(&[Region::Log, Region::Search], move |tx| {
            tx.check(&fence)?;
            let (seqs, mut state) =
                (Vec::from_iter(changes.keys().copied()), sources::find_or_add(tx, &source)?);
            let sql = "SELECT seq, metadata, turn, size FROM messages WHERE seq = ANY($1)";
            for (seq, before, turn, size) in
                tx.all::<(i64, String, Option<Turn>, u64)>(sql, &values![AnyOf(&seqs)])?
            {
                let mut metadata: Metadata = serde_json::from_str(&before)?;
                for (key, value) in changes.get(&seq).into_iter().flatten() {
                    match value {
                        Value::Null => metadata.shift_remove(key),
                        _ => metadata.insert(key.clone(), value.clone()),
                    };
                }
                let (turn, after) =
                    (turn.map(|turn| turn.given(&metadata)), Value::Object(metadata).to_string());
                let resized =
                    |size: u64| (size + after.len() as u64).saturating_sub(before.len() as u64);
                let sql = "UPDATE messages SET metadata = $2, turn = $3, size = $4 WHERE seq = $1";
                tx.execute(sql, &values![seq, after, turn, resized(size)])?;
                state.bytes = resized(state.bytes);
                mends::owe_rewording(tx, seq)?;
            }
            for ended in threads::ended_by(tx, &seqs)?.values() {
                threads::refresh(tx, &source, ended)?;
            }
            sources::save(tx, &source, &state)
        })
        .await
    }
}

/// A mail that has come again to the same mailbox has left it meanwhile, and is found by its new handle.
pub(super) fn relocate(tx: &mut Tx, seq: i64, again: &NewMessage) -> Result<()> {
    let sql = "SELECT metadata FROM messages WHERE seq = $1 AND coalesce(handle, '') <> $2";
    let Some(stored) = tx.first::<Metadata>(sql, &values![seq, again.handle])? else {
        return Ok(());
    };
    let now: Metadata = serde_json::from_str(&again.metadata).map_err(StoreError::from)?;
    if stored.get(MAILBOX_KEY) == now.get(MAILBOX_KEY) {
        tx.execute("UPDATE messages SET handle = $2 WHERE seq = $1", &values![seq, again.handle])?;
    }
    Ok(())
}
