//! Every WebSocket, an adapter's or the gateway's: verified TLS, a cap on messages, and a watch for silence.

use std::{io, time::Duration};

use futures::{SinkExt, StreamExt};
use tokio::time::{Instant, timeout, timeout_at};
pub use tokio_tungstenite::tungstenite::{Utf8Bytes as Text, handshake::derive_accept_key};
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{
        self, ClientRequestBuilder, Message,
        protocol::{Role, WebSocketConfig},
    },
};

use crate::{
    dial::{self, Transport},
    http::Url,
    tls::Trust,
};

const DEADLINE: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// After this long without a frame the peer is pinged, and after as long again it is given up.
    pub silence: Duration,
    pub message_bytes: usize,
}

impl Limits {
    fn config(self) -> WebSocketConfig {
        let most = Some(self.message_bytes);
        WebSocketConfig::default().max_message_size(most).max_frame_size(most)
    }
}

pub struct Socket {
    stream: WebSocketStream<Box<dyn Transport>>,
    host: String,
    silence: Duration,
    /// Since when nothing has come, once that has been noticed.
    quiet_since: Option<Instant>,
    has_pinged: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Heard {
    Text(Text),
    /// A ping, a pong or a binary message: the peer is there.
    Life,
}

/// Each names the host alone, since the rest of an address may be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SocketError {
    #[error("{host} refused the connection with status {status}")]
    Refused { host: String, status: u16, body: String },
    #[error("{host} closed the connection with code {code} {reason}")]
    Closed { host: String, code: u16, reason: String },
    #[error("no connection to {host}: {cause}")]
    Lost { host: String, cause: String },
}

impl Socket {
    /// Connects to a `ws://` or `wss://` address.
    pub async fn connect(url: &Url, trust: &Trust, limits: Limits) -> Result<Self, SocketError> {
        Self::connect_as(None, url, trust, limits).await
    }

    /// The same, with a bearer token.
    pub async fn connect_as(
        token: Option<&str>,
        url: &Url,
        trust: &Trust,
        limits: Limits,
    ) -> Result<Self, SocketError> {
        let host = url.host_str().unwrap_or_default().to_owned();
        let connect = async {
            let mut request = ClientRequestBuilder::new(
                url.as_str().parse().map_err(|error| lost(&host, error))?,
            );
            if let Some(token) = token {
                request = request.with_header("authorization", format!("Bearer {token}"));
            }
            let transport = dial(url, trust).await.map_err(|cause| lost(&host, cause))?;
            let shaken = client_async_with_config(request, transport, Some(limits.config())).await;
            shaken.map_err(|error| failure(&host, error))
        };
        let (stream, _) = timeout(DEADLINE, connect).await.map_err(|_| too_slow(&host))??;
        Ok(Self { stream, host, silence: limits.silence, quiet_since: None, has_pinged: false })
    }

    /// The server's end of a connection that has been upgraded. Errors call the peer `host`.
    pub async fn accept(upgraded: impl Transport + 'static, host: String, limits: Limits) -> Self {
        // A server holds many, so each gets little.
        let config = limits.config().read_buffer_size(4 << 10);
        let transport: Box<dyn Transport> = Box::new(upgraded);
        let stream = WebSocketStream::from_raw_socket(transport, Role::Server, Some(config)).await;
        Self { stream, host, silence: limits.silence, quiet_since: None, has_pinged: false }
    }

    /// The next frame. Dropping the future loses nothing, and does not restart the watch for silence.
    pub async fn next(&mut self) -> Result<Heard, SocketError> {
        let frame = loop {
            let quiet_since = *self.quiet_since.get_or_insert_with(Instant::now);
            match timeout_at(quiet_since + self.silence, self.stream.next()).await {
                Ok(frame) => break frame,
                Err(_) if self.has_pinged => {
                    let cause = format!("it was silent for {} s", 2 * self.silence.as_secs());
                    return Err(lost(&self.host, cause));
                }
                Err(_) => {
                    (self.quiet_since, self.has_pinged) = (None, true);
                    self.write(Message::Ping(Default::default())).await?;
                }
            }
        };
        (self.quiet_since, self.has_pinged) = (None, false);
        match frame.ok_or_else(|| lost(&self.host, "it ended"))? {
            Ok(Message::Text(text)) => Ok(Heard::Text(text)),
            Ok(Message::Close(frame)) => {
                let (code, reason) = frame.map_or((1005, String::new()), |frame| {
                    (frame.code.into(), frame.reason.to_string())
                });
                Err(SocketError::Closed { host: self.host.clone(), code, reason })
            }
            Ok(_) => Ok(Heard::Life),
            Err(error) => Err(failure(&self.host, error)),
        }
    }

    pub async fn send(&mut self, text: String) -> Result<(), SocketError> {
        self.write(Message::text(text)).await
    }

    async fn write(&mut self, message: Message) -> Result<(), SocketError> {
        let sent = timeout(DEADLINE, self.stream.send(message)).await;
        sent.map_err(|_| too_slow(&self.host))?.map_err(|error| failure(&self.host, error))
    }
}

async fn dial(url: &Url, trust: &Trust) -> io::Result<Box<dyn Transport>> {
    let (host, is_encrypted) = (url.host_str().unwrap_or_default(), url.scheme() != "ws");
    let plain =
        dial::connect(host, url.port_or_known_default().unwrap_or_default(), is_encrypted).await?;
    if is_encrypted { dial::encrypt(plain, host, trust).await } else { Ok(plain) }
}

fn failure(host: &str, error: tungstenite::Error) -> SocketError {
    match error {
        tungstenite::Error::Http(reply) => SocketError::Refused {
            host: host.to_owned(),
            status: reply.status().as_u16(),
            body: String::from_utf8_lossy(reply.body().as_deref().unwrap_or_default()).into_owned(),
        },
        error => lost(host, error),
    }
}

fn too_slow(host: &str) -> SocketError {
    lost(host, format!("gave up after {} s", DEADLINE.as_secs()))
}

fn lost(host: &str, cause: impl ToString) -> SocketError {
    SocketError::Lost { host: host.to_owned(), cause: cause.to_string() }
}
