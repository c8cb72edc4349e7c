//! No reader takes another's messages, none loses its own, and no edit of the config skips any.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};
use tidings_testkit::{Dovecot, TestMail, eventually};

use crate::support::{Home, McpClient, Wire, each, imap_source};

fn unread(home: &Home, consumer: &str) -> u64 {
    each(&home.json(&["consumers", "--consumer", consumer])["consumers"], "/unread")
        .iter()
        .map(|n| n.parse::<u64>().unwrap())
        .sum()
}

#[test]
fn each_client_reads_as_its_own_consumer_from_what_is_unread_unless_a_job_starts_it() {
    for home in Home::on_both(
        &json!({"jobs": [{"id": "j", "run": ["true"]}, {"id": "cursor", "run": ["true"]}]}),
    ) {
        home.push("local", ["read", "unread"]);
        home.json(&["poll", "--limit", "1"]);
        for client in ["claude-desktop", "cursor"] {
            let setup: Value =
                serde_json::from_str(&home.run(&["connect", client]).stdout).unwrap();
            let arguments = each(&setup["mcpServers"]["tidings"]["args"], "");
            let mut poll = vec!["tool", "poll_all_sources"];
            poll.extend(arguments.iter().map(String::as_str).filter(|&word| word != "mcp"));
            assert_eq!(each(&home.json(&poll)["messages"], "/id"), ["unread"]);
        }
        let mut in_job = home.command(&["tool", "poll_all_sources", "--consumer", "cursor-client"]);
        in_job.env("TIDINGS_JOB", "j").env("TIDINGS_CONSUMER", "j").output().unwrap();
        assert_eq!(
            [unread(&home, "inbox"), unread(&home, "j"), unread(&home, "cursor")],
            [1, 0, 2]
        );
    }
}

#[tokio::test]
async fn a_token_reads_as_a_jobs_consumer_only_if_it_was_made_for_it() {
    let home = Home::with(&json!({"jobs": [{"id": "j", "run": ["true"], "schedule": "36500d"}]}));
    let server = home.serve();
    home.push("local", ["one"]);
    for (arguments, status, left) in
        [(&["plain"][..], 403, 1), (&["made", "--consumer", "j"], 200, 0)]
    {
        let api =
            server.api.with_token(&home.json(&[&["token", "create"], arguments].concat())["token"]);
        assert_eq!(
            api.try_post("/api/tools/poll_all_sources", json!({"consumer": "j"})).await.0,
            status
        );
        assert_eq!(unread(&home, "j"), left);
    }
}

#[tokio::test]
async fn a_client_that_hangs_up_on_a_reply_has_not_read_it() {
    for home in Home::on_both(&json!({})) {
        let server = home.serve();
        home.push("local", (0..400).map(|n| format!("{n} {}", "word ".repeat(190))));
        for (limit, connection, reads_all) in [
            (400, "keep-alive", false),
            (5, "keep-alive", false),
            (5, "close", false),
            (5, "close", true),
        ] {
            let (host, token) = (server.api.url.trim_start_matches("http://"), &server.api.token);
            let mut socket = TcpStream::connect(host).unwrap();
            let path = format!("/api/consumers/poll?limit={limit}&max_tokens=1000000");
            write!(socket, "POST {path} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\nConnection: {connection}\r\n\r\n").unwrap();
            socket.read_exact(&mut [0; 1000]).unwrap();
            assert!(unread(&home, "inbox") < 400);
            if reads_all {
                socket.read_to_end(&mut Vec::new()).unwrap();
            }
            drop(socket);
            eventually(async || unread(&home, "inbox") == if reads_all { 395 } else { 400 }).await;
        }
    }
}

