//! What the fake knows, and what a test can do to it.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_core::Clock;
use tidings_testkit::fake_http::Reply;

use super::{ADA, BOT, BOT_ROLE, EVE, GENERAL, OTHER_BOT, RANDOM, SERVER, STAFF_ROLE};

/// The first millisecond of 2015, from which ids count.
const EPOCH: i64 = 1_420_070_400_000;

const GUILDS: u64 = 1;
const GUILD_MESSAGES: u64 = 1 << 9;
const DIRECT_MESSAGES: u64 = 1 << 12;
pub(super) const MESSAGE_CONTENT: u64 = 1 << 15;

const USERS: [(u64, &str, Option<&str>); 4] = [
    (BOT, "robo", None),
    (OTHER_BOT, "dyno", None),
    (ADA, "ada", Some("Ada Lovelace")),
    (EVE, "eve", None),
];

pub struct World {
    /// By the name that follows `/attachments/`.
    pub files: std::collections::BTreeMap<String, Vec<u8>>,
    /// The switch in the developer portal.
    pub has_content_intent: bool,
    /// How many more sessions may be started today.
    pub starts_left: u64,
    /// What the next session is told.
    pub resume_url: String,
    /// Whether the server is in the bot's list.
    pub is_member: bool,
    /// When the bot joined the server.
    pub joined_at: Timestamp,
    /// Channels that the bot may not view.
    pub hidden: BTreeSet<u64>,
    /// Channels in which it may not read the history.
    pub without_history: BTreeSet<u64>,
    /// Nothing is answered, and the connections stay open.
    pub is_stalled: bool,
    pub ignores_heartbeats: bool,
    /// For the connection that has a session, once it has sent every event.
    pub orders: VecDeque<Order>,
    /// The next answers to requests for messages, or to posts. `None` is the usual answer.
    pub message_faults: VecDeque<Option<Reply>>,

    /// How many connections it takes to be open.
    pub connections: usize,
    pub identifies: usize,
    pub resumes: usize,
    /// The sequence number in each heartbeat.
    pub heartbeats: Vec<Option<u64>>,
    /// What the bot has posted, and where.
    pub said: Vec<(u64, String)>,

    pub(super) gateway_url: String,
    pub(super) sessions: BTreeMap<String, Session>,
    pub(super) channels: BTreeMap<u64, Value>,
    /// By channel and id.
    pub(super) messages: BTreeMap<(u64, u64), Value>,
    clock: Arc<dyn Clock>,
    last_id: u64,
}

pub enum Order {
    Send(Value),
    Close(u16),
}

pub(super) struct Session {
    pub(super) intents: u64,
    /// Event `s` is at `s - 1`.
    pub(super) events: Vec<String>,
    /// Events up to this one were named in a heartbeat, and are never replayed.
    pub(super) confirmed: usize,
}

impl Session {
    pub(super) fn push(&mut self, name: &str, data: &Value) {
        let frame = json!({"t": name, "s": self.events.len() + 1, "op": 0, "d": data});
        self.events.push(frame.to_string());
    }
}

impl World {
    pub(super) fn new(clock: Arc<dyn Clock>) -> Self {
        let channel = |id, name| (id, channel(id, 0, name));
        Self {
            files: Default::default(),
            has_content_intent: true,
            starts_left: 1000,
            resume_url: String::new(),
            is_member: true,
            joined_at: Timestamp::from_millisecond(EPOCH).unwrap(),
            hidden: BTreeSet::new(),
            without_history: BTreeSet::new(),
            is_stalled: false,
            ignores_heartbeats: false,
            orders: VecDeque::new(),
            message_faults: VecDeque::new(),
            connections: 0,
            identifies: 0,
            resumes: 0,
            heartbeats: Vec::new(),
            said: Vec::new(),
            gateway_url: String::new(),
            sessions: BTreeMap::new(),
            channels: [channel(GENERAL, "general"), channel(RANDOM, "random")].into(),
            messages: BTreeMap::new(),
            clock,
            last_id: 0,
        }
    }

    /// No session can be resumed, as after a longer absence.
    pub fn expire_sessions(&mut self) {
        self.sessions.clear();
    }

    pub fn open_thread(&mut self, parent: u64, name: &str) -> u64 {
        let id = self.next_id();
        self.open_thread_on(id, parent, name);
        id
    }

    /// The thread takes the id of the message that it is opened on.
    pub fn open_thread_on(&mut self, id: u64, parent: u64, name: &str) {
        let mut thread = channel(id, 11, name);
        thread["parent_id"] = parent.to_string().into();
        thread["thread_metadata"] = self.thread_metadata(false);
        self.dispatch("THREAD_CREATE", &thread);
        self.channels.insert(id, thread);
    }

    pub fn archive(&mut self, thread: u64) {
        let fields = json!({"thread_metadata": self.thread_metadata(true)});
        self.update_channel("THREAD_UPDATE", thread, fields);
    }

    pub fn rename(&mut self, channel: u64, name: &str) {
        self.update_channel("CHANNEL_UPDATE", channel, json!({"name": name}));
    }

    /// The channel of a user's direct messages with the bot.
    pub fn direct(&mut self, with: u64) -> u64 {
        let id = with + 1000;
        let recipients = [user(with)];
        self.channels.entry(id).or_insert_with(|| {
            json!({"id": id.to_string(), "type": 1, "last_message_id": null, "recipients": recipients})
        });
        id
    }

