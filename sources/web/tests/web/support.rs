use std::sync::Arc;

use serde_json::{Value, json};
use tidings_core::{
    Adapter, InvalidSetting, Posted, Receiver, Record, Refusal, Setup, Source, SourceConfig,
};
use tidings_suite::Inbox;
use tidings_testkit::ManualClock;
use tidings_web::{FeedConfig, WebhookConfig};

pub(crate) const TOKEN: &str = "hunter2:hunter2-hunter2";

pub(crate) fn build<C: SourceConfig>(
    settings: Value,
    clock: Arc<ManualClock>,
) -> Result<Adapter, InvalidSetting> {
    let (name, folder, logins) = (C::TYPE.into(), ".".into(), "logins".into());
    let setup =
        Setup { permits: Default::default(), name, folder, logins, private: Vec::new(), clock };
    serde_json::from_value::<C>(settings).unwrap().build(&setup)
}

pub(crate) fn feed(url: &str) -> Arc<dyn Source> {
    build::<FeedConfig>(json!({"url": url}), ManualClock::new()).unwrap().pull.unwrap()
}

pub(crate) fn rss(items: &str) -> String {
    format!("<rss version='2.0'><channel><title>News</title>{items}</channel></rss>")
}

/// A feed with an entry for each of these days of March, newest first.
pub(crate) fn daily(days: impl DoubleEndedIterator<Item = u8>) -> String {
    let item = |day| {
        format!(
            "<item><guid>{day}</guid><title>Day {day}</title>
            <pubDate>{day} Mar 2026 08:00:00 GMT</pubDate></item>"
        )
    };
    rss(&days.rev().map(item).collect::<String>())
}

pub(crate) fn summaries(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| record.summary.as_str()).collect()
}

/// A webhook, and the inbox that it fills.
pub(crate) struct Hook {
    receiver: Arc<dyn Receiver>,
    pub(crate) inbox: Inbox,
    pub(crate) query: String,
}

impl Hook {
    /// Its time is 1700000000.
    pub(crate) fn new(settings: Value) -> Self {
        let clock = ManualClock::at("2023-11-14T22:13:20Z".parse().unwrap());
        let receiver = build::<WebhookConfig>(settings, clock).unwrap().receiver.unwrap();
        Self { receiver, inbox: Inbox::default(), query: String::new() }
    }

    pub(crate) fn with_token(mut settings: Value) -> Self {
        (settings["signature"], settings["secret"]) = ("token".into(), TOKEN.into());
        Self::new(settings)
    }

    pub(crate) async fn post(
        &self,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<String, Refusal> {
        let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.receiver
            .receive(
                &Posted { headers, query: self.query.clone(), body: body.as_ref().into() },
                &self.inbox,
            )
            .await
    }

    /// Posts with the token.
    pub(crate) async fn send(
        &self,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<String, Refusal> {
        self.post(&[headers, &[("authorization", TOKEN)]].concat(), body).await
    }

    pub(crate) fn records(&self) -> Vec<Record> {
        self.inbox.contents().records
    }
}
