//! Brings the index into line with messages that have been reworded or removed.
//!
//! The log's own transaction writes down what is owed, so a crash before the index's loses nothing.

use super::{ROWS_AT_ONCE, indexed, into_words, texts};
use crate::{
    Result, Store,
    backend::sql::{AnyOf, Tx, values},
};

pub(crate) fn owe_rewording(tx: &mut Tx, seq: i64) -> Result<()> {
    owe(tx, &[seq], false)
}

pub(crate) fn owe_removal(tx: &mut Tx, seqs: &[i64]) -> Result<()> {
    owe(tx, seqs, true)
}

fn owe(tx: &mut Tx, seqs: &[i64], is_removed: bool) -> Result<()> {
    let rows: Vec<_> = seqs.iter().map(|seq| values![*seq, is_removed].into()).collect();
    tx.db.insert("search_mends", "seq, is_removed", &rows, "ON CONFLICT DO NOTHING")
}

impl Store {
    /// Making a mend twice does no harm, so nodes need not take turns.
    pub(crate) async fn mend_index(&self) -> Result<()> {
        super::once_more(|| self.make_mends()).await
    }

    async fn make_mends(&self) -> Result<()> {
        loop {
            let due = self.read_index(due).await?;
            if due.is_empty() {
                return Ok(());
            }
            let made = self.write_index(move |tx| make(tx, &due).map(|()| due)).await?;
            self.write(&[], move |tx| settle(tx, &made)).await?;
        }
    }
}

/// A rewording waits for its message to be indexed. Else an indexer that has read the old words
/// could write them after the new.
fn due(tx: &mut Tx) -> Result<Vec<(i64, bool)>> {
    let indexed = indexed(tx)?;
    let sql = "SELECT seq, is_removed FROM search_mends WHERE is_removed = 1 OR seq <= $1
        ORDER BY seq LIMIT $2";
    tx.all(sql, &values![indexed, ROWS_AT_ONCE])
}

fn make(tx: &mut Tx, mends: &[(i64, bool)]) -> Result<()> {
    tx.db.unindex(&seqs_of(mends, true))?;
    seqs_of(mends, false).into_iter().try_for_each(|seq| {
        let words = into_words(texts(tx, seq - 1, seq)?);
        tx.db.unindex(&[seq])?;
        tx.db.index(&words)
    })
}

/// A message that was reworded may have been removed meanwhile, which is then still owed.
fn settle(tx: &mut Tx, mends: &[(i64, bool)]) -> Result<()> {
    let sql = "DELETE FROM search_mends WHERE seq = ANY($1) AND is_removed = $2";
    [true, false].into_iter().try_for_each(|is_removed| {
        tx.execute(sql, &values![AnyOf(&seqs_of(mends, is_removed)), is_removed]).map(drop)
    })
}

fn seqs_of(mends: &[(i64, bool)], is_removed: bool) -> Vec<i64> {
    mends.iter().filter(|mend| mend.1 == is_removed).map(|mend| mend.0).collect()
}
