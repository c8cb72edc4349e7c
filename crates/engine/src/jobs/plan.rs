//! Decides whether a job starts now. It is a pure function of what the store holds and the time.

use std::time::Duration;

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
    /// Whether its schedule would start it now.
    pub(super) opens_gates: bool,
    /// Whether a critical message waits that starts it between the times of its schedule.
    has_alarm: bool,
    /// Whether messages wait that had no part in its failures.
    pub(super) has_untried: bool,
    /// When messages that are leased or held back become unread.
    pub(super) next_lapse: Timestamp,
    pub(super) limited_until: Timestamp,
    pub(super) overdue_at: Option<Timestamp>,
}

impl Facts {
    pub(super) fn new(job: &Job, backlogs: &[Backlog], now: Timestamp) -> Self {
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
            limited_until: Timestamp::MIN,
            overdue_at: None,
            opens_gates: false,
            has_untried: false,
            has_alarm: job.lanes.iter().zip(backlogs).any(|(lane, backlog)| {
                backlog.urgency == Some(Priority::Critical) && job.alarms.contains(&lane.source)
            }),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    /// With the cause.
    Run(&'static str),
    Wait(Timestamp),
    /// It is due, but has used up its runs.
    Limited(Timestamp),
}

pub(super) fn longest_wait(group: &str) -> Duration {
    Duration::from_hours(if group == WHOLE_JOB { 1 } else { 24 })
}

/// Says what comes next, and brings the job's timers up to date as if that is done.
pub(super) fn next(job: &Job, zone: &TimeZone, state: &mut JobState, facts: &Facts) -> Next {
    let Facts { now, urgency, .. } = *facts;
    // Timers that lie too far ahead were set by a clock that has since been set back.
    state.burst_at = state.burst_at.filter(|&at| urgency.is_some() && at <= now);
    for (group, backoff) in &mut state.backoffs {
        if time::between(now, backoff.until) > longest_wait(group) {
            backoff.until = now;
        }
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

        if *last > now || (!facts.opens_gates && schedule.next_after(*last, zone) <= now) {
            *last = now;
        }
        schedule.next_after(*last, zone)
    });
    let debounce = match urgency.filter(|_| job.on_delivery || facts.has_alarm) {
        Some(Priority::Critical) => Some(Duration::ZERO),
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
    let backoff = state.backoffs.get(WHOLE_JOB).filter(|_| !facts.has_untried);
    let ready = backoff.map_or(due, |backoff| backoff.until.max(due));
    if ready > now {
        return Next::Wait(ready);
    }
    if facts.limited_until > now {
        return Next::Limited(facts.limited_until);
    }
    if tick.is_some_and(|tick| tick <= now) {
        state.scheduled_at = Some(now);
    }
    Next::Run(cause)
}
