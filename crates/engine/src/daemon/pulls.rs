//! Runs a pull source on its schedule.

use std::time::Duration;

use jiff::Timestamp;
use tidings_core::time;
use tidings_store::{Half, Health};

use crate::{Engine, Result, SourceSpec, health::backoff_until};

/// Other processes run sources too, so what is due is read again at least this often.
pub(crate) const LOOK_AGAIN: Duration = Duration::from_secs(30);

pub(super) async fn follow_schedule(engine: Engine, source: SourceSpec) -> Result<()> {
    let mut watch = engine.store.watch([source.name.as_str()]);
    let since = engine.clock.now();
    loop {
        let due = due_at(&engine, &source, since).await?;
        let now = engine.clock.now();
        if due > now {
            tokio::select! {
                () = engine.clock.sleep_until(due.min(time::after(now, LOOK_AGAIN))) => {}
                () = watch.changed() => {}
            }
            continue;
        }
        let lock = engine.store.lock(&source.lock_name()).await?;
        // Another process may have run it between our look and our lock.
        if due_at(&engine, &source, since).await? > engine.clock.now() {
            lock.release().await;
        } else {
            engine.sync_holding(&source, lock, &|_, _, _| ()).await?.log(&source);
        }
    }
}

pub(crate) async fn due_at(
    engine: &Engine,
    source: &SourceSpec,
    since: Timestamp,
) -> Result<Timestamp> {
    if engine.store.source(&source.name).await?.paused {
        return Ok(Timestamp::MAX);
    }
    let health = engine.health_of(source, Half::Pull).await?;
    // A last run that lies ahead means that the clock was set back.
    let last_run =
        health.last_success_at.filter(|&last| last <= time::after(engine.clock.now(), LOOK_AGAIN));
    let scheduled = last_run
        .map_or(Timestamp::MIN, |last| source.schedule.next_after(last, &engine.settings.zone));
    Ok(retry_at(&health, since, engine.clock.now()).unwrap_or(scheduled))
}

/// When a failing part may be tried again. A failure from before `since` that needed a person is
/// retried at once: they have just restarted or reloaded us, and may well have fixed it.
pub(super) fn retry_at(health: &Health, since: Timestamp, now: Timestamp) -> Option<Timestamp> {
    let maybe_fixed = health.remedy.is_some() && health.last_error_at < Some(since);
    backoff_until(health, now).map(|until| if maybe_fixed && since <= now { since } else { until })
}
