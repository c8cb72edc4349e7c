//! Chooses the group that the next run of a job with `group_by` is for.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use tidings_core::{THREAD_KEY, text, time};
use tidings_store::{JobState, Pick, Waiting};

use super::{Job, chat::conversation};

/// The default is the whole job, which takes whatever waits.
#[derive(Default)]
pub(super) struct Choice {
    pub(super) group: String,
    pub(super) only: Option<Pick>,
    /// What waits in the group, if that has been looked at.
    pub(super) members: Vec<Waiting>,
    /// Messages that no run is to get now: each with how long it waits, or `None` if it never will be.
    pub(super) put_off: Vec<(Waiting, Option<Duration>)>,
}

/// The first group that has something that wakes. Those that have failed come last.
pub(super) fn choose(job: &Job, state: &JobState, waiting: Vec<Waiting>, now: Timestamp) -> Choice {
    let wait = |group: &str| {
        state
            .backoffs
            .get(group)
            .map_or(Duration::ZERO, |backoff| time::between(now, backoff.until))
    };
    // An order that has been answered, or that is old, is not carried out again for being edited.
    let (settled, waiting): (Vec<_>, Vec<_>) =
        waiting.into_iter().partition(|it| job.reply && (it.quiet || it.is_afterthought));
    let waiting: Vec<(String, Waiting)> =
        waiting.into_iter().map(|message| (group_of(job, &message), message)).collect();
    let waking = || waiting.iter().filter(|(_, message)| !message.quiet);
    let chosen = waking()
        .filter(|(group, _)| wait(group).is_zero())
        .min_by_key(|(group, _)| state.backoffs.contains_key(group));
    let members =
        waiting.iter().filter(|(group, _)| chosen.is_some_and(|chosen| chosen.0 == *group));
    let members: Vec<Waiting> = members.map(|(_, message)| message.clone()).collect();
    let pick = match chosen {
        Some((_, Waiting { source, value: Value::String(thread), .. }))
            if job.group_by.as_deref() == Some(THREAD_KEY) =>
        {
            Pick::Thread { source: job.reply.then(|| source.clone()), thread: thread.clone() }
        }
        _ => Pick::Seqs(members.iter().map(|message| message.seq).collect()),
    };

    let has_work: HashSet<&String> = waking().map(|(group, _)| group).collect();
    // A thread with nothing but the account's own mail would never get a run.
    let waits = waiting
        .iter()
        .map(|(group, message)| (message.clone(), has_work.contains(group).then(|| wait(group))));
    Choice {
        group: chosen.map(|(group, _)| group.clone()).unwrap_or_default(),
        only: Some(pick),
        members,
        put_off: waits
            .filter(|(_, wait)| *wait != Some(Duration::ZERO))
            .chain(settled.into_iter().map(|message| (message, None)))
            .collect(),
    }
}

/// Messages without a value form one group of their own.
pub(super) fn group_of(job: &Job, Waiting { source, value, .. }: &Waiting) -> String {
    let value = match value {
        Value::Null => String::new(),
        Value::String(text) => text::one_line(text),
        other => other.to_string(),
    };
    match value.len() {
        _ if job.reply => conversation(source, &value),
        0 => "(none)".into(),
        1..=500 => value,
        _ => blake3::hash(value.as_bytes()).to_string(),
    }
}
