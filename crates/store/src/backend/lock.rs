//! Locks that let one node at a time run a source or a job.

use async_trait::async_trait;

use crate::{Result, Store};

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
    pub(crate) hold: Box<dyn Hold>,
}

#[async_trait]
pub(crate) trait Hold: Send + Sync {
    async fn lost(&self);
    async fn release(self: Box<Self>);
}

impl Lock {
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// Returns when another node may have taken the lock. The work that it guards must stop.
    pub async fn lost(&self) {
        self.hold.lost().await;
    }

    /// Frees the lock before returning, which dropping it does not promise.
    pub async fn release(self) {
        self.hold.release().await;
    }
}

impl Store {
    /// Takes the lock, or returns `None` at once if it is held.
    pub async fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        self.backend.try_lock(name).await
    }
}
