//! A Slack workspace on loopback: the Web API, Socket Mode, and signed requests.
//!
//! It is strict: an unknown method or argument, a reused ticket or an acknowledgement of nothing
//! fails the test. It sends an event again only when told to.
#![allow(clippy::unwrap_used)]

mod api;
mod socket;
mod world;

use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use tidings_core::{Clock, Posted};
use tidings_testkit::{
    fake_http::{FakeHttp, Request},
    fake_socket::FakeSocket,
};
use tokio::sync::watch;

pub use self::world::{Fault, World};

pub const BOT_TOKEN: &str = "xoxb-fake";
pub const APP_TOKEN: &str = "xapp-fake";
pub const SIGNING_SECRET: &str = "test-secret";
pub const TEAM: &str = "T0HOME";
/// The bot as a member.
pub const BOT_USER: &str = "U0BOT";
pub const BOT_ID: &str = "B0BOT";
/// The members `ada` and `bob`.
pub const ADA: &str = "U0ADA";
pub const BOB: &str = "U0BOB";
/// The public channels `ops` and `random`.
pub const OPS: &str = "C0OPS";
pub const RANDOM: &str = "C0RANDOM";
/// A DM with the bot, and a group DM whose id looks like a channel's.
pub const DM: &str = "D0DIRECT";
pub const GROUP_DM: &str = "C0HUDDLE";

pub struct FakeSlack {
    world: Shared,
    http: FakeHttp,
    _socket: FakeSocket,
}

#[derive(Clone)]
struct Shared(watch::Sender<World>);

impl Shared {
    fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let mut outcome = None;
        self.0.send_modify(|world| outcome = Some(change(world)));
        outcome.unwrap()
    }
}

impl FakeSlack {
    pub async fn start(clock: Arc<dyn Clock>) -> Self {
        let world = Shared(watch::Sender::new(World::new(clock)));
        let socket = socket::start(world.clone()).await;
        let (shared, socket_url) = (world.clone(), socket.url().to_owned());
        let answer = move |request: &_| shared.change(|world| world.answer(request, &socket_url));
        Self { world, http: FakeHttp::start(answer).await, _socket: socket }
    }

    pub fn api_url(&self) -> String {
        format!("{}/api", self.http.url())
    }

    /// A source's settings, pointed here. It uses Socket Mode unless they have a signing secret.
    pub fn settings(&self, mut settings: Value) -> Value {
        let keys = settings.as_object_mut().unwrap();
        keys.insert("api_url".into(), self.api_url().into());
        keys.entry("bot_token").or_insert(BOT_TOKEN.into());
        if !keys.contains_key("signing_secret") {
            keys.entry("app_token").or_insert(APP_TOKEN.into());
        }
        settings
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        self.world.change(change)
    }

    /// Returns once the world meets the condition.
    pub async fn until(&self, condition: impl FnMut(&World) -> bool) {
        self.world.0.subscribe().wait_for(condition).await.unwrap();
    }

    /// Writes a message, sends its event, and returns its `ts`.
    pub fn post(&self, channel: &str, user: &str, text: &str) -> String {
        self.with(|world| world.post(channel, json!({"user": user, "text": text})))
    }

    /// The same in a thread.
    pub fn reply(&self, channel: &str, thread: &str, user: &str, text: &str) -> String {
        let message = json!({"user": user, "text": text, "thread_ts": thread});
        self.with(|world| world.post(channel, message))
    }

    /// The calls of the Web API since the last look.
    pub fn take_requests(&self) -> Vec<Request> {
        self.http.take_requests()
    }

    /// A body as the Events API would post it now.
    pub fn signed(&self, body: &str) -> Posted {
        let now = self.with(|world| world.clock.now().as_second().to_string());
        let mac = Hmac::<Sha256>::new_from_slice(SIGNING_SECRET.as_bytes()).unwrap();
        let tag = mac.chain_update(format!("v0:{now}:{body}")).finalize().into_bytes();
        let headers = vec![
            ("x-slack-signature".into(), format!("v0={}", hex::encode(tag))),
            ("x-slack-request-timestamp".into(), now),
        ];
        Posted { headers, query: String::new(), body: body.into() }
    }
}
