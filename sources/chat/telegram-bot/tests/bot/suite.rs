//! The suite that every stream passes.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tidings_core::Stream;
use tidings_fake_telegram::GROUP;
use tidings_suite::stream_suite::Upstream;

use crate::support::{ADA, Rig, collecting};

#[async_trait]
impl Upstream for Rig {
    async fn start() -> Self {
        Self::start().await
    }

    fn stream(&self) -> Arc<dyn Stream> {
        self.stream(collecting())
    }

    async fn add(&self, marker: &str) {
        self.telegram.say(GROUP, ADA, marker);
    }

    async fn add_bad(&self) {
        self.telegram.push(json!({"message": {"chat": "nowhere"}}));
    }

    async fn cut(&self) {
        self.telegram.cut().await;
    }

    async fn stall(&self) {
        self.telegram.change(|world| world.is_stalled = true);
        self.telegram.until(|world| world.polls_in_flight > 0).await;
    }

    async fn recover(&self) {
        self.telegram.change(|world| world.is_stalled = false);
    }
}

tidings_suite::stream_suite!(Rig);
