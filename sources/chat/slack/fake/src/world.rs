//! What the workspace holds, and the events that come of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json};
use tidings_core::Clock;
use tokio::sync::mpsc::UnboundedSender;

use super::{ADA, BOB, DM, GROUP_DM, OPS, RANDOM, TEAM, socket::Order};

pub struct World {
    /// By the name that follows `/files-pri/`.
    pub files: std::collections::BTreeMap<String, Vec<u8>>,
    pub(super) clock: Arc<dyn Clock>,
    /// As `users.info` has them, by id.
    pub members: BTreeMap<String, Value>,
    /// As `conversations.info` has them, by id.
    pub conversations: BTreeMap<String, Value>,
    /// By conversation and `ts`, replies included.
    pub(super) messages: BTreeMap<String, BTreeMap<String, Value>>,
    /// By method.
    pub faults: BTreeMap<&'static str, Fault>,
    /// How often each method was called.
    pub calls: BTreeMap<String, usize>,
    /// The bot token's. `None` is all of them.
    pub scopes: Option<Vec<&'static str>>,
    pub page_size: usize,
    /// The payloads that nobody has acknowledged, by number, each with how often it was retried.
    pub unacknowledged: BTreeMap<u64, (Value, u64)>,
    /// How many envelopes were acknowledged, and how many sockets were greeted.
    pub acknowledged: usize,
    pub greeted: usize,
    /// Oldest first.
    pub(super) sockets: Vec<UnboundedSender<Order>>,
    pub(super) tickets: BTreeSet<String>,
    pub(super) is_stalled: bool,
    last_micros: i64,
    last_number: u64,
}

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// `ok: false` with this error.
    Refuse(&'static str),
    /// Status 429, asking for so many seconds.
    Throttle(u64),
    Stall,
}

impl World {
    pub(super) fn new(clock: Arc<dyn Clock>) -> Self {
        let member = |id, name: &str, shown| {
            let profile = json!({"display_name": shown, "email": format!("{name}@example.net")});
            json!({"id": id, "team_id": TEAM, "name": name, "profile": profile})
        };
        let by_id = |items: Vec<Value>| {
            items.into_iter().map(|item| (item["id"].as_str().unwrap().into(), item)).collect()
        };
        Self {
            files: Default::default(),
            clock,
            members: by_id(vec![
                member(ADA, "ada", "Ada"),
                member(BOB, "bob", "Bob"),
                member(super::BOT_USER, "tidings", ""),
            ]),
            conversations: by_id(vec![
                json!({"id": OPS, "name": "ops", "is_channel": true}),
                json!({"id": RANDOM, "name": "random", "is_channel": true}),
                json!({"id": DM, "is_im": true}),
                json!({"id": GROUP_DM, "name": "mpdm-ada--bob-1", "is_mpim": true, "is_private": true}),
            ]),
            messages: BTreeMap::new(),
            faults: BTreeMap::new(),
            calls: BTreeMap::new(),
            scopes: None,
            page_size: 200,
            unacknowledged: BTreeMap::new(),
            acknowledged: 0,
            greeted: 0,
            sockets: Vec::new(),
            tickets: BTreeSet::new(),
            is_stalled: false,
            last_micros: 0,
            last_number: 0,
        }
    }

    /// Adds a message to history without an event, and returns the event that it would have had.
    pub fn write(&mut self, channel: &str, mut message: Value) -> Value {
        let ts = self.next_ts();
        (message["type"], message["ts"]) = ("message".into(), ts.as_str().into());
        let messages = self.messages.entry(channel.into()).or_default();
        if let Some(thread) = message["thread_ts"].as_str() {
            let parent = messages.get_mut(thread).expect("the thread has no parent");
            (parent["thread_ts"], parent["latest_reply"]) = (thread.into(), ts.as_str().into());
        }
        messages.insert(ts, message.clone());
        self.in_channel(channel, message)
    }

    /// Adds a message, sends its event, and returns its `ts`.
    pub fn post(&mut self, channel: &str, message: Value) -> String {
        let event = self.write(channel, message);
        self.emit(&event);
        event["ts"].as_str().unwrap().into()
    }

