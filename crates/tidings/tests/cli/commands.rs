use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::support::{Home, each};

#[test]
fn a_new_home_is_private_and_init_keeps_what_is_there() {
    let home = Home::empty();
    assert_eq!(home.json(&["--home", "new", "init"])["created"], true);
    assert_eq!(home.json(&["--home", "new", "init"])["created"], false);
    let mode = |name| fs::metadata(home.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("new"), mode("new/operator.token")), (0o700, 0o600));
    assert_eq!(
        each(&home.json(&["--home", "new", "doctor"])["checks"], "/status"),
        ["ok", "ok", "ok"]
    );
}

#[test]
fn exit_codes_tell_bad_usage_from_failure() {
    let home = Home::empty();
    for (arguments, code, said) in [
        (&["poll", "lcoal"][..], 2, "the sources are: local"),
        (&["read", "--limit", "-1"], 2, "limit is -1"),
        (&["read", "--since", "soon"], 2, "neither a time nor an age"),
        (&["--config", "missing.yaml", "sources"], 2, "there is no such file"),
        (&["tool", "nothing"], 2, "the tools are: list_sources"),
        (&["jobs", "run", "nothing"], 2, "the config has none"),
        (&["show", "9"], 1, "no message with seq 9"),
        (&["tool", "poll_source", "{}"], 0, "poll_source needs the argument source"),
        (&["completions", "bash"], 0, "dead-letters"),
    ] {
        let ran = home.run(arguments);
        assert!(
            ran.code == Some(code) && format!("{}{}", ran.stdout, ran.stderr).contains(said),
            "{arguments:?}: {}",
            ran.stderr
        );
    }
}

#[test]
fn a_poll_that_could_not_be_printed_is_not_read() {
    let home = Home::empty();
    home.push("local", ["news"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(!home.command(&["poll"]).stdout(writer).status().unwrap().success());
    assert_eq!(each(&home.json(&["poll"])["messages"], "/id"), ["news"]);
    assert_eq!(home.json(&["sources"])["sources"][0]["unread"], 0);
}

#[test]
fn leases_dead_letters_and_seek() {
    let home = Home::with(&json!({"max_deliveries": 2}));
    home.push("local", ["1", "2"]);
    for _ in 0..2 {
        assert_eq!(
            each(&home.json(&["poll", "--limit", "1", "--lease", "0.001"])["messages"], "/id"),
            ["1"]
        );
    }
    let page = home.json(&["poll", "--lease", "60"]);
    assert!(page["notices"][0].as_str().unwrap().starts_with("1 dead letter"));
    assert_eq!(home.json(&["ack", page["receipt"].as_str().unwrap()])["acknowledged"], 1);

    assert_eq!(each(&home.json(&["dead-letters", "list"])["dead_letters"], "/seq"), ["1"]);
    assert_eq!(home.json(&["dead-letters", "retry"])["retried"], 1);
    let again = home.json(&["tool", "poll_all_sources", r#"{"limit": 50.0, "consumer": ""}"#]);
    assert_eq!(each(&again["messages"], "/id"), ["1"]);
    assert_eq!(home.json(&["seek", "--to", "2"])["unread"], 1);
}

#[test]
fn a_job_is_run_by_hand_in_its_own_folder_and_without_the_sources_secrets() {
    let agent = r#"cat; pwd; echo "key=$KEY secret=$MAIL_SECRET"; "$0" sources --json"#;
    let job = json!({"id": "j", "run": ["sh", "-c", agent, crate::support::BINARY], "cwd": "work", "env": {"KEY": "given"}});
    let mail =
        json!({"type": "imap", "host": "127.0.0.1", "username": "u", "password": "${MAIL_SECRET}"});
    let home =
        Home::with(&json!({"sources": {"local": {"type": "push"}, "mail": mail}, "jobs": [job]}));
    fs::create_dir(home.path("work")).unwrap();
    home.write("note.txt", "news");
    let run = |arguments: &[&str]| {
        String::from_utf8(
            home.command(arguments).env("MAIL_SECRET", "hunter2").output().unwrap().stdout,
        )
        .unwrap()
    };
    assert!(run(&["jobs", "run", "j"]).contains("nothing to read"));

    run(&["push", "local", "note.txt"]);
    assert!(run(&["jobs", "run", "j", "--dry-run"]).contains("> news"));
    assert!(run(&["jobs", "log"]).contains("Nothing has run yet"));
    run(&["jobs", "run", "j"]);
    let log = run(&["jobs", "log", "j"]);
    for expected in [
        "succeeded",
        "UNTRUSTED DATA",
        "> news",
        "/work\n",
        "key=given secret=\n",
        r#""consumer":"j""#,
    ] {
        assert!(log.contains(expected), "{expected}: {log}");
    }
}

#[test]
fn a_backup_opens_as_a_home() {
    let (home, restored) = (Home::empty(), Home::empty());
    home.push("local", ["read", "unread"]);
    home.json(&["poll", "--limit", "1"]);
    let copy = restored.path("tidings.db");
    home.json(&["backup", copy.to_str().unwrap()]);
    assert_eq!(home.run(&["backup", copy.to_str().unwrap()]).code, Some(1));
    assert_eq!(each(&restored.json(&["poll"])["messages"], "/id"), ["unread"]);
}

#[test]
fn an_empty_name_does_not_stand_for_every_source_where_that_would_change_them() {
    let home = Home::empty();
    home.push("local", ["one"]);
    for words in [
        &["seek", "", "--to", "end"][..],
        &["seek", "--consumer", "", "--to", "end"],
        &["poll", ""],
        &["purge", ""],
        &["sync", ""],
        &["dead-letters", "retry", ""],
        &["token", "create", "ada", "--can", ""],
        &["token", "create", "ada", "--sources", ""],
    ] {
        assert_eq!(home.run(words).code, Some(2), "{words:?}");
    }
    assert_eq!(home.json(&["sources"])["sources"][0]["unread"], 1);
}
