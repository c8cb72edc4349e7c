//! Payloads from the tests of Slack's own SDKs, and replies from its reference.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::{Value, json};
use tidings_fake_slack::{BOB, BOT_TOKEN, OPS};
use tidings_suite::{Inbox, stream_suite::hosting};
use tidings_testkit::{
    fake_http::{FakeHttp, Reply},
    specimen,
};

use crate::support::{Rig, build, over_http, usual};

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Each file of a folder, by its name without the ending.
fn files(folder: &Path) -> BTreeMap<String, Value> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().into(), read(&path))).collect()
}

#[tokio::test]
async fn blank_shapes_are_acknowledged_and_not_collected() {
    let Some(folder) = specimen("slack/shapes/events") else { return };
    let source = json!({"enabled": true, "allow_channels": "*"});
    let rig = Rig::new(json!({"allow_users": "*", "source": source})).await;
    let scene = async {
        for shape in files(&folder).into_values() {
            rig.slack.with(|world| world.emit(&shape["event"]));
            rig.slack.with(|world| world.send(shape, 0));
        }
        rig.settled().await
    };
    let contents = rig.connected(scene).await;
    assert_eq!((contents.records, contents.live), (vec![], vec![]));
    assert_eq!(rig.slack.with(|world| world.acknowledged), 44);
}

#[tokio::test]
async fn every_argument_sent_is_in_the_reference() {
    let Some(folder) = specimen("slack/methods") else { return };
    let rig = Rig::new(usual()).await;
    rig.slack.with(|world| world.page_size = 1);
    rig.start_and_stop().await;
    let thread = rig.slack.post(OPS, BOB, "one");
    rig.slack.reply(OPS, &thread, BOB, "two");
    rig.slack.post(OPS, BOB, "three");
    rig.catch_up().await;
    let requests = rig.slack.take_requests();
    for (method, reference) in files(&folder) {
        let calls = requests.iter().filter(|request| request.path.ends_with(&method));
        assert_ne!(calls.clone().count(), 0, "{method}");
        for form in calls.map(|request| request.form()) {
            let Value::Array(required) = &reference["args"]["required"] else { panic!("{method}") };
            assert!(
                required
                    .iter()
                    .all(|key| key == "token" || form.contains_key(key.as_str().unwrap()))
            );
            assert!(
                form.keys().all(|key| reference["args"]["properties"].get(key).is_some()),
                "{form:?}"
            );
        }
    }
}

#[tokio::test]
async fn the_references_replies_are_understood() {
    let Some(folder) = specimen("slack/methods") else { return };
    let methods = files(&folder);
    let example =
        move |method: &str, name: &str| methods[method]["examples"][name]["example"].clone();
    let slack = FakeHttp::start(move |request| {
        let body = match &request.path[1..] {
            "auth.test" => example("auth.test", "success_with_bot_token"),
            "users.conversations" => {
                json!({"ok": true, "channels": [example("conversations.info", "success")["channel"]]})
            }
            _ if request.form().contains_key("cursor") => json!({"ok": true, "messages": []}),
            method => example(method, "success"),
        };
        Reply::json(200, &body).into()
    })
    .await;
    let source = json!({"enabled": true, "allow_channels": "general"});
    let settings =
        over_http(json!({"api_url": slack.url(), "bot_token": BOT_TOKEN, "source": source}));
    let stream = build(settings, tidings_testkit::ManualClock::new()).unwrap().stream.unwrap();
    let inbox = Inbox::default();
    inbox.set_cursor(Some("1500000000.000000"));
    hosting(&*stream, &inbox, inbox.until(|contents| contents.records.len() == 2)).await;
    assert!(inbox.contents().records[0].summary.starts_with("[general] spengler: I find you"));
}
