//! Locks that let one node at a time run a source or a job.

use std::time::{Duration, Instant};

use async_trait::async_trait;

use crate::{Result, Store};

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Proof of holding a lock. A write that carries it fails once the lock has been lost.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fence {
    pub(crate) name: String,
    /// Counts the lock's holders, so that an earlier one is told from the present one.
    pub(crate) turn: i64,
}

/// A held lock. It frees by itself when its holder dies or drops it.
pub struct Lock {
    pub(crate) fence: Fence,
    pub(crate) grip: Box<dyn Grip>,
}

#[async_trait]
pub(crate) trait Grip: Send + Sync {
    async fn lost(&self);
    async fn release(self: Box<Self>);
}

impl Lock {
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// Returns when another node may have taken the lock. The work that it guards must stop.
    pub async fn lost(&self) {
        self.grip.lost().await;
    }

    /// Frees the lock before returning, which dropping it does not promise.
    pub async fn release(self) {
        self.grip.release().await;
    }
}

impl Store {
    /// Takes the lock, or returns `None` at once if it is held.
    pub async fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let (backend, name) = (self.backend.clone(), name.to_owned());
        // A task of its own, so that a lock which is taken just as its caller gives up is dropped too.
        tokio::spawn(async move { backend.try_lock(&name).await }).await?
    }

    /// Waits for the lock, trying less often the longer that takes. Drop the future to give up.
    pub async fn lock(&self, name: &str) -> Result<Lock> {
        let since = Instant::now();
        loop {
            if let Some(lock) = self.try_lock(name).await? {
                return Ok(lock);
            }
            tokio::time::sleep((since.elapsed() / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    /// Whether anyone holds the lock. Those who only ask do not count.
    pub async fn is_locked(&self, name: &str) -> Result<bool> {
        self.backend.is_locked(name).await
    }
}
