//! Reloading, stopping, and jobs that are webhooks.

use std::{
    io::Write,
    process::Stdio,
    sync::{Arc, Mutex},
};

use axum::http::HeaderMap;
use rustix::process::Signal;
use serde_json::{Value, json};
use tidings_testkit::{eventually, is_running};

use crate::support::{Home, McpClient, each, python, record};

#[tokio::test]
async fn a_reload_takes_all_of_a_config_or_none_and_lets_a_run_finish() {
    let job = json!({"id": "j", "cwd": ".", "debounce_seconds": 0, "run": ["sh", "-c", "echo > started; until [ -e go ]; do sleep 0.01; done"]});
    let config = |more: Value| {
        json!({"sources": {"a": {"type": "push"}, "b": more}, "jobs": [job]}).to_string()
    };
    let home = Home::with(&json!({"sources": {"a": {"type": "push"}}, "jobs": [job]}));
    let server = home.serve();
    let push_to_b = async || server.api.try_post("/api/sources/b/messages", record("x")).await.0;
    home.push("a", ["work"]);
    eventually(async || home.path("started").exists()).await;

    home.write("tidings.yaml", config(json!({"type": "push", "schedule": "often"})));
    let (status, refusal) = server.api.try_post("/api/reload", json!({})).await;
    assert!(status == 400 && refusal["detail"].as_str().unwrap().contains("not a schedule"));
    assert_eq!(push_to_b().await, 404);

    home.write("tidings.yaml", config(json!({"type": "push"})));
    server.signal(Signal::HUP);
    eventually(async || push_to_b().await == 200).await;
    home.write("go", "");
    eventually(async || each(&home.json(&["jobs", "log"])["runs"], "/status") == ["succeeded"; 2])
        .await;
}

#[tokio::test]
async fn stopping_ends_long_polls_and_gives_back_the_batch_of_a_slow_job() {
    let job = json!({"id": "j", "cwd": ".", "debounce_seconds": 0, "run": ["sh", "-c", "echo $$ > pid; exec sleep 600"]});
    let home = Home::with(&json!({"jobs": [job]}));
    let mut server = home.serve();
    home.push("local", ["work"]);
    let stop = async {
        eventually(async || {
            home.read("pid").ends_with('\n')
                && home.json(&["consumers"]).to_string().contains("waiter")
        })
        .await;
        server.signal(Signal::TERM);
    };
    let waiting = server.api.try_post(
        "/api/tools/poll_all_sources",
        json!({"consumer": "waiter", "wait_seconds": 600}),
    );
    assert_eq!(tokio::join!(waiting, stop).0.0, 503);

    server.signal(Signal::TERM);
    assert!(server.process.wait().unwrap().success() && !is_running(&home.read("pid")));
    let job = &home.json(&["jobs", "list"])["jobs"][0];
    assert_eq!(
        json!([job["unread"], job["consecutive_failures"], job["last_run"]["status"]]),
        json!([1, 0, "interrupted"])
    );
}

#[tokio::test]
async fn a_webhook_job_is_signed_so_that_the_reference_library_accepts_it() {
    const SECRET: &str = "whsec_aW5ib3gtdGVzdC1rZXktMDEyMzQ1Njc4OWFiY2RlZiE=";
    let received = Arc::new(Mutex::new(Vec::<Value>::new()));
    let log = received.clone();
    let receive = async move |headers: HeaderMap, body: String| {
        let headers: serde_json::Map<_, _> = headers
            .iter()
            .map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())))
            .collect();
        let mut log = log.lock().unwrap();
        log.push(json!({"headers": headers, "body": body}));
        (
            if log.len() == 1 {
                axum::http::StatusCode::BAD_GATEWAY
            } else {
                axum::http::StatusCode::OK
            },
            "a digest",
        )
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let webhook =
        json!({"url": format!("http://{}/hook", listener.local_addr().unwrap()), "secret": SECRET});
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/hook", axum::routing::post(receive)))
            .into_future(),
    );

    let home = Home::with(
        &json!({"jobs": [{"id": "j", "webhook": webhook, "notify": {"webhook": webhook}}]}),
    );
    home.push("local", ["work"]);
    for succeeds in [false, true] {
        let ran = tokio::process::Command::from(home.command(&["jobs", "run", "j"]))
            .env("NO_PROXY", "127.0.0.1")
            .output()
            .await;
        assert_eq!(ran.unwrap().status.success(), succeeds);
    }

    let received = json!(*received.lock().unwrap());
    let verify = "import json, sys, standardwebhooks as s
