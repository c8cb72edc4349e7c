//! What a kind of task supplies.

use std::time::Duration;

use futures::future::BoxFuture;
use tidings_core::Record;
use tidings_store::{Ending, Task};

use crate::{Engine, Result, Settings, SourceSpec};

/// How often a task that hands something to a program or a service is tried, over about an hour.
pub(super) const MOST_TRIES: u32 = 8;

pub(crate) struct Kind {
    /// It is stored, so it never changes.
    pub(crate) name: &'static str,
    /// The sources or jobs whose tasks of this kind can be done under these settings.
    pub(super) keys: fn(&Settings) -> Vec<&str>,
    /// For a kind that is queued with messages: whether a record gets one.
    pub(super) of_message: Option<fn(&SourceSpec, &Record) -> bool>,
    /// Such tasks run several at a time, and wait while the model is down. Others run one by one.
    pub(super) asks_model: bool,
    /// How long after the commit readers wait for it.
    pub(super) awaited_for: Duration,
    /// It may be dropped at any point, and is then done again. An error is the store's.
    pub(super) work: for<'a> fn(&'a Engine, &'a Task) -> BoxFuture<'a, Result<Ending>>,
}

/// The names of the sources that are like this.
pub(super) fn sources_that(settings: &Settings, suit: fn(&SourceSpec) -> bool) -> Vec<&str> {
    settings.sources.iter().filter(|source| suit(source)).map(|source| &*source.name).collect()
}
