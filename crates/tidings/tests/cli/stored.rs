//! Homes that earlier versions wrote, in `tests/homes`. `scripts/freeze-home` adds one.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use rusqlite::Connection;
use serde_json::{Value, json};
use tidings_testkit::{
    Postgres, eventually,
    fake_model::{APIS, FakeModel, Says},
};

use crate::support::{Home, each};

/// A later version may add fields, order messages otherwise, and reword what it says around the data.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (_, Value::Object(fields)) => {
            for (key, then) in
                fields.iter().filter(|(key, _)| !["warning", "notices"].contains(&key.as_str()))
            {
                assert_holds(&now[key], then, &format!("{place}/{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            let [now, then] = [now, then].map(|items| {
                let mut items = items.clone();
                items.sort_by_key(|item| item["seq"].as_i64());
                items
            });
            now.iter().zip(&then).for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

async fn reads_back_and_goes_on(home: &Home) {
    for line in fs::read_to_string(home.path("reads.jsonl")).unwrap().lines() {
        let read: Value = serde_json::from_str(line).unwrap();
        let run = read["run"].as_str().unwrap();
        assert_holds(&home.json(&Vec::from_iter(run.split(' '))), &read["gives"], run);
    }
    assert!(home.run(&["show", "4", "--raw"]).stdout.starts_with("From: Ada"));
    assert!(home.run(&["sync", "orders"]).stdout.contains("paused"));

    let approval = each(&home.json(&["approvals", "list"])["approvals"], "/id").remove(0);
    home.json(&["approvals", "approve", &approval]);
    assert_eq!(home.read("notes/plan.md"), "work\n");
    home.json(&["tool", "file_rollback", r#"{"path": "todo.md", "version": 1}"#]);
    assert_eq!(home.read("notes/todo.md"), "milk\r\n");

    let server = home.serve();
    let known = json!({"id": "b1", "content": "The build is green"});
    assert_eq!(server.api.post("/api/sources/ci/messages", known).await["records_unchanged"], 1);
    server.api.with_token(&home.read("token").trim().into()).get("/api/sources/overview").await;
}

fn homes() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/homes")
}

/// A copy on each store, in which `sql` has been run first, with `local` as its local config.
fn thawed(frozen: &Path, sql: &str, local: &Value) -> [Home; 2] {
    [None, Some(Postgres::shared().database())].map(|url| {
        let (home, mut local) = (Home::empty(), local.clone());
        let copied = Command::new("cp").arg("-R").arg(frozen.join(".")).arg(home.path("")).status();
        assert!(copied.unwrap().success());
        match url {
            Some(url) => {
                fs::remove_file(home.path("tidings.db")).unwrap();
                Postgres::sql(&url, &home.read("postgres.sql"));
                Postgres::sql(&url, sql);
                local["store"] = url.into();
            }
            None => Connection::open(home.path("tidings.db")).unwrap().execute_batch(sql).unwrap(),
        }
        home.write("tidings.local.yaml", local.to_string());
        home
    })
}

#[tokio::test]
async fn every_frozen_home_opens_whole_on_either_store() {
    for frozen in fs::read_dir(homes()).unwrap().map(|entry| entry.unwrap().path()) {
        for home in thawed(&frozen, "", &json!({})) {
            reads_back_and_goes_on(&home).await;
        }
    }
}

/// Work goes stale, so it cannot be frozen. These are the rows that format 6 kept for it.
#[tokio::test(flavor = "multi_thread")]
async fn work_that_waited_in_format_6_is_done_with_no_daemon_and_messages_get_threads() {
    let now = jiff::Timestamp::now().as_microsecond();
    let sql = format!(
        r#"UPDATE drops SET line = '{{"id": "b2"}}';
        UPDATE job_runs SET notify_at = 1, notify_tries = 1 WHERE job = 'digest';
        INSERT INTO model_tasks (seq, source, run_started_at, created_at, due_at, tries, is_image)
            VALUES (3, 'ci', {now}, {now}, 0, 0, 0);
        UPDATE messages SET content = '{long}', metadata = '{{"thread_id": "builds", "channel_key": "ci"}}' WHERE seq = 3;
        UPDATE messages SET metadata = '{{"channel_key": "C1/17"}}' WHERE seq = 2;"#,
        long = "green ".repeat(300)
    );
    let model = FakeModel::start(|_| Says::Text("In short".into())).await;
    let local = json!({
        "model": model.config(APIS[0]),
        "sources": {"ci": {"condense": true, "drop_hook": ["sh", "-c", "cat >>dropped"]}},
        "jobs": [{"id": "digest", "run": ["true"], "notify": {"run": ["sh", "-c", "cat >>notified"]}}],
    });
    for home in thawed(&homes().join("format-6"), &sql, &local) {
        let messages = || json!(home.all("ci"));
        assert_eq!(each(&messages(), "/thread"), ["null", "C1/17", "builds", "null"]);

        let mut worker = home.command(&["mcp"]).stdin(Stdio::piped()).spawn().unwrap();
        eventually(async || home.read("dropped") == "{\"id\": \"b2\"}\n").await;

        eventually(async || messages()[2]["content"] == "In short").await;
        worker.wait().unwrap();
        home.push("ci", ["another"]);
        assert_eq!(home.read("notified"), "done\n");
    }
}
