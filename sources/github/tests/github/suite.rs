//! The suite that every source passes, once for each of the three.

use std::{
    marker::PhantomData,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use serde_json::{Value, json};
use tidings_core::{Source, SourceConfig};
use tidings_fake_github::{FakeGithub, Fault, REPO, World};
use tidings_github::{EventsConfig, GithubConfig, ReposConfig};
use tidings_suite::source_suite::Upstream;

use crate::support::adapter;

/// What the three differ in.
trait Feed: SourceConfig + Send + Sync {
    fn settings() -> Value {
        json!({})
    }

    /// Adds an item, and returns part of the address at which it is read.
    fn add(world: &mut World, marker: &str, now: jiff::Timestamp) -> String;
}

impl Feed for GithubConfig {
    fn add(world: &mut World, marker: &str, _: jiff::Timestamp) -> String {
        let number = world.open("ada", marker);
        world.notify(number, "mention");
        format!("/issues/{number}/comments")
    }
}

impl Feed for EventsConfig {
    fn add(world: &mut World, marker: &str, now: jiff::Timestamp) -> String {
        world.push_event(marker, now);
        "/events".into()
    }
}

impl Feed for ReposConfig {
    fn settings() -> Value {
        json!({"repos": REPO})
    }

    fn add(world: &mut World, marker: &str, _: jiff::Timestamp) -> String {
        world.open("ada", marker);
        "/issues".into()
    }
}

struct Fake<F> {
    github: FakeGithub,
    /// Each item's marker and address.
    items: Mutex<Vec<(String, String)>>,
    feed: PhantomData<F>,
}

impl<F> Fake<F> {
    fn address(&self, marker: &str) -> String {
        self.items.lock().unwrap().iter().find(|item| item.0 == marker).unwrap().1.clone()
    }
}

#[async_trait]
impl<F: Feed> Upstream for Fake<F> {
    const FETCHES_AGAIN: bool = true;

    async fn start() -> Self {
        Self { github: FakeGithub::start().await, items: Mutex::default(), feed: PhantomData }
    }

    fn source(&self) -> Arc<dyn Source> {
        adapter::<F>(&self.github, F::settings()).pull.unwrap()
    }

    async fn add(&self, marker: &str) {
        let address = F::add(&mut self.github.world(), marker, self.github.now());
        self.items.lock().unwrap().push((marker.into(), address));
    }

    async fn add_bad(&self) {
        self.github.world().misfits.push(json!({"id": "77", "updated_at": "yesterday"}));
    }

    async fn fail_at(&self, marker: &str) {
        self.github.world().fail(&self.address(marker), 502, "Bad Gateway");
    }

    async fn stall_at(&self, marker: &str) {
        self.github.world().faults.push((self.address(marker), Fault::Stall));
    }

    async fn stalled(&self) {
        self.github.http.stalled().await;
    }

    async fn recover(&self) {
        self.github.world().faults.clear();
    }
}

mod notifications {
    tidings_suite::source_suite!(super::Fake<super::GithubConfig>);
}

mod events {
    tidings_suite::source_suite!(super::Fake<super::EventsConfig>);
}

mod repos {
    tidings_suite::source_suite!(super::Fake<super::ReposConfig>);
}
