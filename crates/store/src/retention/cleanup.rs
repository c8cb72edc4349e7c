//! One round of removing what is past its time, by a clock that may be wrong.
//!
//! A machine that was off for a month looks just like one whose clock has jumped. So a round that
//! nobody asked for believes little more than the last one saw, and the next round catches up.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::time;

use super::{
    expiry::UnreadExpiry,
    policy::{self, CONSUMERS},
};
use crate::tasks::outbox;
use crate::{
    Result, Store,
    backend::{
        Region, Scrub,
        sql::{AnyOf, Tx, values},
    },
    documents::versions,
    log::{append::SIGHTING_SLACK, drops},
    tasks::queue,
};

const DAY: Duration = Duration::from_hours(24);
/// How far past the last round a routine one goes.
const BELIEVED: Duration = Duration::from_hours(2 * 24);
/// After a leap of over this, no round removes anything until the clock has kept to it for a day.
const DOUBTED: Duration = Duration::from_hours(180 * 24);
/// How long an id is remembered after it was last seen, so that old entries do not return.
const SIGHTINGS_KEPT: Duration = Duration::from_hours(90 * 24);
const RUNS_KEPT: Duration = Duration::from_hours(14 * 24);
const DELETED_DOCUMENTS_KEPT: Duration = Duration::from_hours(90 * 24);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cleanup {
    /// Unread messages go only once their expiry has been announced.
    Routine,
    /// The operator wants all that has expired gone now.
    Asked,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Removed {
    pub messages: u64,
    pub consumers: u64,
    pub unread: Vec<UnreadExpiry>,
    /// The clock has leapt so far that nothing was removed.
    pub doubts_the_clock: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Round {
    pub(super) now: Timestamp,
    /// The time by which things expire.
    pub(super) as_of: Timestamp,
    /// The time by which a reader has been away. After a gap it makes up only a day a day.
    pub(super) witnessed: Timestamp,
    pub(super) waits_for_notice: bool,
}

impl Store {
    /// How long until a round is due: a day after the last, or the shortest time kept if that is less.
    pub async fn cleanup_due_in(&self) -> Result<Duration> {
        self.read(|tx| {
            let shortest: Option<Duration> = tx.one("SELECT min(keep_for) FROM policies", &[])?;
            let interval = shortest.unwrap_or(DAY).clamp(Duration::from_secs(1), DAY);
            Ok(interval.saturating_sub(time::apart(tx.time("cleaned_at")?, tx.now)))
        })
        .await
    }

    /// Removes expired messages, idle consumers, old logs and forgotten ids.
    pub async fn clean_up(&self, cleanup: Cleanup) -> Result<Removed> {
        let Some(round) = self.write(&[], move |tx| begin(tx, cleanup)).await? else {
            return Ok(Removed { doubts_the_clock: true, ..Removed::default() });
        };
        let (mut removed, policies) = (Removed::default(), self.read(policy::all).await?);
        let ago = move |age| time::before(round.as_of, age);
        // A source that no config has spoken of keeps everything.
        for source in self.sources().await?.into_keys() {
            let Some(kept) = policies.get(&source) else { continue };
            let (messages, unread) = self.expire(&source, kept, round).await?;
            removed.messages += messages;
            removed
                .unread
                .extend(Some(unread).filter(|unread| unread.expired + unread.expiring > 0));
            self.remove_sightings(&source, ago(SIGHTINGS_KEPT.saturating_add(SIGHTING_SLACK)))
                .await?;
            let dropped_by = ago(drops::LISTED_FOR.min(kept.keep_for));
            // The hourly caps are counted from the outbox, so it keeps a day at least.
            let added_by = ago(kept.keep_for.max(DAY));
            self.write(&[Region::Log], move |tx| {
                outbox::expire(tx, &source, added_by)?;
                drops::expire(tx, &source, dropped_by)
            })
            .await?;
        }
        if let Some(idle_since) =
            policies.get(CONSUMERS).map(|kept| time::before(round.witnessed, kept.keep_for))
        {
            removed.consumers = self
                .write(&[Region::Deliveries], move |tx| remove_consumers(tx, idle_since))
                .await?;
        }
        self.write(&[], move |tx| versions::forget_deleted(tx, ago(DELETED_DOCUMENTS_KEPT)))
            .await?;
        self.remove_notes_expired_by(round.as_of).await?;
        self.write(&[], move |tx| {
            remove_logs(tx, ago(RUNS_KEPT))?;
            tx.set_to_now("cleaned_at")
        })
        .await?;
        match self.scrub(Scrub::Usual).await {
            // It stays owed, and must not fail the push or the sync that this round came with.
            Err(error) if cleanup == Cleanup::Routine => {
                tracing::warn!("cannot clear the files of what has expired: {error}")
            }
            scrubbed => scrubbed?,
        }
        Ok(removed)
    }
}

/// `None` while the clock is in doubt.
fn begin(tx: &mut Tx, cleanup: Cleanup) -> Result<Option<Round>> {
    let (now, last) = (tx.now, tx.time("cleaned_at")?);
    if time::between(last, now) > DOUBTED {
        tx.set_to_now("leapt_at")?;
    }
    if time::apart(tx.time("leapt_at")?, now) < DAY {
        return tx.set_to_now("cleaned_at").map(|()| None);
    }
    let is_routine = cleanup == Cleanup::Routine;
    let as_of = if is_routine { now.min(time::after(last, BELIEVED)) } else { now };
    let before =
        Some(tx.time("witnessed_at")?).filter(|&at| at > Timestamp::UNIX_EPOCH).unwrap_or(last);
    let step = time::between(last, now).saturating_mul(2).min(BELIEVED);
    let witnessed = if is_routine { as_of.min(time::after(before, step)) } else { now };
    tx.set_counter("witnessed_at", witnessed)?;
    Ok(Some(Round { now, as_of, witnessed, waits_for_notice: is_routine }))
}

fn remove_consumers(tx: &mut Tx, idle_since: Timestamp) -> Result<u64> {
    let sql = "DELETE FROM consumers WHERE declared = 0 AND last_seen_at <= $1
        AND name NOT IN (SELECT consumer FROM deliveries WHERE reminder IS NOT NULL) RETURNING name";
    let names: Vec<String> = tx.all(sql, &values![idle_since])?;
    for table in ["positions", "deliveries", "claims", "skipped"] {
        tx.execute(
            &format!("DELETE FROM {table} WHERE consumer = ANY($1)"),
            &values![AnyOf(&names)],
        )?;
    }
    Ok(names.len() as u64)
}

fn remove_logs(tx: &mut Tx, before: Timestamp) -> Result<()> {
    for sql in [
        "DELETE FROM runs WHERE started_at < $1",
        "DELETE FROM run_drops WHERE started_at < $1",
        // A reply belongs to its conversation for as long as what it answers does.
        "DELETE FROM job_runs WHERE started_at < $1 AND NOT EXISTS (SELECT 1 FROM messages WHERE seq = answers_seq)",
        "DELETE FROM held_edits WHERE hold = 'conflict' AND created_at < $1",
        "DELETE FROM job_backoffs WHERE until < $1",
    ] {
        tx.execute(sql, &values![before])?;
    }
    queue::forget_abandoned(tx, before)
}
