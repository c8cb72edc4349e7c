//! Retention with no option set, with the real binary under a faked clock.

use serde_json::{Value, json};
use tidings_testkit::{Dovecot, Postgres, TestMail};

use crate::support::{Home, each, imap_source};

/// Runs a command so many days from now.
fn in_days(home: &Home, days: u32, arguments: &[&str]) -> Value {
    let setup = format!(
        "export LD_PRELOAD=$(ls /usr/lib/*/faketime/libfaketimeMT.so.1) FAKETIME=+{days}d FAKETIME_DONT_FAKE_MONOTONIC=1"
    );
    let output = home.command_after(&setup, &[arguments, &["--json"]].concat()).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

#[test]
fn each_type_has_its_time_and_the_owner_may_give_a_source_its_own() {
    let home = Home::with(&json!({"sources": {
        "plain": {"type": "push"},
        "own": {"type": "push", "message_ttl_days": 30},
        "shell": {"type": "process", "watch": ["echo", "hello"], "restart": "never"},
    }}));
    home.push("plain", ["one"]);
    home.push("own", ["one"]);
    let server = home.serve();
    home.json(&["poll", "shell", "--consumer", "shell", "--wait", "0.1"]);
    home.json(&["seek", "--consumer", "shell", "--to", "start"]);
    home.json(&["poll", "shell", "--consumer", "shell", "--wait", "60"]);
    drop(server);
    home.json(&["seek", "--consumer", "shell", "--to", "end"]);

    let left = |days| {
        in_days(&home, days, &["cleanup"]);
        ["plain", "own", "shell"].map(|source| !home.all(source).is_empty())
    };
    assert_eq!(
        [6, 8, 31, 89, 91].map(left).map(|left| left.map(u8::from)),
        [[1, 1, 1], [1, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]]
    );
}

#[test]
fn a_command_without_the_config_or_with_a_wrong_clock_removes_nothing() {
    let home = Home::empty();
    home.write("mine.yaml", json!({"message_ttl_days": 365, "sources": {"local": {"type": "push"}, "mail": {"type": "push"}}}).to_string());
    home.write("note.txt", "A note");
    for source in ["local", "mail"] {
        home.json(&["--config", "mine.yaml", "push", source, "note.txt"]);
    }
    assert_eq!(in_days(&home, 120, &["cleanup"])["messages_removed"], 0);
    in_days(&home, 900, &["push", "local", "note.txt"]);
    assert_eq!(in_days(&home, 900, &["cleanup"])["clock_in_doubt"], true);
    assert_eq!(
        each(&home.json(&["--config", "mine.yaml", "poll"])["messages"], "/source"),
        ["local", "mail", "local"]
    );
}

#[test]
fn setting_the_cursor_back_brings_back_what_has_expired() {
    let dovecot = Dovecot::start();
    dovecot.deliver("INBOX", ["One", "Two"].map(|subject| TestMail::new(subject).bytes()));
    for home in Home::on_both(&json!({"sources": {"mail": imap_source(&dovecot)}})) {
        home.json(&["sync"]);
        home.write(
            "tidings.yaml",
            json!({"message_ttl_days": 1e-9, "sources": {"mail": imap_source(&dovecot)}})
                .to_string(),
        );
        assert_eq!(home.json(&["cleanup"])["messages_removed"], 2);
        home.write("tidings.yaml", json!({"sources": {"mail": imap_source(&dovecot)}}).to_string());
        for ingested in [2, 0] {
            home.json(&["cursor", "set", "mail", &format!("{}:0", dovecot.uidvalidity("INBOX"))]);
            assert_eq!(home.json(&["sync"])["results"]["mail"]["records_ingested"], ingested);
        }
    }
}

#[tokio::test]
async fn a_store_that_has_been_migrated_takes_no_more_writes_from_any_process() {
    let home = Home::empty();
    home.push("local", ["one"]);
    let server = home.serve();
    home.json(&["migrate", "--to", &Postgres::shared().database()]);

    let (status, answer) =
        server.api.try_post("/api/sources/local/messages", json!({"content": "two"})).await;
    assert!(status >= 500, "{answer}");
    drop(server);
    let ran = home.run_with_input(&["push", "local"], "two");
    assert!(
        ran.code == Some(1) && format!("{}{}", ran.stdout, ran.stderr).contains("set `store:`"),
        "{}",
        ran.stderr
    );
    assert!(home.run(&["doctor"]).stdout.contains("set `store:`"));
    assert_eq!(home.all("local").len(), 1);

    let restored = Home::empty();
    home.json(&["backup", restored.path("tidings.db").to_str().unwrap()]);
    restored.push("local", ["two"]);
    assert_eq!(restored.all("local").len(), 2);
}
