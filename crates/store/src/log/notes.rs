//! What a source or a job remembers beside its messages, each note for a time of its own.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tidings_core::{Note, time};

use crate::{
    Result, Store,
    backend::sql::{AnyOf, Tx, values},
};

const EXPIRED_AT_ONCE: usize = 1000;

impl Store {
    /// The values of those of the keys that exist.
    pub async fn notes(&self, owner: &str, keys: Vec<String>) -> Result<BTreeMap<String, String>> {
        let owner = owner.to_owned();
        let sql =
            "SELECT key, value FROM notes WHERE owner = $1 AND key = ANY($2) AND expires_at > $3";
        self.read(move |tx| {
            let now = tx.now;
            Ok(tx.all(sql, &values![owner, AnyOf(&keys), now])?.into_iter().collect())
        })
        .await
    }

    /// The first `limit` notes whose keys start with `prefix`.
    pub async fn notes_under(
        &self,
        owner: &str,
        prefix: &str,
        limit: usize,
    ) -> Result<BTreeMap<String, String>> {
        let (owner, from, to) =
            (owner.to_owned(), prefix.to_owned(), format!("{prefix}{}", char::MAX));
        let sql = "SELECT key, value FROM notes
            WHERE owner = $1 AND key >= $2 AND key < $3 AND expires_at > $4 ORDER BY key LIMIT $5";
        self.read(move |tx| {
            let now = tx.now;
            Ok(tx.all(sql, &values![owner, from, to, now, limit])?.into_iter().collect())
        })
        .await
    }

    /// Removes a note and returns its value, to one caller at most.
    pub async fn take_note(&self, owner: &str, key: String) -> Result<Option<String>> {
        let owner = owner.to_owned();
        let sql =
            "DELETE FROM notes WHERE owner = $1 AND key = $2 AND expires_at > $3 RETURNING value";
        self.write(&[], move |tx| {
            let now = tx.now;
            tx.first(sql, &values![owner, key, now])
        })
        .await
    }

    pub async fn save_notes(&self, owner: String, notes: Vec<Note>) -> Result<()> {
        self.write(&[], move |tx| save(tx, &owner, &notes)).await
    }

    pub(crate) async fn remove_notes_expired_by(&self, time: Timestamp) -> Result<()> {
        let sql = "DELETE FROM notes WHERE expires_at <= $1
            AND (owner, key) IN (SELECT owner, key FROM notes WHERE expires_at <= $1 LIMIT $2)";
        let remove = move |tx: &mut Tx| tx.execute(sql, &values![time, EXPIRED_AT_ONCE]);
        while self.write(&[], remove).await? > 0 {}
        Ok(())
    }
}

pub(crate) fn save(tx: &mut Tx, owner: &str, notes: &[Note]) -> Result<()> {
    let last: BTreeMap<&str, &Note> = notes.iter().map(|note| (note.key.as_str(), note)).collect();
    let (forgotten, kept): (Vec<&Note>, Vec<&Note>) =
        last.into_values().partition(|note| note.keep_for.is_zero());
    for note in forgotten {
        tx.execute("DELETE FROM notes WHERE owner = $1 AND key = $2", &values![owner, note.key])?;
    }
    let expiries: Vec<_> = kept.iter().map(|note| time::after(tx.now, note.keep_for)).collect();
    let rows = kept
        .iter()
        .zip(&expiries)
        .map(|(note, at)| Vec::from(values![owner, note.key, *at, note.value]));
    let replace = "ON CONFLICT (owner, key) DO UPDATE SET expires_at = excluded.expires_at, value = excluded.value";
    tx.db.insert("notes", "owner, key, expires_at, value", &rows.collect::<Vec<_>>(), replace)
}
