//! Discord on loopback: the gateway, and as much of the REST API as a bot that reads and answers
//! needs. There is one server, and the bot is in it.
#![allow(clippy::unwrap_used)]

mod gateway;
mod rest;
mod world;

use std::sync::Arc;

use serde_json::{Value, json};
use tidings_core::Clock;
use tidings_testkit::{fake_http::FakeHttp, fake_socket::FakeSocket};
use tokio::sync::watch;

pub use self::world::{Order, World};

pub const TOKEN: &str = "a-token-of-the-fake-discord";

pub const SERVER: u64 = 1_100_000_000_000_000_001;
pub const GENERAL: u64 = 1_100_000_000_000_000_002;
pub const RANDOM: u64 = 1_100_000_000_000_000_003;
/// The role that Discord makes for a bot, under the bot's name.
pub const BOT_ROLE: u64 = 1_100_000_000_000_000_004;
pub const STAFF_ROLE: u64 = 1_100_000_000_000_000_005;

pub const BOT: u64 = 1_200_000_000_000_000_001;
pub const OTHER_BOT: u64 = 1_200_000_000_000_000_002;
pub const ADA: u64 = 1_200_000_000_000_000_003;
pub const EVE: u64 = 1_200_000_000_000_000_004;

type Shared = watch::Sender<World>;

pub struct FakeDiscord {
    world: Shared,
    http: FakeHttp,
    socket: FakeSocket,
}

impl FakeDiscord {
    /// The clock gives each message its time, and so its id.
    pub async fn start(clock: Arc<dyn Clock>) -> Self {
        let world = Shared::new(World::new(clock));
        let (for_http, for_socket) = (world.clone(), world.clone());
        let http =
            FakeHttp::start(move |request| change(&for_http, |world| rest::answer(world, request)));
        let socket = FakeSocket::start(gateway::admit, move |(), connection| {
            gateway::serve(for_socket.clone(), connection)
        });
        let (http, socket) = tokio::join!(http, socket);
        world.send_modify(|world| {
            world.gateway_url = socket.url().to_owned();
            world.resume_url = format!("{}/resume", socket.url());
        });
        Self { world, http, socket }
    }

    /// Without a version, as clients take it.
    pub fn api_url(&self) -> String {
        format!("{}/api", self.http.url())
    }

    pub fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        change(&self.world, act)
    }

    pub async fn until(&self, condition: impl FnMut(&World) -> bool) {
        self.world.subscribe().wait_for(condition).await.unwrap();
    }

    /// Writes a plain message, and returns its id.
    pub fn post(&self, channel: u64, author: u64, text: &str) -> u64 {
        self.post_with(channel, author, text, json!({}))
    }

    /// The same, with `fields` laid over the message.
    pub fn post_with(&self, channel: u64, author: u64, text: &str, fields: Value) -> u64 {
        self.with(|world| world.post(channel, author, text, fields))
    }

    /// The paths of the REST requests since the last call.
    pub fn take_paths(&self) -> Vec<String> {
        self.http.take_requests().into_iter().map(|request| request.path).collect()
    }

    /// Drops every connection without a word. Their sessions can be resumed.
    pub fn cut(&self) {
        self.socket.cut();
    }
}

fn change<T>(shared: &Shared, act: impl FnOnce(&mut World) -> T) -> T {
    let mut outcome = None;
    shared.send_modify(|world| outcome = Some(act(world)));
    outcome.unwrap()
}
