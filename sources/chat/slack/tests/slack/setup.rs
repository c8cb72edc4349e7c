use serde_json::json;
use tidings_core::SourceError;
use tidings_fake_slack::{ADA, APP_TOKEN, BOT_TOKEN, DM, OPS};
use tidings_testkit::ManualClock;

use crate::support::{Rig, build, usual};

const MANIFEST: &str = include_str!("../../manifest.yaml");

fn scopes_of_the_manifest() -> Vec<&'static str> {
    let items = MANIFEST.lines().filter_map(|line| line.trim().strip_prefix("- "));
    items.filter(|item| item.contains(':')).collect()
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    for (mut settings, key) in [
        (json!({"bot_token": BOT_TOKEN}), "app_token"),
        (json!({"bot_token": BOT_TOKEN, "signing_secret": " "}), "app_token"),
        (json!({"bot_token": APP_TOKEN, "app_token": BOT_TOKEN}), "bot_token"),
        (json!({"bot_token": BOT_TOKEN, "app_token": BOT_TOKEN}), "app_token"),
        (
            json!({"bot_token": BOT_TOKEN, "app_token": APP_TOKEN, "signing_secret": "s"}),
            "signing_secret",
        ),
        (json!({"bot_token": BOT_TOKEN, "app_token": APP_TOKEN, "api_url": "slack"}), "api_url"),
    ] {
        settings.as_object_mut().unwrap().entry("api_url").or_insert("http://127.0.0.1".into());
        assert_eq!(build(settings, ManualClock::new()).err().unwrap().key, key);
    }
}

#[tokio::test]
async fn a_refused_token_is_named_and_not_shown() {
    for (key, token) in [("bot_token", "xoxb-stale"), ("app_token", "xapp-stale")] {
        let rig = Rig::new(json!({key: token})).await;
        let checked = rig.adapter.stream.as_ref().unwrap().check().await.unwrap_err();
        for failure in [checked, rig.failure().await] {
            let text = failure.to_string();
            assert!(matches!(failure, SourceError::Fix { .. }), "{text}");
            assert!(text.contains(key) && !text.contains(token), "{text}");
        }
    }
}

#[tokio::test]
async fn a_check_warns_of_a_missing_scope_or_invitation_and_opens_no_socket() {
    let mut settings = usual();
    settings["bot_token"] = format!(" {BOT_TOKEN}\r\n").into();
    let rig = Rig::new(settings).await;
    let warnings = async || rig.adapter.stream.as_ref().unwrap().check().await.unwrap().join("; ");
    rig.slack.with(|world| world.scopes = Some(scopes_of_the_manifest()));
    assert_eq!(warnings().await, "");
    rig.slack.with(|world| world.conversations.remove(OPS));
    assert!(warnings().await.contains("/invite"));
    rig.slack.with(|world| world.scopes.as_mut().unwrap().retain(|scope| *scope != "chat:write"));
    assert!(warnings().await.contains("lacks chat:write"));
    assert_eq!(rig.slack.with(|world| world.greeted), 0);
}

#[tokio::test]
async fn the_manifests_scopes_are_enough_to_catch_up_and_answer() {
    let rig = Rig::new(json!({"allow_users": "ada"})).await;
    rig.slack.with(|world| world.scopes = Some(scopes_of_the_manifest()));
    rig.start_and_stop().await;
    rig.slack.post(DM, ADA, "hi");
    let contents = rig.catch_up().await;
    assert_eq!((contents.live.len(), contents.gaps), (1, vec![]));
    rig.adapter.chat.unwrap().voice.say(DM, "hello").await.unwrap();
}

#[tokio::test]
async fn a_check_names_each_listed_channel_that_the_bot_is_not_in() {
    let source = json!({"enabled": true, "allow_channels": ["#ops", "#alerts", "C0GONE"]});
    let rig = Rig::new(json!({"source": source})).await;
    let warnings = rig.adapter.stream.as_ref().unwrap().check().await.unwrap();
    assert!(warnings[0].starts_with("the bot is not in #alerts, C0GONE,"), "{warnings:?}");
}
