//! The gateway. What Discord would close a connection for as the client's mistake fails the test.

use std::future::pending;

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tidings_testkit::fake_socket::{Connection, Message, tungstenite::protocol::CloseFrame};

use super::{
    Shared, TOKEN, change,
    world::{MESSAGE_CONTENT, Order, World},
};

const HEARTBEAT_MILLISECONDS: u64 = 41_250;
const FRAME_BYTES: usize = 4096;

pub(super) fn admit(target: &str) -> Result<(), (u16, String)> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut query: Vec<_> = query.split('&').collect();
    query.sort_unstable();
    assert_eq!(query, ["encoding=json", "v=10"]);
    if matches!(path, "/" | "/resume") { Ok(()) } else { Err((503, "no such host".into())) }
}

pub(super) async fn serve(shared: Shared, mut connection: Connection) {
    let _open = Open::count(&shared);
    let (mut changes, mut client) = (shared.subscribe(), Client::default());
    let mut outgoing = vec![frame(10, json!({"heartbeat_interval": HEARTBEAT_MILLISECONDS}))];
    loop {
        if changes.borrow().is_stalled {
            return pending().await;
        }
        for message in outgoing {
            let is_last = message.is_close();
            if connection.send(message).await.is_err() {
                return;
            }
            if is_last {
                // Leaving with frames unread would reset the connection before the code arrives.
                while let Some(Ok(_)) = connection.next().await {}
                return;
            }
        }
        let heard = tokio::select! {
            heard = connection.next() => match heard {
                Some(Ok(message)) => Some(message),
                _ => return,
            },
            _ = changes.wait_for(|world| world.is_stalled || client.has_news(world)) => None,
        };
        outgoing = change(&shared, |world| match heard {
            Some(message) => client.hear(world, message).into_iter().collect(),
            None => client.take_news(world),
        });
    }
}

/// Counts a connection until it ends or is cut.
struct Open<'a>(&'a Shared);

impl<'a> Open<'a> {
    fn count(shared: &'a Shared) -> Self {
        shared.send_modify(|world| world.connections += 1);
        Self(shared)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|world| world.connections -= 1);
    }
}

#[derive(Default)]
struct Client {
    session: Option<String>,
    /// The number of the last event that was sent.
    sent: usize,
}

impl Client {
    fn has_news(&self, world: &World) -> bool {
        let Some(id) = &self.session else { return false };
        let has_events = world.sessions.get(id).is_none_or(|it| it.events.len() > self.sent);
        has_events || !world.orders.is_empty()
    }

    fn take_news(&mut self, world: &mut World) -> Vec<Message> {
        let Some(id) = &self.session else { return Vec::new() };
        let Some(session) = world.sessions.get(id) else { return vec![close(4009)] };
        let mut news: Vec<_> = session.events[self.sent..].iter().map(Message::text).collect();
        self.sent = session.events.len();
        news.extend(world.orders.pop_front().map(|order| match order {
            Order::Send(frame) => Message::text(frame.to_string()),
            Order::Close(code) => close(code),
        }));
        news
    }

    fn hear(&mut self, world: &mut World, message: Message) -> Option<Message> {
        if let (Message::Close(Some(frame)), Some(id)) = (&message, &self.session)
            && matches!(frame.code.into(), 1000_u16 | 1001)
        {
            world.sessions.remove(id);
        }
        let Message::Text(text) = message else { return None };
        assert!(text.len() <= FRAME_BYTES);
        let frame: Value = serde_json::from_str(&text).unwrap();
        let (op, data) = (frame["op"].as_u64().unwrap(), frame.get("d").unwrap());
        assert!(op == 1 || self.session.is_none(), "the connection has a session already");
        match op {
            1 => self.heartbeat(world, data),
            2 | 6 if data["token"] != TOKEN => Some(close(4004)),
            2 => self.identify(world, data),
            6 => self.resume(world, data),
            _ => panic!("unexpected opcode {op}"),
        }
    }

    fn heartbeat(&self, world: &mut World, seq: &Value) -> Option<Message> {
        assert!(seq.is_u64() || seq.is_null(), "a heartbeat of {seq}");
        world.heartbeats.push(seq.as_u64());
        if let Some(session) = self.session.as_ref().and_then(|id| world.sessions.get_mut(id)) {
            let seq = seq.as_u64().unwrap_or(0) as usize;
            assert!(seq <= self.sent, "event {seq} was never sent");
            session.confirmed = seq.max(session.confirmed);
        }
        (!world.ignores_heartbeats).then(|| frame(11, Value::Null))
    }

    fn identify(&mut self, world: &mut World, data: &Value) -> Option<Message> {
        for property in ["os", "browser", "device"] {
            assert!(data["properties"][property].is_string(), "no {property} in {data}");
        }
        let intents = data["intents"].as_u64().unwrap();
        if intents & MESSAGE_CONTENT != 0 && !world.has_content_intent {
            return Some(close(4014));
        }
        self.session = Some(world.identify(intents));
        None
    }

    fn resume(&mut self, world: &mut World, data: &Value) -> Option<Message> {
        let (id, seq) = (data["session_id"].as_str().unwrap(), data["seq"].as_u64().unwrap());
        let Some(session) = world.sessions.get_mut(id) else { return Some(frame(9, false.into())) };
        assert!(seq as usize <= session.events.len(), "event {seq} was never sent");
        session.push("RESUMED", &json!({}));
        (self.session, self.sent) = (Some(id.to_owned()), session.confirmed.max(seq as usize));
        world.resumes += 1;
        None
    }
}

fn frame(op: u8, data: Value) -> Message {
    Message::text(json!({"t": null, "s": null, "op": op, "d": data}).to_string())
}

fn close(code: u16) -> Message {
    Message::Close(Some(CloseFrame { code: code.into(), reason: "".into() }))
}
