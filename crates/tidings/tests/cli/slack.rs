//! The real daemon against a fake Slack.

use std::{collections::BTreeSet, fs, sync::Arc};

use reqwest::Method;
use serde_json::{Value, json};
use tidings_engine::SystemClock;
use tidings_fake_slack::{
    ADA, APP_TOKEN, BOB, BOT_ID, BOT_TOKEN, DM, FakeSlack, Fault, OPS, SIGNING_SECRET,
};
use tidings_testkit::{eventually, specimen};

use crate::support::{Api, Home, each, python};

const OBSERVED: &str = "slack:observed";
const HISTORY: &str = "conversations.history";

/// Collects `ops`, unless the settings say otherwise.
async fn start(mut settings: Value) -> (FakeSlack, Home) {
    let slack = FakeSlack::start(Arc::new(SystemClock)).await;
    settings["type"] = "slack".into();
    settings["source"]["enabled"] = true.into();
    settings["source"].as_object_mut().unwrap().entry("allow_channels").or_insert("#ops".into());
    let home = Home::with(&json!({"sources": {"slack": slack.settings(settings)}}));
    (slack, home)
}

fn texts(home: &Home, source: &str) -> Vec<String> {
    each(&home.all(source).into(), "/content")
}

async fn settled(slack: &FakeSlack) {
    eventually(async || slack.with(|world| world.unacknowledged.is_empty())).await;
}

async fn greeted(slack: &FakeSlack, times: usize) {
    eventually(async || slack.with(|world| world.greeted >= times)).await;
}

async fn stored(api: &Api) -> Value {
    api.get("/api/sources/overview").await["sources"][OBSERVED]["message_count"].take()
}

