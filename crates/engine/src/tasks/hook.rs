//! Tells a source's hook of the records that one batch has dropped. It is not tried again.

use std::time::Duration;

use futures::FutureExt;
use tidings_core::{text::count, time};
use tidings_store::{DROP_HOOK, Ending, Task};

use super::kind::{Kind, sources_that};
use crate::{Engine, Result};

const TIME_LIMIT: Duration = Duration::from_mins(1);

pub(super) const HOOK: Kind = Kind {
    name: DROP_HOOK,
    keys: |settings| sources_that(settings, |source| source.drop_hook.is_some()),
    of_message: None,
    asks_model: false,
    awaited_for: Duration::ZERO,
    work: |engine, task| call(engine, task).boxed(),
};

async fn call(engine: &Engine, Task { key: source, payload, .. }: &Task) -> Result<Ending> {
    let Some(hook) = engine.settings.source(source).and_then(|source| source.drop_hook.as_ref())
    else {
        return Ok(Ending::Done);
    };
    let deadline = time::after(engine.clock.now(), TIME_LIMIT);
    let too_slow = async {
        engine.clock.sleep_until(deadline).await;
        format!("ran for over {} s", TIME_LIMIT.as_secs())
    };
    if let Some(error) = hook.run(payload.as_bytes(), &[], too_slow).await.error {
        let drops = count(payload.lines().count() as u64, "drop");
        tracing::warn!(
            "{source}: the drop hook failed on {drops}, and is not tried again: {error}"
        );
    }
    Ok(Ending::Done)
}
