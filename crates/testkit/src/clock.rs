//! A clock that moves only when a test moves it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use tidings_core::Clock;
use tokio::sync::watch;

pub struct ManualClock(watch::Sender<Timestamp>);

impl ManualClock {
    /// Starts at 2026-03-14T09:30:00Z.
    pub fn new() -> Arc<Self> {
        Self::at("2026-03-14T09:30:00Z".parse().unwrap())
    }

    pub fn at(time: Timestamp) -> Arc<Self> {
        Arc::new(Self(watch::Sender::new(time)))
    }

    pub fn set_back(&self, by: Duration) {
        self.0.send_modify(|now| *now -= by);
    }

    /// Moves forward, and wakes whatever sleeps until then.
    pub fn advance(&self, by: Duration) {
        self.0.send_modify(|now| *now += by);
    }
}

#[async_trait]
impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.borrow()
    }

    async fn sleep_until(&self, time: Timestamp) {
        self.0.subscribe().wait_for(|&now| now >= time).await.unwrap();
    }
}
