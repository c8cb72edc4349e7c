//! Holds the connection to Jetstream: where it resumes, and when it is given up.

use std::{mem, sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use tidings_core::{Clock, Sink, SourceError, Stream, text, time};
use tidings_io::{
    socket::{Heard, Socket, SocketError},
    tls::Trust,
};

use crate::{
    appview::AppView,
    courier::Courier,
    cursor::Cursor,
    filter::Filter,
    hosts::Hosts,
    jetstream::{Change, Endpoint, Frame, Position},
    login::Login,
    xrpc::Unavailable,
};

/// How often the cursor is stored, and batches are seen to be due, when nothing else happens.
const TICK: Duration = Duration::from_secs(1);

pub(crate) struct Bluesky {
    pub(crate) hosts: Hosts,
    pub(crate) trust: Trust,
    pub(crate) filter: Filter,
    pub(crate) login: Option<Login>,
    pub(crate) appview: Arc<AppView>,
    /// How long a batch stays open.
    pub(crate) window: Duration,
    pub(crate) clock: Arc<dyn Clock>,
}

struct Connection<'a> {
    socket: Socket,
    endpoint: &'a Endpoint,
    resumed_from: Option<Cursor>,
    /// Whether the server has said that it no longer has all that it was asked for.
    is_outdated: bool,
    quiet_since: Timestamp,
    has_delivered: bool,
    has_warned: bool,
}

#[async_trait]
impl Stream for Bluesky {
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        let cursor = cursor.map(Cursor::read).transpose()?;
        let endpoint = self.hosts.current(cursor.as_ref());
        let mut courier = Courier::start(self, self.filter().await?, endpoint, sink).await?;
        let failure = match self.connect(endpoint, cursor).await {
            Ok(connection) => self.listen(connection, &mut courier, sink).await?,
            Err(error) => explain(error),
        };
        self.hosts.fail_over();
        courier.finish(self.clock.now()).await?;
        Err(SourceError::Retry(failure))
    }

    async fn check(&self) -> Result<Vec<String>, SourceError> {
        self.filter().await?;
        let mut warnings = Vec::new();
        for endpoint in &self.hosts.all {
            warnings.extend(endpoint.connect(None, &self.trust).await.err().map(explain));
        }
        if warnings.len() == self.hosts.all.len() {
            return Err(SourceError::Retry(warnings.join("; ")));
        }
        if let Err(Unavailable(cause)) = self.appview.profiles(&["bsky.app"]).await {
            warnings.push(format!("{cause}; check appview_url"));
        }
        Ok(warnings)
    }
}

impl Bluesky {
    async fn filter(&self) -> Result<Filter, SourceError> {
        let mut filter = self.filter.clone();
        if let Some(login) = &self.login {
            filter.agent = Some(login.did().await?);
        }
        Ok(filter)
    }

    async fn connect<'a>(
        &self,
        endpoint: &'a Endpoint,
        cursor: Option<Cursor>,
    ) -> Result<Connection<'a>, SocketError> {
        let seq = cursor.as_ref().and_then(|cursor| cursor.seq_for(endpoint));
        let time = cursor.as_ref().map(|cursor| cursor.time_for(endpoint));
        let (socket, is_outdated) = match endpoint.connect(seq.or(time), &self.trust).await {
            // Asked by time, the server starts with the oldest that it has.
            Err(SocketError::Refused { body, .. }) if body.contains("CursorTooOld") => {
                (endpoint.connect(time, &self.trust).await?, true)
            }
            socket => (socket?, false),
        };
        Ok(Connection {
            socket,
            endpoint,
            resumed_from: cursor,
            is_outdated,
            quiet_since: self.clock.now(),
            has_delivered: false,
            has_warned: false,
        })
    }

    /// Returns what went wrong with the server. An error is the sink's.
    async fn listen(
        &self,
        mut connection: Connection<'_>,
        courier: &mut Courier<'_>,
        sink: &dyn Sink,
    ) -> Result<String, SourceError> {
        let (clock, endpoint) = (&self.clock, connection.endpoint);
        let mut tick = clock.sleep_until(time::after(clock.now(), TICK));
        if connection.resumed_from.is_none() {
            // Until the first event gives a better cursor, so that a restart misses nothing.
            courier.hear(Position { time: clock.now(), seq: None }, Change::Other, clock.now());
            courier.commit().await?;
        }
        loop {
            courier.dispatch(clock.now()).await?;
            let has_room = !courier.is_full();
            tokio::select! {
                biased;
                () = &mut tick => {
                    tick = clock.sleep_until(time::after(clock.now(), TICK));
                    courier.commit().await?;
                    let quiet = time::between(connection.quiet_since, clock.now());
                    if has_room && self.hosts.patience().is_some_and(|most| quiet > most) {
                        return Ok(format!("{} sent no event for {}", endpoint.host(), time::rough(quiet)));
                    }
                }
                looked = courier.next_looked() => courier.settle(looked?, clock.now()).await?,
                heard = connection.socket.next(), if has_room => match heard {
                    Ok(Heard::Text(frame)) => match endpoint.read(&frame) {
                        Frame::Event(position, change) => {
                            self.take(position, change, &mut connection, courier, sink).await?;
                        }
                        Frame::Outdated => connection.is_outdated = true,
                        Frame::Unreadable => connection.warn_of_nonsense(),
                        Frame::Error(cause) => {
                            return Ok(format!("{} ended the stream: {cause}", endpoint.host()));
                        }
                    },
                    Ok(Heard::Life) => sink.alive().await?,
                    Err(error) => return Ok(explain(error)),
                },
            }
        }
    }

    async fn take(
        &self,
        position: Position,
        change: Change,
        connection: &mut Connection<'_>,
        courier: &mut Courier<'_>,
        sink: &dyn Sink,
    ) -> Result<(), SourceError> {
        connection.quiet_since = self.clock.now();
        courier.hear(position, change, connection.quiet_since);
        if mem::replace(&mut connection.has_delivered, true) {
            return Ok(());
        }
        self.hosts.note_event();
        if let Some(cursor) = &connection.resumed_from {
            courier.report(cursor.gap_before(position, connection.is_outdated));
        }
        courier.commit().await?;
        sink.alive().await
    }
}

impl Connection<'_> {
    fn warn_of_nonsense(&mut self) {
        if !mem::replace(&mut self.has_warned, true) {
            let (host, version) = (self.endpoint.host(), self.endpoint.version);
            tracing::warn!("{host} sent something that is no event of Jetstream v{version}");
        }
    }
}

fn explain(error: SocketError) -> String {
    match &error {
        SocketError::Refused { body, .. } if !body.is_empty() => {
            format!("{error}: {}", text::shorten(body, 200))
        }
        _ => error.to_string(),
    }
}
