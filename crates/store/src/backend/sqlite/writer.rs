//! The thread that does a process's writing to one file.
//!
//! Transactions that queue up while one is being synced to disk are committed together, each under
//! a savepoint of its own. Many small writers then share one sync, and none waits for company.

use std::{
    io,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
};

use tidings_core::Clock;
use tokio::sync::oneshot;

use super::{Database, MIGRATIONS};
use crate::{
    Result, StoreError,
    backend::{Work, check_format, sql::Tx},
};

const MOST_TOGETHER: usize = 256;

type Request = (Work, oneshot::Sender<Result<()>>);

pub(super) struct Writer {
    queue: Option<mpsc::Sender<Request>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    /// `begin` opens a transaction, and takes the file's lock.
    pub(super) fn start(
        mut database: Database,
        begin: &'static str,
        clock: Arc<dyn Clock>,
    ) -> io::Result<Self> {
        let (queue, requests) = mpsc::channel::<Request>();
        let thread = thread::Builder::new().name("sqlite-writer".into()).spawn(move || {
            while let Ok(first) = requests.recv() {
                let together =
                    std::iter::once(first).chain(requests.try_iter().take(MOST_TOGETHER - 1));
                let (works, replies): (Vec<_>, Vec<_>) = together.unzip();
                let outcomes = commit_together(&mut database, begin, &*clock, works)
                    .unwrap_or_else(|error| {
                        if let Err(error) = database.roll_back() {
                            tracing::warn!("cannot roll back: {error}");
                        }
                        vec![Err(error); replies.len()]
                    });
                for (reply, outcome) in replies.into_iter().zip(outcomes) {
                    // A caller that has gone away has confirmed nothing to anyone.
                    drop(reply.send(outcome));
                }
            }
        })?;
        Ok(Self { queue: Some(queue), thread: Some(thread) })
    }

    pub(super) async fn write(&self, work: Work) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        let stopped =
            || StoreError::Failed("its writing thread has stopped; restart Tidings".into());
        self.queue.as_ref().and_then(|queue| queue.send((work, reply)).ok()).ok_or_else(stopped)?;
        outcome.await.map_err(|_| stopped())?
    }
}

impl Drop for Writer {
    /// Waits for the connection to close, which folds the WAL into the database file.
    fn drop(&mut self) {
        self.queue = None;
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the store's writing thread panicked");
        }
    }
}

/// Returns the outcome of each piece of work, or the error that undid them all.
fn commit_together(
    database: &mut Database,
    begin: &str,
    clock: &dyn Clock,
    works: Vec<Work>,
) -> Result<Vec<Result<()>>> {
    database.run_script(begin)?;
    check_format("the store", database.number("PRAGMA main.user_version")?, MIGRATIONS.len())?;
    let alone = works.len() == 1;
    let mut outcomes = Vec::with_capacity(works.len());
    for work in works {
        if !alone {
            database.run("SAVEPOINT work")?;
        }
        let outcome = work(&mut Tx::new(database, clock.now()));
        match &outcome {
            Err(error) if alone || !database.in_transaction() => return Err(error.clone()),
            Err(_) => database.run_script("ROLLBACK TO work; RELEASE work")?,
            Ok(()) if alone => {}
            Ok(()) => database.run("RELEASE work")?,
        }
        outcomes.push(outcome);
    }
    database.run("COMMIT")?;
    Ok(outcomes)
}
