//! From a real mailbox to a real MCP client.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use tidings_testkit::{Dovecot, Postgres, TestMail, eventually, volume};

use crate::support::{Home, McpClient, each, imap_source};

#[test]
fn a_backlog_is_stored_once_and_read_by_the_official_client() {
    let dovecot = Dovecot::start();
    dovecot
        .deliver("INBOX", (0..volume(2000)).map(|n| TestMail::new(&format!("number{n}")).bytes()));
    dovecot.deliver(
        "INBOX",
        [TestMail::new("an offer").from("spam@evil.example").body("the pitch").bytes()],
    );
    let mut source = imap_source(&dovecot);
    source["batch_size"] = json!(20);
    source["deny"] = json!({"from_address": ["*@evil.example"]});
    source["drop_hook"] = json!(["sh", "-c", "cat >> drops"]);
    let home = Home::with(&json!({"sources": {"imap:work": source}}));

    for (ingested, dropped) in [(volume(2000), 1), (0, 0)] {
        let report = &home.json(&["sync", "imap"])["results"]["imap:work"];
        assert_eq!(
            json!([report["records_ingested"], report["records_dropped"], report["error"]]),
            json!([ingested, dropped, null])
        );
    }
    let drops = home.read("drops");
    assert!(
        drops.lines().count() == 1
            && drops.contains(r#""dropped_on":"from_address""#)
            && !drops.contains("pitch")
    );
    assert!(dovecot.flags("INBOX").concat().iter().all(|flag| flag != "\\Seen"));

    for (mode, version) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        home.json(&["seek", "--to", "start"]);
        let mut client = McpClient::stdio(mode, &home);
        assert_eq!(client.hello["version"], version);
        let tools = &client.hello["tools"];
        let read_only: Vec<_> = each(tools, "/name")
            .into_iter()
            .zip(each(tools, "/annotations/readOnlyHint"))
            .filter(|(_, hint)| hint == "true")
            .collect();
        assert_eq!(
            each(&json!(read_only), "/0"),
            [
                "list_sources",
                "read_source",
                "search_messages",
                "get_message",
                "read_thread",
                "list_threads",
                "sync_status",
                "context"
            ]
        );
        assert_eq!(client.call("list_sources", json!({}))["sources"][0]["unread"], volume(2000));

        let mut subjects = each(
            &client.call("poll_source", json!({"source": "imap", "limit": 5}))["messages"],
            "/metadata/subject",
        );
        while subjects.len() < volume(2000) {
            let page = client.call(
                "poll_all_sources",
                json!({"limit": 1000, "max_tokens": 200_000, "lease_seconds": 600}),
            );
            let taken = each(&page["messages"], "/metadata/subject");
            assert_eq!(
                client.call("ack_messages", json!({"receipt": page["receipt"]}))["acknowledged"],
                taken.len()
            );
            subjects.extend(taken);
        }
        assert_eq!(subjects, (0..volume(2000)).map(|n| format!("number{n}")).collect::<Vec<_>>());
        let last = &subjects[subjects.len() - 1];
        while client.call("search_messages", json!({"query": last}))["notices"] != json!([]) {}
        assert_eq!(
            each(
                &client.call("search_messages", json!({"query": format!("{last} OR pitch")}))["messages"],
                "/seq"
            ),
            [volume(2000).to_string()]
        );
        assert_eq!(
            client.call("get_message", json!({"seq": 1}))["messages"][0]["truncated"],
            false
        );
        assert_eq!(
            client.call("control_source", json!({"source": "imap", "action": "pull"}))["sources"]
                [0]["state"],
            "healthy"
        );
        client.send("read_source", json!({"source": "gmail"}));
        assert_eq!(client.receive()["isError"], true);
        drop(client);
        assert_eq!(json!(each(&home.json(&["consumers"])["consumers"], "/leased")), json!(["0"]));
    }
}

#[tokio::test]
async fn new_mail_reaches_a_waiting_client_and_starts_a_job_but_own_mail_does_not() {
    let dovecot = Dovecot::start();
    let job = json!({"id": "triage", "cwd": ".", "run": ["sh", "-c", "cat >> batches"], "input": "json", "debounce_seconds": 0});
    let home = Home::with(&json!({"sources": {"mail": imap_source(&dovecot)}, "jobs": [job]}));
    let server = home.serve();
    eventually(async || {
        server.api.get("/api/sources/health").await["health"]["mail"]["last_success_at"].is_string()
    })
    .await;

    let mut client = McpClient::http("auto", &server.api);
    for mail in [TestMail::new("my reply").from(Dovecot::USERNAME), TestMail::new("a question")] {
        client.send("poll_all_sources", json!({"wait_seconds": 100}));
        dovecot.deliver("INBOX", [mail.bytes()]);
        assert_eq!(client.receive()["structuredContent"]["messages"].as_array().unwrap().len(), 1);
    }
    eventually(async || each(&home.json(&["jobs", "log"])["runs"], "/status") == ["succeeded"])
        .await;
    let batch: serde_json::Value = serde_json::from_str(&home.read("batches")).unwrap();
    assert_eq!(each(&batch["messages"], "/metadata/subject"), ["my reply", "a question"]);
    let readers = each(&server.api.get("/api/sources/consumers").await["consumers"], "/session_id");
    assert!(
        readers[0].starts_with("MCP client mcp") && readers[1] == "job triage, run 1",
        "{readers:?}"
    );

    // What comes while the daemon is down is there when it is back, and nothing comes twice.
    drop(server);
    dovecot.deliver("INBOX", ["one", "two", "three"].map(|subject| TestMail::new(subject).bytes()));
    let server = home.serve();
    let page = McpClient::http("legacy", &server.api)
        .call("poll_all_sources", json!({"wait_seconds": 100}));
    assert_eq!(each(&page["messages"], "/metadata/subject"), ["one", "two", "three"]);
    assert_eq!(
        home.all("mail").iter().map(|mail| mail["id"].to_string()).collect::<BTreeSet<_>>().len(),
        5
    );
}

