//! How far the notifications have been read.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidings_core::time;

use crate::{
    cursor::{LATENESS, Memory},
    wire::Thread,
};

/// How many threads are remembered besides those that GitHub still lists. One that is forgotten
/// comes back as at first sight.
const REMEMBERED_THREADS: usize = 1000;
/// After this many failed runs a thread lets the others go first.
const TRIES_IN_TURN: u32 = 3;
/// After this long it is delivered without its details.
const PATIENCE: Duration = Duration::from_hours(24);

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Position {
    /// Where listings start. It moves only once everything listed has been delivered.
    pub(super) since: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) last_modified: Option<String>,
    /// When to ask once without a condition. `Last-Modified` is a whole second, so a 304 can hide
    /// a thread that came late or within that second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) recheck_at: Option<Timestamp>,
    #[serde(default)]
    pub(super) threads: BTreeMap<String, Revision>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    failing: BTreeMap<String, Failing>,
    /// The ids of listed items that could not be read, so that each is reported once.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) unreadable: BTreeSet<String>,
}

/// What the last record of a thread covered.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Revision {
    pub(super) at: Timestamp,
    /// Its comments, reviews and changes. `None` until they have been read once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) read: Option<Memory>,
    /// Of the subject's state, labels and so on.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) digest: String,
    /// An allowed login has assigned it to us or mentioned us there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) vouched: bool,
    /// We have been mentioned there, by anyone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) mentioned: bool,
    /// An edit leaves no event, so only this shows that one has added a mention.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) description_mentions_us: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Failing {
    since: Timestamp,
    runs: u32,
}

impl Position {
    pub(crate) fn starting(since: Timestamp) -> Self {
        Self {
            since,
            last_modified: None,
            recheck_at: None,
            threads: BTreeMap::new(),
            failing: BTreeMap::new(),
            unreadable: BTreeSet::new(),
        }
    }

    pub(super) fn is_new(&self, thread: &Thread) -> bool {
        self.threads.get(&thread.id).is_none_or(|last| last.at < thread.updated_at)
    }

    pub(super) fn goes_last(&self, thread: &Thread) -> bool {
        self.failing.get(&thread.id).is_some_and(|failing| failing.runs >= TRIES_IN_TURN)
    }

    pub(super) fn is_hopeless(&self, thread: &Thread, now: Timestamp) -> bool {
        let since = self.failing.get(&thread.id).map_or(now, |failing| failing.since);
        self.goes_last(thread) && time::between(since, now) >= PATIENCE
    }

    pub(super) fn note_failure(&mut self, thread: &Thread, now: Timestamp) {
        let first = Failing { since: now, runs: 0 };
        let failing = self.failing.entry(thread.id.clone()).or_insert(first);
        failing.runs = failing.runs.saturating_add(1);
    }

    pub(super) fn note_delivery(&mut self, thread: &Thread, revision: Revision, now: Timestamp) {
        self.threads.insert(thread.id.clone(), revision);
        self.failing.remove(&thread.id);
        self.recheck_at = Some(time::after(now, LATENESS));
    }

    /// Moves on, once every thread that is listed has been delivered.
    pub(super) fn settle(&mut self, now: Timestamp) {
        let mut times: Vec<Timestamp> = self.threads.values().map(|last| last.at).collect();
        times.sort_unstable_by(|a, b| b.cmp(a));
        if let Some(&newest) = times.first() {
            self.since = self.since.max(time::before(newest.min(now), LATENESS));
        }
        if let Some(&too_old) = times.get(REMEMBERED_THREADS) {
            let unlisted = time::before(self.since, LATENESS);
            self.threads.retain(|_, last| last.at > too_old.min(unlisted));
        }
        self.failing.clear();
        self.recheck_at = self.recheck_at.filter(|&at| at > now);
    }
}
