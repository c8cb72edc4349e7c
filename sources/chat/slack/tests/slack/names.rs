use std::time::Duration;

use serde_json::{Value, json};
use tidings_core::{Refusal, SourceError};
use tidings_fake_slack::{ADA, BOB, DM, Fault, OPS, RANDOM, TEAM};

use crate::support::{Rig, over_http, texts, usual};

fn denying_bob() -> Value {
    json!({"source": {"enabled": true, "allow_channels": OPS, "deny_senders": "bob"}})
}

#[tokio::test]
async fn a_name_is_asked_for_once_in_ten_minutes_and_never_for_a_refused_channel() {
    let rig = Rig::new(over_http(denying_bob())).await;
    let calls =
        || rig.slack.with(|it| (it.calls_of("conversations.info"), it.calls_of("users.info")));
    rig.slack.post(RANDOM, BOB, "elsewhere");
    rig.settled().await;
    assert_eq!(calls(), (0, 0));

    rig.slack.post(OPS, ADA, "one");
    rig.slack.post(OPS, ADA, "two");
    rig.settled().await;
    assert_eq!(calls(), (1, 1));

    rig.slack
        .with(|world| world.members.get_mut(ADA).unwrap()["profile"]["real_name"] = "bob".into());
    rig.clock.advance(Duration::from_mins(10));
    rig.slack.post(OPS, ADA, "renamed");
    assert_eq!(texts(&rig.settled().await.records), ["one", "two"]);
}

#[tokio::test]
async fn nobody_gets_in_by_choosing_a_name_or_from_another_organisation() {
    let rig = Rig::new(over_http(json!({"allow_users": ["ada", "*@example.net", ADA]}))).await;
    for (id, team, handle, profile) in [
        ("U0CHOSEN", TEAM, "eve", json!({"display_name": "ada", "real_name": "ada@example.net"})),
        ("U0HANDLE", TEAM, "u0ada", json!({})),
        ("U0OUTSIDE", "T0AWAY", "ada", json!({"email": "ada@example.net"})),
        ("U0COLLEAGUE", TEAM, "cy", json!({"email": "cy@example.net"})),
    ] {
        let member = json!({"id": id, "team_id": team, "name": handle, "profile": profile});
        rig.slack.with(|world| world.members.insert(id.into(), member));
        rig.slack.post(DM, id, id);
    }
    assert_eq!(texts(&rig.settled().await.live), ["U0COLLEAGUE"]);
}

#[tokio::test]
async fn an_id_stands_in_for_a_title_that_does_not_come() {
    let rig = Rig::new(over_http(usual())).await;
    rig.slack.with(|world| world.faults.insert("users.info", Fault::Stall));
    rig.slack.post(OPS, BOB, "ask <@U0ADA> in <#C0RANDOM|>");
    assert_eq!(rig.settled().await.records[0].summary, "[ops] U0BOB: ask @U0ADA in #random");
}

#[tokio::test]
async fn a_message_whose_rule_lacks_a_name_is_neither_stored_nor_acknowledged() {
    let mut settings = denying_bob();
    settings["allow_users"] = BOB.into();
    let rig = Rig::new(settings).await;
    let scene = async {
        rig.slack.with(|world| world.faults.insert("users.info", Fault::Stall));
        rig.slack.post(OPS, ADA, "waits");
        rig.slack.post(DM, BOB, "needs no name");
        rig.slack.until(|world| world.acknowledged == 1).await;
    };
    rig.connected(scene).await;
    let contents = rig.inbox.contents();
    assert_eq!((texts(&contents.records), texts(&contents.live)), (vec![], vec!["needs no name"]));
    assert_eq!(rig.slack.with(|world| (world.unacknowledged.len(), world.greeted)), (1, 1));
}

#[tokio::test]
async fn the_retry_or_the_catch_up_brings_such_a_message_back() {
    let rig = Rig::new(denying_bob()).await;
    let missed = async |user, text| {
        let before = rig.slack.with(|world| {
            world.faults.insert("users.info", Fault::Refuse("internal_error"));
            world.acknowledged
        });
        rig.slack.post(OPS, user, text);
        rig.slack.post(RANDOM, user, "shows that the one before was seen");
        rig.slack.until(|world| world.acknowledged > before).await;
        rig.slack.with(|world| world.faults.clear());
    };
    let scene = async {
        missed(ADA, "by retry").await;
        assert_eq!(rig.inbox.contents().records, []);
        rig.slack.with(|world| world.retry());
        assert_eq!(texts(&rig.settled().await.records), ["by retry"]);

        rig.slack.with(|it| it.members.insert("U0CY".into(), json!({"name": "cy"})));
        missed("U0CY", "by history").await;
        rig.passing_time(Duration::from_secs(1), |contents| contents.records.len() == 2).await;
    };
    rig.connected(scene).await;
}

#[tokio::test]
async fn a_throttled_lookup_is_not_repeated_until_slack_allows() {
    let rig = Rig::new(over_http(denying_bob())).await;
    rig.slack.with(|world| world.faults.insert("users.info", Fault::Throttle(30)));
    let event = rig.slack.with(|world| world.write(OPS, json!({"user": ADA, "text": "hi"})));
    let body = json!({"type": "event_callback", "event": event}).to_string();
    for _ in 0..2 {
        assert!(matches!(rig.receive(&body).await, Err(Refusal::Later(SourceError::Wait { .. }))));
        rig.slack.with(|world| world.faults.clear());
    }
    rig.clock.advance(Duration::from_secs(30));
    rig.receive(&body).await.unwrap();
    assert_eq!(texts(&rig.inbox.contents().records), ["hi"]);
}

#[tokio::test]
async fn a_rule_that_lacks_its_scope_fails_the_source() {
    let rig = Rig::new(denying_bob()).await;
    rig.start_and_stop().await;
    rig.slack.with(|world| world.faults.insert("users.info", Fault::Refuse("missing_scope")));
    rig.slack.post(OPS, ADA, "hi");
    let failure = rig.failure().await.to_string();
    assert!(failure.contains("users.info: missing_scope; give the app"), "{failure}");
}

#[tokio::test]
async fn an_address_that_the_app_may_not_read_denies_and_a_check_says_why() {
    let mut settings = denying_bob();
    settings["source"]["deny_senders"] = "bob@example.net".into();
    let rig = Rig::new(over_http(settings)).await;
    rig.slack.post(OPS, ADA, "known to be someone else");
    rig.settled().await;
    rig.slack.with(|world| world.scopes = Some(vec!["channels:read", "users:read"]));
    rig.slack.post(OPS, BOB, "denied");
    assert_eq!(texts(&rig.settled().await.records), ["known to be someone else"]);
    let warnings = rig.adapter.stream.unwrap().check().await.unwrap();
    assert!(warnings[0].contains("users:read.email"), "{warnings:?}");
}
