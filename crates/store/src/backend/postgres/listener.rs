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

pub(super) const CHANNEL: &str = "tidings";
/// How late a reader can be when a hint is lost.
const LOOK_ANYWAY: Duration = Duration::from_secs(2);

pub(super) struct Listener {
    config: Config,
    tls: MakeRustlsConnect,
    heard: Arc<Notify>,
    /// Started by the first wait, since most commands never wait.
    task: OnceLock<AbortOnDropHandle<()>>,
}

impl Listener {
    pub(super) fn new(config: Config, tls: MakeRustlsConnect) -> Self {
        Self { config, tls, heard: Arc::default(), task: OnceLock::new() }
    }

    pub(super) async fn stirred(&self) {
        self.task.get_or_init(|| {
            let (config, tls, heard) = (self.config.clone(), self.tls.clone(), self.heard.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    if let Err(error) = listen(&config, tls.clone(), &heard).await {
                        tracing::debug!(
                            "not listening for changes: {}",
                            tidings_io::with_causes(&error)
                        );
                    }
                    tokio::time::sleep(LOOK_ANYWAY).await;
                }
            }))
        });
        // Running out of time is as good a reason to look as a hint is.
        timeout(LOOK_ANYWAY, self.heard.notified()).await.ok();
    }
}

async fn listen(
    config: &Config,
    tls: MakeRustlsConnect,
    heard: &Notify,
) -> Result<(), tokio_postgres::Error> {
    let (client, mut connection) = config.connect(tls).await?;
    let subscribe = async {
        client.batch_execute(&format!("LISTEN {CHANNEL}")).await?;
        // Something may have changed before we were listening.
        heard.notify_one();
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
