use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tidings_core::{Clock, time};

/// Timers stand still while a machine sleeps, so a long wait looks at the wall clock this often.
const LONGEST_NAP: Duration = Duration::from_secs(30);

/// The machine's wall clock.
pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn sleep_until(&self, until: Timestamp) {
        // What is left only ever shrinks, or a clock that is set back would add as much to the wait.
        let mut left = time::between(self.now(), until);
        while !left.is_zero() {
            let nap = left.min(LONGEST_NAP);
            tokio::time::sleep(nap).await;
            left = left.saturating_sub(nap).min(time::between(self.now(), until));
        }
    }
}
