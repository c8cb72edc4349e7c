//! How lanes stand, and what is unread in them. A consumer takes one statement, whatever its sources.

use std::collections::HashMap;

use jiff::Timestamp;
use tidings_core::{Priority, time};

use super::consumers::{Backlog, Lane, Position, consumers_of};
use crate::{
    Result, SourceState,
    backend::sql::{AnyOf, Tx, values},
};

#[derive(Clone, Default)]
pub(super) struct Standing {
    pub(super) position: Position,
    pub(super) backlog: Backlog,
    /// How many of its unread messages lie behind its position.
    lapsed: u64,
    /// How many of its source's messages have been erased, and how many have expired.
    removed: (u64, u64),
}

impl Standing {
    /// Whether the new messages that were chosen `before` are still to be had.
    pub(super) fn is_as(&self, before: &Self) -> bool {
        (self.position, self.removed) == (before.position, before.removed)
    }
}

/// In the order given.
pub(super) fn of(tx: &mut Tx, lanes: &[Lane]) -> Result<Vec<Standing>> {
    let sql = format!(
        "SELECT name, coalesce(p.seq, 0), coalesce(p.ordinal, 0), coalesce(p.lost, 0),
            coalesce(lapsed, 0), coalesce(leased, 0), coalesce(dead, 0), coalesce(failed, 0), urgency, next_due, {}
        FROM sources LEFT JOIN positions p ON p.consumer = $1 AND p.source = name
        LEFT JOIN (SELECT source,
                count(*) FILTER (WHERE due_at <= $2 AND last_try = 0) AS lapsed,
                count(*) FILTER (WHERE due_at > $2 AND (reminder IS NULL OR receipt IS NOT NULL)) AS leased,
                count(*) FILTER (WHERE due_at <= $2 AND last_try = 1) AS dead,
                count(*) FILTER (WHERE failures > 0 AND last_try = 0) AS failed,
                max(urgency) FILTER (WHERE due_at <= $2 AND last_try = 0) AS urgency,
                min(due_at) FILTER (WHERE due_at > $2 AND last_try = 0) AS next_due
            FROM deliveries WHERE consumer = $1 GROUP BY source) d ON d.source = name",
        SourceState::COLUMNS
    );
    type Outstanding = ((u64, u64, u64, u64), Option<Priority>, Option<Timestamp>);
    let (now, mut found) = (tx.now, HashMap::new());
    for consumer in consumers_of(lanes) {
        let rows: Vec<(String, Position, Outstanding, SourceState)> =
            tx.all(&sql, &values![consumer, now])?;
        for (source, position, ((lapsed, leased, dead, failed), urgency, next_due), state) in rows {
            let backlog = Backlog {
                position: position.seq,
                unread: state.head_ordinal - position.ordinal + lapsed,
                leased,
                dead,
                failed,
                lost: position.lost,
                urgency: urgency.max(state.urgency_after(position.seq)),
                next_lapse: next_due.map(|due| time::between(now, due)),
            };
            let removed = (state.erased, state.removed_ordinal);
            found.insert(
                Lane { source, consumer: consumer.into() },
                Standing { position, backlog, lapsed, removed },
            );
        }
    }
    Ok(lanes.iter().map(|lane| found.get(lane).cloned().unwrap_or_default()).collect())
}

pub(super) fn backlogs(tx: &mut Tx, lanes: &[Lane]) -> Result<Vec<Backlog>> {
    Ok(of(tx, lanes)?.into_iter().map(|standing| standing.backlog).collect())
}

/// A lane's first unread messages, by seq.
#[derive(Default)]
pub(super) struct Unread {
    /// Those behind its position, each with how often it has been tried.
    pub(super) lapsed: Vec<(i64, u32)>,
    pub(super) new: Vec<i64>,
}

/// Up to `limit` of each lane, in the order given. No two lanes have one source.
pub(super) fn unread(
    tx: &mut Tx,
    lanes: &[Lane],
    standings: &[Standing],
    limit: usize,
) -> Result<Vec<Unread>> {
    let lapsed = "SELECT source, seq, tries FROM deliveries
        WHERE source = ANY($1) AND consumer = $2 AND last_try = 0 AND due_at <= $4 ORDER BY seq LIMIT $3";
    let new = format!(
        "SELECT source, seq FROM messages WHERE {}
            AND seq > coalesce((SELECT p.seq FROM positions p WHERE p.consumer = $2 AND p.source = ANY($1)), 0)
        ORDER BY source, seq LIMIT $3",
        tx.db.source_is().replace("$1", "ANY($1)")
    );
    let (now, mut found) = (tx.now, HashMap::<String, Unread>::new());
    for consumer in consumers_of(lanes) {
        let sources_that = |have_some: fn(&Standing) -> bool| {
            let own = lanes
                .iter()
                .zip(standings)
                .filter(|(lane, it)| lane.consumer == consumer && have_some(it));
            Some(Vec::from_iter(own.map(|(lane, _)| &*lane.source)))
                .filter(|sources| !sources.is_empty())
        };
        if let Some(sources) = sources_that(|it| it.lapsed > 0) {
            for (source, tried) in
                tx.all(lapsed, &values![AnyOf(&sources), consumer, limit, now])?
            {
                found.entry(source).or_default().lapsed.push(tried);
            }
        }
        if let Some(sources) = sources_that(|it| it.backlog.unread > it.lapsed) {
            for (source, seq) in tx.all(&new, &values![AnyOf(&sources), consumer, limit])? {
                found.entry(source).or_default().new.push(seq);
            }
        }
    }
    let in_order = |lane: &Lane| {
        let Unread { mut lapsed, mut new } = found.remove(&lane.source).unwrap_or_default();
        lapsed.sort_unstable();
        new.sort_unstable();
        new.truncate(limit - lapsed.len());
        Unread { lapsed, new }
    };
    Ok(lanes.iter().map(in_order).collect())
}
