//! Whether the store takes writes. Reads go on working when its disk is full, or its lock is held.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tidings_core::Note;
use tokio::sync::Notify;

use super::{Access, Region, sql::values};
use crate::{Result, Store, StoreError, log::notes};

const PROBES: &str = "@probes";
const PROBE_BYTES: usize = 2 << 20;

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
        let has_failed = self.condition.fault().is_some();
        self.backend.check_room(0)?;
        if !has_failed {
            let sql = "UPDATE counters SET value = value WHERE name = 'leapt_at'";
            return self.write(&[Region::Log], move |tx| tx.execute(sql, &[]).map(drop)).await;
        }
        // What has refused messages, such as a quota, may well take a write that needs no room.
        let noise = (0..PROBE_BYTES / 64)
            .map(|number: usize| blake3::hash(&number.to_le_bytes()).to_string());
        let probe = Note::new("probe", String::from_iter(noise), Duration::from_mins(1));
        self.write(&[Region::Log], |tx| notes::save(tx, PROBES, &[probe])).await?;
        self.write(&[], |tx| {
            tx.execute("DELETE FROM notes WHERE owner = $1", &values![PROBES]).map(drop)
        })
        .await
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
