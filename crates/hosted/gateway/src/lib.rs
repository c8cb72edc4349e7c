//! The gateway: collects for agents with credentials that they never see, even while they are off.
//!
//! Each agent has a queue for each provider. A queue is a source of the ordinary kind, filled by the
//! ordinary adapter and read by leases. But it is in no config, so no caller of the inbox sees it.
//!
//! This crate is internal, and its API may change in any release.

mod packing;
mod queue;
mod relays;
mod routes;
mod session;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use tidings_core::{Adapter, InvalidSetting, Secret};
use tidings_engine::{Engine, Schedule};
use tidings_hosted::Subscription;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::relays::Relays;
pub use self::{queue::Queue, routes::router};

/// The `gateway:` section, checked and built.
#[derive(Clone)]
pub struct Settings {
    /// The source types that agents may ask for.
    pub providers: &'static [&'static str],
    pub agents: Vec<Agent>,
    /// How many records wait in one queue before the oldest go.
    pub max_waiting: u64,
    /// How long a new stream has to publish.
    pub grace: Duration,
}

#[derive(Clone)]
pub struct Agent {
    pub name: String,
    pub token: Secret,
    /// By provider.
    pub credentials: BTreeMap<&'static str, Credential>,
}

pub type Build = dyn Fn(&Subscription) -> Result<Adapter, InvalidSetting> + Send + Sync;

#[derive(Clone)]
pub struct Credential {
    /// Makes the adapter that collects with it.
    pub build: Arc<Build>,
    pub schedule: Schedule,
    pub batch_size: usize,
}

/// The gateway under one config. Dropping it stops the collecting and has its agents connect again.
pub struct Gateway {
    shared: Arc<Shared>,
    _retire: DropGuard,
}

struct Shared {
    engine: Engine,
    settings: Settings,
    /// Each agent's place in the settings, by the hash of its token.
    tokens: HashMap<blake3::Hash, usize>,
    relays: Relays,
    /// What ends the open stream of each queue.
    sessions: Mutex<HashMap<String, CancellationToken>>,
    retired: CancellationToken,
}

impl Gateway {
    pub fn start(engine: Engine, settings: Settings) -> Self {
        let tokens = settings
            .agents
            .iter()
            .map(|agent| blake3::hash(agent.token.expose().as_bytes()))
            .zip(0..)
            .collect();
        let retired = CancellationToken::new();
        let shared = Arc::new(Shared {
            engine,
            settings,
            tokens,
            relays: Relays::default(),
            sessions: Mutex::default(),
            retired: retired.clone(),
        });
        tokio::spawn(
            retired.clone().run_until_cancelled_owned(relays::keep_running(shared.clone())),
        );
        Self { shared, _retire: retired.drop_guard() }
    }
}
