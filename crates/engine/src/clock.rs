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
        while self.now() < until {
            tokio::time::sleep(time::between(self.now(), until).min(LONGEST_NAP)).await;
        }
    }
}
