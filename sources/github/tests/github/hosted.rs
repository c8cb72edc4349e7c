//! What an agent publishes to a gateway.

use serde_json::{Value, json};
use tidings_core::{Adapter, Record, guardrail::first_drop};
use tidings_github::{GithubConfig, GithubCredential};
use tidings_testkit::ManualClock;

use crate::support::{build, setup};

const KEYS: [&str; 7] = [
    "allow_repos",
    "deny_repos",
    "allow_actors",
    "deny_actors",
    "allow_reasons",
    "deny_reasons",
    "deny_ci_branches",
];

#[test]
fn the_published_filter_never_drops_what_the_local_one_keeps() {
    let mut random = fastrand::Rng::with_seed(7);
    let long = "c".repeat(257);
    let values = ["a", "b", "A/b", "a\tb", &long];
    let patterns = [&values[..], &["*", "a*", "?", "[!a]*", ""]].concat();
    let (mut kept, mut dropped_there, mut left_to_the_agent) = (0, 0, 0);
    for _ in 0..150 {
        let mut settings =
            json!({"mode": "hosted", "gateway": {"url": "http://127.0.0.1:1", "token": "t"}});
        for _ in 0..random.usize(1..4) {
            let padding = if random.u8(..15) == 0 { random.usize(254..258) } else { 0 };
            let picked = (0..random.usize(1..4))
                .map(|_| patterns[random.usize(..patterns.len())].to_owned());
            let list: Value =
                (0..padding).map(|number| format!("x{number}")).chain(picked).collect();
            settings[KEYS[random.usize(..KEYS.len())]] = list;
        }
        let published =
            serde_json::from_value::<GithubConfig>(settings.clone()).unwrap().subscription();
        assert!(published.is_within_limits());
        let credential: GithubCredential = serde_json::from_value(json!({"token": "t"})).unwrap();
        let gateway = credential.build(&published, &setup("github", ManualClock::new())).unwrap();
        let agent = build::<GithubConfig>(settings.clone(), ManualClock::new()).unwrap();

        for _ in 0..40 {
            let record_type =
                ["github_notification", "github_pr_activity"][random.usize(..2)].into();
            let mut value = || values[random.usize(..values.len())];
            let metadata = json!({"repo_name": value(), "actors": [value(), value()], "reason": value(), "ci_branch": value()});
            let record = Record {
                record_type,
                metadata: metadata.as_object().unwrap().clone(),
                ..Record::default()
            };
            let keeps = |adapter: &Adapter| first_drop(&adapter.rules, "github", &record).is_none();
            match (keeps(&gateway), keeps(&agent)) {
                (false, true) => panic!("the gateway drops {metadata} under {settings}"),
                (true, true) => kept += 1,
                (false, false) => dropped_there += 1,
                (true, false) => left_to_the_agent += 1,
            }
        }
    }
    assert!([kept, dropped_there, left_to_the_agent].iter().all(|&cases| cases > 100));
}
