//! One Jetstream server, which speaks both versions.

use std::collections::BTreeMap;

use futures::{SinkExt, StreamExt};
use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_testkit::fake_socket::{Connection, FakeSocket, Message, tungstenite};
use tokio::sync::watch;

use super::Network;

const NSID: &str = "network.bsky.jetstream.subscribeEvents";
/// A lower cursor is a sequence number.
const FIRST_TIME: i64 = 1_000_000_000_000_000;

pub struct FakeJetstream {
    socket: FakeSocket,
    server: watch::Sender<Server>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mood {
    #[default]
    Working,
    /// It pings and answers pings, but sends no event.
    Mute,
    /// It accepts connections, and then neither reads nor writes.
    Stalled,
    /// It refuses the handshake.
    Down,
    /// It ends each v2 stream with `ConsumerTooSlow`.
    Impatient,
}

#[derive(Default)]
struct Server {
    mood: Mood,
    cursors: Vec<Option<i64>>,
    /// The numbers of the last ping that was asked for, and of the last that was answered.
    pings: (u64, u64),
}

struct Subscription {
    is_v2: bool,
    collection: String,
    commits_only: bool,
    max_bytes: usize,
    first_seq: u64,
    /// The index of the next event.
    next: usize,
    is_outdated: bool,
}

impl FakeJetstream {
    pub(super) async fn start(network: watch::Sender<Network>, first_seq: u64) -> Self {
        let server = watch::Sender::<Server>::default();
        let (admitting, serving) = ((server.clone(), network.clone()), (server.clone(), network));
        let socket = FakeSocket::start(
            move |target| admit(target, &admitting.0, &admitting.1.borrow(), first_seq),
            move |subscription, connection| {
                let (server, network) = serving.clone();
                // A client may leave at any moment.
                async move { drop(serve(subscription, connection, server, network).await) }
            },
        );
        Self { socket: socket.await, server }
    }

    /// The endpoint of version 1 or 2.
    pub fn endpoint(&self, version: u8) -> String {
        let path = if version == 1 { "subscribe".into() } else { format!("xrpc/{NSID}") };
        format!("{}/{path}", self.socket.url())
    }

    pub fn set_mood(&self, mood: Mood) {
        self.server.send_modify(|server| server.mood = mood);
    }

    pub fn cut(&self) {
        self.socket.cut();
    }

    /// The cursor of each attempt to connect.
    pub fn cursors(&self) -> Vec<Option<i64>> {
        self.server.borrow().cursors.clone()
    }

    /// Returns once a client has read all that there is, which it shows by answering a ping.
    pub async fn heard(&self) {
        self.server.send_modify(|server| server.pings.0 += 1);
        self.server.subscribe().wait_for(|server| server.pings.1 == server.pings.0).await.unwrap();
    }
}

fn admit(
    target: &str,
    server: &watch::Sender<Server>,
    network: &Network,
    first_seq: u64,
) -> Result<Subscription, (u16, String)> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let is_v2 = path != "/subscribe";
    assert!(!is_v2 || path == format!("/xrpc/{NSID}"), "no such path: {path}");
    let mut query: BTreeMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
    let mut take = |name: &str| query.remove(name).map(String::from);
    let cursor: Option<i64> = take("cursor").map(|cursor| cursor.parse().unwrap());
    let collection = take(if is_v2 { "collections" } else { "wantedCollections" }).unwrap();
    let commits_only = is_v2 && take("kinds").is_some_and(|kinds| kinds == "commit");
    let max_bytes = take("maxMessageSizeBytes").map_or(usize::MAX, |most| most.parse().unwrap());
    assert!(query.is_empty(), "{path} does not take {query:?}");

