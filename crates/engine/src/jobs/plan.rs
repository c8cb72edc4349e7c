//! Decides whether a job starts now. It is a pure function of what the store holds and the time.

use jiff::{Timestamp, tz::TimeZone};
use tidings_core::{Priority, time};
use tidings_store::{Backlog, JobState};

use super::Job;

/// The key of the backoff that holds up the whole job rather than one group.
pub(super) const WHOLE_JOB: &str = "";

/// The cause of a run that `force_after` starts.
pub(super) const OVERDUE: &str = "overdue";

pub(super) struct Facts {
    pub(super) now: Timestamp,
    pub(super) unread: u64,
    /// Whether anything that wakes is unread, whatever the gates say.
    pub(super) has_work: bool,
    /// The highest priority that waits, if every gate is open.
    pub(super) urgency: Option<Priority>,
    /// When messages that are leased or held back become unread.
    pub(super) next_lapse: Timestamp,
    pub(super) limited_until: Timestamp,
    pub(super) overdue_at: Option<Timestamp>,
}

impl Facts {
    pub(super) fn new(
        job: &Job,
        backlogs: &[Backlog],
        limited_until: Timestamp,
        now: Timestamp,
    ) -> Self {
        let is_open = |gate: &Vec<String>| {
            job.lanes
                .iter()
                .zip(backlogs)
                .any(|(lane, backlog)| backlog.urgency.is_some() && gate.contains(&lane.source))
        };
        let urgency = backlogs.iter().filter_map(|backlog| backlog.urgency).max();
        let next_lapse = backlogs.iter().filter_map(|backlog| backlog.next_lapse).min();
        Self {
            now,
            unread: backlogs.iter().map(|backlog| backlog.unread).sum(),
            has_work: urgency.is_some(),
            urgency: urgency.filter(|_| job.gates.iter().all(is_open)),
            next_lapse: next_lapse.map_or(Timestamp::MAX, |lapse| time::after(now, lapse)),
            limited_until,
            overdue_at: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    /// With the cause.
    Run(&'static str),
    Wait(Timestamp),
}

/// Says what comes next, and brings the job's timers up to date as if that is done.
pub(super) fn next(job: &Job, zone: &TimeZone, state: &mut JobState, facts: &Facts) -> Next {
    let Facts { now, urgency, .. } = *facts;
    if urgency.is_none() {
        state.burst_at = None;
    }
    if !facts.has_work {
        // A failed group's messages are held back, and are still owed their retry. If none is held
        // back, someone else has read them, and the group is failing no more.
        let is_holding_back = facts.next_lapse != Timestamp::MAX;
        state.backoffs.retain(|group, _| is_holding_back || group == WHOLE_JOB);
        state.draining &= is_holding_back && !state.backoffs.is_empty();
    }

    let tick = job.schedule.as_ref().map(|schedule| {
        let last = state.scheduled_at.get_or_insert(now);
        let gate_shut = urgency.is_none() && !job.gates.is_empty();
        if *last > now || (gate_shut && schedule.next_after(*last, zone) <= now) {
            *last = now;
        }
        schedule.next_after(*last, zone)
    });
    let debounce = match urgency.filter(|_| job.on_delivery) {
        Some(Priority::Critical) => Some(std::time::Duration::ZERO),
        Some(Priority::High) => Some(job.debounce / 4),
        Some(Priority::Normal) => Some(job.debounce),
        Some(Priority::Low) | None => None,
    };
    let delivery = debounce.map(|wait| time::after(*state.burst_at.get_or_insert(now), wait));
    let backlog = (state.draining && facts.has_work).then_some(now);

    let causes = [
        (tick, "schedule"),
        (delivery, "delivery"),
        (backlog, "backlog"),
        (facts.overdue_at, OVERDUE),
    ];
    let Some((due, cause)) =
        causes.into_iter().filter_map(|(at, cause)| Some((at?, cause))).min_by_key(|&(at, _)| at)
    else {
        return Next::Wait(Timestamp::MAX);
    };
    let backoff = state.backoffs.get(WHOLE_JOB).map_or(Timestamp::MIN, |backoff| backoff.until);
    let start = due.max(backoff).max(facts.limited_until);
    if start > now {
        return Next::Wait(start);
    }
    if tick.is_some_and(|tick| tick <= now) {
        state.scheduled_at = Some(now);
    }
    Next::Run(cause)
}