#[test]
fn add_tests_the_login_and_keeps_the_password_apart() {
    let (dovecot, home) = (Dovecot::start(), Home::empty());
    dovecot.deliver("INBOX", [TestMail::new("hello").bytes()]);
    let (port, ca_file) = (dovecot.port().to_string(), dovecot.ca_file());
    let add = [
        "add",
        "imap",
        "--name",
        "imap:work",
        "--host",
        Dovecot::HOST,
        "--port",
        &port,
        "--ca-file",
        ca_file.to_str().unwrap(),
    ];

    let refused = home.run_with_input(&add, &format!("{}\nhunter2\n", Dovecot::USERNAME));
    assert!(
        refused.code == Some(1)
            && refused.stderr.contains("password")
            && !refused.stderr.contains("hunter2"),
        "{}",
        refused.stderr
    );
    assert!(!home.path("tidings.yaml").exists());

    let added =
        home.run_with_input(&add, &format!("{}\n{}\n", Dovecot::USERNAME, Dovecot::PASSWORD));
    assert_eq!(added.code, Some(0), "{}", added.stderr);
    assert!(
        home.read("tidings.yaml").starts_with('#')
            && !home.read("tidings.yaml").contains(Dovecot::PASSWORD)
    );
    assert_eq!(
        fs::metadata(home.path("tidings.local.yaml")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(home.run(&add).code, Some(2));
    assert_eq!(home.json(&["sync"])["results"]["imap:work"]["records_ingested"], 1);

    home.json(&["cursor", "set", "imap", &format!("{}:0", dovecot.uidvalidity("INBOX"))]);
    assert_eq!(home.json(&["sync"])["results"]["imap:work"]["records_unchanged"], 1);
    assert_eq!(home.run(&["cursor", "set", "imap", "nonsense"]).code, Some(2));
}

#[test]
fn a_refused_login_is_not_healthy_and_is_never_printed() {
    let dovecot = Dovecot::start();
    let mut source = imap_source(&dovecot);
    source["password"] = json!("hunter2");
    let home = Home::with(&json!({"sources": {"mail": source}}));

    let sync = home.command(&["sync"]).env("TIDINGS_LOG", "trace").output().unwrap();
    assert_eq!(sync.status.code(), Some(1));
    let listed = home.json(&["sources"]);
    assert_eq!(
        (&listed["sources"][0]["state"], &listed["sources"][1]["name"]),
        (&json!("degraded"), &json!("tidings"))
    );
    assert!(listed["sources"][0]["last_error"].as_str().unwrap().contains("password"));
    assert!(
        !format!(
            "{}{}{listed}",
            String::from_utf8_lossy(&sync.stdout),
            String::from_utf8_lossy(&sync.stderr)
        )
        .contains("hunter2")
    );
}

#[test]
fn mail_goes_from_add_imap_to_the_official_client_on_either_store() {
    let dovecot = Dovecot::start();
    dovecot.deliver("INBOX", [TestMail::new("hello").bytes()]);
    let (port, ca_file) = (dovecot.port().to_string(), dovecot.ca_file());
    for store in ["sqlite".to_owned(), Postgres::shared().database()] {
        let home = Home::empty();
        home.write("tidings.local.yaml", format!("store: {store}\n"));
        let answers = [Dovecot::HOST, Dovecot::USERNAME, Dovecot::PASSWORD].join("\n");
        let added = home.run_with_input(
            &["add", "imap", "--port", &port, "--ca-file", ca_file.to_str().unwrap()],
            &answers,
        );
        assert_eq!(added.code, Some(0), "{}", added.stderr);
        home.json(&["sync"]);

        let page = McpClient::stdio("auto", &home).call("poll_all_sources", json!({}));
        assert_eq!(each(&page["messages"], "/metadata/subject"), ["hello"]);
        assert_eq!(page["messages"][0]["thread"], page["messages"][0]["metadata"]["thread_id"]);
        assert_eq!(home.path("tidings.db").exists(), store == "sqlite");
    }
}
