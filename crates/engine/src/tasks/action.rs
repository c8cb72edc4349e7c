//! Takes an entry of the outbox as far as it can go.

use std::time::Duration;

use futures::FutureExt;
use tidings_store::ACTION;

use super::kind::{Kind, sources_that};
use crate::Settings;

pub(crate) const ACT: Kind = Kind {
    name: ACTION,
    keys: sources_that_act,
    of_message: None,
    asks_model: false,
    awaited_for: Duration::ZERO,
    work: |engine, task| engine.advance(task.number).boxed(),
};

/// Those whose actions this process may carry out.
pub(crate) fn sources_that_act(settings: &Settings) -> Vec<&str> {
    sources_that(settings, |source| source.actions().is_some())
        .into_iter()
        .filter(|_| !settings.is_in_a_job)
        .collect()
}
