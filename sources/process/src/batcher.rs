//! Gathers a program's lines into batches, and bounds how much of them is stored.
//!
//! A batch is due when its time is up or it is full. Each is paid for from an hourly allowance. Once
//! that is spent there is one batch a minute, of only the last few lines, so a flood cannot fill the
//! disk and still shows how it is going.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidings_core::time;

use crate::tail::Tail;

const FULL_BYTES: usize = 64 << 10;
/// What a record takes in the store besides its lines.
const RECORD_BYTES: u64 = 512;
const TRICKLE_BYTES: usize = 2 << 10;
const TRICKLE_WINDOW: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(crate) struct Batcher {
    window: Duration,
    bytes_per_hour: u64,
    spent: u64,
    renews_at: Timestamp,
    pub(crate) waiting: Option<Gathered>,
}

/// The lines of one batch.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Gathered {
    pub(crate) since: Timestamp,
    pub(crate) lines: Tail,
}

impl Batcher {
    pub(crate) fn new(window: Duration, bytes_per_hour: u64) -> Self {
        Self { window, bytes_per_hour, spent: 0, renews_at: Timestamp::MIN, waiting: None }
    }

    pub(crate) fn add(&mut self, line: &str, now: Timestamp) {
        if self.waiting.is_none() && line.trim().is_empty() {
            return;
        }
        if now >= self.renews_at {
            (self.spent, self.renews_at) = (0, time::after(now, Duration::from_hours(1)));
        }
        let is_spent = self.is_spent();
        let Gathered { lines, .. } =
            self.waiting.get_or_insert_with(|| Gathered { since: now, lines: Tail::default() });
        if is_spent { lines.push(line, TRICKLE_BYTES) } else { lines.text.push_str(line) }
    }

    /// When the waiting lines should be taken: the end of time if there are none.
    pub(crate) fn due(&self) -> Timestamp {
        match &self.waiting {
            None => Timestamp::MAX,
            Some(waiting) if self.is_spent() => {
                time::after(waiting.since, self.window.max(TRICKLE_WINDOW))
            }
            Some(waiting) if waiting.lines.text.len() >= FULL_BYTES => waiting.since,
            Some(waiting) => time::after(waiting.since, self.window),
        }
    }

    pub(crate) fn take(&mut self) -> Option<Gathered> {
        let mut gathered = self.waiting.take()?;
        if self.is_spent() {
            gathered.lines.trim(TRICKLE_BYTES);
        }
        self.spent += RECORD_BYTES + gathered.lines.text.len() as u64;
        Some(gathered)
    }

    fn is_spent(&self) -> bool {
        self.spent >= self.bytes_per_hour
    }
}
