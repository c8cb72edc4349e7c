//! The suite that every source passes, for the common state and for a channel's own.

use std::sync::Arc;

use async_trait::async_trait;
use grammers_tl_types::{enums::MessageMedia, types};
use serde_json::json;
use tidings_core::Source;
use tidings_suite::source_suite::Upstream;

use crate::{
    fake::{ADA, SUPERGROUP},
    shapes,
    support::Rig,
};

struct In<const CHAT: i64>(Rig);

#[async_trait]
impl<const CHAT: i64> Upstream for In<CHAT> {
    async fn start() -> Self {
        let rig = Rig::new().await;
        // More than a batch, and less than a backlog.
        rig.telegram.with(|world| world.slice = 6);
        Self(rig)
    }

    fn source(&self) -> Arc<dyn Source> {
        self.0.source(json!({}))
    }

    async fn add(&self, marker: &str) {
        self.0.telegram.say(CHAT, marker);
    }

    async fn add_bad(&self) {
        let media = Some(MessageMedia::Unsupported);
        self.0.telegram.post(CHAT, types::Message { media, ..shapes::message(CHAT, "") });
    }

    async fn fail_at(&self, marker: &str) {
        self.0.telegram.with(|world| world.trap = Some((marker.into(), false)));
    }

    async fn stall_at(&self, marker: &str) {
        self.0.telegram.with(|world| world.trap = Some((marker.into(), true)));
    }

    async fn stalled(&self) {
        self.0.telegram.stalled().await;
    }

    async fn recover(&self) {
        self.0.telegram.with(|world| world.trap = None);
    }
}

mod private_chat {
    tidings_suite::source_suite!(super::In<{ super::ADA }>);
}

mod supergroup {
    tidings_suite::source_suite!(super::In<{ super::SUPERGROUP }>);
}
