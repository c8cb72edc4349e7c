//! Socket Mode: events over a WebSocket that the bot opens.

use std::{iter, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{
    FutureExt, StreamExt,
    stream::{FuturesOrdered, FuturesUnordered},
};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tidings_core::{Sink, SourceError, Stream};
use tidings_io::{
    socket::{Heard, Limits, Socket, SocketError},
    tls::Trust,
};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use crate::{
    api::Api,
    bot::{Bot, Prepared},
    check,
    event::Payload,
    history::History,
};

const LIMITS: Limits = Limits { silence: Duration::from_secs(15), message_bytes: 16 << 20 };
/// With this many envelopes unanswered, the socket is not read.
const MOST_PENDING: usize = 256;
/// How long a socket that Slack has given notice of is still read.
const NOTICE_PERIOD: Duration = Duration::from_secs(30);

pub(crate) struct SocketMode {
    bot: Bot,
    /// Under the app-level token.
    app: Arc<Api>,
}

#[derive(Deserialize)]
struct Frame {
    #[serde(rename = "type")]
    kind: String,
    envelope_id: Option<String>,
    payload: Option<Box<RawValue>>,
    reason: Option<String>,
}

/// An envelope's id, and its message if it holds one.
type Opened = (String, Result<Option<Prepared>, SourceError>);

/// What the sockets of one run share.
struct Run<'a> {
    bot: &'a Bot,
    app: &'a Api,
    sink: &'a dyn Sink,
    /// Told when history may hold something that no event will bring.
    missed: Notify,
    /// Told when a socket is about to be closed.
    refresh: Notify,
}

impl SocketMode {
    pub(crate) fn new(bot: Bot, app: Arc<Api>) -> Self {
        Self { bot, app }
    }
}

#[async_trait]
impl Stream for SocketMode {
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        let Self { bot, app } = self;
        let history = History::resume(bot, cursor, sink).await?;
        let run = Run { bot, app, sink, missed: Notify::new(), refresh: Notify::new() };
        tokio::try_join!(run.listen(), history.keep_up(&run.missed)).map(drop)
    }

    async fn check(&self) -> Result<Vec<String>, SourceError> {
        self.app.send("apps.connections.open", &[]).await?;
        check::warnings(&self.bot).await
    }
}

impl Run<'_> {
    /// Keeps a socket open, and two while one is replacing the other.
    async fn listen(&self) -> Result<(), SourceError> {
        let mut sockets = FuturesUnordered::from_iter([self.serve()]);
        loop {
            tokio::select! {
                () = self.refresh.notified() => sockets.push(self.serve()),
                Some(ended) = sockets.next() => ended?,
            }
        }
    }

    /// Opens one socket, and reads it to its end. That is no failure if Slack gave notice.
    async fn serve(&self) -> Result<(), SourceError> {
        let mut socket = self.connect().await?;
        let mut pending = FuturesOrdered::new();
        let mut closes_at = None;
        let lost = loop {
            let exchanged = tokio::select! {
                // Reading comes before committing, so that a burst shares one commit.
                biased;
                () = sleep_until(closes_at.unwrap_or_else(Instant::now)), if closes_at.is_some() => {
                    return Ok(());
                }
                heard = socket.next(), if pending.len() < MOST_PENDING => heard,
                Some(first) = pending.next() => {
                    let ready = iter::from_fn(|| pending.next().now_or_never()?);
                    let ids = self.commit(iter::once(first).chain(ready).collect()).await?;
                    acknowledge(&mut socket, ids).await.map(|()| Heard::Life)
                }
            };
            let frame = match exchanged {
                Ok(Heard::Text(text)) => self.read(&text),
                Ok(Heard::Life) => None,
                Err(lost) => break lost,
            };
            match frame {
                Some(Frame { envelope_id: Some(id), kind, payload, .. }) => {
                    pending.push_back(self.open(id, payload.filter(|_| kind == "events_api")));
                }
                Some(Frame { kind, reason, .. }) if kind == "disconnect" => {
                    check_is_routine(&reason.unwrap_or_default())?;
                    if closes_at.is_none() {
                        closes_at = Some(Instant::now() + NOTICE_PERIOD);
                        self.refresh.notify_one();
                    }
                }
                Some(Frame { kind, .. }) if kind == "hello" => {
                    self.sink.alive().await?;
                    self.missed.notify_one();
                }
                _ => self.sink.alive().await?,
            }
        };
        closes_at.map(drop).ok_or_else(|| SourceError::Retry(lost.to_string()))
    }

    async fn connect(&self) -> Result<Socket, SourceError> {
        #[derive(Deserialize)]
        struct Ticket {
            url: String,
        }
        let Ticket { url } = self.app.call("apps.connections.open", &[]).await?;
        let url = url.parse().map_err(|error| {
            SourceError::Retry(format!("Slack gave no usable address for a socket: {error}"))
        })?;
        let socket = Socket::connect(&url, &Trust::default(), LIMITS).await;
        socket.map_err(|error| SourceError::Retry(error.to_string()))
    }

    fn read(&self, text: &str) -> Option<Frame> {
        serde_json::from_str(text).inspect_err(|error| self.bot.log_unreadable(error)).ok()
    }

    async fn open(&self, id: String, payload: Option<Box<RawValue>>) -> Opened {
        let message = match payload.map(|json| Payload::read(json.get().as_bytes())) {
            Some(Ok(payload)) => self.bot.hear(payload, &self.missed).await,
            Some(Err(error)) => {
                self.bot.log_unreadable(&error);
                Ok(Some(Prepared::Unreadable))
            }
            None => Ok(None),
        };
        (id, message)
    }

    /// Returns the ids to acknowledge. An envelope that lacks a name is left for Slack to send again.
    async fn commit(&self, envelopes: Vec<Opened>) -> Result<Vec<String>, SourceError> {
        let (mut ids, mut messages) = (Vec::new(), Vec::new());
        for (id, opened) in envelopes {
            match opened {
                Ok(message) => {
                    ids.push(id);
                    messages.extend(message);
                }
                Err(error) => tracing::warn!("{}: a message has to wait: {error}", self.bot.name),
            }
        }
        self.bot.commit(messages, self.sink).await?;
        Ok(ids)
    }
}

/// Any other reason for a disconnection could repeat at once, so it gets the host's backoff.
fn check_is_routine(reason: &str) -> Result<(), SourceError> {
    match reason {
        "warning" | "refresh_requested" => Ok(()),
        "link_disabled" => Err(SourceError::Fix {
            cause: "Socket Mode was switched off for the app".into(),
            remedy: "switch it on in the app's settings in Slack".into(),
        }),
        _ => Err(SourceError::Retry(format!("Slack closed the socket: {reason}"))),
    }
}

async fn acknowledge(socket: &mut Socket, ids: Vec<String>) -> Result<(), SocketError> {
    for id in ids {
        socket.send(json!({"envelope_id": id}).to_string()).await?;
    }
    Ok(())
}
