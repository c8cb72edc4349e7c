//! A bot that is pointed at a fake, and an inbox for it.

use std::sync::Arc;

use serde_json::{Value, json};
use tidings_core::{Adapter, InvalidSetting, Record, Setup, SourceConfig, Stream};
use tidings_fake_telegram::{FakeTelegram, GROUP};
use tidings_suite::{Contents, Inbox, stream_suite::hosting};
use tidings_telegram_bot::BotConfig;
use tidings_testkit::ManualClock;

pub(crate) const ADA: i64 = 11;
pub(crate) const EVE: i64 = 66;

pub(crate) struct Rig {
    pub telegram: FakeTelegram,
    pub clock: Arc<ManualClock>,
    pub inbox: Inbox,
}

/// Collects `GROUP`, and has no live route.
pub(crate) fn collecting() -> Value {
    json!({"source": {"enabled": true, "allow_chats": GROUP.to_string()}})
}

impl Rig {
    pub(crate) async fn start() -> Self {
        let telegram = FakeTelegram::start().await;
        Self { telegram, clock: ManualClock::new(), inbox: Inbox::default() }
    }

    pub(crate) fn build(&self, settings: Value) -> Result<Adapter, InvalidSetting> {
        let setup = Setup {
            permits: Default::default(),
            name: "telegram".into(),
            folder: ".".into(),
            logins: ".".into(),
            private: Vec::new(),
            clock: self.clock.clone(),
        };
        serde_json::from_value::<BotConfig>(self.telegram.settings(settings)).unwrap().build(&setup)
    }

    pub(crate) fn stream(&self, settings: Value) -> Arc<dyn Stream> {
        self.build(settings).unwrap().stream.unwrap()
    }

    /// Runs a new bot until it has confirmed every update.
    pub(crate) async fn drain(&self, settings: Value) -> Contents {
        let polls = self.telegram.world().polls.len();
        let drained = self.telegram.until(|it| it.queue.is_empty() && it.polls.len() > polls + 1);
        hosting(&*self.stream(settings), &self.inbox, drained).await;
        self.inbox.contents()
    }
}

pub(crate) fn texts(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| record.content.as_str()).collect()
}
