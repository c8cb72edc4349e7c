//! A few connections that only read, each opened when it is first needed.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use tidings_core::Clock;
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::Database;
use crate::{
    Result,
    backend::{Work, sql::Tx},
};

pub(super) struct Readers {
    path: PathBuf,
    connect: fn(&Path) -> Result<Database>,
    idle: Arc<Mutex<Vec<Database>>>,
    permits: Semaphore,
    clock: Arc<dyn Clock>,
}

impl Readers {
    pub(super) fn new(
        path: &Path,
        connect: fn(&Path) -> Result<Database>,
        most: usize,
        clock: Arc<dyn Clock>,
    ) -> Self {
        Self {
            path: path.to_owned(),
            connect,
            idle: Arc::default(),
            permits: Semaphore::new(most),
            clock,
        }
    }

    pub(super) async fn read(&self, work: Work) -> Result<()> {
        let _permit = self.permits.acquire().await;
        let (path, connect, clock, idle) =
            (self.path.clone(), self.connect, self.clock.clone(), self.idle.clone());
        spawn_blocking(move || {
            let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
            let reader = idle().pop();
            let mut reader = reader.map_or_else(|| connect(&path), Ok)?;
            reader.run("BEGIN")?;
            let outcome = work(&mut Tx::new(&mut reader, clock.now()));
            reader.roll_back()?;
            idle().push(reader);
            outcome
        })
        .await?
    }
}
