//! What Tidings does: takes records in, hands messages out, and starts agents.
//!
//! It knows sources only by their contracts, and keeps all lasting state in the store, so any
//! number of engines may share one. No other crate reaches that store: a caller gets an
//! [`Inbox`](inbox::Inbox), which keeps to its scope. This crate is internal, and its API may change
//! in any release.

pub mod access;
pub mod apart;
pub mod approvals;
mod attached;
mod clock;
pub mod daemon;
mod error;
pub mod files;
pub mod health;
pub mod inbox;
pub mod intake;
pub mod jobs;
pub mod model;
pub mod news;
pub mod notebook;
pub mod outbox;
mod policy;
mod routes;
mod schedule;
pub mod select;
mod settings;
pub mod storage;
mod tasks;
mod upkeep;
mod webhook;

use std::sync::{Arc, atomic::AtomicBool};

use tidings_core::{Adapter, Clock};
pub use tidings_io::program::{Program, without_colours};
use tidings_store::Store;

pub use self::{
    attached::block_label,
    clock::SystemClock,
    error::{Error, Result},
    routes::{DEFAULT_CONSUMER, GATEWAY_CONSUMER, Routes, check_name},
    schedule::Schedule,
    settings::{Settings, SourceSpec},
    webhook::Webhook,
};
use self::{select::SYSTEM_SOURCE, storage::Storage};

/// One store under one set of settings. Clones are cheap; a reload makes a new engine.
#[derive(Clone)]
pub struct Engine {
    store: Store,
    clock: Arc<dyn Clock>,
    settings: Arc<Settings>,
    /// Lets one half of a source at a time change its health, so an outage is announced once.
    health_turn: Arc<tokio::sync::Mutex<()>>,
    model_state: Arc<model::State>,
    readings: Arc<files::Readings>,
    /// Whether a daemon in this very process is running it.
    is_run: Arc<AtomicBool>,
}

impl Engine {
    /// Tells the store what is to be kept, and of the declared consumers, which miss nothing from now on.
    pub async fn new(
        storage: impl Into<Storage>,
        clock: Arc<dyn Clock>,
        mut settings: Settings,
    ) -> Result<Self> {
        let Storage(store) = storage.into();
        let veil = settings
            .sources
            .iter()
            .filter_map(|source| Some((source.name.clone(), source.hides.clone()?)));
        let (store, keep) = (store.behind(veil.collect()), settings.keep);
        settings.sources.push(SourceSpec {
            keep,
            ..SourceSpec::new(SYSTEM_SOURCE, "system", Adapter::default())
        });
        settings.sources.iter_mut().for_each(|source| source.zone = settings.zone.clone());
        settings.sources.sort_by(|a, b| a.name.cmp(&b.name));
        store.state_policy(settings.policy()).await?;
        store.end_leases_from_the_future().await?;
        Ok(Self {
            store,
            clock,
            settings: Arc::new(settings),
            health_turn: Arc::default(),
            model_state: Arc::default(),
            readings: Arc::default(),
            is_run: Arc::default(),
        })
    }

    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.clock
    }

    /// In the owner's zone.
    pub(crate) fn now(&self) -> jiff::ZonedDateTime {
        self.clock.now().to_zoned_datetime(self.settings.zone.clone())
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }
}

/// Ends the name of a client's consumer, where a job has the plain one.
pub const CLIENT_SUFFIX: &str = "-client";

/// The argument by which `tidings` reads one document for the process that started it.
pub const READ_DOCUMENT: &str = "--read-document";