    /// The text of each message in a conversation, replies included.
    pub fn texts_in(&self, channel: &str) -> Vec<String> {
        let messages = self.messages.get(channel).into_iter().flat_map(BTreeMap::values);
        messages.filter_map(|message| Some(message["text"].as_str()?.to_owned())).collect()
    }

    /// Changes a message's text without an event, and returns the event that it would have had.
    pub fn edit(&mut self, channel: &str, ts: &str, text: &str) -> Value {
        let now = self.next_ts();
        let message = self.messages.get_mut(channel).unwrap().get_mut(ts).unwrap();
        let previous = message.clone();
        (message["text"], message["edited"]) = (text.into(), json!({"ts": now}));
        let change = json!({
            "type": "message", "subtype": "message_changed", "hidden": true, "ts": now,
            "message": message, "previous_message": previous,
        });
        self.in_channel(channel, change)
    }

    /// Sends an event on the newest socket. With none open it is only remembered for [`Self::retry`].
    pub fn emit(&mut self, event: &Value) {
        let payload = json!({
            "type": "event_callback", "team_id": TEAM, "api_app_id": "A0APP", "event": event,
            "event_id": format!("Ev{}", self.next_number()), "event_time": self.clock.now().as_second(),
        });
        self.send(payload, 0);
    }

    pub fn send(&mut self, payload: Value, retry_attempt: u64) {
        let number = self.next_number();
        let envelope = json!({
            "type": "events_api", "envelope_id": number.to_string(), "payload": payload,
            "accepts_response_payload": false, "retry_attempt": retry_attempt,
            "retry_reason": if retry_attempt == 0 { "" } else { "timeout" },
        });
        self.unacknowledged.insert(number, (payload, retry_attempt));
        self.send_frame(envelope.to_string());
    }

    /// Sends again whatever was not acknowledged.
    pub fn retry(&mut self) {
        for (payload, attempt) in std::mem::take(&mut self.unacknowledged).into_values() {
            self.send(payload, attempt + 1);
        }
    }

    /// Sends any text on the newest socket.
    pub fn send_frame(&mut self, text: String) {
        self.sockets.retain(|socket| !socket.is_closed());
        if let Some(socket) = self.sockets.last() {
            socket.send(Order::Send(text)).ok();
        }
    }

    /// Says that the newest socket is about to end.
    pub fn give_notice(&mut self, reason: &str) {
        self.send_frame(json!({"type": "disconnect", "reason": reason}).to_string());
    }

    pub fn open_sockets(&self) -> usize {
        self.sockets.iter().filter(|socket| !socket.is_closed()).count()
    }

    /// Drops the oldest socket without a word.
    pub fn close_oldest(&mut self) {
        self.sockets.remove(0);
    }

    /// Drops every socket without a word.
    pub fn cut(&mut self) {
        self.sockets.clear();
    }

    /// Stops or resumes answering. A socket that has stalled stays so.
    pub fn set_stalled(&mut self, is_stalled: bool) {
        self.is_stalled = is_stalled;
        for socket in self.sockets.extract_if(.., |_| is_stalled) {
            socket.send(Order::Stall).ok();
        }
    }

    pub fn calls_of(&self, method: &str) -> usize {
        self.calls.get(method).copied().unwrap_or(0)
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn next_ts(&mut self) -> String {
        self.last_micros = self.last_micros.max(self.clock.now().as_microsecond()) + 1;
        format!("{}.{:06}", self.last_micros / 1_000_000, self.last_micros % 1_000_000)
    }

    fn in_channel(&self, channel: &str, mut event: Value) -> Value {
        let channel_type = match type_of(&self.conversations[channel]) {
            "public_channel" => "channel",
            "private_channel" => "group",
            direct => direct,
        };
        (event["channel"], event["channel_type"]) = (channel.into(), channel_type.into());
        event
    }
}

/// As `users.conversations` calls it.
pub(super) fn type_of(conversation: &Value) -> &'static str {
    [("is_im", "im"), ("is_mpim", "mpim"), ("is_private", "private_channel")]
        .into_iter()
        .find(|(flag, _)| conversation[flag] == true)
        .map_or("public_channel", |(_, kind)| kind)
}
