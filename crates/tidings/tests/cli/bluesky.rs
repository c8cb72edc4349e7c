//! From a fake Bluesky, through the daemon, to a poll.

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_fake_bluesky::{FakeBluesky, Service};
use tidings_testkit::{ManualClock, eventually};

use crate::support::{Home, each};

const ADA: &str = "did:plc:ada";

fn block(home: &Home, tool: &str, mut arguments: Value) -> Value {
    arguments["label"] = format!("@bluesky/{ADA}").into();
    home.json(&["tool", tool, &arguments.to_string()])
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_user_adds_it_and_keeps_notes_on_an_author() {
    let (sky, home) = (FakeBluesky::start(ManualClock::at(Timestamp::now())).await, Home::empty());
    let jetstream = sky.jetstream(1).await;
    let (endpoint, appview) = (jetstream.endpoint(1), sky.appview.url());
    let places = ["--jetstream-endpoint", &endpoint, "--appview-url", appview];
    home.json(
        &[&["add", "bluesky", "--keywords", "rust", "--batch-seconds", "0"], &places[..]].concat(),
    );
    let _server = home.serve();
    jetstream.heard().await;
    let poll_after = async |text: &str| {
        sky.post(ADA, "cake");
        sky.post(ADA, text);
        let page = home.json(&["poll", "bluesky", "--wait", "60"]);
        assert!(matches!(&each(&page["messages"], "/content")[..], [one] if one.ends_with(text)));
        each(&page["blocks"], "/content").concat().parse::<Value>().unwrap()
    };
    assert_eq!(poll_after("rust one").await, json!({"profile": "Handle: ada.test", "notes": ""}));

    for (section, status) in [("notes", "applied"), ("profile", "rejected")] {
        let edit = json!({"op": "append", "section": section, "content": "Likes cake"});
        assert_eq!(block(&home, "block", edit)["status"], status);
    }
    sky.set_profile(ADA, json!({"handle": "ada.example"}));
    for (service, text) in [(Service::Up, "rust two"), (Service::Failing(503), "rust three")] {
        sky.set_appview(service);
        let block = poll_after(text).await;
        assert_eq!(block["profile"], "Handle: ada.example");
        assert_eq!(block["notes"].as_str().unwrap().trim(), "Likes cake");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_a_kill_nor_a_pause_loses_or_repeats_a_post() {
    let sky = FakeBluesky::start(ManualClock::at(Timestamp::now())).await;
    let jetstream = sky.jetstream(1).await;
    let config = |seconds: u64| {
        let source = json!({
            "type": "bluesky", "keywords": "rust", "exclude_keywords": "spam", "batch_seconds": seconds,
            "target": "readers",
        });
        json!({
            "sources": {"sky": sky.settings(jetstream.endpoint(2), &source)},
            "groups": {"readers": {"members": ["ada", "bob"]}},
        })
    };
    let home = Home::with(&config(3600));
    let root = sky.post(ADA, "a question");
    let server = home.serve();
    jetstream.heard().await;
    let unflushed = sky.reply(ADA, &root, "rust in an open batch");
    jetstream.heard().await;
    drop(server);

    // The reply is heard again, and parked. Once the cursor has passed it, only the store has it.
    home.write("tidings.yaml", config(0).to_string());
    sky.set_appview(Service::Failing(503));
    let later = sky.post(ADA, "rust while it was down");
    let server = home.serve();
    let cursor = || home.json(&["cursor", "show", "sky"])["cursors"]["sky"].to_string();
    eventually(async || home.all("sky").len() == 1 && cursor().contains(r#"seq\":3"#)).await;
    home.json(&["pause", "sky"]);
    drop(server);

    sky.set_appview(Service::Up);
    let _server = home.serve();
    let paused = sky.post(ADA, "rust during the pause");
    home.json(&["resume", "sky"]);
    eventually(async || home.all("sky").len() >= 3).await;
    for member in ["ada", "bob"] {
        let mut ids = each(&home.json(&["poll", "--consumer", member])["messages"], "/id");
        ids.sort();
        assert_eq!(ids, [&*unflushed, &later, &paused]);
    }
}
