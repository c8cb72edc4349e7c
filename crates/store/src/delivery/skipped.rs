//! What a consumer has passed without reading, so that it is not said to have read it.

use super::consumers::Lane;
use crate::{
    Result,
    backend::sql::{Tx, values},
};

/// Notes that a position has been set, rather than moved by reading.
pub(super) fn note_move(tx: &mut Tx, lane: &Lane, from: i64, to: i64) -> Result<()> {
    let Lane { consumer, source } = lane;
    if to > from {
        let sql =
            "INSERT INTO skipped (consumer, source, after_seq, through_seq) VALUES ($1, $2, $3, $4)
            ON CONFLICT (consumer, source, after_seq) DO UPDATE SET through_seq = $4";
        return tx.execute(sql, &values![consumer, source, from, to]).map(drop);
    }
    for sql in [
        "DELETE FROM skipped WHERE consumer = $1 AND source = $2 AND after_seq >= $3",
        "UPDATE skipped SET through_seq = $3 WHERE consumer = $1 AND source = $2 AND through_seq > $3",
    ] {
        tx.execute(sql, &values![consumer, source, to])?;
    }
    Ok(())
}

/// Notes that a new consumer has skipped all before its positions.
pub(super) fn note_start(tx: &mut Tx, consumer: &str) -> Result<()> {
    tx.execute("DELETE FROM skipped WHERE consumer = $1", &values![consumer])?;
    let sql = "INSERT INTO skipped (consumer, source, after_seq, through_seq)
        SELECT consumer, source, 0, seq FROM positions WHERE consumer = $1 AND seq > 0";
    tx.execute(sql, &values![consumer]).map(drop)
}

pub(super) fn has_skipped(tx: &mut Tx, lane: &Lane, seq: i64) -> Result<bool> {
    let sql = "SELECT count(*) FROM skipped
        WHERE consumer = $1 AND source = $2 AND after_seq < $3 AND through_seq >= $3";
    Ok(tx.one::<u64>(sql, &values![lane.consumer, lane.source, seq])? > 0)
}
