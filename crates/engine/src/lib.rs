//! What Tidings does: takes records in, hands messages out, and starts agents.
//!
//! It knows sources only by their contracts, and keeps all lasting state in the store, so any
//! number of engines may share one. This crate is internal, and its API may change in any release.

mod attached;
mod clock;
pub mod daemon;
mod error;
pub mod health;
pub mod inbox;
pub mod intake;
pub mod jobs;
pub mod model;
mod routes;
mod schedule;
mod settings;
pub mod shell;
mod upkeep;
mod webhook;

use std::sync::Arc;

use tidings_core::Clock;
pub use tidings_io::program::Program;
use tidings_store::Store;

pub use self::{
    clock::SystemClock,
    error::{Error, Result},
    routes::{DEFAULT_CONSUMER, GATEWAY_CONSUMER, Routes, check_name},
    schedule::Schedule,
    settings::{Settings, SourceSpec},
    webhook::Webhook,
};

/// One store under one set of settings. Clones are cheap; a reload makes a new engine.
#[derive(Clone)]
pub struct Engine {
    store: Store,
    clock: Arc<dyn Clock>,
    settings: Arc<Settings>,
    /// Lets one half of a source at a time change its health, so an outage is announced once.
    health_turn: Arc<tokio::sync::Mutex<()>>,
    model_state: Arc<model::State>,
}

impl Engine {
    /// Registers the declared consumers, which miss nothing from this moment on.
    pub async fn new(store: Store, clock: Arc<dyn Clock>, mut settings: Settings) -> Result<Self> {
        settings.sources.push(SourceSpec::system());
        settings.sources.sort_by(|a, b| a.name.cmp(&b.name));
        store.declare(settings.routes.declared()).await?;
        Ok(Self {
            store,
            clock,
            settings: Arc::new(settings),
            health_turn: Arc::default(),
            model_state: Arc::default(),
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.clock
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }
}
