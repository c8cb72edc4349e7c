//! What an agent asks a gateway to collect.
//!
//! Lists travel whole. The agent's own guardrail runs afterwards, so past the limits a subscription
//! lets through too much, but never too little: an allow list that is absent stops nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Of all the lists together.
const MOST_PATTERNS: usize = 20_000;
const MOST_BYTES: usize = 512 << 10;

/// Its keys are those of the source type. The gateway reads only the ones that choose records.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    lists: BTreeMap<String, Vec<String>>,
    switches: BTreeMap<String, bool>,
    /// The keys of the lists that did not fit.
    #[serde(skip)]
    without_room: Vec<String>,
}

impl Subscription {
    /// Each list comes with its key, which starts with `allow` or `deny`. Those that come first get
    /// the room first. Of one that does not fit, only a deny list keeps its start.
    pub fn new(lists: &[(&str, &[String])], switches: &[(&str, bool)]) -> Self {
        let switches = switches.iter().map(|&(key, is_on)| (key.to_owned(), is_on)).collect();
        let mut subscription = Self { switches, ..Self::default() };
        for &(key, patterns) in lists {
            let patterns = patterns.iter().filter(|pattern| !pattern.is_empty());
            let (count, mut bytes) = subscription.size();
            let fitting = patterns.clone().take(MOST_PATTERNS - count).take_while(|pattern| {
                bytes += pattern.len();
                bytes <= MOST_BYTES
            });
            let fitting: Vec<String> = fitting.cloned().collect();
            let is_whole = fitting.len() == patterns.count();
            if !is_whole {
                subscription.without_room.push(key.to_owned());
            }
            if is_whole || key.starts_with("deny") {
                subscription.lists.insert(key.to_owned(), fitting);
            }
        }
        subscription
    }

    /// About the lists that did not fit.
    pub(crate) fn warning(&self) -> Option<String> {
        let (keys, size) = (self.without_room.join(" and "), MOST_BYTES >> 10);
        (!keys.is_empty()).then(|| {
            format!(
                "the gateway cannot take all of {keys}, so words that should be withheld may arrive; \
                keep the lists to {MOST_PATTERNS} patterns and {size} KiB together, or use `mode: poll`"
            )
        })
    }

    pub fn is_within_limits(&self) -> bool {
        let (count, bytes) = self.size();
        count <= MOST_PATTERNS && bytes <= MOST_BYTES
    }

    /// `None` if it was left out.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        self.lists.get(key).cloned()
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.switches.get(key) == Some(&true)
    }

    /// How many patterns there are, and their bytes.
    fn size(&self) -> (usize, usize) {
        let patterns = self.lists.values().flatten();
        (patterns.clone().count(), patterns.map(String::len).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_arrives_whole_up_to_the_limits_and_past_them_goes_wider() {
        let with = |odd: String| vec!["a".to_owned(), odd];
        for (patterns, allowed, denied) in [
            (vec!["a".to_owned(); MOST_PATTERNS], Some(MOST_PATTERNS), MOST_PATTERNS),
            (vec!["a".to_owned(); MOST_PATTERNS + 1], None, MOST_PATTERNS),
            (with("a".repeat(MOST_BYTES - 1)), Some(2), 2),
            (with("a".repeat(MOST_BYTES)), None, 1),
            (with("a\tb".into()), Some(2), 2),
            (with(String::new()), Some(1), 1),
        ] {
            for (key, expected) in [("allow_repos", allowed), ("deny_repos", Some(denied))] {
                let subscription = Subscription::new(&[(key, &patterns)], &[]);
                assert_eq!(subscription.list(key).map(|list| list.len()), expected);
                assert_eq!(subscription.warning().is_none(), allowed.is_some());
                assert!(subscription.is_within_limits());
            }
        }
    }

    #[test]
    fn the_first_lists_get_the_room_and_the_switches_always_arrive() {
        let long = vec!["a".to_owned(); MOST_PATTERNS];
        let lists: [(&str, &[String]); 2] = [("deny_actors", &long), ("allow_repos", &long[..1])];
        let subscription = Subscription::new(&lists, &[("pr_watch", true)]);
        assert_eq!(subscription.list("allow_repos"), None);
        assert_eq!(subscription.list("deny_actors"), Some(long));
        assert!(subscription.is_on("pr_watch"));
    }
}
