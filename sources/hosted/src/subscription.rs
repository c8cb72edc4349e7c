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
/// Of all the lists that must arrive uncut.
const MOST_UNCUT_PATTERNS: usize = 10_000;
const MOST_UNCUT_BYTES: usize = 256 << 10;

type Lists = BTreeMap<String, Vec<String>>;

/// Its keys are those of the source type. The gateway reads only the ones that choose records.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    lists: Lists,
    switches: BTreeMap<String, bool>,
    /// Lists that were cut above, but also decide what a record says, which no agent can undo.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    uncut: Lists,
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
        let whole = Self { lists: widened.collect(), switches, uncut: Lists::new() };
        if whole.is_within_limits() { whole } else { Self { lists: Lists::new(), ..whole } }
    }

    /// Has a list arrive whole, for [`Self::uncut_list`]. The error says why it cannot.
    pub fn keep_uncut(&mut self, key: &str, patterns: &[String]) -> Result<(), String> {
        if self.uncut_list(key) != patterns {
            self.uncut.insert(key.to_owned(), patterns.to_vec());
        }
        self.is_within_limits().then_some(()).ok_or_else(|| {
            format!(
                "a gateway takes {MOST_UNCUT_PATTERNS} such patterns, of {} KiB in all; cover \
                 several with one, or use `mode: poll`",
                MOST_UNCUT_BYTES >> 10
            )
        })
    }

    pub fn is_within_limits(&self) -> bool {
        let filter = Self { uncut: Lists::new(), ..self.clone() };
        let uncut = self.uncut.values().flatten();
        self.lists
            .values()
            .all(|list| list.len() <= MOST_PATTERNS && list.iter().all(|pattern| fits(pattern)))
            && serde_json::to_string(&filter).is_ok_and(|json| json.len() <= MOST_BYTES)
            && uncut.clone().count() <= MOST_UNCUT_PATTERNS
            && self.uncut.keys().chain(uncut).map(String::len).sum::<usize>() <= MOST_UNCUT_BYTES
    }

    /// `None` if it was left out.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        self.lists.get(key).cloned()
    }

    pub fn uncut_list(&self, key: &str) -> Vec<String> {
        self.uncut.get(key).or(self.lists.get(key)).cloned().unwrap_or_default()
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
    fn a_list_arrives_uncut_up_to_its_own_limits() {
        let key = "deny_actors";
        for (patterns, fits) in [
            (vec!["a".to_owned(); MOST_UNCUT_PATTERNS], true),
            (vec!["a".to_owned(); MOST_UNCUT_PATTERNS + 1], false),
            (vec!["a".repeat(MOST_UNCUT_BYTES - key.len())], true),
            (vec!["a".repeat(MOST_UNCUT_BYTES - key.len() + 1)], false),
        ] {
            let mut subscription = Subscription::new(&[(key, &patterns)], &[]);
            assert_eq!(subscription.keep_uncut(key, &patterns).is_ok(), fits);
            assert_eq!(subscription.uncut_list(key), patterns);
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