async fn post_signed(slack: &FakeSlack, api: &Api, body: &Value) -> (u16, String) {
    let posted = slack.signed(&body.to_string());
    let request = api.with_token(&"none".into()).request(Method::POST, "/hooks/slack");
    let request = posted.headers.iter().fold(request, |it, (name, value)| it.header(name, value));
    let reply = request.body(posted.body).send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_user_finds_their_id_in_the_log() {
    let (slack, home) = (FakeSlack::start(Arc::new(SystemClock)).await, Home::empty());
    let tokens = ["--bot-token", BOT_TOKEN, "--app-token", APP_TOKEN];
    home.json(
        &[&["add", "slack", "--api-url", &slack.api_url(), "--allow-users", ADA], &tokens[..]]
            .concat(),
    );
    assert!(!home.read("tidings.yaml").contains(BOT_TOKEN));
    let _server = home.serve();
    greeted(&slack, 1).await;
    slack.post(DM, BOB, "let me in");
    slack.post(DM, BOB, "please");
    slack.post(DM, ADA, "hello");
    settled(&slack).await;
    assert_eq!(texts(&home, "slack:live"), ["hello"]);
    let log = home.read("log");
    assert_eq!(log.matches(r#"refused sender "U0BOB""#).count(), 1, "{log}");
    assert!(!log.contains("let me in"), "{log}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_message_is_erased_from_both_routes_and_so_is_a_threads_first() {
    let (slack, home) =
        start(json!({"allow_users": ADA, "source": {"include_handled_messages": true}})).await;
    let _server = home.serve();
    greeted(&slack, 1).await;
    let [first, parent, _] =
        ["<@U0BOT> oops", "parent", "stays"].map(|text| slack.post(OPS, ADA, text));
    slack.with(|world| world.edit(OPS, &first, "<@U0BOT> oops again"));
    settled(&slack).await;
    eventually(async || texts(&home, "slack:live").len() == 2).await;
    for mut event in [
        json!({"subtype": "message_deleted", "deleted_ts": first}),
        json!({"subtype": "message_changed", "message": {"subtype": "tombstone", "ts": parent, "text": "This message was deleted."}}),
    ] {
        (event["type"], event["channel"], event["channel_type"]) =
            ("message".into(), OPS.into(), "channel".into());
        slack.with(|world| world.emit(&event));
    }
    settled(&slack).await;
    assert_eq!(
        (texts(&home, OBSERVED), texts(&home, "slack:live").len()),
        (vec!["stays".into()], 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_answers_in_the_thread_and_its_notify_posts_elsewhere() {
    let slack = FakeSlack::start(Arc::new(SystemClock)).await;
    let source = json!({"enabled": true, "allow_channels": OPS});
    let settings = slack.settings(json!({"type": "slack", "allow_users": ADA, "source": source}));
    let job = json!({
        "id": "bot", "cwd": ".", "reply": true, "run": ["sh", "-c", "cat > seen; echo '<!here>' $TIDINGS_RUN"],
        "notify": {"chat": {"source": "slack", "to": DM}},
    });
    let home = Home::with(&json!({"sources": {"slack": settings}, "jobs": [job]}));
    let _server = home.serve();
    greeted(&slack, 1).await;
    let thread = slack.post(OPS, ADA, "<@U0BOT> first");
    eventually(async || slack.with(|world| world.calls_of("chat.postMessage") == 2)).await;
    slack.reply(OPS, &thread, BOB, "bystander");
    slack.reply(OPS, &thread, ADA, "second");
    eventually(async || slack.with(|world| world.calls_of("chat.postMessage") == 4)).await;

    let forms = slack.take_requests().into_iter().map(|request| json!(request.form()));
    let posts: Vec<Value> = forms
        .filter(|form| form["text"].is_string())
        .map(|form| json!([form["channel"], form["thread_ts"], form["text"]]))
        .collect();
    let expected = ["&lt;!here&gt; 1", "&lt;!here&gt; 2"]
        .map(|text| [json!([OPS, thread, text]), json!([DM, null, text])]);
    assert_eq!(posts, expected.concat());
    let seen = home.read("seen");
    assert!(
        [r"> \@tidings first", "> <!here> 1", "second"].iter().all(|it| seen.contains(it)),
        "{seen}"
    );
    assert!(!seen.contains("bystander"), "{seen}");
}

#[tokio::test(flavor = "multi_thread")]
async fn twins_and_retries_are_one_message_and_never_undo_an_edit() {
    let (slack, home) = start(json!({"signing_secret": SIGNING_SECRET})).await;
    slack.with(|world| world.faults.insert(HISTORY, Fault::Stall));
    let server = home.serve();
    let challenge = json!({"type": "url_verification", "challenge": "abc"});
    assert_eq!(post_signed(&slack, &server.api, &challenge).await, (200, "abc".into()));
    assert_eq!(server.api.try_post("/hooks/slack", challenge).await.0, 401);

    let events = slack.with(|world| {
        let message = world.write(OPS, json!({"user": BOB, "text": "<@U0BOT> one"}));
        let (ts, mut twin) = (message["ts"].as_str().unwrap(), message.clone());
        (twin["type"], twin["channel_type"]) = ("app_mention".into(), Value::Null);
        let (second, third) = (world.edit(OPS, ts, "two"), world.edit(OPS, ts, "three"));
        [message.clone(), twin, message.clone(), third.clone(), second, message, third]
    });
    for event in events {
        let body = json!({"type": "event_callback", "event": event});
        assert_eq!(post_signed(&slack, &server.api, &body).await, (200, String::new()));
    }
    assert_eq!(texts(&home, OBSERVED), ["@tidings one", "three"]);
    assert_eq!(each(&home.all(OBSERVED).into(), "/revision"), ["1", "2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_shows_and_history_fills_it_through_the_guardrail() {
    let (slack, home) = start(json!({"deny": {"sender_name": "Bob"}})).await;
    let server = home.serve();
    let health = async || server.api.get("/api/sources/health").await["health"][OBSERVED].take();
    greeted(&slack, 1).await;
    slack.with(|world| {
        world.faults.insert("apps.connections.open", Fault::Refuse("internal_error"));
        world.cut();
    });
    eventually(async || health().await["state"] == "degraded").await;
    for (user, text) in [(ADA, "one"), (BOB, "denied"), (ADA, "two")] {
        slack.post(OPS, user, text);
    }
    slack.with(|world| world.faults.clear());
    eventually(async || stored(&server.api).await == 2).await;
    assert_eq!(texts(&home, OBSERVED), ["one", "two"]);
    assert_eq!(health().await["state"], "healthy");
}

#[tokio::test(flavor = "multi_thread")]
async fn past_the_cap_the_oldest_unread_go_with_a_notice() {
    let (slack, home) = start(json!({"source": {"max_stored_messages": 0}})).await;
    let _server = home.serve();
    greeted(&slack, 1).await;
    (0..101).for_each(|number| drop(slack.post(OPS, ADA, &number.to_string())));
    settled(&slack).await;
    let kept: Vec<String> = (11..101).map(|number| number.to_string()).collect();
    assert_eq!(texts(&home, OBSERVED), kept);
    assert!(texts(&home, "tidings").concat().contains("removed the oldest 11 messages"));
}

/// Kills the daemon ten times, each at a random point within a thousand messages.
async fn killed_throughout(slack: &FakeSlack, home: &Home, sends_again: bool) {
    let (mut random, mut came_in_time) = (fastrand::Rng::with_seed(8), false);
    for round in 0..10 {
        let server = home.serve();
        greeted(slack, round + 1).await;
        let kill_at = slack.with(|world| {
            if sends_again {
                world.retry();
            }
            for number in round * 1000..(round + 1) * 1000 {
                world.post(OPS, json!({"user": ADA, "text": number.to_string()}));
            }
            world.acknowledged + random.usize(1..900)
        });
        eventually(async || slack.with(|world| world.acknowledged >= kill_at)).await;
        drop(server);
        came_in_time |= slack.with(|world| !world.unacknowledged.is_empty());
    }
    assert!(came_in_time, "every kill came after the last acknowledgement");
}

fn assert_has_all(home: &Home) {
    let mut numbers: Vec<usize> =
        texts(home, OBSERVED).iter().map(|it| it.parse().unwrap()).collect();
    numbers.sort_unstable();
    assert!(numbers.iter().copied().eq(0..10_000), "it has {} messages", numbers.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_the_daemon_loses_nothing_that_it_acknowledged() {
    let (slack, home) = start(json!({})).await;
    // History would hide an acknowledgement that came too early.
    slack.with(|world| world.faults.insert(HISTORY, Fault::Stall));
    killed_throughout(&slack, &home, true).await;
    let _server = home.serve();
    greeted(&slack, 11).await;
    slack.with(|world| world.retry());
    settled(&slack).await;
    assert_has_all(&home);
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_the_daemon_loses_nothing_though_slack_never_retries() {
    let (slack, home) = start(json!({})).await;
    killed_throughout(&slack, &home, false).await;
    let server = home.serve();
    eventually(async || stored(&server.api).await == 10_000).await;
    assert_has_all(&home);
}

/// The route of each of the SDKs' payloads, when every channel is collected. The rest are no messages.
const ROUTES: [(&str, &str); 5] = [
    (
        "Observed",
        "events_1_app_mention events_2_file_share events_shared_channels_1_app_mention
        message_bot_1_message message_changed_1_message_changed message_file_share_1_file_share
        message_thread_broadcast_1_thread_broadcast app_mention_2 app_mention_5 message_1 message_2
        message_4 message_5 message_11 message_12 message_13 message_changed_1 message_file_share_1
        message_me_1 events_ignore_self_2_bot_message message_bot_2_message message_bot_3_bot_message
        app_mention_4  message_9",
    ),
    ("Never(Own)", "events_ignore_self_1_bot_message"),
    ("Never(Direct)", "message_3 message_6 message_7 message_8 app_mention_1 app_mention_3"),
    ("Never(Malformed)", "message_10"),
    (
        "Never(Service)",
        "message_channel_archive_1 message_channel_convert_to_public_1
        message_channel_convert_to_public_2 message_channel_join_1 message_channel_name_1
        message_channel_posting_permissions_1 message_channel_topic_1 message_channel_unarchive_1
        message_group_topic_1",
    ),
];

#[tokio::test(flavor = "multi_thread")]
async fn every_specimen_is_collected_or_refused_for_its_reason() {
    let Some(folder) = specimen("slack") else { return };
    let settings = json!({"signing_secret": SIGNING_SECRET, "source": {"allow_channels": "*"}});
    let (slack, home) = start(settings).await;
    for id in ["C111", "C2147483705"] {
        slack.with(|world| world.conversations.insert(id.into(), json!({"id": id, "name": "any"})));
    }
    let server = home.serve_with(&[("TIDINGS_LOG", "debug")]);
    let (mut routed, mut collected) = (0, BTreeSet::new());
    for file in
        ["envelopes", "inner-events"].iter().flat_map(|it| fs::read_dir(folder.join(it)).unwrap())
    {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let text = fs::read_to_string(&path).unwrap().replace("BZYBOTHED", BOT_ID);
        let mut body: Value = serde_json::from_str(&text).unwrap();
        if path.parent().unwrap().ends_with("inner-events") {
            body = json!({"type": "event_callback", "event": body});
        }
        let logged = home.read("log").len();
        let answer = body["challenge"].as_str().unwrap_or_default().to_owned();
        assert_eq!(post_signed(&slack, &server.api, &body).await, (200, answer), "{name}");

        let log = home.read("log").split_off(logged);
        assert!(!log.contains("malformed"), "{name}: {log}");
        let found = log.lines().find_map(|it| it.split_once("route of \"")?.1.split_once("\" is "));
        let expected =
            ROUTES.iter().find(|(_, names)| names.split_whitespace().any(|it| it == name));
        assert_eq!(found.map(|(_, route)| route), expected.map(|(route, _)| *route), "{name}");
        routed += usize::from(found.is_some());
        collected
            .extend(found.filter(|(_, route)| *route == "Observed").map(|(id, _)| id.to_owned()));
    }
    assert_eq!(routed, ROUTES.iter().flat_map(|(_, names)| names.split_whitespace()).count());
    assert_eq!(BTreeSet::from_iter(each(&home.all(OBSERVED).into(), "/id")), collected);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a slow peer: run scripts/test --all"]
async fn slacks_own_sdk_works_with_the_fake() {
    let slack = FakeSlack::start(Arc::new(SystemClock)).await;
    let posted = slack.signed("{}");
    let mut client = python();
    client
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/peers/slack_client.py"))
        .args([&slack.api_url(), BOT_TOKEN, APP_TOKEN, SIGNING_SECRET, OPS, "{}"])
        .args(
            ["x-slack-request-timestamp", "x-slack-signature"].map(|it| posted.header(it).unwrap()),
        )
        // So that it finds no proxy to go through.
        .env_clear();
    let refresh = async {
        slack.until(|world| world.acknowledged == 1).await;
        slack.with(|world| world.give_notice("refresh_requested"));
        std::future::pending().await
    };
    let mut client = tokio::process::Command::from(client);
    let status = tokio::select! { status = client.status() => status, never = refresh => never };
    assert!(status.unwrap().success());
    settled(&slack).await;
    assert_eq!(slack.with(|world| (world.acknowledged, world.greeted)), (3, 2));
}
