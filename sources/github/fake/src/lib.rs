//! A GitHub that tests can fill and break.
//!
//! It refuses any request that the real one would not understand. With the specimens at hand, it
//! also holds each of its replies to the official description.
#![allow(clippy::unwrap_used)]

mod contract;
mod model;
mod routes;
mod shapes;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use serde_json::Value;
use tidings_core::Clock;
use tidings_testkit::{
    ManualClock,
    fake_http::{Answer, FakeHttp, Request},
};

pub use self::model::{Fault, Issue, Thread, World};

pub const TOKEN: &str = "ghp_fake0token";
/// Whose token it is.
pub const ACCOUNT: &str = "robo";
pub const REPO: &str = "acme/tools";

pub struct FakeGithub {
    pub clock: Arc<ManualClock>,
    pub http: FakeHttp,
    world: Arc<Mutex<World>>,
}

impl FakeGithub {
    pub async fn start() -> Self {
        Self::with_clock(ManualClock::new()).await
    }

    pub async fn with_clock(clock: Arc<ManualClock>) -> Self {
        let world = Arc::new(Mutex::new(World::new(clock.clone())));
        let served = world.clone();
        let http = FakeHttp::start(move |request| answer(&mut served.lock().unwrap(), request));
        Self { clock, http: http.await, world }
    }

    /// The address of the API, which is laid out as on Enterprise Server.
    pub fn api_url(&self) -> String {
        format!("{}{}", self.http.url(), routes::ROOT)
    }

    /// The state, a second later than the last time, so that things happen in order.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.clock.advance(Duration::from_secs(1));
        self.world.lock().unwrap()
    }

    /// The paths asked for since the last call, below the API's root.
    pub fn take_paths(&self) -> Vec<String> {
        let requests = self.http.take_requests();
        requests.iter().map(|request| request.path.replacen(routes::ROOT, "", 1)).collect()
    }

    pub fn now(&self) -> jiff::Timestamp {
        self.clock.now()
    }
}

fn answer(world: &mut World, request: &Request) -> Answer {
    routes::answer(world, request).unwrap_or_else(Answer::Unexpected)
}

/// `base`, with the fields of `more`.
fn merged(mut base: Value, more: Value) -> Value {
    let Value::Object(more) = more else { panic!("{more} is no object") };
    base.as_object_mut().unwrap().extend(more);
    base
}
