//! Wakes those who wait on a source when it changes, in this process or any other.
//!
//! One task reads every source's `version` whenever there is a hint of a change, and wakes only
//! the watchers of those that moved. Hints carry no data, so a lost one only delays a reader.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::future;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Store,
    backend::{Access, Backend},
};

const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Changes {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    versions: Mutex<HashMap<String, watch::Sender<i64>>>,
    look: Notify,
}

/// Tells when any of some sources has changed. Make it before reading, so that nothing is missed.
pub struct Watch(Vec<watch::Receiver<i64>>);

impl Watch {
    /// Returns if there may be something new since the watch was made or last returned.
    pub async fn changed(&mut self) {
        if self.0.is_empty() {
            return future::pending().await;
        }
        let (outcome, ..) =
            future::select_all(self.0.iter_mut().map(|v| Box::pin(v.changed()))).await;
        if outcome.is_err() {
            // The store is closed, so nothing will change again.
            return future::pending().await;
        }
        self.0.iter_mut().for_each(watch::Receiver::mark_unchanged);
    }
}

impl Store {
    /// Watches for new messages, returned leases, seeks and pauses.
    pub fn watch<'a>(&self, sources: impl IntoIterator<Item = &'a str>) -> Watch {
        let shared = &self.changes.shared;
        let was_idle = !shared.is_watched();
        let mut versions = shared.versions();
        let subscribe = |source: &str| versions.entry(source.to_owned()).or_default().subscribe();
        let watch = Watch(sources.into_iter().map(subscribe).collect());
        if was_idle {
            shared.look.notify_one();
        }
        watch
    }
}

impl Changes {
    pub(crate) fn start(backend: Arc<dyn Backend>) -> Self {
        let shared = Arc::<Shared>::default();
        let task = tokio::spawn(follow(backend, shared.clone()));
        Self { shared, _task: AbortOnDropHandle::new(task) }
    }

    pub(crate) fn look_now(&self) {
        self.shared.look.notify_one();
    }
}

impl Shared {
    fn versions(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<i64>>> {
        self.versions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_watched(&self) -> bool {
        self.versions().values().any(|version| version.receiver_count() > 0)
    }
}

async fn follow(backend: Arc<dyn Backend>, shared: Arc<Shared>) {
    loop {
        while !shared.is_watched() {
            shared.look.notified().await;
        }
        let read = backend.clone().transact(Access::Read, |tx| {
            tx.all::<(String, i64)>("SELECT name, version FROM sources", &[])
        });
        match read.await {
            Ok(rows) => {
                let mut versions = shared.versions();
                for (source, now) in rows {
                    let version = versions.entry(source).or_default();
                    version.send_if_modified(|seen| std::mem::replace(seen, now) != now);
                }
            }
            Err(error) => {
                tracing::debug!("cannot look for changes: {error}");
                tokio::time::sleep(RETRY_AFTER).await;
                continue;
            }
        }
        tokio::select! {
            () = shared.look.notified() => {}
            () = backend.stirred() => {}
        }
    }
}
