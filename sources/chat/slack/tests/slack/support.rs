use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tidings_core::{
    Adapter, Clock, InvalidSetting, Record, Refusal, Setup, SourceConfig, SourceError,
};
use tidings_fake_slack::{ADA, FakeSlack, OPS, SIGNING_SECRET};
use tidings_slack::SlackConfig;
use tidings_suite::{Contents, Inbox, stream_suite::hosting};
use tidings_testkit::{ManualClock, eventually};

pub(crate) const MENTION: &str = "<@U0BOT> hello";

pub(crate) fn build(settings: Value, clock: Arc<dyn Clock>) -> Result<Adapter, InvalidSetting> {
    let (folder, logins) = (".".into(), "logins".into());
    let setup = Setup {
        permits: Default::default(),
        name: "slack".into(),
        folder,
        logins,
        private: Vec::new(),
        clock,
    };
    serde_json::from_value::<SlackConfig>(settings).unwrap().build(&setup)
}

/// Ada may speak to the bot, and `ops` is collected.
pub(crate) fn usual() -> Value {
    json!({"allow_users": ADA, "source": {"enabled": true, "allow_channels": OPS}})
}

pub(crate) fn over_http(mut settings: Value) -> Value {
    settings["signing_secret"] = SIGNING_SECRET.into();
    settings
}

pub(crate) fn texts(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| record.content.as_str()).collect()
}

pub(crate) struct Rig {
    pub(crate) clock: Arc<ManualClock>,
    pub(crate) slack: FakeSlack,
    pub(crate) adapter: Adapter,
    pub(crate) inbox: Inbox,
}

impl Rig {
    pub(crate) async fn new(settings: Value) -> Self {
        let clock = ManualClock::new();
        let slack = FakeSlack::start(clock.clone()).await;
        let adapter = build(slack.settings(settings), clock.clone()).unwrap();
        Self { clock, slack, adapter, inbox: Inbox::default() }
    }

    /// Runs the stream for as long as the scene lasts.
    pub(crate) async fn during<T>(&self, scene: impl Future<Output = T>) -> T {
        hosting(self.adapter.stream.as_deref().unwrap(), &self.inbox, scene).await
    }

    /// Runs the stream ten minutes on, and starts the scene once all of history has been read.
    pub(crate) async fn connected<T>(&self, scene: impl Future<Output = T>) -> T {
        let now = format!("{}.000000", self.clock.now().as_second());
        let before = self.inbox.contents().cursor.or(Some(now));
        self.inbox.set_cursor(before.as_deref());
        self.clock.advance(Duration::from_mins(10));
        let scene = async {
            self.inbox.until(|contents| contents.cursor != before).await;
            scene.await
        };
        self.during(scene).await
    }

    pub(crate) async fn catch_up(&self) -> Contents {
        self.connected(async { self.inbox.contents() }).await
    }

    /// Runs the stream until it has a cursor.
    pub(crate) async fn start_and_stop(&self) {
        self.during(self.inbox.until(|contents| contents.cursor.is_some())).await;
    }

    pub(crate) async fn failure(&self) -> SourceError {
        let (stream, cursor) =
            (self.adapter.stream.as_ref().unwrap(), self.inbox.contents().cursor);
        stream.run(cursor.as_deref(), &self.inbox).await.unwrap_err()
    }

    /// Returns once every event so far is acknowledged. Without a socket they are posted.
    pub(crate) async fn settled(&self) -> Contents {
        if self.adapter.receiver.is_some() {
            let events = self.slack.with(|world| std::mem::take(&mut world.unacknowledged));
            for (payload, _) in events.values() {
                assert_eq!(self.receive(&payload.to_string()).await.unwrap(), "");
            }
        }
        self.slack.until(|world| world.unacknowledged.is_empty()).await;
        self.inbox.contents()
    }

    pub(crate) async fn receive(&self, body: &str) -> Result<String, Refusal> {
        self.adapter.receiver.as_ref().unwrap().receive(&self.slack.signed(body), &self.inbox).await
    }

    /// Moves the clock on in steps until the contents meet the condition.
    pub(crate) async fn passing_time(&self, step: Duration, condition: impl Fn(&Contents) -> bool) {
        eventually(async || {
            self.clock.advance(step);
            condition(&self.inbox.contents())
        })
        .await;
    }
}