    server.send_modify(|server| server.cursors.push(cursor));
    if server.borrow().mood == Mood::Down {
        return Err((503, "overloaded".into()));
    }
    let (events, floor) = (&network.events, network.expired);
    let asked = match cursor {
        None => events.len(),
        Some(time @ FIRST_TIME..) => {
            let is_later = |event: &Value| event["time_us"].as_i64() >= Some(time);
            events.iter().position(is_later).unwrap_or(events.len())
        }
        Some(seq) => {
            let index = (seq as u64).checked_sub(first_seq).map(|index| index as usize);
            let index = index.filter(|&index| is_v2 && index < events.len());
            let index = index.expect("this server has not given out that sequence number");
            if index < floor {
                let message = format!("cursor is below the floor {}", first_seq + floor as u64);
                return Err((
                    400,
                    json!({"error": "CursorTooOld", "message": message}).to_string(),
                ));
            }
            index
        }
    };
    let (next, is_outdated) = (asked.max(floor), asked < floor);
    Ok(Subscription { is_v2, collection, commits_only, max_bytes, first_seq, next, is_outdated })
}

async fn serve(
    mut subscription: Subscription,
    mut connection: Connection,
    server: watch::Sender<Server>,
    network: watch::Sender<Network>,
) -> tungstenite::Result<()> {
    let (mut moods, mut news, mut pinged) = (server.subscribe(), network.subscribe(), None);
    if subscription.is_v2 && subscription.is_outdated {
        let info = json!({"$type": format!("{NSID}#info"), "name": "OutdatedCursor"});
        connection.send(text(&json!({"$type": "message", "payload": info}))).await?;
    }
    loop {
        let (mood, ping) = {
            let server = moods.wait_for(|server| server.mood != Mood::Stalled).await.unwrap();
            (server.mood, server.pings.0)
        };
        if mood == Mood::Impatient {
            let error = json!({"$type": "error", "error": "ConsumerTooSlow", "message": "behind"});
            return connection.send(text(&error)).await;
        }
        if mood == Mood::Working {
            let frames = subscription.frames(&news.borrow_and_update());
            connection.send_all(&mut futures::stream::iter(frames).map(Ok)).await?;
        }
        if pinged.replace(ping) != Some(ping) {
            connection.send(Message::Ping(ping.to_string().into())).await?;
        }
        tokio::select! {
            biased;
            _ = moods.changed() => {}
            _ = news.changed() => {}
            message = connection.next() => match message.transpose()? {
                Some(Message::Pong(number)) => {
                    let number = str::from_utf8(&number).unwrap().parse().unwrap();
                    server.send_modify(|server| server.pings.1 = server.pings.1.max(number));
                }
                Some(Message::Ping(_)) => {}
                None | Some(Message::Close(_)) => return Ok(()),
                Some(other) => panic!("a client has nothing to send, but sent {other:?}"),
            },
        }
    }
}

impl Subscription {
    fn frames(&mut self, network: &Network) -> Vec<Message> {
        let from = std::mem::replace(&mut self.next, network.events.len());
        let frame = |(event, seq): (&Value, u64)| match event.get("commit") {
            _ if event.is_string() => event.as_str().map(Message::text),
            Some(commit) if commit["collection"] != *self.collection => None,
            None if self.commits_only => None,
            _ if self.is_v2 => Some(text(&v2_frame(event, seq))),
            _ => Some(text(&v1_frame(event, seq))),
        };
        let events = network.events[from..].iter().zip(self.first_seq + from as u64..);
        events.filter_map(frame).filter(|frame| frame.len() <= self.max_bytes).collect()
    }
}

/// The newer servers add their sequence number to a v1 event.
pub fn v1_frame(event: &Value, seq: u64) -> Value {
    let mut frame = event.clone();
    frame["cursor"] = seq.into();
    frame
}

/// A v1 event as v2 sends it.
pub fn v2_frame(event: &Value, seq: u64) -> Value {
    let kind = event["kind"].as_str().unwrap();
    let time = Timestamp::from_microsecond(event["time_us"].as_i64().unwrap()).unwrap();
    let mut payload = json!({
        "$type": format!("{NSID}#{kind}"), "seq": seq, "did": event["did"], "time": format!("{time:.6}"),
    });
    match event["commit"].as_object() {
        Some(commit) => payload.as_object_mut().unwrap().extend(commit.clone()),
        None => payload[kind] = event[kind].clone(),
    }
    json!({"$type": "message", "payload": payload})
}

fn text(frame: &Value) -> Message {
    Message::text(frame.to_string())
}
