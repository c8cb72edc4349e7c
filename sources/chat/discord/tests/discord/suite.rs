//! The suite of every stream, once by resuming and once by history alone.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tidings_core::Stream;
use tidings_fake_discord::{EVE, GENERAL};
use tidings_suite::stream_suite::Upstream;

use crate::support::Rig;

struct Discord<const CAN_RESUME: bool>(Rig);

impl<const CAN_RESUME: bool> Discord<CAN_RESUME> {
    fn post(&self, text: &str, fields: serde_json::Value) {
        self.0.discord.with(|world| {
            if !CAN_RESUME {
                world.expire_sessions();
            }
            world.post(GENERAL, EVE, text, fields);
        });
    }
}

#[async_trait]
impl<const CAN_RESUME: bool> Upstream for Discord<CAN_RESUME> {
    async fn start() -> Self {
        Self(Rig::start().await)
    }

    fn stream(&self) -> Arc<dyn Stream> {
        self.0.stream()
    }

    async fn add(&self, marker: &str) {
        self.post(marker, json!({}));
    }

    async fn add_bad(&self) {
        self.post("bad", json!({"author": 7}));
    }

    async fn cut(&self) {
        self.0.discord.cut();
    }

    async fn stall(&self) {
        self.0.discord.with(|world| world.is_stalled = true);
    }

    async fn recover(&self) {
        self.0.discord.with(|world| world.is_stalled = false);
    }
}

mod by_resuming {
    tidings_suite::stream_suite!(super::Discord<true>);
}

// The case of a stall needs its first connection to last.
mod by_history {
    tidings_suite::stream_suite!(super::Discord<false>:
        resumes_after_a_restart
        confirms_nothing_that_was_not_committed
        loses_nothing_to_a_cut_connection
        passes_a_bad_item
    );
}
