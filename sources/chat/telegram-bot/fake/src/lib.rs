//! A strict fake of the Telegram Bot API, which holds polls and forgets what an offset confirms.
//!
//! It fails the test at a request that Tidings should never make. With the specimens at hand it
//! also holds every request, reply and message to the API's description.
#![allow(clippy::unwrap_used)]

mod contract;
mod methods;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use axum::{
    Router,
    routing::{get, post},
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};

pub const BOT_ID: i64 = 4242;
pub const TOKEN: &str = "4242:fake-token";
/// A supergroup that the bot is a plain member of.
pub const GROUP: i64 = -1_001_000_000_001;
/// 2026-03-14T09:30:00Z, when every message was written.
pub const DATE: i64 = 1_773_480_600;

/// Stops when dropped, and panics then if it was surprised.
pub struct FakeTelegram {
    url: String,
    world: Arc<watch::Sender<World>>,
    server: JoinHandle<()>,
}

#[derive(Debug, Clone, Default)]
pub struct World {
    /// The updates that no poll has confirmed, oldest first.
    pub queue: VecDeque<Value>,
    pub next_update_id: i64,
    /// The parameters of each `getUpdates`.
    pub polls: Vec<Value>,
    /// The parameters of each `sendMessage` that succeeded.
    pub sent: Vec<Value>,
    pub polls_in_flight: usize,
    /// How many polls came while another was in flight.
    pub overlaps: usize,
    /// Answers every request with this refusal.
    pub fault: Option<Value>,
    /// Answers no poll, and leaves the connection open.
    pub is_stalled: bool,
    pub has_privacy_mode: bool,
    pub webhook: String,
    /// By their ids. Any other is too big.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The chats that the bot knows, each with its status there.
    pub chats: BTreeMap<i64, &'static str>,
    /// Groups that have become supergroups, each with its new id.
    pub upgrades: BTreeMap<i64, i64>,
    cuts_next_poll: bool,
    last_message_id: i64,
    surprises: Vec<String>,
}

impl FakeTelegram {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
        let chats = [(GROUP, "member")].into();
        let world = World { next_update_id: 5000, chats, ..World::default() };
        let world = Arc::new(watch::Sender::new(world));
        let router = Router::new()
            .route(&format!("/file/bot{TOKEN}/documents/{{id}}"), get(methods::file))
            .fallback(post(methods::serve))
            .with_state(world.clone());
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, world, server }
    }

    /// The keys that point a source at this fake, with `others` laid over them.
    pub fn settings(&self, others: Value) -> Value {
        overlay(json!({"bot_token": TOKEN, "api_url": self.url}), others)
    }

    pub fn world(&self) -> watch::Ref<'_, World> {
        self.world.borrow()
    }

    pub fn change(&self, change: impl FnOnce(&mut World)) {
        self.world.send_modify(change);
    }

    /// Returns once the condition holds.
    pub async fn until(&self, condition: impl FnMut(&World) -> bool) {
        self.world.subscribe().wait_for(condition).await.unwrap();
    }

    /// Waits for a poll, and breaks off its reply.
    pub async fn cut(&self) {
        self.change(|world| world.cuts_next_poll = true);
        self.until(|world| !world.cuts_next_poll).await;
    }

    /// Has a user write in a chat, and returns the message's id.
    pub fn say(&self, chat: i64, user: i64, text: &str) -> i64 {
        let (mut offset, mut entities) = (0, Vec::new());
        for word in text.split(' ') {
            let length = word.encode_utf16().count();
            let kinds = [('@', "mention"), ('/', "bot_command")];
            let kind = kinds.into_iter().find(|(sign, _)| word.starts_with(*sign));
            entities.extend(
                kind.map(|(_, kind)| json!({"type": kind, "offset": offset, "length": length})),
            );
            offset += length + 1;
        }
        let entities = Some(entities).filter(|found| !found.is_empty());
        self.post("message", chat, user, json!({"text": text, "entities": entities}))
    }

    /// Queues an update of that kind, with `fields` laid over its message. A null removes a field.
    pub fn post(&self, kind: &str, chat: i64, user: i64, fields: Value) -> i64 {
        let mut id = 0;
        self.change(|world| {
            world.last_message_id += 1;
            world.chats.entry(chat).or_insert("member");
            id = world.last_message_id;
        });
        let message = overlay(message(id, chat, user), fields);
        contract::check_type("Update", &json!({"update_id": 1, kind: message})).unwrap();
        self.push(json!({kind: message}));
        id
    }

    /// Queues an update as it is, but for its id.
    pub fn push(&self, mut update: Value) {
        self.change(|world| {
            update["update_id"] = world.next_update_id.into();
            world.next_update_id += 1;
            world.queue.push_back(update);
        });
    }
}

impl Drop for FakeTelegram {
    fn drop(&mut self) {
        self.server.abort();
        let surprises = self.world().surprises.join("\n");
        assert!(surprises.is_empty() || std::thread::panicking(), "unexpected:\n{surprises}");
    }
}

pub fn refusal(code: u16, description: &str) -> Value {
    json!({"ok": false, "error_code": code, "description": description})
}

/// What a poll is told when another has taken its place.
pub fn conflict() -> Value {
    refusal(
        409,
        "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running",
    )
}

/// A private chat has its user's id, and a supergroup's starts with -100.
pub fn chat(id: i64) -> Value {
    match id {
        0.. => json!({"id": id, "type": "private", "first_name": format!("User {id}")}),
        ..-1_000_000_000_000 => json!({"id": id, "type": "supergroup", "title": "Team"}),
        _ => json!({"id": id, "type": "group", "title": "Team"}),
    }
}

fn user(id: i64) -> Value {
    let (name, handle) = (format!("User {id}"), format!("user_{id}"));
    json!({"id": id, "is_bot": id == BOT_ID, "first_name": name, "username": handle})
}

fn message(id: i64, chat_id: i64, user_id: i64) -> Value {
    json!({"message_id": id, "date": DATE, "chat": chat(chat_id), "from": user(user_id)})
}

fn overlay(mut under: Value, over: Value) -> Value {
    let (fields, Value::Object(over)) = (under.as_object_mut().unwrap(), over) else {
        panic!("only objects can be laid over each other")
    };
    fields.extend(over);
    fields.retain(|_, value| !value.is_null());
    under
}
