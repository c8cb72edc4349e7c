use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tidings_bluesky::BlueskyConfig;
use tidings_core::{Adapter, Clock, InvalidSetting, Record, Setup, SourceConfig, Stream};
use tidings_fake_bluesky::{FakeBluesky, FakeJetstream};
use tidings_suite::{Contents, Inbox, stream_suite::hosting};
use tidings_testkit::ManualClock;

pub(crate) const ADA: &str = "did:plc:ada";
pub(crate) const BOB: &str = "did:plc:bob";
pub(crate) const EVE: &str = "did:plc:eve";

pub(crate) fn build(settings: Value, clock: Arc<ManualClock>) -> Result<Adapter, InvalidSetting> {
    let (folder, logins) = (".".into(), "logins".into());
    let setup = Setup {
        permits: Default::default(),
        name: "sky".into(),
        folder,
        logins,
        private: Vec::new(),
        clock,
    };
    serde_json::from_value::<BlueskyConfig>(settings).unwrap().build(&setup)
}

pub(crate) struct Rig {
    pub(crate) clock: Arc<ManualClock>,
    pub(crate) sky: FakeBluesky,
    pub(crate) jetstream: FakeJetstream,
    pub(crate) inbox: Inbox,
    pub(crate) settings: Value,
}

impl Rig {
    /// On v2.
    pub(crate) async fn with(settings: Value) -> Self {
        Self::at(ManualClock::new(), 2, settings).await
    }

    pub(crate) async fn at(clock: Arc<ManualClock>, version: u8, settings: Value) -> Self {
        let sky = FakeBluesky::start(clock.clone()).await;
        let jetstream = sky.jetstream(1_000).await;
        let settings = sky.settings(jetstream.endpoint(version), &settings);
        Self { clock, sky, jetstream, inbox: Inbox::default(), settings }
    }

    /// A new instance, as after a restart.
    pub(crate) fn stream(&self) -> Arc<dyn Stream> {
        build(self.settings.clone(), self.clock.clone()).unwrap().stream.unwrap()
    }

    /// Starts the source, plays the scene once it is connected, and kills it.
    pub(crate) async fn run<T>(&self, scene: impl Future<Output = T>) -> T {
        let connected = async {
            self.jetstream.heard().await;
            scene.await
        };
        hosting(&*self.stream(), &self.inbox, connected).await
    }

    /// Runs the source while `posting` happens, and until all of that is settled.
    pub(crate) async fn hear<T>(&self, posting: impl FnOnce(&FakeBluesky) -> T) -> T {
        self.run(async {
            let posted = posting(&self.sky);
            self.settle().await;
            posted
        })
        .await
    }

    /// Ends every batch's window, and waits until the cursor has passed them all.
    pub(crate) async fn settle(&self) {
        self.jetstream.heard().await;
        self.pass(20);
        let end = self.clock.now();
        self.send_unwanted();
        self.ticking_until(|contents| cursor_time(contents) >= end).await;
    }

    /// An event that no filter keeps.
    pub(crate) fn send_unwanted(&self) {
        self.sky.delete("at://did:plc:nobody/app.bsky.feed.post/gone");
    }

    /// Lets a second pass whenever the source has come to rest, until the condition holds.
    pub(crate) async fn ticking_until(&self, mut condition: impl FnMut(&Contents) -> bool) {
        let rest = Duration::from_millis(20);
        while tokio::time::timeout(rest, self.inbox.until(&mut condition)).await.is_err() {
            self.pass(1);
        }
    }

    pub(crate) fn pass(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    pub(crate) fn records(&self) -> Vec<Record> {
        self.inbox.contents().records
    }

    /// The URIs of the delivered posts, in the order in which they were written.
    pub(crate) fn delivered(&self) -> Vec<String> {
        let mut uris: Vec<String> = self.records().iter().flat_map(uris).collect();
        uris.sort_by_key(|uri| uri.rsplit('/').next().map(str::to_owned));
        uris
    }

    pub(crate) fn record_of(&self, uri: &str) -> Record {
        self.records().into_iter().find(|record| uris(record).contains(&uri.into())).unwrap()
    }

    pub(crate) fn parked(&self) -> usize {
        parked(&self.inbox.contents())
    }
}

pub(crate) fn uris(record: &Record) -> Vec<String> {
    serde_json::from_value(record.metadata["uris"].clone()).unwrap()
}

pub(crate) fn parked(contents: &Contents) -> usize {
    contents.notes.keys().filter(|key| key.starts_with("parked/")).count()
}

pub(crate) fn cursor_time(contents: &Contents) -> jiff::Timestamp {
    let cursor: Value = contents.cursor.as_ref().unwrap().parse().unwrap();
    serde_json::from_value(cursor["time"].clone()).unwrap()
}

pub(crate) fn quoting(uri: &str, text: &str) -> Value {
    json!({"text": text, "embed": {"$type": "app.bsky.embed.record", "record": {"uri": uri}}})
}
