//! Keeps a stream connected, on one node at a time, for as long as it is not paused.
//!
//! Pausing drops the connection. Resuming reconnects from the stored cursor, exactly as after a
//! restart, so a pause loses nothing that upstream can replay.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use tidings_core::{Batch, Sink, SourceError, Stream, time};
use tidings_store::{Fence, Part, Watch};
use tokio::sync::Mutex;

use super::{
    WHILE_LOCKED,
    pulls::{LOOK_AGAIN, log, retry_at},
};
use crate::{Engine, Error, Result, SourceSpec, health::brief};

/// Contact is written down no more often than this.
const CONTACT_SLACK: Duration = Duration::from_mins(1);
/// Keeps a stream that ends at once, without an error, from spinning.
const SHORTEST_CONNECTION: Duration = Duration::from_secs(1);

pub(super) async fn host(engine: Engine, source: SourceSpec) -> Result<()> {
    let Some(stream) = source.stream.clone() else { return Ok(()) };
    let mut watch = engine.store.watch([source.name.as_str()]);
    let since = engine.clock.now();
    loop {
        until_paused_is(false, &engine, &source, &mut watch).await?;
        let Some(lock) = engine.store.try_lock(&format!("the stream of {}", source.name)).await?
        else {
            engine.clock.sleep_until(time::after(engine.clock.now(), WHILE_LOCKED)).await;
            continue;
        };
        let outcome = tokio::select! {
            failed = stay_connected(&engine, &source, &*stream, lock.fence(), since) => failed,
            paused = until_paused_is(true, &engine, &source, &mut watch) => paused,
            () = lock.lost() => Ok(()),
        };
        lock.release().await;
        outcome?;
    }
}

async fn until_paused_is(
    wanted: bool,
    engine: &Engine,
    source: &SourceSpec,
    watch: &mut Watch,
) -> Result<()> {
    while engine.store.source(&source.name).await?.paused != wanted {
        watch.changed().await;
    }
    Ok(())
}

/// Returns only when the store fails.
async fn stay_connected(
    engine: &Engine,
    source: &SourceSpec,
    stream: &dyn Stream,
    fence: Fence,
    since: Timestamp,
) -> Result<()> {
    loop {
        back_off(engine, source, since).await?;
        let cursor = engine.store.source(&source.name).await?.cursor;
        let sink = StoreSink {
            engine,
            source,
            fence: fence.clone(),
            cursor: Mutex::new(cursor.clone()),
            noted_at: Mutex::default(),
        };
        let started_at = engine.clock.now();
        match stream.run(cursor.as_deref(), &sink).await {
            Ok(()) => engine.clock.sleep_until(time::after(started_at, SHORTEST_CONNECTION)).await,
            Err(failure) => {
                tracing::warn!("{}: {}", source.name, brief(&failure));
                engine.note_health(source, Part::Stream, Some(&failure), fence.clone()).await?;
            }
        }
    }
}

/// Waits out a failure. One that needed a person ends early once the pull half has worked since:
/// the two share their credentials, so there has been a new login.
async fn back_off(engine: &Engine, source: &SourceSpec, since: Timestamp) -> Result<()> {
    let stream = engine.health_of(source, Part::Stream).await?;
    let Some(until) = retry_at(&stream, since) else { return Ok(()) };
    while engine.clock.now() < until {
        engine.clock.sleep_until(until.min(time::after(engine.clock.now(), LOOK_AGAIN))).await;
        if stream.remedy.is_some()
            && engine.health_of(source, Part::Pull).await?.last_success_at > stream.last_error_at
        {
            break;
        }
    }
    Ok(())
}

/// The sink of one connection.
struct StoreSink<'a> {
    engine: &'a Engine,
    source: &'a SourceSpec,
    fence: Fence,
    cursor: Mutex<Option<String>>,
    noted_at: Mutex<Option<Timestamp>>,
}

#[async_trait]
impl Sink for StoreSink<'_> {
    async fn commit(&self, batch: Batch) -> Result<(), SourceError> {
        let Self { engine, source, .. } = self;
        let (mut cursor, failure) = (self.cursor.lock().await, batch.failure.clone());
        engine
            .commit_batch(source, batch, &mut cursor, engine.this_minute(), self.fence.clone())
            .await
            .map_err(retry)?;
        match failure {
            Some(failure) => Err(failure),
            None => self.alive().await,
        }
    }

    async fn catch_up(&self) -> Result<(), SourceError> {
        let Self { engine, source, .. } = self;
        // A run that is under way may have looked before the news came, so ours follows it.
        let lock = loop {
            match engine.lock_source(source).await.map_err(retry)? {
                Some(lock) => break lock,
                None => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        };
        // If the run fails, that is the pull half's failure, and it retries on its own.
        log(source, &engine.sync_holding(source, lock, &|_, _| ()).await.map_err(retry)?);
        *self.cursor.lock().await =
            engine.store.source(&source.name).await.map_err(|error| retry(error.into()))?.cursor;
        Ok(())
    }

    async fn alive(&self) -> Result<(), SourceError> {
        let (mut noted_at, now) = (self.noted_at.lock().await, self.engine.clock.now());
        if noted_at.is_none_or(|at| time::between(at, now) >= CONTACT_SLACK) {
            self.engine
                .note_health(self.source, Part::Stream, None, self.fence.clone())
                .await
                .map_err(retry)?;
            *noted_at = Some(now);
        }
        Ok(())
    }
}

fn retry(error: Error) -> SourceError {
    SourceError::Retry(error.to_string())
}
