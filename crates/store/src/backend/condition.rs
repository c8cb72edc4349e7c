//! Whether the store takes writes. Reads go on working when its disk is full, or its lock is held.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::{Access, Region};
use crate::{Result, Store, StoreError};

#[derive(Default)]
pub(crate) struct Condition {
    /// Why a write has failed, until one to the log succeeds.
    fault: Mutex<Option<StoreError>>,
    has_failed: Notify,
}

impl Condition {
    fn fault(&self) -> MutexGuard<'_, Option<StoreError>> {
        self.fault.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note(&self, access: Access, error: Option<&StoreError>) {
        match error {
            Some(error @ (StoreError::Unavailable(_) | StoreError::Newer { .. })) => {
                *self.fault() = Some(error.clone());
                self.has_failed.notify_waiters();
            }
            None if matches!(access, Access::Write([Region::Log, ..])) => *self.fault() = None,
            _ => {}
        }
    }
}

impl Store {
    /// Fails if it is known to take no messages. It asks nothing of the database.
    pub fn check_writable(&self) -> Result<()> {
        self.condition.fault().clone().map_or_else(|| self.backend.check_room(0), Err)
    }

    /// Fails unless it takes a write, and has room for messages.
    pub async fn try_a_write(&self) -> Result<()> {
        let sql = "UPDATE counters SET value = value WHERE name = 'leapt_at'";
        self.write(&[Region::Log], move |tx| tx.execute(sql, &[])).await?;
        self.backend.check_room(0)
    }

    /// Returns when the next write fails.
    pub async fn write_fails(&self) {
        self.condition.has_failed.notified().await;
    }

    pub(crate) fn check_room(&self, bytes: u64) -> Result<()> {
        self.backend.check_room(bytes).inspect_err(|_| self.condition.has_failed.notify_waiters())
    }

    /// Sets room aside for when the disk is full, and says so if that is near.
    pub fn keep_a_reserve(&self) -> Option<String> {
        self.backend.keep_a_reserve()
    }
}
