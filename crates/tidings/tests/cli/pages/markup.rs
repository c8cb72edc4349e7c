//! Nothing that a message holds runs, or makes a request.

use std::{io::ErrorKind, net::TcpListener};

use serde_json::{Value, json};

use super::{signed_in, tool};
use crate::support::Home;

/// Any connection to it fails the test, even one that asks for nothing.
struct Trap(TcpListener);

impl Trap {
    fn set() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn url(&self) -> String {
        format!("http://{}/", self.0.local_addr().unwrap())
    }

    fn was_sprung(&self) -> bool {
        !self.0.accept().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

fn mail(markup: &str, trap: &str) -> String {
    format!(
        "From: {markup} <a@example.net>\nSubject: {markup}\nContent-Type: text/html\n\n\
         <link rel=preconnect href={trap}><link rel=stylesheet href={trap}><base href={trap}>\
         <meta http-equiv=refresh content='0;url={trap}'><style>@import '{trap}'; p {{ background: url({trap}) }}</style>\
         <body background={trap}><p style='color: rgb(1, 2, 3)'>Plain words</p>{markup}<a href={trap}>a link</a>\
         <iframe src={trap}></iframe><object data={trap}></object><video src={trap} poster={trap}></video>\
         <img srcset={trap}><svg><image href={trap} /></svg><form action={trap}><input type=image src={trap}></form>"
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn markup_in_every_field_stays_text() {
    let trap = Trap::set();
    let url = trap.url();
    let markup = format!(
        "\"'></pre><img class=planted src={url}><script class=planted>window.ran=1</script>"
    );
    let text = format!("{markup} ![image]({url}) [link](javascript:window.ran=1)");
    let home = Home::with(&json!({
        "sources": {"in": {"type": "push"}, "notes": {"type": "file", "paths": "notes", "default_permission": "human"}},
        "jobs": [{"id": "echo", "run": ["cat"], "debounce_seconds": 0, "run_if": [{"type": "messages", "sources": "in"}]}],
    }));
    std::fs::create_dir(home.path("notes")).unwrap();
    home.write("notes/<img class=planted>.md", &text);
    let server = home.serve();

    let keys = ["from", "sender_name", "conversation_title", "channel_key", "url", &markup];
    let metadata: Value = keys.into_iter().map(|key| (key.to_owned(), json!(markup))).collect();
    let content = format!(
        "Title: {text}\nURL: javascript:window.ran=1\n{text}: {text}\n\n--- {text} ---\n> {text}\n  {text}"
    );
    let kinds = [
        &markup,
        "mail_message",
        "github_issue",
        "slack_message",
        "telegram_message",
        "bluesky_posts",
    ];
    let records = kinds.map(|kind| {
        json!({"id": format!("{kind}{markup}"), "record_type": kind, "summary": markup, "content": content, "metadata": metadata})
    });
    server.api.post("/api/sources/in/messages", json!(records)).await;
    home.write("hostile.eml", mail(&markup, &url));
    home.json(&["push", "in", "hostile.eml"]);
    tool(&home, "file_edit", &json!({"path": "notes/<img class=planted>.md", "new": text}));

    let browser = signed_in(&home).await;
    let seqs: Vec<Value> = home.all("in").iter().map(|message| message["seq"].clone()).collect();
    let messages = seqs.iter().map(|seq| (format!("/inbox?seq={seq}"), "#original"));
    let others = [
        ("/inbox", "#list"),
        ("/runs", "#jobs"),
        ("/approvals", ".diff"),
        ("/documents", "#listing"),
        ("/document?source=notes&path=notes/<img class=planted>.md", ".diff"),
        ("/inbox?source=<img class=planted>", ".flash"),
    ];
    let is_live_markup = "window.ran || document.querySelectorAll('.planted, main img:not(.brand *), [href^=javascript]').length";
    for (path, part) in
        others.map(|(path, part)| (path.to_owned(), part)).into_iter().chain(messages)
    {
        browser.go(&format!("{}/sources{path}", server.api.url)).await;
        browser.sees(part, "<img class=planted").await;
        assert_eq!(browser.eval(is_live_markup).await, 0, "{path}");
    }

    // The last of them was the mail.
    browser.post("/frame", json!({"id": 0})).await;
    browser.sees("p", "Plain words").await;
    assert_eq!(
        browser.eval("getComputedStyle(document.querySelector('p')).color").await,
        "rgb(1, 2, 3)"
    );
    assert_eq!(
        browser
            .eval("window.ran || document.querySelectorAll('[href], [src], script').length")
            .await,
        0
    );
    assert_eq!(browser.eval("window.origin").await, "null");
    browser.click("a").await;
    browser.post("/frame", json!({"id": null})).await;
    assert!(!browser.text("#original").await.contains("Plain words"));
    browser.click("#as-text").await;
    browser.sees("#original", "Plain words").await;
    assert!(!trap.was_sprung());

    // The trap does notice a browser.
    browser.eval(&format!("void window.open('{url}')")).await;
    tidings_testkit::eventually(async || trap.was_sprung()).await;
}
