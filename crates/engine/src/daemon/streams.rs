//! Keeps a stream connected, on one node at a time, for as long as it is not paused.
//!
//! Pausing drops the connection. Resuming reconnects from the stored cursor, exactly as after a
//! restart, so a pause loses nothing that upstream can replay.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::{Stream, time};
use tidings_store::{Fence, Half, Watch};

use super::pulls::{LOOK_AGAIN, retry_at};
use crate::{Engine, Result, SourceSpec, health::brief, intake::StoreSink};

/// Keeps a stream that ends at once, without an error, from spinning.
const SHORTEST_CONNECTION: Duration = Duration::from_secs(1);

pub(super) async fn host(engine: Engine, source: SourceSpec) -> Result<()> {
    let Some(stream) = source.adapter.stream.clone() else { return Ok(()) };
    let mut watch = engine.store.watch([source.name.as_str()]);
    let since = engine.clock.now();
    loop {
        until_paused_is(false, &engine, &source, &mut watch).await?;
        let lock = engine.store.lock(&format!("the stream of {}", source.name)).await?;
        // It may have been paused while another node had it.
        if is_paused(&engine, &source).await? {
            lock.release().await;
            continue;
        }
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
    while is_paused(engine, source).await? != wanted {
        watch.changed().await;
    }
    Ok(())
}

/// A pause from before a gateway took it over could never be lifted.
async fn is_paused(engine: &Engine, source: &SourceSpec) -> Result<bool> {
    Ok(engine.store.source(&source.name).await?.paused && !source.adapter.is_relayed)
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
        let sink = StoreSink::new(engine, source, Some(fence.clone()), cursor.clone());
        let started_at = engine.clock.now();
        match stream.run(cursor.as_deref(), &sink).await {
            Ok(()) => engine.clock.sleep_until(time::after(started_at, SHORTEST_CONNECTION)).await,
            Err(failure) => {
                tracing::warn!("{}: {}", source.name, brief(&failure));
                engine
                    .note_health(source, Half::Stream, Some(&failure), None, fence.clone())
                    .await?;
            }
        }
    }
}

/// Waits out a failure. One that needed a person ends early once the pull half has worked since:
/// the two share their credentials, so there has been a new login.
async fn back_off(engine: &Engine, source: &SourceSpec, since: Timestamp) -> Result<()> {
    let stream = engine.health_of(source, Half::Stream).await?;
    while let Some(until) = retry_at(&stream, since, engine.clock.now())
        && engine.clock.now() < until
    {
        engine.clock.sleep_until(until.min(time::after(engine.clock.now(), LOOK_AGAIN))).await;
        if stream.remedy.is_some()
            && engine.health_of(source, Half::Pull).await?.last_success_at > stream.last_error_at
        {
            break;
        }
    }
    Ok(())
}