print(json.dumps([s.Webhook(sys.argv[1]).verify(r['body'], r['headers']) for r in json.loads(sys.argv[2])]))";
    let verified = python().args(["-c", verify, SECRET, &received.to_string()]).output().unwrap();
    let bodies: Value = serde_json::from_slice(&verified.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&verified.stderr)));
    assert_eq!(each(&bodies, "/type"), ["job.run", "job.run", "job.output"]);
    assert_eq!(
        (&bodies[1]["messages"][0]["id"], &bodies[2]["text"]),
        (&json!("work"), &json!("a digest"))
    );
    let ids = each(&received, "/headers/webhook-id");
    assert!(ids[0] == ids[1] && ids[1] != ids[2]);
}

#[test]
fn a_source_that_has_failed_once_stands_alike_everywhere() {
    let home = Home::with(
        &json!({"sources": {"orders": {"type": "command", "run": ["sh", "-c", "echo out of paper >&2; exit 75"], "schedule": "36500d"}}}),
    );
    assert_eq!(home.json(&["health"])["health"]["orders"]["standing"], "never_synced");
    assert_eq!(home.run(&["sync"]).code, Some(1));

    let (list, status) = (home.json(&["sources"]), home.json(&["tool", "sync_status"]));
    let health = home.json(&["health"]);
    for row in [&list["sources"][0], &status["sources"][0], &health["health"]["orders"]] {
        assert_eq!(row["standing"], "retrying", "{row}");
        assert!(row["cause"].to_string().contains("out of paper"), "{row}");
    }
    for command in [
        &["sources"][..],
        &["health"],
        &["tool", "list_sources"],
        &["tool", "sync_status"],
        &["poll"],
    ] {
        let text = home.run(command).stdout;
        assert!(
            text.contains("retrying") && !text.contains("healthy") && !text.contains("failing"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_reload_lets_a_notification_finish_rather_than_sending_it_twice() {
    let notify =
        ["sh", "-c", "test -e ready && cat >>sent && until test -e go; do sleep 0.02; done"];
    let home = Home::with(
        &json!({"jobs": [{"id": "j", "run": ["echo", "done"], "schedule": "36500d", "notify": {"run": notify}}]}),
    );
    home.json(&["jobs", "run", "j"]);
    home.write("ready", "");
    let store = rusqlite::Connection::open(home.path("tidings.db")).unwrap();
    assert_eq!(store.execute("UPDATE tasks SET due_at = 0", []), Ok(1));

    let server = home.serve();
    eventually(async || !home.read("sent").is_empty()).await;
    server.api.post("/api/reload", json!({})).await;
    home.write("go", "");
    eventually(async || {
        store.query_row("SELECT count(*) FROM tasks", [], |row| row.get(0)) == Ok(0)
    })
    .await;
    assert_eq!(home.read("sent"), "done\n");
}

#[tokio::test]
async fn an_mcp_server_does_not_run_a_hook_that_has_left_the_config() {
    let config = |file: &str| json!({"sources": {"ci": {"type": "push", "deny": {"source": "*"}, "drop_hook": ["sh", "-c", "cat >>$0", file]}}});
    let home = Home::empty();
    home.write("tidings.yaml", config(home.path("old").to_str().unwrap()).to_string());
    let _client = McpClient::stdio("auto", &home);
    home.write("tidings.yaml", config("new").to_string());

    // A push of a stream leaves its drops waiting until it ends.
    let mut push = home
        .command(&["push", "ci", "--format", "jsonl"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    for number in 1..=5 {
        writeln!(push.stdin.as_ref().unwrap(), "{}", record(&number.to_string())).unwrap();
        eventually(async || {
            each(&home.json(&["runs"])["runs"], "/records_dropped") == [number.to_string()]
        })
        .await;
    }
    assert!(push.wait().unwrap().success());
    assert_eq!((home.read("old").lines().count(), home.read("new").lines().count()), (0, 5));
}
