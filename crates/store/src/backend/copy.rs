//! Copies a whole store into an empty one.
//!
//! The tables and columns are asked of the database rather than listed here, so a new table is
//! copied without anyone remembering to.

use std::collections::BTreeMap;

use tokio::sync::mpsc;

use crate::{
    Result, Store, StoreError,
    backend::{
        Access,
        sql::{Tx, Value},
    },
};

const ROWS_AT_ONCE: usize = 1000;
const BYTES_AT_ONCE: usize = 8 << 20;

type Counts = BTreeMap<String, u64>;

enum Piece {
    Rows {
        table: String,
        columns: String,
        rows: Vec<Vec<Value<'static>>>,
    },
    /// Everything has been sent, and this is how much there was.
    End(Counts),
}

impl Store {
    /// How many rows each table has, the search index aside.
    pub async fn row_counts(&self) -> Result<BTreeMap<String, u64>> {
        self.read(count_rows).await
    }

    /// Copies one snapshot of this store into `target` in one transaction, checks the counts, and
    /// returns them. `progress` is told of each number of rows written.
    ///
    /// The search index is not copied: it fills itself again.
    pub async fn copy_to(
        &self,
        target: &Self,
        progress: impl Fn(u64) + Send + 'static,
    ) -> Result<BTreeMap<String, u64>> {
        let (send, receive) = mpsc::channel(2);
        let reading = self.read(move |tx| send_all(tx, &send));
        let writing = target
            .backend
            .clone()
            .transact(Access::Exclusive, move |tx| write_all(tx, receive, progress));
        match tokio::join!(reading, writing) {
            (Err(error), _) if error != stopped() => Err(error),
            (_, written) => written,
        }
    }
}

/// What either side reports when it is the other that failed.
fn stopped() -> StoreError {
    StoreError::Failed("the copy stopped".into())
}

fn count_rows(tx: &mut Tx) -> Result<Counts> {
    let tables = tx.db.tables()?.into_iter();
    tables
        .map(|(table, _)| {
            Ok((table.clone(), tx.one(&format!("SELECT count(*) FROM {table}"), &[])?))
        })
        .collect()
}

fn send_all(tx: &mut Tx, pieces: &mpsc::Sender<Piece>) -> Result<()> {
    let send = |piece| pieces.blocking_send(piece).map_err(|_| stopped());
    for (table, columns) in tx.db.tables()? {
        let columns = columns.join(", ");
        let piece = |rows| Piece::Rows { table: table.clone(), columns: columns.clone(), rows };
        let (mut rows, mut bytes) = (Vec::new(), 0);
        tx.db.scan(&format!("SELECT {columns} FROM {table}"), &[], &mut |row| {
            let row = row.into_values();
            bytes += row.iter().map(size).sum::<usize>();
            rows.push(row);
            if rows.len() >= ROWS_AT_ONCE || bytes >= BYTES_AT_ONCE {
                bytes = 0;
                send(piece(std::mem::take(&mut rows)))?;
            }
            Ok(())
        })?;
        send(piece(rows))?;
    }
    send(Piece::End(count_rows(tx)?))
}

fn size(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Blob(bytes) => bytes.len(),
        _ => 8,
    }
}

fn write_all(
    tx: &mut Tx,
    mut pieces: mpsc::Receiver<Piece>,
    progress: impl Fn(u64),
) -> Result<Counts> {
    let existing = count_rows(tx)?;
    if tx.counter("seq")? > 0
        || ["sources", "tokens"].iter().any(|&table| existing.get(table) > Some(&0))
    {
        return Err(StoreError::Failed(
            "the target already holds an inbox; copy into an empty database".into(),
        ));
    }
    // Merely opening a store gives it counters and declared consumers.
    for table in existing.keys() {
        tx.execute(&format!("DELETE FROM {table}"), &[])?;
    }
    let expected = loop {
        match pieces.blocking_recv().ok_or_else(stopped)? {
            Piece::Rows { table, columns, rows } => {
                tx.db.insert(&table, &columns, &rows, "")?;
                progress(rows.len() as u64);
            }
            Piece::End(counts) => break counts,
        }
    };
    tx.execute("UPDATE counters SET value = 0 WHERE name = 'indexed'", &[])?;
    let copied = count_rows(tx)?;
    if copied != expected {
        return Err(StoreError::Failed(format!(
            "the copy has {copied:?} but the original {expected:?}; it was undone"
        )));
    }
    Ok(copied)
}
