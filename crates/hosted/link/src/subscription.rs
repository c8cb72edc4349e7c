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
    /// Lists that were cut above, but decide something that no agent can make up for afterwards.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    uncut: Lists,
    /// The keys of those that did not fit there either.
    #[serde(skip)]
    without_room: Vec<String>,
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
        let whole = Self { lists: widened.collect(), switches, ..Self::default() };
        if whole.is_within_limits() { whole } else { Self { lists: Lists::new(), ..whole } }
    }

    /// Has a list also arrive whole, for [`Self::uncut_list`], if there is room for that.
    pub fn with_uncut(self, key: &str, patterns: &[String]) -> Self {
        let patterns: Vec<_> = patterns.iter().filter(|it| !it.is_empty()).cloned().collect();
        if self.uncut_list(key) == patterns {
            return self;
        }
        let mut wider = self.clone();
        wider.uncut.insert(key.to_owned(), patterns);
        if wider.is_within_limits() {
            return wider;
        }
        Self { without_room: [self.without_room, vec![key.to_owned()]].concat(), ..self }
    }

    /// About the lists that are too large for any gateway.
    pub(crate) fn warning(&self) -> Option<String> {
        let remedy = format!(
            "keep them to {MOST_UNCUT_PATTERNS} patterns and {} KiB together, or use `mode: poll`",
            MOST_UNCUT_BYTES >> 10
        );
        cut(&self.without_room, &remedy)
    }

    /// About the lists that a gateway cuts if it does not know of `uncut`.
    pub(crate) fn warning_if_older(&self) -> Option<String> {
        cut(&Vec::from_iter(self.uncut.keys().cloned()), "ask its operator to update it")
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

fn cut(keys: &[String], remedy: &str) -> Option<String> {
    let keys = keys.join(" and ");
    (!keys.is_empty()).then(|| {
        format!("the gateway cannot take all of {keys}, so words that should be withheld may arrive; {remedy}")
    })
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
            let with_blank = [patterns.clone(), vec![String::new()]].concat();
            let filter = Subscription::new(&[(key, &with_blank)], &[]);
            let subscription = filter.clone().with_uncut(key, &with_blank);
            assert!(subscription.is_within_limits());
            assert_eq!(subscription.warning().is_none(), fits);
            let expected = if fits { patterns } else { filter.list(key).unwrap() };
            assert_eq!(subscription.uncut_list(key), expected);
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
