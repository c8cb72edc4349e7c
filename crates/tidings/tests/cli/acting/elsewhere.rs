//! The same tools for a chat, Gmail and GitHub.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tidings_fake_github::{FakeGithub, TOKEN};
use tidings_fake_mail::gmail::FakeGmail;
use tidings_fake_telegram::{FakeTelegram, GROUP};
use tidings_testkit::fake_oauth::Visitor;
use tidings_testkit::{ManualClock, TestMail, eventually};

use super::assert_has;
use crate::{
    login::sign_in,
    support::{Home, each},
};

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_in_a_chat_goes_at_once_only_where_that_is_listed() {
    let telegram = FakeTelegram::start().await;
    let source = json!({"type": "telegram_bot", "source": {"enabled": true, "allow_chats": "*"}, "actions": {"reply": "allow", "recipients": GROUP.to_string()}});
    let home = Home::with(&json!({"sources": {"chat": telegram.settings(source)}}));
    [GROUP, GROUP - 1].iter().for_each(|&chat| _ = telegram.say(chat, 66, "Anyone?"));
    let server = home.serve();
    eventually(async || home.all("chat:observed").len() == 2).await;
    let mut statuses = Vec::new();
    for message in home.all("chat:observed") {
        statuses.push(
            server
                .api
                .post("/api/tools/send", json!({"seq": message["seq"], "text": "Here."}))
                .await,
        );
    }
    assert_eq!(each(&json!(statuses), "/status"), ["applied", "pending"]);
    assert_eq!(each(&json!(telegram.world().sent), "/chat_id"), [GROUP.to_string()]);
}

#[tokio::test(flavor = "multi_thread")]
async fn gmail_is_asked_for_more_only_when_it_is_to_act() {
    let gmail = FakeGmail::start().await;
    let mut source = gmail.oauth.settings();
    (source["type"], source["account"], source["api_url"]) =
        ("gmail".into(), FakeGmail::ACCOUNT.into(), gmail.http.url().into());
    let home = Home::with(&json!({"sources": {"mail": source}}));
    sign_in(&home, &["login", "mail"], "", Visitor::remote()).await;
    assert!(
        gmail
            .oauth
            .provider()
            .access_tokens
            .values()
            .all(|it| it.scope.ends_with("gmail.readonly"))
    );
    source["actions"] = json!({"draft": "allow", "reply": "allow", "mark": "allow"});
    home.write("tidings.yaml", json!({"sources": {"mail": source}}).to_string());
    assert_has(&home.run(&["doctor"]).stdout, &["tidings login mail"]);
    sign_in(&home, &["login", "mail"], "", Visitor::remote()).await;

    let own = TestMail::new("Hello").from(FakeGmail::ACCOUNT).header("To", "ada@example.net");
    gmail.mailbox().deliver(own.bytes(), &["SENT"], Timestamp::now());
    let id = gmail.mailbox().deliver(TestMail::new("Lunch").bytes(), &["INBOX"], Timestamp::now());
    home.json(&["sync"]);
    let seq = home.json(&["search", "Lunch"])["messages"][0]["seq"].clone();
    for tool in ["draft", "send"] {
        assert_eq!(home.tool(tool, json!({"seq": seq, "text": "Yes."}))["status"], "applied");
    }
    assert_eq!(gmail.mailbox().threads_named, [format!("t{id}"), format!("t{id}")]);
    let leaks = gmail
        .oauth
        .provider()
        .refresh_tokens
        .keys()
        .fold(String::new(), |all, more| all + " " + more);
    let key = "5e".repeat(256);
    home.write(
        "logins/me.telegram.json",
        json!({"user": 1, "data_centre": 2, "key": key}).to_string(),
    );
    for text in [leaks, key] {
        assert_has(
            &home.tool("send", json!({"seq": seq, "text": text})).to_string(),
            &["passwords or tokens"],
        );
    }

    home.tool("mark_message", json!({"seq": seq, "as": "trash"}));
    assert_eq!(gmail.mailbox().mails[&id].labels, ["TRASH"]);
    home.json(&["undo", "5"]);
    assert_eq!(gmail.mailbox().mails[&id].labels, ["INBOX"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn github_gets_one_comment_though_its_answer_is_lost_and_a_mention_is_a_recipient() {
    let github =
        FakeGithub::with_clock(ManualClock::at(Timestamp::now() - Duration::from_hours(1))).await;
    let actions = json!({"reply": "allow", "mark": "allow", "recipients": "acme/*"});
    let home = Home::with(
        &json!({"sources": {"github": {"type": "github", "api_url": github.api_url(), "token": TOKEN, "actions": actions}}}),
    );
    let issue = github.world().open("ada", "It is broken");
    github.world().notify(issue, "mention");
    home.json(&["sync"]);
    github.clock.advance(Duration::from_hours(2));
    github.world().loses_replies = true;
    let status = |tool, arguments| home.tool(tool, arguments)["status"].clone();
    assert_eq!(status("send", json!({"seq": 1, "text": "On it."})), "applied");
    assert_eq!(status("send", json!({"seq": 1, "text": "Look, @eve"})), "pending");
    assert_eq!(github.world().issue(issue).comments.len(), 1);

    assert_eq!(
        ["flagged", "read"].map(|mark| status("mark_message", json!({"seq": 1, "as": mark}))),
        ["rejected", "applied"]
    );
    assert!(github.world().threads.values().all(|thread| !thread.is_unread));
    status("mark_message", json!({"seq": 1, "as": "archived"}));
    assert!(github.world().threads.is_empty());
}
