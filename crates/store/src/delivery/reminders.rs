//! A snoozed message is a delivery that falls due later, so nothing has to run for it to return.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use tidings_core::{Priority, time};

use super::{
    consumers::{self, Lane},
    groups,
};
use crate::{
    Result, Store,
    backend::{
        Region,
        sql::{AnyOf, Tx, values},
    },
};

/// The metadata key under which a message returns with its note.
pub(super) const REMINDER_KEY: &str = "reminder";
/// Holds for a row of `deliveries` unless it is snoozed.
pub(crate) const IS_AWAKE: &str = "(reminder IS NULL OR receipt IS NOT NULL)";
/// How long after it is due a message is still kept for that.
const TIME_TO_TAKE: Duration = Duration::from_hours(7 * 24);

impl Store {
    /// It returns as critical, which starts even a job that has a schedule.
    pub async fn snooze(&self, lane: Lane, seq: i64, until: Timestamp, note: String) -> Result<()> {
        let sql = "INSERT INTO deliveries (consumer, source, seq, urgency, due_at, tries, last_try, reminder)
            SELECT $1, source, seq, $3, $4, 0, 0, $5 FROM messages WHERE seq = $2
            ON CONFLICT (consumer, source, seq) DO UPDATE SET urgency = $3, due_at = $4, reminder = $5,
                receipt = NULL, tries = 0, last_try = 0, failures = 0, piece = NULL";
        self.write(&[Region::Deliveries], move |tx| {
            consumers::create(tx, &lane.consumer)?;
            groups::open_through(tx, std::slice::from_ref(&lane), &[(&lane.source, seq)])?;
            tx.execute(sql, &values![lane.consumer, seq, Priority::Critical, until, note])?;
            tx.announce(&lane.source)
        })
        .await
    }
}

/// The notes in the lanes, by seq.
pub(super) fn notes(tx: &mut Tx, lanes: &[Lane]) -> Result<HashMap<i64, String>> {
    let sql =
        "SELECT seq, reminder FROM deliveries WHERE consumer = ANY($1) AND reminder IS NOT NULL";
    let consumers = consumers::consumers_of(lanes);
    Ok(tx.all(sql, &values![AnyOf(&consumers)])?.into_iter().collect())
}

/// The last seq of a source that may expire. Only its old end does, so a snoozed message keeps all after it.
pub(crate) fn last_to_expire(tx: &mut Tx, source: &str) -> Result<i64> {
    let sql = format!(
        "SELECT min(seq) FROM deliveries WHERE source = $1 AND NOT {IS_AWAKE} AND due_at > $2"
    );
    let lately = time::before(tx.now, TIME_TO_TAKE);
    Ok(tx.one::<Option<i64>>(&sql, &values![source, lately])?.map_or(i64::MAX, |seq| seq - 1))
}
