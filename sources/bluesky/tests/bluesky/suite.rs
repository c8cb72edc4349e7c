//! What every stream must do, on both versions.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tidings_core::Stream;
use tidings_fake_bluesky::Mood;
use tidings_suite::stream_suite::Upstream;
use tidings_testkit::ManualClock;

use crate::support::{ADA, Rig};

struct Version<const VERSION: u8>(Rig);

#[async_trait]
impl<const VERSION: u8> Upstream for Version<VERSION> {
    async fn start() -> Self {
        Self(Rig::at(ManualClock::new(), VERSION, json!({"batch_seconds": 0})).await)
    }

    fn stream(&self) -> Arc<dyn Stream> {
        self.0.stream()
    }

    async fn add(&self, marker: &str) {
        self.0.sky.post(ADA, marker);
    }

    async fn add_bad(&self) {
        self.0.sky.send_junk("{\"time_us\": ");
        self.0.sky.post(ADA, json!({"text": 7}));
        self.0.sky.post("no did", "hello");
    }

    async fn cut(&self) {
        self.0.jetstream.cut();
    }

    async fn stall(&self) {
        self.0.jetstream.set_mood(Mood::Stalled);
    }

    async fn recover(&self) {
        self.0.jetstream.set_mood(Mood::Working);
    }
}

mod v1 {
    tidings_suite::stream_suite!(super::Version<1>);
}

mod v2 {
    tidings_suite::stream_suite!(super::Version<2>);
}
