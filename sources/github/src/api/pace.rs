//! `X-Poll-Interval`: the least time between two polls.
//!
//! It is kept in memory, so it paces the daemon, while a person who runs `tidings sync` is
//! answered at once.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::{Clock, time};

/// A poll this early waits. Otherwise a schedule as long as the interval would lose every other.
const WORTH_WAITING: Duration = Duration::from_secs(3);
const LONGEST: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(crate) struct Pace {
    not_before: Timestamp,
}

impl Pace {
    pub(crate) fn after(polled_at: Timestamp, interval: Option<&str>) -> Self {
        let seconds = interval.and_then(|seconds| seconds.parse().ok()).unwrap_or(0);
        Self { not_before: time::after(polled_at, Duration::from_secs(seconds).min(LONGEST)) }
    }

    pub(crate) async fn allows_a_poll(&self, clock: &dyn Clock) -> bool {
        let wait = time::between(clock.now(), self.not_before);
        if wait > WORTH_WAITING {
            tracing::info!("GitHub asks not to be polled for another {}", time::rough(wait));
            return false;
        }
        clock.sleep_until(self.not_before).await;
        true
    }
}
