//! Hears other nodes say that something has changed. It is only a hint, with a timer behind it.

use std::{
    future::poll_fn,
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{sync::Notify, time::timeout};
use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::pooler;

pub(super) const CHANNEL: &str = "tidings";
/// How late a reader can be when a hint is lost.
const LOOK_ANYWAY: Duration = Duration::from_secs(2);

pub(super) const DEAF: &str = "its pooler loses the hints of changes, so a reader that waits may be up to 2 seconds late; \
    use its session mode, or connect directly";

#[derive(Clone)]
struct Server {
    config: Config,
    tls: MakeRustlsConnect,
    is_pooled: bool,
}

pub(super) struct Listener {
    server: Server,
    heard: Arc<Notify>,
    /// Says that the connections have been found cut.
    retired: Arc<Notify>,
    /// Started by the first wait, since most commands never wait.
    task: OnceLock<AbortOnDropHandle<()>>,
}

impl Listener {
    pub(super) fn new(
        config: Config,
        tls: MakeRustlsConnect,
        is_pooled: bool,
        retired: Arc<Notify>,
    ) -> Self {
        Self {
            retired,
            server: Server { config, tls, is_pooled },
            heard: Arc::default(),
            task: OnceLock::new(),
        }
    }

    pub(super) async fn stirred(&self) {
        self.task.get_or_init(|| {
            let (server, heard, retired) = (self.server.clone(), self.heard.clone(), self.retired.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                if server.is_deaf().await {
                    return tracing::warn!("the store: {DEAF}");
                }
                loop {
                    // Something may have changed before we were listening.
                    tokio::select! {
                        listened = server.listen(CHANNEL, &heard, &heard) => if let Err(error) = listened {
                            tracing::debug!("not listening for changes: {}", tidings_io::with_causes(&error));
                        },
                        () = retired.notified() => {}
                    }
                    tokio::time::sleep(LOOK_ANYWAY).await;
                }
            }))
        });
        // Running out of time is as good a reason to look as a hint is.
        timeout(LOOK_ANYWAY, self.heard.notified()).await.ok();
    }

    pub(super) async fn is_deaf(&self) -> bool {
        self.server.is_deaf().await
    }
}

impl Server {
    /// Whether a hint that was sent does not arrive. A server that is away has not shown that.
    async fn is_deaf(&self) -> bool {
        let (listening, heard, channel) =
            (Notify::new(), Notify::new(), format!("{CHANNEL}_probe"));
        let probe = async {
            listening.notified().await;
            let sent =
                pooler::run_apart(&self.config, self.tls.clone(), &format!("NOTIFY {channel}"))
                    .await;
            sent.is_ok() && timeout(LOOK_ANYWAY, heard.notified()).await.is_err()
        };
        self.is_pooled
            && tokio::select! {
                is_deaf = timeout(5 * LOOK_ANYWAY, probe) => is_deaf == Ok(true),
                _ = self.listen(&channel, &listening, &heard) => false,
            }
    }

    async fn listen(
        &self,
        channel: &str,
        listening: &Notify,
        heard: &Notify,
    ) -> Result<(), tokio_postgres::Error> {
        let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
        let subscribe = async {
            client.batch_execute(&format!("LISTEN {channel}")).await?;
            listening.notify_one();
            Ok(())
        };
        let relay = async {
            while poll_fn(|context| connection.poll_message(context)).await.transpose()?.is_some() {
                heard.notify_one();
            }
            Ok(())
        };
        tokio::try_join!(subscribe, relay).map(drop)
    }
}
