use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tidings_core::{Adapter, InvalidSetting, Record, Setup, SourceConfig, SourceError, Stream};
use tidings_discord::DiscordConfig;
use tidings_fake_discord::{ADA, BOT, FakeDiscord, GENERAL, Order, TOKEN};
use tidings_suite::{Contents, Inbox, stream_suite::hosting};
use tidings_testkit::ManualClock;
use tokio::time::timeout;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_mins(1);

pub(crate) struct Rig {
    pub(crate) discord: FakeDiscord,
    pub(crate) clock: Arc<ManualClock>,
    pub(crate) inbox: Inbox,
    pub(crate) settings: Value,
}

impl Rig {
    /// Ada may use the live route, and #general is collected.
    pub(crate) async fn start() -> Self {
        let mut settings = collecting(json!({"allow_channels": GENERAL.to_string()}));
        settings["allow_users"] = ADA.to_string().into();
        Self::with(settings).await
    }

    pub(crate) async fn with(mut settings: Value) -> Self {
        let clock = ManualClock::new();
        let discord = FakeDiscord::start(clock.clone()).await;
        settings["api_url"] = discord.api_url().into();
        settings["bot_token"] = TOKEN.into();
        Self { discord, clock, inbox: Inbox::default(), settings }
    }

    pub(crate) fn build(&self) -> Result<Adapter, InvalidSetting> {
        let setup = Setup {
            permits: Default::default(),
            name: "discord".into(),
            folder: "unused".into(),
            logins: "unused".into(),
            private: Vec::new(),
            clock: self.clock.clone(),
        };
        serde_json::from_value::<DiscordConfig>(self.settings.clone()).unwrap().build(&setup)
    }

    pub(crate) fn stream(&self) -> Arc<dyn Stream> {
        self.build().unwrap().stream.unwrap()
    }

    /// One connection of a new process.
    pub(crate) async fn run(&self) -> Result<(), SourceError> {
        let (stream, cursor) = (self.stream(), self.inbox.contents().cursor);
        let ended = timeout(PATIENCE, stream.run(cursor.as_deref(), &self.inbox)).await;
        ended.expect("the connection did not end")
    }

    /// A connection that the fake ends once it has sent every event.
    pub(crate) async fn run_until(&self, order: Order) -> Result<(), SourceError> {
        // An earlier one would take the order, until the fake has noticed that it is gone.
        self.discord.until(|world| world.connections == 0).await;
        self.discord.with(|world| world.orders = [order].into());
        self.run().await
    }

    /// Connects, takes all that there is, and returns what the inbox then holds.
    pub(crate) async fn sync(&self) -> Contents {
        self.run_until(reconnect()).await.unwrap();
        self.inbox.contents()
    }

    /// Lets time pass, and the session end.
    pub(crate) async fn stay_away(&self, time: Duration) {
        self.clock.advance(time);
        self.discord.with(|world| world.expire_sessions());
        self.run().await.unwrap();
    }

    pub(crate) async fn hosting<T>(&self, scene: impl Future<Output = T>) -> T {
        hosting(&*self.stream(), &self.inbox, scene).await
    }
}

pub(crate) fn collecting(mut grant: Value) -> Value {
    grant["enabled"] = true.into();
    json!({"source": grant})
}

pub(crate) fn reconnect() -> Order {
    Order::Send(json!({"op": 7, "d": null}))
}

pub(crate) fn mention(text: &str) -> String {
    format!("<@{BOT}> {text}")
}

pub(crate) fn texts(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| record.content.as_str()).collect()
}

pub(crate) const NONE: [&str; 0] = [];
