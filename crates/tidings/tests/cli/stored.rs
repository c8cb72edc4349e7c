//! Homes that earlier versions wrote, in `tests/homes`. `scripts/freeze-home` adds one.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use tidings_testkit::Postgres;

use crate::support::{Home, each};

/// A later version may add fields, and reword what it says around the data.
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
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, place));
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

#[tokio::test]
async fn every_frozen_home_opens_whole_on_either_store() {
    let homes = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/homes");
    for frozen in fs::read_dir(homes).unwrap().map(|entry| entry.unwrap().path()) {
        for url in [None, Some(Postgres::shared().database())] {
            let home = Home::empty();
            let copied =
                Command::new("cp").arg("-R").arg(frozen.join(".")).arg(home.path("")).status();
            assert!(copied.unwrap().success());
            if let Some(url) = url {
                fs::remove_file(home.path("tidings.db")).unwrap();
                Postgres::sql(&url, &home.read("postgres.sql"));
                home.write("tidings.local.yaml", json!({"store": url}).to_string());
            }
            reads_back_and_goes_on(&home).await;
        }
    }
}
