use std::sync::Arc;

use serde_json::{Value, json};
use tidings_engine::SystemClock;
use tidings_fake_slack::{ADA, BOB, DM, FakeSlack, OPS};
use tidings_testkit::{eventually, volume};

use super::{Gateway, endings, is};
use crate::support::Home;

const OBSERVED: &str = "slack:observed";

async fn start(mut section: Value) -> (FakeSlack, Gateway) {
    let slack = FakeSlack::start(Arc::new(SystemClock)).await;
    section["agents"] = json!({"ada": {"slack": slack.settings(json!({}))}});
    (slack, Gateway::start(json!({"gateway": section})))
}

fn source(gateway: &Gateway) -> Value {
    gateway.hosted(
        "ada",
        "slack",
        json!({"allow_users": ADA, "source": {"enabled": true, "allow_channels": OPS}}),
    )
}

async fn listens(slack: &FakeSlack) {
    eventually(async || slack.with(|world| world.greeted > 0)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_hears_and_answers_through_the_gateway_and_leaves_without_github() {
    let (slack, gateway) = start(json!({})).await;
    let mut config = json!({
        "sources": {"slack": source(&gateway), "github": gateway.hosted("ada", "github", json!({}))},
        "jobs": [{"id": "bot", "reply": true, "run": ["echo", "an answer"], "run_if": [{"type": "messages", "sources": "slack:live"}]}],
    });
    let ada = Home::with(&config);
    let running = ada.serve();
    listens(&slack).await;
    slack.post(DM, BOB, "a stranger");
    slack.post(OPS, BOB, "chatter");
    slack.post(DM, ADA, "a question");
    assert_eq!(endings(&ada, "slack:live", 1).await, ["a question"]);
    assert_eq!(endings(&ada, OBSERVED, 1).await, ["chatter"]);
    eventually(async || slack.with(|world| world.calls_of("chat.postMessage") == 1)).await;

    config["sources"]["slack"]["enabled"] = false.into();
    config["jobs"] = json!([]);
    ada.write("tidings.yaml", config.to_string());
    running.api.post("/api/reload", json!({})).await;
    eventually(async || slack.with(|world| world.open_sockets() == 0)).await;
    is(&running, "github", "no_credential").await;

    config["sources"]["slack"] = gateway.hosted("ada", "slack", json!({"allow_users": "@ada"}));
    assert!(Home::with(&config).run(&["sources"]).stderr.contains("write the id"));
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_either_side_loses_and_repeats_nothing() {
    const ROUNDS: usize = 8;
    let each = volume(60);
    let (slack, mut gateway) = start(json!({})).await;
    let ada = Home::with(&json!({"sources": {"slack": source(&gateway)}}));
    let mut running = ada.serve();
    listens(&slack).await;
    let mut random = fastrand::Rng::with_seed(11);
    let mut greeted = 0;
    for round in 0..ROUNDS {
        for number in round * each..(round + 1) * each {
            slack.post(OPS, BOB, &format!("{number:03}"));
        }
        let some = round * each + random.usize(..each / 2);
        eventually(async || {
            // Once for each socket: a retry voids the acknowledgements that are on their way.
            slack.with(|world| {
                if std::mem::replace(&mut greeted, world.greeted) < world.greeted {
                    world.retry();
                }
            });
            running.api.get("/api/sources/overview").await["total_messages"].as_u64()
                >= Some(some as u64)
        })
        .await;
        if round % 2 == 0 {
            drop(running);
            running = ada.serve();
        } else {
            gateway.restart();
        }
    }
    let mut arrived = endings(&ada, OBSERVED, ROUNDS * each).await;
    arrived.sort();
    assert_eq!(
        arrived,
        (0..ROUNDS * each).map(|number| format!("{number:03}")).collect::<Vec<_>>()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn past_the_cap_the_oldest_go_and_the_agent_is_told() {
    let (slack, gateway) = start(json!({"max_stored_messages": 10})).await;
    let ada = Home::with(&json!({"sources": {"slack": source(&gateway)}}));
    let running = ada.serve();
    listens(&slack).await;
    drop(running);
    for number in 0..30 {
        slack.post(OPS, BOB, &number.to_string());
    }
    eventually(async || slack.with(|world| world.unacknowledged.is_empty())).await;

    let _running = ada.serve();
    eventually(async || ada.run(&["read", "tidings"]).stdout.contains("The gateway lost")).await;
    let arrived = endings(&ada, OBSERVED, 1).await;
    assert!(arrived.len() <= 10 && arrived.contains(&"29".into()), "{arrived:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_gateway_goes_on_from_the_agents_cursor() {
    let (slack, old) = start(json!({})).await;
    let ada = Home::with(&json!({"sources": {"slack": source(&old)}}));
    let running = ada.serve();
    listens(&slack).await;
    slack.post(OPS, BOB, "before");
    assert_eq!(endings(&ada, OBSERVED, 1).await, ["before"]);
    let config = old.config.clone();
    drop((running, old));

    // No event tells of it, so only history has it.
    slack.with(|world| world.write(OPS, json!({"user": BOB, "text": "between"})));
    let new = Gateway::start(config);
    ada.write("tidings.yaml", json!({"sources": {"slack": source(&new)}}).to_string());
    let _running = ada.serve();
    assert_eq!(endings(&ada, OBSERVED, 2).await, ["before", "between"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denied_address_denies_where_slack_withholds_addresses() {
    let (slack, gateway) = start(json!({})).await;
    slack.with(|world| world.members.get_mut(BOB).unwrap()["profile"]["email"].take());
    let mut source = source(&gateway);
    source["source"]["deny_senders"] = "bob@example.net".into();
    let ada = Home::with(&json!({"sources": {"slack": source}}));
    let _running = ada.serve();
    listens(&slack).await;
    slack.post(OPS, BOB, "denied");
    slack.post(DM, ADA, "after it");
    assert_eq!(endings(&ada, "slack:live", 1).await, ["after it"]);
    assert!(ada.all(OBSERVED).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_that_history_brings_again_waits_only_once() {
    let (slack, mut gateway) = start(json!({})).await;
    let ada = Home::with(&json!({"sources": {"slack": source(&gateway)}}));
    let running = ada.serve();
    listens(&slack).await;
    drop(running);
    slack.post(OPS, BOB, "heard");
    gateway.has("ada on slack", "subscribed, with 1 record").await;

    gateway.kill();
    slack.post(OPS, BOB, "missed");
    gateway.restart();
    gateway.has("ada on slack", "subscribed, with 2 records").await;
    let _running = ada.serve();
    assert_eq!(endings(&ada, OBSERVED, 2).await, ["heard", "missed"]);
}
