//! Paces requests, so that no minute uses more than its share of Gmail's quota.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use tidings_core::{Clock, time};

/// What Gmail charges for each request, in its units.
pub(super) mod cost {
    pub(crate) const PROFILE: u32 = 1;
    pub(crate) const LABELS: u32 = 1;
    pub(crate) const HISTORY: u32 = 2;
    pub(crate) const SEARCH: u32 = 5;
    pub(crate) const MESSAGE: u32 = 20;
}

const MINUTE: Duration = Duration::from_mins(1);

/// How far spending may run ahead of the steady pace, so that an ordinary poll never waits.
const HEAD_START: Duration = Duration::from_secs(12);

pub(super) struct Quota {
    per_minute: u32,
    clock: Arc<dyn Clock>,
    /// When all that has been spent will have been earned, at the steady pace.
    earned_at: Mutex<Timestamp>,
}

impl Quota {
    pub(super) fn new(per_minute: u32, clock: Arc<dyn Clock>) -> Self {
        Self { per_minute, clock, earned_at: Mutex::new(Timestamp::MIN) }
    }

    /// Returns once these units may be spent.
    pub(super) async fn spend(&self, units: u32) {
        self.clock.sleep_until(time::before(self.book(units), HEAD_START)).await;
    }

    /// Adds to the debt, and says when it will have been earned.
    fn book(&self, units: u32) -> Timestamp {
        let mut earned_at = self.earned_at.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.clock.now();
        // Few requests wait at once, so a debt of over a minute means that the clock was set back.
        let start = (*earned_at).clamp(now, time::after(now, MINUTE));
        // The pace leaves room for the head start within the same minute.
        *earned_at = time::after(start, (MINUTE + HEAD_START) * units / self.per_minute);
        *earned_at
    }
}