#[test]
fn a_pipe_that_closes_early_acknowledges_nothing_however_often() {
    let home = Home::with(&json!({"max_deliveries": 1}));
    home.push("local", 0..30);
    for (reader, left) in [("head -n 3", 30), ("head -c 1", 30), ("true", 30), ("cat", 0)] {
        let setup = format!("\"$@\" | {reader}; exit");
        home.command_after(&setup, &["poll"]).output().unwrap();
        assert_eq!(unread(&home, "inbox"), left, "{reader}");
    }
}

#[test]
fn a_poll_that_waits_ends_with_the_input_of_mcp_and_marks_nothing() {
    let home = Home::empty();
    let mut wire = Wire::to(&home, &["mcp"]);
    assert!(wire.shake_hands().is_object());
    wire.request(
        "tools/call",
        json!({"name": "poll_all_sources", "arguments": {"wait_seconds": 3000}}),
    );
    drop(wire.process.stdin.take());
    home.push("local", ["late"]);
    wire.process.wait().unwrap();
    assert_eq!(unread(&home, "inbox"), 1);
}

#[test]
fn mcp_alone_gets_new_mail() {
    let dovecot = Dovecot::start();
    dovecot.deliver("INBOX", [TestMail::new("Hello").bytes()]);
    let home = Home::with(&json!({"sources": {"mail": imap_source(&dovecot)}}));
    let page =
        McpClient::stdio("auto", &home).call("poll_all_sources", json!({"wait_seconds": 60}));
    assert_eq!(each(&page["messages"], "/metadata/subject"), ["Hello"]);
}

#[test]
fn a_target_adds_to_what_a_job_reads() {
    let gated = json!([{"type": "messages", "sources": ["b"]}]);
    let home = Home::with(&json!({
        "sources": {"a": {"type": "push", "target": ["all", "gated"]}, "b": {"type": "push"}, "c": {"type": "push"}},
        "jobs": [{"id": "all", "run": ["true"]}, {"id": "gated", "run": ["true"], "run_if": gated}],
    }));
    ["a", "b", "c"].iter().for_each(|source| home.push(source, [source]));
    let batch = |job| {
        each(&home.json(&["jobs", "run", job, "--dry-run"])["batch"]["messages"], "/id").concat()
    };
    assert_eq!([batch("all"), batch("gated")], ["abc", "ab"]);
}

#[test]
fn a_renamed_job_and_a_misspelt_target_are_reported_until_they_are_dealt_with() {
    let config = |job: &str, target: &str| json!({"sources": {"a": {"type": "push", "target": target}}, "jobs": [{"id": job, "run": ["true"]}]});
    for home in Home::on_both(&config("old", "old")) {
        home.push("a", ["one", "two"]);
        home.write("tidings.yaml", config("triage", "traige").to_string());
        for said in [home.run(&["sources"]).stderr, home.run(&["doctor"]).stdout] {
            assert!(
                said.contains("old has left the config with 2 messages unread")
                    && said.contains("did you mean `triage`?"),
                "{said}"
            );
        }
        assert!(
            home.run(&["config", "check"]).stdout.contains("nothing in the config reads as traige")
        );

        home.json(&["seek", "--consumer", "triage", "--to", "1"]);
        home.json(&["seek", "--consumer", "old", "--to", "end"]);
        home.json(&["poll", "--consumer", "traige"]);
        assert_eq!((home.run(&["sources"]).stderr, unread(&home, "triage")), (String::new(), 2));
    }
}

#[test]
fn a_notification_that_fails_shows_in_the_next_poll_the_list_of_jobs_and_doctor() {
    let home = Home::with(
        &json!({"jobs": [{"id": "j", "run": ["echo", "done"], "notify": {"run": ["false"]}}]}),
    );
    home.push("local", ["one"]);
    home.json(&["jobs", "run", "j"]);
    assert!(
        home.run(&["poll"]).stdout.contains("Notice: Job j could not send the output of run 1")
    );
    assert!(home.run(&["jobs", "list"]).stdout.contains("output not sent"));
    assert_eq!(home.run(&["doctor"]).code, Some(1));
}
