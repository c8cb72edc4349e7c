//! One connection to the gateway: the greeting, the heartbeat, and why it ended.
//!
//! It runs beside the listener, so that neither a slow store nor a long catch-up holds up a beat.

use std::{convert::Infallible, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tidings_core::{Clock, Secret, SourceError, time};
use tidings_io::{
    http::Url,
    socket::{Heard, Limits, Socket, SocketError},
    tls::Trust,
};
use tokio::sync::{mpsc, watch};

use crate::{api::bad_token, cursor::Session};

const DISPATCH: u8 = 0;
const HEARTBEAT: u8 = 1;
const IDENTIFY: u8 = 2;
const RESUME: u8 = 6;
const RECONNECT: u8 = 7;
const INVALID_SESSION: u8 = 9;
const HELLO: u8 = 10;
const HEARTBEAT_ACK: u8 = 11;

/// Servers, their messages, direct messages, and the content of messages.
const INTENTS: u64 = 1 | 1 << 9 | 1 << 12 | 1 << 15;

const LIMITS: Limits = Limits { silence: Duration::from_mins(1), message_bytes: 32 << 20 };
const FIRST_EVENT_DEADLINE: Duration = Duration::from_mins(1);
/// Whatever the greeting asks for, this keeps to the 120 frames a minute that a bot may send.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) enum Event {
    Dispatch {
        name: String,
        seq: u64,
        data: Box<RawValue>,
    },
    /// A heartbeat was answered.
    Pulse,
}

/// Why a connection ended, by what becomes of its session.
pub(crate) enum End {
    /// Discord asked for a new connection.
    Reconnect,
    /// The session may still be resumed.
    Lost(SourceError),
    SessionOver(SourceError),
}

#[derive(Deserialize)]
struct Frame {
    op: u8,
    d: Option<Box<RawValue>>,
    s: Option<u64>,
    t: Option<String>,
}

#[derive(Deserialize)]
struct Hello {
    heartbeat_interval: u64,
}

pub(crate) struct Connection<'a> {
    socket: Socket,
    clock: &'a dyn Clock,
    /// The frame that answers the greeting.
    opening: Value,
    /// The last event that is stored. A heartbeat names it, and Discord may then forget it.
    stored: watch::Receiver<Option<u64>>,
    interval: Duration,
    next_beat: Timestamp,
    /// Any frame counts as an answer, since the real one may wait behind many events.
    awaits_answer: bool,
    first_event_due: Timestamp,
}

pub(crate) async fn dial(url: &Url) -> Result<Socket, SourceError> {
    let socket = Socket::connect(url, &Trust::default(), LIMITS).await;
    socket.map_err(|error| SourceError::Retry(error.to_string()))
}

impl<'a> Connection<'a> {
    /// It resumes the session, or starts one if there is none.
    pub(crate) fn new(
        socket: Socket,
        token: &Secret,
        session: Option<&Session>,
        stored: watch::Receiver<Option<u64>>,
        clock: &'a dyn Clock,
    ) -> Self {
        let token = token.expose();
        let opening = match session {
            Some(Session { id, seq, .. }) => {
                json!({"op": RESUME, "d": {"token": token, "session_id": id, "seq": seq}})
            }
            None => json!({"op": IDENTIFY, "d": {
                "token": token,
                "intents": INTENTS,
                "properties": {"os": std::env::consts::OS, "browser": "tidings", "device": "tidings"},
            }}),
        };
        Self {
            socket,
            clock,
            opening,
            stored,
            interval: Duration::MAX,
            next_beat: Timestamp::MAX,
            awaits_answer: false,
            first_event_due: time::after(clock.now(), FIRST_EVENT_DEADLINE),
        }
    }

    /// Passes events on, and reads no more while `events` is full. It leaves without a closing
    /// frame, since the usual one would end the session.
    pub(crate) async fn run(mut self, events: mpsc::Sender<Event>) -> Result<Infallible, End> {
        let mut held = None;
        loop {
            tokio::select! {
                biased;
                () = self.clock.sleep_until(self.next_beat) => {
                    if self.awaits_answer && held.is_none() {
                        return Err(lost("Discord did not answer a heartbeat"));
                    }
                    self.awaits_answer = true;
                    self.next_beat = time::after(self.clock.now(), self.interval);
                    self.beat().await?;
                }
                () = self.clock.sleep_until(self.first_event_due) => {
                    return Err(lost("Discord's gateway opened no session within a minute"));
                }
                room = events.reserve(), if held.is_some() => {
                    if let (Ok(room), Some(event)) = (room, held.take()) {
                        room.send(event);
                    }
                }
                heard = self.socket.next(), if held.is_none() => {
                    if let Heard::Text(text) = heard? {
                        self.awaits_answer = false;
                        held = self.hear(&text).await?;
                    }
                }
            }
        }
    }

    async fn hear(&mut self, text: &str) -> Result<Option<Event>, End> {
        match read(text)? {
            Frame { op: DISPATCH, t: Some(name), s: Some(seq), d } => {
                self.first_event_due = Timestamp::MAX;
                return Ok(Some(Event::Dispatch { name, seq, data: d.unwrap_or_default() }));
            }
            Frame { op: HEARTBEAT_ACK, .. } => return Ok(Some(Event::Pulse)),
            Frame { op: HEARTBEAT, .. } => self.beat().await?,
            Frame { op: HELLO, d: Some(hello), .. } => {
                let Hello { heartbeat_interval } = read(hello.get())?;
                self.interval = Duration::from_millis(heartbeat_interval).max(SHORTEST_INTERVAL);
                let first = self.interval.mul_f64(fastrand::f64());
                self.next_beat = time::after(self.clock.now(), first);
                self.socket.send(self.opening.to_string()).await?;
            }
            Frame { op: INVALID_SESSION, d, .. }
                if d.as_ref().is_none_or(|d| d.get() != "true") =>
            {
                let cause = "Discord ended the session".into();
                return Err(End::SessionOver(SourceError::Retry(cause)));
            }
            Frame { op: INVALID_SESSION | RECONNECT, .. } => return Err(End::Reconnect),
            Frame { op, .. } => tracing::debug!("Discord sent the unknown opcode {op}"),
        }
        Ok(None)
    }

    async fn beat(&mut self) -> Result<(), SocketError> {
        let seq = *self.stored.borrow();
        self.socket.send(json!({"op": HEARTBEAT, "d": seq}).to_string()).await
    }
}

impl From<SocketError> for End {
    fn from(error: SocketError) -> Self {
        let cause = error.to_string();
        let fix = |remedy: &str| SourceError::Fix { cause: cause.clone(), remedy: remedy.into() };
        let SocketError::Closed { code, .. } = error else { return lost(cause) };
        Self::SessionOver(match code {
            4004 => bad_token(cause),
            4007 | 4009 => SourceError::Retry(cause),
            4010 | 4011 => fix("use a bot that is in fewer than 2,500 servers"),
            4012 | 4013 => fix("update Tidings"),
            4014 => no_content_intent(),
            _ => return lost(cause),
        })
    }
}

pub(crate) fn no_content_intent() -> SourceError {
    SourceError::Fix {
        cause: "the bot may not read the content of messages".into(),
        remedy: "switch on Message Content Intent on the Bot page of the developer portal".into(),
    }
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T, End> {
    serde_json::from_str(text).map_err(|error| lost(format!("Discord sent a bad frame: {error}")))
}

fn lost(cause: impl Into<String>) -> End {
    End::Lost(SourceError::Retry(cause.into()))
}
