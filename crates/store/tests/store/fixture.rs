use std::{path::Path, sync::Arc, time::Duration};

use tempfile::TempDir;
use tidings_core::Clock;
use tidings_store::{
    Backlog, Claim, Commit, Keep, Lane, Lease, LeaseRequest, Message, NewMessage, Policy,
    PostgresUrl, RunKey, SourcePolicy, Store, Task, TaskQueue, Window,
};
use tidings_testkit::{ManualClock, Postgres};

pub(crate) const MINUTE: Duration = Duration::from_mins(1);
pub(crate) const DAY: Duration = Duration::from_hours(24);

pub(crate) struct Fixture {
    pub(crate) store: Store,
    pub(crate) clock: Arc<ManualClock>,
    pub(crate) place: Place,
}

pub(crate) enum Place {
    Folder(TempDir),
    Url(String),
}

impl Place {
    pub(crate) async fn open(&self, clock: Arc<ManualClock>) -> tidings_store::Result<Store> {
        match self {
            Self::Folder(folder) => Store::sqlite(&folder.path().join("tidings.db"), clock).await,
            Self::Url(url) => {
                Store::postgres(&PostgresUrl::parse(url, Path::new("")).unwrap(), Some(clock)).await
            }
        }
    }
}

impl Fixture {
    pub(crate) async fn sqlite() -> Self {
        Self::at(Place::Folder(TempDir::new().unwrap())).await
    }

    pub(crate) async fn postgres() -> Self {
        Self::at(Place::Url(Postgres::shared().database())).await
    }

    pub(crate) async fn at(place: Place) -> Self {
        let clock = ManualClock::new();
        Self { store: place.open(clock.clone()).await.unwrap(), clock, place }
    }

    /// The same store, as another process would have it.
    pub(crate) async fn other_node(&self) -> Store {
        self.place.open(self.clock.clone()).await.unwrap()
    }

    pub(crate) fn commit_of(&self, source: &str, messages: Vec<NewMessage>) -> Commit {
        let run = RunKey { source: source.into(), started_at: self.clock.now() };
        Commit { messages, ..Commit::new(run) }
    }

    pub(crate) async fn commit(&self, source: &str, messages: Vec<NewMessage>) -> u64 {
        self.store.commit(self.commit_of(source, messages)).await.unwrap()
    }

    /// Stores one message for each text, which is its id and its content.
    pub(crate) async fn add(&self, source: &str, texts: &[&str]) -> u64 {
        self.commit(source, texts.iter().map(|text| message(text, text)).collect()).await
    }

    /// Everything in the source, oldest first.
    pub(crate) async fn all(&self, source: &str) -> Vec<Message> {
        let window = Window { oldest_first: true, ..Window::newest(vec![source.into()], 1000) };
        self.store.browse(window, |_| true).await.unwrap().messages
    }

    /// Leases from source `a` for a minute. The third lapse makes a dead letter.
    pub(crate) async fn lease(&self, consumer: &str, limit: usize) -> Lease {
        self.store.lease(request(lanes(consumer, &["a"]), limit), |_| true).await.unwrap()
    }

    /// The tasks of source `a` that are due.
    pub(crate) async fn tasks(&self, kind: &'static str) -> Vec<Task> {
        self.store
            .due_tasks(&TaskQueue { kind, key: "a".into() }, &(0..=i64::MAX), 9999)
            .await
            .unwrap()
    }

    pub(crate) async fn backlog(&self, consumer: &str) -> Backlog {
        self.store.backlogs(lanes(consumer, &["a"])).await.unwrap().remove(0)
    }
}

pub(crate) fn message(id: &str, content: &str) -> NewMessage {
    NewMessage {
        id: id.into(),
        content: content.into(),
        hash: content.into(),
        metadata: "{}".into(),
        ..NewMessage::default()
    }
}

pub(crate) fn lanes(consumer: &str, sources: &[&str]) -> Vec<Lane> {
    sources
        .iter()
        .map(|&source| Lane { consumer: consumer.into(), source: source.into() })
        .collect()
}

pub(crate) fn request(lanes: Vec<Lane>, limit: usize) -> LeaseRequest {
    LeaseRequest {
        lanes,
        limit,
        limit_per_source: limit,
        duration: MINUTE,
        max_deliveries: Some(3),
        only: None,
        member: None,
        fence: None,
    }
}

pub(crate) fn contents(messages: &[Message]) -> Vec<&str> {
    messages.iter().map(|message| message.content.as_str()).collect()
}

/// One for sources `a` and `b`. Each of its consumers reads both.
pub(crate) fn policy(keep: Keep, consumers: &[&str]) -> Policy {
    let source = |name: &str| SourcePolicy {
        name: name.into(),
        keep,
        rules: Some("none".into()),
        is_for_all: true,
    };
    let lanes = consumers.iter().flat_map(|consumer| lanes(consumer, &["", "a", "b"]));
    Policy {
        config: "tidings.yaml".into(),
        sources: vec![source("a"), source("b")],
        idle_consumers: Keep::as_told(2 * DAY),
        claims: lanes.map(|lane| Claim { is_job: lane.consumer == "job", lane }).collect(),
    }
}

/// With messages kept for a week, by the owner's word.
pub(crate) async fn declare(store: &Store, consumers: &[&str]) {
    store.state_policy(policy(Keep::as_told(7 * DAY), consumers)).await.unwrap();
}
