use std::{
    collections::VecDeque,
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use serde_json::Value;
use tempfile::TempDir;
use tidings_core::{Adapter, Batch, Record, Source, SourceError, guardrail::Rule};
use tidings_engine::{
    Engine, Program, Settings, SourceSpec,
    access::Scope,
    inbox::{Inbox, Page, Poll, Read},
    intake::Tally,
};
use tidings_store::{PostgresUrl, Store};
use tidings_testkit::{ManualClock, Postgres};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_mins(1);
pub(crate) const HOUR: Duration = Duration::from_hours(1);
pub(crate) const DAY: Duration = Duration::from_hours(24);

pub(crate) struct Rig {
    pub(crate) engine: Engine,
    pub(crate) store: Store,
    pub(crate) clock: Arc<ManualClock>,
    pub(crate) folder: TempDir,
    /// Of its PostgreSQL database, if it has one.
    url: Option<String>,
}

impl Rig {
    /// Starts with one push source, `a`. `configure` may make scripts that run in the rig's folder.
    pub(crate) async fn new(
        configure: impl FnOnce(&mut Settings, &dyn Fn(&str) -> Program),
    ) -> Self {
        Self::on(None, configure).await
    }

    pub(crate) async fn on(
        url: Option<String>,
        configure: impl FnOnce(&mut Settings, &dyn Fn(&str) -> Program),
    ) -> Self {
        let (folder, clock) = (TempDir::new().unwrap(), ManualClock::new());
        let script = |text: &str| Program {
            path: "sh".into(),
            args: vec!["-c".into(), text.into()],
            cwd: Some(folder.path().into()),
            ..Program::default()
        };
        let mut settings = Settings { sources: vec![push_source("a")], ..Settings::default() };
        configure(&mut settings, &script);
        let store = open(&folder, url.as_deref(), clock.clone()).await;
        Self {
            engine: Engine::new(store.clone(), clock.clone(), settings).await.unwrap(),
            store,
            clock,
            folder,
            url,
        }
    }

    pub(crate) async fn plain() -> Self {
        Self::new(|_, _| ()).await
    }

    /// Starts again on the same store, keeping nothing in memory.
    pub(crate) async fn restart(&mut self) {
        self.engine = self.another_process(|_| ()).await;
    }

    pub(crate) async fn another_process(&self, change: impl FnOnce(&mut Settings)) -> Engine {
        let mut settings = self.engine.settings().clone();
        settings.sources.retain(|source| source.name != "tidings");
        change(&mut settings);
        let store = open(&self.folder, self.url.as_deref(), self.clock.clone()).await;
        Engine::new(store, self.clock.clone(), settings).await.unwrap()
    }

    pub(crate) fn inbox(&self) -> Inbox {
        self.engine.inbox(Scope::operator("a test"))
    }

    pub(crate) fn source(&self, name: &str) -> &SourceSpec {
        self.engine.settings().sources.iter().find(|source| source.name == name).unwrap()
    }

    pub(crate) async fn push(&self, records: impl IntoIterator<Item = Record>) -> Tally {
        self.engine.push(self.source("a"), records.into_iter().collect()).await.unwrap()
    }

    /// A plain poll whose reply was written.
    pub(crate) async fn poll(&self, poll: Poll) -> Page {
        let (page, unconfirmed) = self.inbox().poll(poll).await.unwrap();
        if let Some(unconfirmed) = unconfirmed {
            unconfirmed.settle(true).await;
        }
        page
    }

    /// The summaries in a source, oldest first.
    pub(crate) async fn summaries(&self, source: &str) -> Vec<String> {
        let read = Read {
            source: Some(source.into()),
            limit: Some(1000),
            max_tokens: Some(1_000_000),
            ..Read::default()
        };
        self.inbox()
            .read(read)
            .await
            .unwrap()
            .messages
            .into_iter()
            .rev()
            .map(|message| message.summary)
            .collect()
    }

    /// What a script has written, or nothing.
    pub(crate) fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    pub(crate) fn json_lines(&self, name: &str) -> Vec<Value> {
        self.file(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn write(&self, name: &str) {
        fs::write(self.folder.path().join(name), "").unwrap();
    }
}

async fn open(folder: &TempDir, url: Option<&str>, clock: Arc<ManualClock>) -> Store {
    match url {
        Some(url) => {
            Store::postgres(&PostgresUrl::parse(url, folder.path()).unwrap(), Some(clock)).await
        }
        None => Store::sqlite(&folder.path().join("tidings.db"), clock).await,
    }
    .unwrap()
}

/// What to give [`Rig::on`] for each store.
pub(crate) fn both_stores() -> [Option<String>; 2] {
    [None, Some(Postgres::shared().database())]
}

pub(crate) fn push_source(name: &str) -> SourceSpec {
    SourceSpec::new(name, "push", Adapter { takes_pushes: true, ..Adapter::default() })
}

/// A record whose id, summary and content are all this text.
pub(crate) fn record(text: &str) -> Record {
    Record::new(text, text)
}

pub(crate) fn tagged(text: &str, key: &str, value: &str) -> Record {
    Record { metadata: [(key.into(), value.into())].into_iter().collect(), ..record(text) }
}

pub(crate) fn deny(field: &str, pattern: &str) -> Vec<Rule> {
    vec![Rule::new(field, &[], &[pattern.into()]).unwrap()]
}

pub(crate) fn as_consumer(name: &str) -> Poll {
    Poll { consumer: Some(name.into()), ..Poll::default() }
}

pub(crate) fn summaries(page: &Page) -> Vec<&str> {
    page.messages.iter().map(|message| message.summary.as_str()).collect()
}

pub(crate) fn batch(texts: &[&str], cursor: &str, has_more: bool) -> Batch {
    Batch {
        records: texts.iter().map(|text| record(text)).collect(),
        cursor: Some(cursor.into()),
        has_more,
        ..Batch::default()
    }
}

/// A pull source that gives its replies in turn, and then nothing.
#[derive(Default)]
pub(crate) struct Scripted {
    pub(crate) replies: Mutex<VecDeque<Result<Batch, SourceError>>>,
    pub(crate) cursors_asked: Mutex<Vec<Option<String>>>,
    /// Fetches wait while a test holds this.
    pub(crate) gate: tokio::sync::Mutex<()>,
}

impl Scripted {
    pub(crate) fn new(replies: impl IntoIterator<Item = Result<Batch, SourceError>>) -> Arc<Self> {
        Arc::new(Self { replies: Mutex::new(replies.into_iter().collect()), ..Self::default() })
    }

    pub(crate) fn spec(self: &Arc<Self>) -> SourceSpec {
        SourceSpec::new("pull", "scripted", Adapter::pulling(self.clone()))
    }

    pub(crate) fn fetches(&self) -> usize {
        self.cursors_asked.lock().unwrap().len()
    }
}

#[async_trait]
impl Source for Scripted {
    async fn fetch(&self, cursor: Option<&str>, _: usize) -> Result<Batch, SourceError> {
        self.cursors_asked.lock().unwrap().push(cursor.map(Into::into));
        let _open = self.gate.lock().await;
        self.replies.lock().unwrap().pop_front().unwrap_or_else(|| Ok(Batch::default()))
    }
}
