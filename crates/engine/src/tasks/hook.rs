//! Tells a source's hook of the records that one batch has dropped.

use std::time::Duration;

use futures::FutureExt;
use tidings_core::{text::count, time};
use tidings_store::{DROP_HOOK, Ending, Task};

use super::kind::{Kind, MOST_TRIES, sources_that};
use crate::{Engine, Result, news, schedule::Doubling};

const TIME_LIMIT: Duration = Duration::from_mins(1);

pub(super) const HOOK: Kind = Kind {
    name: DROP_HOOK,
    keys: |settings| sources_that(settings, |source| source.drop_hook.is_some()),
    of_message: None,
    asks_model: false,
    awaited_for: Duration::ZERO,
    work: |engine, task| call(engine, task).boxed(),
};

async fn call(engine: &Engine, Task { key: source, payload, tries, .. }: &Task) -> Result<Ending> {
    let Some(hook) = engine.settings.source(source).and_then(|source| source.drop_hook.as_ref())
    else {
        return Ok(Ending::Done);
    };
    let deadline = time::after(engine.clock.now(), TIME_LIMIT);
    let too_slow = async {
        engine.clock.sleep_until(deadline).await;
        format!("ran for over {} s", TIME_LIMIT.as_secs())
    };
    let Some(error) = hook.run(payload.as_bytes(), &[], too_slow).await.error else {
        return Ok(Ending::Done);
    };
    let drops = count(payload.lines().count() as u64, "drop");
    if tries + 1 < MOST_TRIES {
        tracing::warn!(
            "{source}: the drop hook failed on {drops}, and will be tried again: {error}"
        );
        return Ok(Ending::TryAgainIn(Doubling::PATIENT.wait(tries + 1)));
    }
    let news = format!(
        "The drop hook of source {source} was never told of {drops}\nIt failed {MOST_TRIES} times: {error}"
    );
    engine.announce(news::HOOK_FAILURE, source, news).await?;
    Ok(Ending::Done)
}
