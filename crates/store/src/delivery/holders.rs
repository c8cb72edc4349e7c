//! In a shared group, a thread stays with the member that was last handed a message of it.

use std::{collections::HashMap, time::Duration};

use tidings_core::{Note, time};

use crate::{
    Lane, Message, Result,
    backend::sql::{AnyOf, Tx, values},
    log::{notes, threads},
};

/// A member that has not polled for this long has let go of its threads.
const ACTIVE_FOR: Duration = Duration::from_mins(10);
const REMEMBERED_FOR: Duration = Duration::from_hours(30 * 24);
const NOTES: &str = "@holders";

fn key(lane: &Lane, thread: &str) -> String {
    threads::alias(&format!("{}\n{}\n{thread}", lane.consumer, lane.source)).trim().into()
}

/// Takes out the seqs whose threads are with another member of the lane's group.
pub(super) fn leave_others(
    tx: &mut Tx,
    lane: &Lane,
    member: &str,
    seqs: &mut Vec<i64>,
) -> Result<()> {
    let sql = "SELECT seq, thread FROM messages WHERE seq = ANY($1) AND thread IS NOT NULL";
    let threaded: Vec<(i64, String)> = tx.all(sql, &values![AnyOf(seqs)])?;
    let keys: HashMap<i64, String> =
        threaded.into_iter().map(|(seq, thread)| (seq, key(lane, &thread))).collect();
    let sql = "SELECT n.key FROM notes n JOIN consumers c ON c.name = n.value
        WHERE n.owner = $1 AND n.key = ANY($2) AND n.value <> $3 AND c.last_seen_at > $4";
    let active_since = time::before(tx.now, ACTIVE_FOR);
    let held: Vec<String> =
        tx.all(sql, &values![NOTES, AnyOf(&Vec::from_iter(keys.values())), member, active_since])?;
    seqs.retain(|seq| keys.get(seq).is_none_or(|key| !held.contains(key)));
    Ok(())
}

pub(super) fn hold<'a>(
    tx: &mut Tx,
    lane: &Lane,
    member: &str,
    messages: impl Iterator<Item = &'a Message>,
) -> Result<()> {
    let threads = messages.filter_map(|it| it.thread.as_ref());
    notes::save(
        tx,
        NOTES,
        &Vec::from_iter(threads.map(|thread| Note::new(key(lane, thread), member, REMEMBERED_FOR))),
    )
}
