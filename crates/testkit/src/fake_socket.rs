//! A WebSocket server on loopback, which gives each connection to a closure.

use std::sync::Arc;

use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::{JoinHandle, JoinSet},
};
pub use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{
    WebSocketStream, accept_hdr_async,
    tungstenite::handshake::server::{ErrorResponse, Request},
};

pub type Connection = WebSocketStream<TcpStream>;

/// Stops when dropped. A panic in a connection's closure fails the test then.
pub struct FakeSocket {
    url: String,
    cut: Arc<Notify>,
    server: JoinHandle<()>,
}

impl FakeSocket {
    /// `admit` sees the path and query, and either refuses the handshake with a status and a body,
    /// or says what `serve` needs to know.
    pub async fn start<T: Send + 'static, F: Future<Output = ()> + Send + 'static>(
        admit: impl Fn(&str) -> Result<T, (u16, String)> + Send + Sync + 'static,
        serve: impl Fn(T, Connection) -> F + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("ws://{}", listener.local_addr().unwrap());
        let (closures, cut) = (Arc::new((admit, serve)), Arc::new(Notify::new()));
        let told_to_cut = cut.clone();
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    accepted = listener.accept() => {
                        let (tcp, closures) = (accepted.unwrap().0, closures.clone());
                        connections.spawn(async move {
                            if let Some((admitted, connection)) = shake_hands(tcp, &closures.0).await {
                                closures.1(admitted, connection).await;
                            }
                        });
                    }
                    () = told_to_cut.notified() => connections.shutdown().await,
                    Some(ended) = connections.join_next() => ended.unwrap(),
                }
            }
        });
        Self { url, cut, server }
    }

    /// `ws://127.0.0.1:<port>`, with no slash at the end.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Drops every connection without a word.
    pub fn cut(&self) {
        self.cut.notify_one();
    }
}

impl Drop for FakeSocket {
    fn drop(&mut self) {
        let has_failed = self.server.is_finished();
        self.server.abort();
        assert!(!has_failed || std::thread::panicking(), "the fake was surprised; see above");
    }
}

async fn shake_hands<T>(
    tcp: TcpStream,
    admit: &impl Fn(&str) -> Result<T, (u16, String)>,
) -> Option<(T, Connection)> {
    tcp.set_nodelay(true).ok()?;
    let mut admitted = None;
    let connection = accept_hdr_async(tcp, |request: &Request, response| {
        admitted = Some(admit(&request.uri().to_string()).map_err(|(status, body)| {
            let mut refusal = ErrorResponse::new(Some(body));
            *refusal.status_mut() = status.try_into().unwrap();
            refusal
        })?);
        Ok(response)
    });
    let connection = connection.await.ok()?;
    Some((admitted?, connection))
}
