//! What the cursors share: they are JSON, and remember ids as well as a time.
//!
//! A time alone would lose items, since GitHub's times are whole seconds, and an item may show up
//! after younger ones. Nor do its ids all grow.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tidings_core::{SourceError, time};

/// How long after its own time an item may show up and still be found.
pub(crate) const LATENESS: Duration = Duration::from_mins(10);

/// Which items have been dealt with: all before `since`, and those in `seen`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Memory {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) since: Option<Timestamp>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    seen: BTreeMap<String, Timestamp>,
}

impl Memory {
    pub(crate) fn since(time: Timestamp) -> Self {
        Self { since: Some(time), ..Self::default() }
    }

    pub(crate) fn is_new(&self, id: &str, at: Timestamp) -> bool {
        Some(at) >= self.since && Some(&at) > self.seen.get(id)
    }

    pub(crate) fn note(&mut self, id: String, at: Timestamp) {
        self.seen.insert(id, at);
    }

    /// Trades the ids that are more than `lateness` older than the newest for a later `since`.
    pub(crate) fn settle(&mut self, lateness: Duration) {
        if let Some(&newest) = self.seen.values().max() {
            self.forget_before(time::before(newest, lateness));
        }
    }

    pub(crate) fn forget_before(&mut self, time: Timestamp) {
        self.since = self.since.max(Some(time));
        self.seen.retain(|_, at| Some(*at) >= self.since);
    }
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| format!("this is no cursor of the source: {error}"))
}

pub(crate) fn unusable(cause: String) -> SourceError {
    SourceError::Fix { cause, remedy: "start afresh with `tidings cursor set SOURCE ''`".into() }
}

pub(crate) fn write(cursor: &impl Serialize) -> Result<String, SourceError> {
    serde_json::to_string(cursor).map_err(|error| unusable(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_item_is_new_until_the_lateness_has_passed() {
        let minute = |minute: i64| Timestamp::from_second(minute * 60).unwrap();
        let mut memory = Memory::default();
        memory.note("old".into(), minute(1));
        memory.note("a".into(), minute(30));
        memory.settle(LATENESS);

        assert!(!memory.is_new("a", minute(30)));
        assert!(memory.is_new("a", minute(31)), "it has changed");
        assert!(memory.is_new("b", minute(30)), "it shares the second");
        assert!(memory.is_new("late", minute(20)));
        assert!(!memory.is_new("old", minute(1)));
        assert_eq!(memory.seen.len(), 1);
    }
}