    pub fn post(&mut self, channel: u64, author: u64, text: &str, fields: Value) -> u64 {
        let id = self.next_id();
        let mut message = json!({
            "id": id.to_string(), "channel_id": channel.to_string(), "type": 0,
            "author": user(author), "timestamp": self.clock.now(), "edited_timestamp": null,
            "attachments": [], "embeds": [], "components": [], "flags": 0,
            "mention_everyone": false, "pinned": false, "tts": false,
        });
        lay_over(&mut message, written(text));
        lay_over(&mut message, fields);
        self.channels.get_mut(&channel).unwrap()["last_message_id"] = id.to_string().into();
        self.messages.insert((channel, id), message);
        self.dispatch_message("MESSAGE_CREATE", channel, id);
        id
    }

    pub fn edit(&mut self, channel: u64, id: u64, text: &str) {
        let mut fields = written(text);
        fields["edited_timestamp"] = json!(self.clock.now());
        self.update(channel, id, fields);
    }

    /// Changes a message as Discord itself does, for a pin or a link's preview.
    pub fn update(&mut self, channel: u64, id: u64, fields: Value) {
        lay_over(self.messages.get_mut(&(channel, id)).unwrap(), fields);
        self.dispatch_message("MESSAGE_UPDATE", channel, id);
    }

    /// Sends an event to every session that has asked for its kind.
    pub fn dispatch(&mut self, name: &str, data: &Value) {
        let intent = match (name.starts_with("MESSAGE_"), data.get("guild_id")) {
            (true, Some(_)) => GUILD_MESSAGES | MESSAGE_CONTENT,
            (true, None) => DIRECT_MESSAGES,
            (false, _) => GUILDS,
        };
        for session in self.sessions.values_mut() {
            if session.intents & intent == intent {
                session.push(name, data);
            }
        }
    }

    /// Opens a session, and returns its id.
    pub(super) fn identify(&mut self, intents: u64) -> String {
        self.starts_left = self.starts_left.checked_sub(1).expect("the token would be reset");
        self.identifies += 1;
        let id = format!("session-{}", self.identifies);
        let mut session = Session { intents, events: Vec::new(), confirmed: 0 };
        let ready = json!({
            "v": 10, "user": user(BOT), "session_id": id, "resume_gateway_url": self.resume_url,
            "guilds": [{"id": SERVER.to_string(), "unavailable": true}],
            "application": {"id": BOT.to_string(), "flags": 0},
        });
        session.push("READY", &ready);
        if intents & GUILDS != 0 {
            session.push("GUILD_CREATE", &self.server());
        }
        self.sessions.insert(id.clone(), session);
        id
    }

    /// It lists hidden channels too, and leaves the server's id out of each.
    fn server(&self) -> Value {
        let all = || self.channels.values().cloned();
        let mut channels: Vec<_> = all().filter(|channel| channel["type"] == 0).collect();
        for channel in &mut channels {
            channel.as_object_mut().unwrap().remove("guild_id");
        }
        let threads: Vec<_> =
            all().filter(|thread| thread["thread_metadata"]["archived"] == false).collect();
        json!({
            "id": SERVER.to_string(), "name": "Acme", "joined_at": self.joined_at,
            "unavailable": false, "channels": channels, "threads": threads, "roles": roles(),
        })
    }

    /// Only the gateway adds the server and the member to a message.
    fn dispatch_message(&mut self, name: &str, channel: u64, id: u64) {
        let mut message = self.messages[&(channel, id)].clone();
        if let Some(server) = self.channels[&channel].get("guild_id") {
            let member = json!({"nick": "A nickname", "roles": []});
            lay_over(&mut message, json!({"guild_id": server, "member": member}));
        }
        if !self.hidden.contains(&channel) {
            self.dispatch(name, &message);
        }
    }

    fn update_channel(&mut self, event: &str, id: u64, fields: Value) {
        lay_over(self.channels.get_mut(&id).unwrap(), fields);
        self.dispatch(event, &self.channels[&id].clone());
    }

    fn thread_metadata(&self, archived: bool) -> Value {
        json!({"archived": archived, "archive_timestamp": self.clock.now(), "locked": false})
    }

    fn next_id(&mut self) -> u64 {
        let now = u64::try_from(self.clock.now().as_millisecond() - EPOCH).unwrap() << 22;
        self.last_id = self.last_id.max(now) + 1;
        self.last_id
    }
}

pub(super) fn is_user(id: u64) -> bool {
    USERS.iter().any(|user| user.0 == id)
}

pub(super) fn roles() -> Value {
    json!([
        {"id": BOT_ROLE.to_string(), "name": "robo", "tags": {"bot_id": BOT.to_string()}},
        {"id": STAFF_ROLE.to_string(), "name": "staff"},
    ])
}

fn user(id: u64) -> Value {
    let (_, username, global_name) = USERS.into_iter().find(|user| user.0 == id).unwrap();
    let mut user = json!({"id": id.to_string(), "username": username, "global_name": global_name});
    if matches!(id, BOT | OTHER_BOT) {
        user["bot"] = true.into();
    }
    user
}

fn channel(id: u64, kind: u8, name: &str) -> Value {
    json!({
        "id": id.to_string(), "type": kind, "guild_id": SERVER.to_string(), "name": name,
        "parent_id": null, "last_message_id": null,
    })
}

/// The fields that follow from a message's text.
fn written(text: &str) -> Value {
    let users =
        USERS.map(|user| user.0).into_iter().filter(|id| text.contains(&format!("<@{id}>")));
    let roles = [BOT_ROLE, STAFF_ROLE].into_iter().filter(|id| text.contains(&format!("<@&{id}>")));
    json!({
        "content": text,
        "mentions": users.map(user).collect::<Vec<_>>(),
        "mention_roles": roles.map(|id| id.to_string()).collect::<Vec<_>>(),
    })
}

fn lay_over(object: &mut Value, fields: Value) {
    let Value::Object(fields) = fields else { panic!("{fields} is no object") };
    object.as_object_mut().unwrap().extend(fields);
}
