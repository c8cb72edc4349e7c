//! What an agent publishes to a gateway.

use std::sync::Arc;

use serde_json::{Value, json};
use tidings_core::{Adapter, Clock, Record, guardrail::first_drop};
use tidings_fake_github::TOKEN;
use tidings_github::{GithubConfig, GithubCredential};
use tidings_testkit::ManualClock;

use crate::support::{Rig, build, setup};

const KEYS: [&str; 7] = [
    "allow_repos",
    "deny_repos",
    "allow_actors",
    "deny_actors",
    "allow_reasons",
    "deny_reasons",
    "deny_ci_branches",
];

/// The source that a gateway builds from what an agent with these settings sends it.
fn at_the_gateway(settings: &Value, credential: Value, clock: Arc<dyn Clock>) -> Adapter {
    let config: GithubConfig = serde_json::from_value(settings.clone()).unwrap();
    let sent = json!(config.subscription());
    let credential: GithubCredential = serde_json::from_value(credential).unwrap();
    credential.build(&serde_json::from_value(sent).unwrap(), &setup("github", clock)).unwrap()
}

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
            // Around the most that a subscription holds.
            let padding =
                (random.u8(..10) == 0).then(|| "x".repeat((512 << 10) - random.usize(..3)));
            let picked = (0..random.usize(1..4))
                .map(|_| patterns[random.usize(..patterns.len())].to_owned());
            let list: Value = padding.into_iter().chain(picked).collect();
            settings[KEYS[random.usize(..KEYS.len())]] = list;
        }
        let gateway = at_the_gateway(&settings, json!({"token": "t"}), ManualClock::new());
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

/// The lists of actors also shape a record, so this one goes all the way from GitHub.
#[tokio::test]
async fn an_agent_ends_up_with_the_very_records_that_it_would_have_collected() {
    let mut random = fastrand::Rng::with_seed(3);
    let logins = ["carol", "dave", "erin", "spam-bot"];
    let (mut withheld, mut dropped) = (0, 0);
    for _ in 0..12 {
        let mut settings = json!({});
        for (key, odds) in [("allow_actors", 2), ("deny_actors", 3)] {
            let padding = (0..[0, 256][random.usize(..2)]).map(|number| format!("x{number}"));
            let picked = logins.into_iter().filter(|_| random.u8(..odds) == 0).map(String::from);
            settings[key] = padding.chain(picked).collect();
        }
        let mut agent = Rig::with(settings.clone()).await;
        for _ in 0..8 {
            let mut login = || logins[random.usize(..logins.len())];
            let issue = agent.raise(login(), "a description", "mention");
            agent.reply(issue, login(), "a comment", "comment");
            agent.reply(issue, login(), "another", "comment");
        }
        let credential = json!({"token": TOKEN, "api_url": agent.github.api_url()});
        let gateway = at_the_gateway(&settings, credential, agent.github.clock.clone());

        let mut records = gateway.pull.unwrap().fetch(None, 30).await.unwrap().records;
        let fetched = records.len();
        records.retain(|record| first_drop(&gateway.rules, "github", record).is_none());
        assert_eq!(records, agent.sync().await.unwrap());
        dropped += fetched - records.len();
        withheld += records.iter().filter(|it| it.metadata.contains_key("withheld")).count();
    }
    assert!(withheld > 5 && dropped > 5, "{withheld}, {dropped}");
}
