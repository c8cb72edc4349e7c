//! Against a capture of Jetstream, a real AppView's replies, and the protocol's own descriptions.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};
use tidings_fake_bluesky::{FakeBluesky, v2_frame};
use tidings_io::{
    http::{Client, Limits, Request},
    tls::Trust,
};
use tidings_testkit::{
    ManualClock,
    fake_http::{FakeHttp, Reply},
    specimen,
};

use crate::support::{Rig, build, quoting};

const CAPTURE: &str = "bluesky/jetstream_v1_sample.jsonl";
const THREADS: [&str; 5] = [
    "thread_from_root",
    "thread_from_leaf_agent_is_ancestor",
    "thread_from_leaf_agent_on_other_branch",
    "thread_parent_deleted",
    "thread_anchor_deleted",
];

fn read(folder: &Path, name: &str) -> Value {
    fs::read_to_string(folder.join(format!("{name}.json"))).unwrap().parse().unwrap()
}

#[tokio::test]
async fn the_capture_gives_its_posts_on_both_versions() {
    let Some(capture) = specimen(CAPTURE) else { return };
    let cases =
        [(json!({}), 17), (json!({"languages": "en"}), 10), (json!({"keywords": "Fpivyzt"}), 1)];
    for version in [1, 2] {
        for (settings, expected) in cases.clone() {
            let clock = ManualClock::at("2026-07-04T06:37:46Z".parse().unwrap());
            let rig = Rig::at(clock, version, settings).await;
            rig.hear(|sky| sky.replay(&capture)).await;
            assert_eq!(rig.delivered().len(), expected);
            let linked = rig
                .record_of(&rig.delivered().into_iter().find(|uri| uri.ends_with("fiw6")).unwrap());
            assert_eq!(linked.metadata["links"], json!(["https://example.com/link/1"]));
        }
    }
}

#[test]
fn the_fakes_v2_frames_have_the_fields_of_the_lexicon() {
    let Some(capture) = specimen(CAPTURE) else { return };
    let lexicon =
        read(&capture.with_file_name("lexicons/network/bsky/jetstream"), "subscribeEvents");
    for line in fs::read_to_string(&capture).unwrap().lines() {
        let mut payload = v2_frame(&line.parse().unwrap(), 1)["payload"].take();
        let kind = payload.as_object_mut().unwrap().remove("$type").unwrap();
        let (id, kind) = kind.as_str().unwrap().split_once('#').unwrap();
        let (shape, has) =
            (&lexicon["defs"][kind], |map: &Value, key: &str| map.get(key).is_some());
        assert_eq!(lexicon["id"], id);
        assert!(
            shape["required"]
                .as_array()
                .unwrap()
                .iter()
                .all(|key| has(&payload, key.as_str().unwrap()))
        );
        assert!(payload.as_object().unwrap().keys().all(|key| has(&shape["properties"], key)));
    }
}

/// Gives the fake every post of a recorded thread.
fn index(sky: &FakeBluesky, node: &Value) {
    if let Some(post) = node.get("post") {
        sky.index(post["uri"].as_str().unwrap(), post["record"].clone());
    }
    let replies = node["replies"].as_array().into_iter().flatten();
    replies.chain(node.get("parent")).for_each(|next| index(sky, next));
}

fn outline(node: &Value) -> Value {
    let replies = node["replies"].as_array().map(|replies| {
        replies.iter().map(|reply| outline(reply).to_string()).collect::<BTreeSet<_>>()
    });
    json!([
        node["$type"],
        node["uri"],
        node["post"]["uri"],
        node.get("parent").map(outline),
        replies
    ])
}

#[tokio::test]
async fn the_fake_appview_draws_threads_as_the_real_one_does() {
    let Some(folder) = specimen("bluesky/appview") else { return };
    let sky = FakeBluesky::start(ManualClock::new()).await;
    let limits = Limits { deadline: std::time::Duration::from_mins(1), reply_bytes: 1 << 20 };
    let client = Client::new(Trust::default(), limits);
    for recorded in THREADS.map(|name| read(&folder, name)) {
        index(&sky, &recorded["body"]["thread"]);
        let url = format!("{}{}", sky.appview.url(), recorded["request"].as_str().unwrap());
        let reply = client.send(Request::get(url.parse().unwrap())).await.unwrap();
        let body: Value = reply.text().parse().unwrap();
        assert_eq!(recorded["status"], reply.status);
        assert_eq!(body["error"], recorded["body"]["error"]);
        assert_eq!(outline(&body["thread"]), outline(&recorded["body"]["thread"]));
    }
}

#[tokio::test]
async fn a_real_appviews_replies_become_context() {
    let Some(folder) = specimen("bluesky/appview") else { return };
    let dan = read(&folder, "accounts")["dan"].take();
    let posts = read(&folder, "posts_five_asked_one_deleted")["body"].take();
    let quoted = posts["posts"][3]["uri"].as_str().unwrap().to_owned();
    let rich = "  héllo 👩\u{200D}👩\u{200D}👧 日本語 @agent.test see https://example.com/a/long/path #adhd\n";
    for (name, excluded, expected) in [
        ("thread_from_leaf_agent_is_ancestor", json!([]), Some(rich)),
        ("thread_parent_deleted", json!([]), Some("  child of a deleted post\n")),
        ("thread_parent_blocked", json!([]), Some("  bob replies, then dan blocks bob\n")),
        ("thread_parent_blocked", dan, None),
    ] {
        let (thread, posts) = (read(&folder, name)["body"].take(), posts.clone());
        let parent = thread["thread"]["post"].clone();
        let appview = FakeHttp::start(move |request| match request.path.rsplit('.').next() {
            Some("getPostThread") => Reply::json(200, &thread).into(),
            Some("getPosts") => Reply::json(200, &posts).into(),
            _ => Reply::json(200, &json!({"profiles": []})).into(),
        })
        .await;
        let rig = Rig::with(json!({"appview_url": appview.url(), "exclude_dids": excluded})).await;
        let uri = parent["uri"].as_str().unwrap();
        rig.sky.index(uri, parent["record"].clone());
        rig.hear(|sky| sky.reply("did:plc:new", uri, quoting(&quoted, "new"))).await;
        let content = rig.records().pop().map(|record| record.content);
        assert_eq!((content.is_some(), rig.parked()), (expected.is_some(), 0), "{name}");
        if let Some((content, expected)) = content.zip(expected) {
            let card = "[link: https://example.com/article | An article | Card text only]";
            assert!(content.contains(expected) && content.ends_with(card), "{content}");
        }
    }
}

#[test]
fn dids_are_told_as_the_protocol_tells_them() {
    let Some(folder) = specimen("bluesky/syntax") else { return };
    for (file, is_valid) in [("did_syntax_valid.txt", true), ("did_syntax_invalid.txt", false)] {
        let lines = fs::read_to_string(folder.join(file)).unwrap();
        for did in lines.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            assert_eq!(build(json!({"dids": did}), ManualClock::new()).is_ok(), is_valid, "{did}");
        }
    }
}
