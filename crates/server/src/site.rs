//! What the HTTP server serves.

use std::sync::Arc;

use async_trait::async_trait;
use tidings_core::Secret;
use tidings_engine::{Engine, Result, access::Scope, inbox::Inbox};
use tidings_ops::door::{Door, Home};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// A reload replaces it whole.
#[derive(Clone)]
pub struct Site {
    pub engine: Engine,
    pub operator_token: Secret,
    /// The host names by which it may be reached, besides `localhost` and plain addresses.
    pub allowed_hosts: Vec<String>,
}

pub struct App {
    pub site: watch::Receiver<Site>,
    pub home: Arc<dyn Home>,
    /// Ends long polls and event streams, so that they do not hold up a shutdown.
    pub stopping: CancellationToken,
}

/// One caller's way in.
pub(crate) struct Served {
    pub(crate) app: Arc<App>,
    pub(crate) inbox: Inbox,
}

#[async_trait]
impl Door for Served {
    fn scope(&self) -> &Scope {
        self.inbox.scope()
    }

    async fn inbox(&self) -> Result<Inbox> {
        Ok(self.inbox.clone().stopped_by(self.app.stopping.clone()))
    }

    fn home(&self) -> Result<Arc<dyn Home>> {
        Ok(self.app.home.clone())
    }
}
