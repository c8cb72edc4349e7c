use std::sync::Arc;

use serde_json::{Value, json};
use tidings_core::{
    Adapter, Clock, InvalidSetting, Record, Setup, SourceConfig, SourceError, guardrail::first_drop,
};
use tidings_fake_github::{FakeGithub, TOKEN};
use tidings_github::GithubConfig;

pub(crate) fn build<C: SourceConfig>(
    settings: Value,
    clock: Arc<dyn Clock>,
) -> Result<Adapter, InvalidSetting> {
    serde_json::from_value::<C>(settings).unwrap().build(&setup(C::TYPE, clock))
}

pub(crate) fn setup(name: &str, clock: Arc<dyn Clock>) -> Setup {
    Setup {
        permits: Default::default(),
        name: name.into(),
        folder: ".".into(),
        logins: "logins".into(),
        private: Vec::new(),
        clock,
    }
}

/// A source that is pointed at the fake.
pub(crate) fn adapter<C: SourceConfig>(github: &FakeGithub, mut settings: Value) -> Adapter {
    settings["api_url"] = github.api_url().into();
    settings.as_object_mut().unwrap().entry("token").or_insert(TOKEN.into());
    build::<C>(settings, github.clock.clone()).unwrap()
}

/// Runs a source as the engine does, and keeps every revision that the rules let through.
pub(crate) struct Rig {
    pub(crate) github: FakeGithub,
    pub(crate) adapter: Adapter,
    pub(crate) cursor: Option<String>,
    pub(crate) batch_size: usize,
    pub(crate) kept: Vec<Record>,
    /// The field of the rule behind each drop.
    pub(crate) dropped_on: Vec<String>,
    pub(crate) gaps: Vec<String>,
}

impl Rig {
    pub(crate) async fn of<C: SourceConfig>(settings: Value) -> Self {
        let github = FakeGithub::start().await;
        Self {
            adapter: adapter::<C>(&github, settings),
            github,
            cursor: None,
            batch_size: C::BATCH_SIZE,
            kept: Vec::new(),
            dropped_on: Vec::new(),
            gaps: Vec::new(),
        }
    }

    pub(crate) async fn with(settings: Value) -> Self {
        Self::of::<GithubConfig>(settings).await
    }

    pub(crate) async fn new() -> Self {
        Self::with(json!({})).await
    }

    /// Opens an issue and notifies of it.
    pub(crate) fn raise(&self, author: &str, body: &str, reason: &str) -> u64 {
        let mut world = self.github.world();
        let number = world.open(author, body);
        world.notify(number, reason);
        number
    }

    /// Comments on an issue and notifies of it.
    pub(crate) fn reply(&self, number: u64, author: &str, body: &str, reason: &str) {
        let mut world = self.github.world();
        world.comment(number, author, body);
        world.notify(number, reason);
    }

    /// The records of one run.
    pub(crate) async fn sync(&mut self) -> Result<Vec<Record>, SourceError> {
        let before = self.kept.len();
        let outcome = async {
            while self.fetch().await? {}
            Ok(())
        };
        let outcome = outcome.await;
        self.adapter.pull.as_ref().unwrap().close().await;
        outcome.map(|()| self.kept[before..].to_vec())
    }

    /// The one record of a run.
    pub(crate) async fn next(&mut self) -> Record {
        let mut records = self.sync().await.unwrap();
        assert_eq!(records.len(), 1, "{records:#?}");
        records.remove(0)
    }

    pub(crate) async fn assert_nothing_comes(&mut self) {
        assert_eq!(self.sync().await.unwrap(), []);
    }

    /// Commits one batch, and returns whether there is more.
    pub(crate) async fn fetch(&mut self) -> Result<bool, SourceError> {
        let source = self.adapter.pull.as_ref().unwrap();
        let batch = source.fetch(self.cursor.as_deref(), self.batch_size).await?;
        assert!(batch.records.len() <= self.batch_size);
        assert!(!batch.has_more || batch.cursor != self.cursor, "the cursor stands still");
        for record in batch.records {
            match first_drop(&self.adapter.rules, "github", &record) {
                Some(verdict) => self.dropped_on.push(verdict.field.to_owned()),
                None => self.kept.push(record),
            }
        }
        self.cursor = batch.cursor.or(self.cursor.take());
        self.gaps.extend(batch.gaps);
        batch.failure.map_or(Ok(batch.has_more), Err)
    }
}

pub(crate) fn ids(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| record.id.as_str()).collect()
}

#[track_caller]
pub(crate) fn assert_shows(record: &Record, shown: &[&str], not_shown: &[&str]) {
    let whole = format!("{}\n{}\n{}", record.summary, record.content, json!(record.metadata));
    for text in shown {
        assert!(record.content.contains(text), "{text:?} is not in:\n{}", record.content);
    }
    for text in not_shown {
        assert!(!whole.contains(text), "{text:?} is in:\n{whole}");
    }
}
