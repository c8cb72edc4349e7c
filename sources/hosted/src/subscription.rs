//! What an agent asks a gateway to collect.
//!
//! The agent's own guardrail runs afterwards, so a subscription may let through too much, but never
//! too little. Whatever does not fit is therefore left out, and a list that is absent stops nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const MOST_PATTERNS: usize = 256;
const PATTERN_BYTES: usize = 256;
/// Of the whole, as JSON.
const MOST_BYTES: usize = 64 << 10;

/// Its keys are those of the source type. The gateway reads only the ones that choose records.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    lists: BTreeMap<String, Vec<String>>,
    switches: BTreeMap<String, bool>,
}

impl Subscription {
    /// Each list comes with its key, which starts with `allow` or `deny`.
    pub fn new(lists: &[(&str, &[String])], switches: &[(&str, bool)]) -> Self {
        let widened = lists.iter().filter_map(|&(key, patterns)| {
            let patterns = patterns.iter().filter(|pattern| !pattern.is_empty());
            let fitting: Vec<String> = patterns
                .clone()
                .filter(|pattern| fits(pattern))
                .take(MOST_PATTERNS)
                .cloned()
                .collect();
            (key.starts_with("deny") || fitting.len() == patterns.count())
                .then(|| (key.to_owned(), fitting))
        });
        let switches = switches.iter().map(|&(key, is_on)| (key.to_owned(), is_on)).collect();
        let whole = Self { lists: widened.collect(), switches };
        if whole.is_within_limits() { whole } else { Self { lists: BTreeMap::new(), ..whole } }
    }

    pub fn is_within_limits(&self) -> bool {
        self.lists
            .values()
            .all(|list| list.len() <= MOST_PATTERNS && list.iter().all(|pattern| fits(pattern)))
            && serde_json::to_string(self).is_ok_and(|json| json.len() <= MOST_BYTES)
    }

    /// `None` if it was left out.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        self.lists.get(key).cloned()
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.switches.get(key) == Some(&true)
    }
}

fn fits(pattern: &str) -> bool {
    pattern.len() <= PATTERN_BYTES && !pattern.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn published(key: &str, patterns: &[String]) -> Option<usize> {
        Subscription::new(&[(key, patterns)], &[]).list(key).map(|list| list.len())
    }

    #[test]
    fn what_does_not_fit_goes_wider() {
        let with = |odd: String| vec!["a".to_owned(), odd];
        for (patterns, allowed, denied) in [
            (vec!["a".to_owned(); 256], Some(256), 256),
            (vec!["a".to_owned(); 257], None, 256),
            (with("é".repeat(128)), Some(2), 2),
            (with("é".repeat(128) + "a"), None, 1),
            (with("a\tb".into()), None, 1),
            (with(String::new()), Some(1), 1),
        ] {
            assert_eq!(published("allow_repos", &patterns), allowed);
            assert_eq!(published("deny_repos", &patterns), Some(denied));
        }
    }

    #[test]
    fn one_that_is_too_large_keeps_only_its_switches() {
        let long = vec!["a".repeat(256); 256];
        let subscription = Subscription::new(
            &[("deny_repos", &long), ("allow_actors", &long[..1])],
            &[("pr_watch", true)],
        );
        assert_eq!(subscription, Subscription::new(&[], &[("pr_watch", true)]));
    }
}
