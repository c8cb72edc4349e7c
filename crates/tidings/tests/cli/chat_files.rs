//! The files that are shared in chats.

use std::{fs, sync::Arc};

use serde_json::{Value, json};
use tidings_engine::SystemClock;
use tidings_fake_discord::{self as discord, FakeDiscord};
use tidings_fake_slack::{self as slack, FakeSlack};
use tidings_fake_telegram::{self as telegram, FakeTelegram};
use tidings_testkit::{
    documents, eventually,
    fake_http::{Answer, FakeHttp},
};

use crate::support::{Home, each};

fn report() -> Vec<u8> {
    documents::pdf(["The walrus owes 1,250.00 for all of the herring."])
}

/// The parts of the next message, of which the first must be the report.
async fn read_report(home: &Home, source: &str) -> Vec<String> {
    let seq = home.json(&["poll", source, "--wait", "60", "--limit", "1"])["messages"][0]["seq"]
        .to_string();
    let parts = || home.json(&["show", &seq])["messages"][0]["parts"].take();
    eventually(async || !parts().to_string().contains("on its way")).await;
    assert!(parts()[0]["text"].to_string().contains("owes 1,250.00"), "{}", parts());
    home.json(&["show", &seq, "--part", "1", "--save", source]);
    assert_eq!(fs::read(home.path(source)).unwrap(), report());
    each(&parts(), "/problem")
}

async fn elsewhere() -> FakeHttp {
    FakeHttp::start(|_| Answer::Unexpected("a file was fetched from another host".into())).await
}

#[tokio::test(flavor = "multi_thread")]
async fn slacks_are_fetched_with_the_token_from_slack_alone_and_only_for_what_is_kept() {
    let (fake, other) = (FakeSlack::start(Arc::new(SystemClock)).await, elsewhere().await);
    let source = json!({"type": "slack", "source": {"enabled": true, "allow_channels": "#ops"}, "deny": {"sender_id": slack::BOB}});
    let home = Home::with(&json!({"sources": {"slack": fake.settings(source)}}));
    let _server = home.serve();
    eventually(async || fake.with(|world| world.greeted > 0)).await;
    let own = |name: &str| fake.api_url().replace("/api", &format!("/files-pri/{name}"));
    let share = |user: &str, addresses: &[String]| {
        let files = Value::from_iter(
            addresses
                .iter()
                .map(|url| json!({"name": "q3.pdf", "size": 9, "url_private_download": url})),
        );
        fake.with(|world| {
            world.post(
                slack::OPS,
                json!({"user": user, "subtype": "file_share", "text": "", "files": files}),
            )
        });
    };
    fake.with(|world| world.files.insert("q3".into(), report()));
    share(slack::BOB, &[own("denied")]);
    share(slack::ADA, &[own("q3"), other.url().into(), own("gone")]);
    let problems = read_report(&home, "slack:observed").await;
    assert!(problems[1].contains("not fetched") && problems[2].contains("404"), "{problems:?}");
    assert!(fake.take_requests().iter().all(|request| !request.path.contains("denied")));

    fake.with(|world| world.scopes = Some(vec!["channels:read", "users:read"]));
    share(slack::ADA, &[own("q3")]);
    eventually(async || {
        home.json(&["read", "--limit", "1"]).to_string().contains("needs the scope files:read")
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn discords_are_fetched_without_the_token() {
    let (fake, other) = (FakeDiscord::start(Arc::new(SystemClock)).await, elsewhere().await);
    let source = json!({"enabled": true, "allow_channels": [discord::GENERAL]});
    let home = Home::with(
        &json!({"sources": {"discord": {"type": "discord", "api_url": fake.api_url(), "bot_token": discord::TOKEN, "source": source}}}),
    );
    let _server = home.serve();
    eventually(async || fake.with(|world| world.identifies == 1)).await;
    fake.with(|world| world.files.insert("q3".into(), report()));
    let own = fake.api_url().replace("/api", "/attachments/q3");
    let files = [
        (&*own, "application/pdf", 9),
        (other.url(), "application/pdf", 9),
        (&own, "video/mp4", 9),
        (&own, "application/pdf", 1 << 30),
    ];
    let files = files.map(|(url, kind, size)| json!({"id": "1", "filename": "q3", "url": url, "content_type": kind, "size": size}));
    fake.post_with(discord::GENERAL, discord::ADA, "", json!({"attachments": files}));
    let problems = read_report(&home, "discord:observed").await;
    assert!(
        problems[1].contains("not fetched")
            && problems[2].contains("video")
            && problems[3].contains("too large"),
        "{problems:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn telegrams_reach_the_live_route_and_one_that_is_too_big_says_so() {
    let fake = FakeTelegram::start().await;
    let home = Home::with(
        &json!({"sources": {"telegram": fake.settings(json!({"type": "telegram_bot", "allowed_users": [11]}))}}),
    );
    let _server = home.serve();
    fake.change(|world| drop(world.files.insert("q3".into(), report())));
    for id in ["q3", "huge"] {
        fake.post(
            "message",
            11,
            11,
            json!({"document": {"file_id": id, "file_unique_id": id, "file_name": "q3.pdf"}}),
        );
    }
    read_report(&home, "telegram:live").await;
    let last = || home.json(&["read", "--limit", "1"]).to_string();
    eventually(async || last().contains("too big")).await;
    assert!(!last().contains(telegram::TOKEN));
}
