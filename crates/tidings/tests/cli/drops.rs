//! Seeing a drop, and undoing it.

use std::fs;

use serde_json::json;
use tidings_testkit::{Dovecot, TestMail};

use crate::support::{Home, each, imap_source};

fn is_stored(home: &Home, text: &str) -> bool {
    let holds = |name| {
        fs::read(home.path(name))
            .is_ok_and(|bytes| bytes.windows(text.len()).any(|window| window == text.as_bytes()))
    };
    holds("tidings.db") || holds("tidings.db-wal")
}

#[test]
fn mail_that_a_slip_has_dropped_is_noticed_listed_and_fetched_again() {
    let dovecot = Dovecot::start();
    let mut source = imap_source(&dovecot);
    source["allow"] = json!({"from": "*@exampel.net"});
    dovecot.deliver(
        "INBOX",
        ["One", "Two"].map(|subject| TestMail::new(subject).body("The canary sings.").bytes()),
    );
    for home in Home::on_both(&json!({"sources": {"mail": source}})) {
        assert_eq!(home.json(&["sync"])["results"]["mail"]["records_dropped"], 2);
        assert_eq!(home.json(&["health"])["health"]["mail"]["standing"], "dropping_everything");
        for command in ["doctor", "poll"] {
            assert!(
                home.run(&[command]).stdout.contains("its rule on from has dropped 2 records"),
                "{command}"
            );
        }
        assert!(!is_stored(&home, "canary"));

        let mut source = source.clone();
        source["allow"] = json!({"from": "*@example.org"});
        home.write("tidings.yaml", json!({"sources": {"mail": source}}).to_string());
        let dropped = home.json(&["dropped", "mail"])["dropped"].take();
        assert!(
            dropped[0]["rule"].as_str().unwrap().ends_with(r#"(allow: {from: ["*@exampel.net"]})"#),
            "{dropped}"
        );
        assert_eq!(dropped[1]["summary"], "[me] One — from Ada <ada@example.net>");

        let id = dropped[1]["id"].to_string();
        assert_eq!(home.json(&["release", &id])["released"][0]["seq"], 1);
        assert!(
            each(&home.json(&["poll"])["messages"], "/content")
                .concat()
                .ends_with("The canary sings.")
        );
        assert_eq!(home.run(&["release", &id]).code, Some(1));
    }
}

#[test]
fn a_stale_handle_releases_no_other_mail() {
    let dovecot = Dovecot::start();
    let mut source = imap_source(&dovecot);
    source["deny"] = json!({"subject": "One"});
    let home = Home::with(&json!({"sources": {"mail": source}}));
    dovecot.deliver("INBOX", ["One", "Two"].map(|subject| TestMail::new(subject).bytes()));
    home.json(&["sync"]);
    dovecot.expunge("INBOX", 1);
    dovecot.renumber("INBOX");
    assert!(home.run(&["release", "1"]).stderr.contains("no longer finds it"));
    assert_eq!(home.all("mail").len(), 1);
}

#[tokio::test]
async fn content_is_held_only_if_asked_for_and_no_agent_reaches_it() {
    let source =
        |holds: bool| json!({"type": "push", "deny": {"kind": "noise"}, "hold_dropped": holds});
    for home in Home::on_both(&json!({"sources": {"bare": source(false), "held": source(true)}})) {
        let server = home.serve();
        for name in ["bare", "held"] {
            let content = format!("The canary of {name} sings.");
            let record = json!({"summary": format!("Ada: {content}"), "content": content, "metadata": {"kind": "noise"}});
            server.api.post(&format!("/api/sources/{name}/messages"), record).await;
        }
        assert_eq!(each(&home.json(&["dropped"])["dropped"], "/summary"), ["Ada", "Ada"]);
        assert!(!is_stored(&home, "canary of bare"));

        let token =
            home.json(&["token", "create", "t", "--can", "read,push,edit,control,shell,approve"]);
        let api = server.api.with_token(&token["token"]);
        assert_eq!(api.try_get("/api/dropped").await.0, 403);
        assert_eq!(api.try_post("/api/dropped/release", json!({"ids": [2]})).await.0, 403);
        for arguments in
            [&["dropped"][..], &["release", "2"], &["purge", "*"], &["tool", "dropped"]]
        {
            assert!(
                !home.command(arguments).env("TIDINGS_JOB", "j").output().unwrap().status.success()
            );
        }
        assert_eq!(home.json(&["search", "canary"])["messages"], json!([]));

        let ran = home.run(&["release", "1", "2"]);
        assert!(
            ran.code == Some(1) && ran.stdout.contains("`hold_dropped: true`"),
            "{}",
            ran.stdout
        );
        assert_eq!(home.all("held")[0]["content"], "The canary of held sings.");
    }
}
