//! The daemon's part in hosted mode: being a gateway, and telling one that it is no longer needed.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tidings_config::Config;
use tidings_engine::Engine;
use tidings_gateway::Gateway;
use tidings_hosted::Link;
use tokio::{sync::watch, task::JoinSet};

const TRY_AGAIN: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct Hosting {
    gateway: watch::Sender<Option<Gateway>>,
    farewells: JoinSet<()>,
}

impl Hosting {
    pub(super) fn router(&self) -> axum::Router {
        tidings_gateway::router(self.gateway.subscribe())
    }

    /// Replaces whatever the config before it had started.
    pub(super) fn run(&mut self, config: &Config, engine: &Engine) {
        self.gateway.send_replace(config.gateway.clone().map(|settings| {
            allow_many_sockets();
            Gateway::start(engine.clone(), settings)
        }));
        self.farewells = config.gateways_left.iter().cloned().map(unsubscribe).collect();
    }
}

impl Drop for Hosting {
    fn drop(&mut self) {
        self.gateway.send_replace(None);
    }
}

async fn unsubscribe((source, link): (String, Link)) {
    while let Err(error) = link.unsubscribe().await {
        tracing::warn!("{source}: cannot tell its gateway to stop collecting: {error}");
        tokio::time::sleep(TRY_AGAIN).await;
    }
}

/// The usual limit of 1,024 open files is reached with a few hundred agents.
fn allow_many_sockets() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
