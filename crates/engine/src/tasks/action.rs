//! Takes an entry of the outbox as far as it can go.

use std::time::Duration;

use futures::FutureExt;
use tidings_store::ACTION;

use super::kind::{Kind, sources_that};

pub(crate) const ACT: Kind = Kind {
    name: ACTION,
    keys: |settings| sources_that(settings, |source| source.actions().is_some()),
    of_message: None,
    asks_model: false,
    awaited_for: Duration::ZERO,
    work: |engine, task| engine.advance(task.number).boxed(),
};
