//! Stands between Tidings and PostgreSQL, counting round trips, and can forget its connections without a word.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};
use std::time::Duration;

use reqwest::Url;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

#[derive(Clone, Default)]
pub(crate) struct Relay {
    round_trips: Arc<AtomicU64>,
    cuts: Arc<AtomicU64>,
}

impl Relay {
    /// Returns it with the URL that leads through it.
    pub(crate) async fn before(database: &str) -> (Self, String) {
        let (relay, mut url) = (Self::default(), Url::parse(database).unwrap());
        let (listener, port) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), url.port().unwrap());
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let relaying = relay.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                tokio::spawn(relaying.clone().pass(client, server));
            }
        });
        (relay, url.into())
    }

    async fn pass(self, mut client: TcpStream, mut server: TcpStream) -> std::io::Result<()> {
        let (born, mut is_answered) = (self.cuts.load(Relaxed), true);
        let (mut asked, mut answer) = (vec![0; 1 << 16], vec![0; 1 << 16]);
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        loop {
            let (bytes, to, is_answer) = tokio::select! { biased;
                length = client.read(&mut asked) => (&asked[..length?], &mut server, false),
                length = server.read(&mut answer) => (&answer[..length?], &mut client, true),
            };
            if self.cuts.load(Relaxed) != born {
                return std::future::pending().await;
            }
            if bytes.is_empty() {
                return Ok(());
            }
            let begins_one = is_answered && !is_answer;
            self.round_trips.fetch_add(begins_one.into(), Relaxed);
            is_answered = is_answer;
            to.write_all(bytes).await?;
            if begins_one {
                // The way there and back. What is sent meanwhile has waited for no answer.
                tokio::time::sleep(Duration::from_millis(4)).await;
            }
        }
    }

    pub(crate) fn round_trips(&self) -> u64 {
        self.round_trips.load(Relaxed)
    }

    pub(crate) fn cut(&self) {
        self.cuts.fetch_add(1, Relaxed);
    }
}
