use std::{
    fs,
    process::Stdio,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tidings_testkit::{Postgres, volume};

use crate::support::{Home, McpClient, each};

fn home_with_notes(store: &str) -> Home {
    let rules = json!([{"pattern": "plan.md", "permission": "human"}, {"pattern": "*.md", "permission": "read_write"}]);
    let notes = json!({"type": "file", "paths": ["./notes"], "permission_rules": rules, "keep_versions": 8});
    let home = Home::with(&json!({"store": store, "sources": {"notes": notes}}));
    fs::create_dir(home.path("notes")).unwrap();
    home.write("notes/todo.md", "milk\n");
    home.write("notes/plan.md", "Monday\n");
    home
}

fn tool(home: &Home, name: &str, arguments: Value) -> Value {
    home.json(&["tool", name, &arguments.to_string()])
}

#[test]
fn the_official_client_edits_is_held_for_approval_and_rolls_back_on_both_stores() {
    let postgres = Postgres::start();
    for store in ["sqlite".into(), postgres.database()] {
        let home = home_with_notes(&store);
        home.json(&["sync"]);
        let mut client = McpClient::stdio("auto", &home);
        let version = client.call("file_read", json!({"path": "notes/todo.md"}))["version"].take();
        assert_eq!(
            client.call(
                "file_write",
                json!({"path": "notes/todo.md", "content": "", "base_version": version})
            )["status"],
            "applied"
        );
        assert_eq!(
            client.call("file_rollback", json!({"path": "notes/todo.md", "version": version}))["version"],
            3
        );
        assert_eq!(home.read("notes/todo.md"), "milk\n");

        let held = client
            .call("file_edit", json!({"path": "notes/plan.md", "old": "Monday", "new": "Friday"}));
        assert_eq!(
            (&held["status"], &*home.read("notes/plan.md")),
            (&json!("pending"), "Monday\n")
        );
        assert!(home.run(&["approvals", "list"]).stdout.contains("-Monday\n+Friday"));
        let approve = ["approvals", "approve", &held["approval_id"].to_string()];
        assert!(!home.command(&approve).env("TIDINGS_JOB", "j").output().unwrap().status.success());
        home.json(&approve);
        home.write("notes/todo.md", "tea\n");
        home.json(&["sync"]);
        assert_eq!(
            each(&client.call("poll_all_sources", json!({}))["messages"], "/record_type"),
            ["edit_outcome", "file_change"]
        );
        assert_eq!(
            each(
                &client.call("file_history", json!({"path": "notes/plan.md"}))["versions"],
                "/author"
            ),
            ["agent", "outside"]
        );

        client.call(
            "block",
            json!({"op": "create", "label": "memory", "content": "remember", "pinned": true}),
        );
        assert_eq!(client.call("context", json!({}))["blocks"][0]["content"], "remember");
        client.send("resources/list", json!(null));
        let mut texts = Vec::new();
        for uri in each(&client.receive()["resources"], "/uri") {
            client.send("resources/read", uri.into());
            texts.extend(each(&client.receive()["contents"], "/text"));
        }
        assert!(texts.remove(0).contains("for consumer inbox"));
        assert_eq!(texts, ["remember", "Friday\n", "tea\n"]);
        home.json(&["cleanup"]);
    }
}

#[tokio::test]
async fn tokens_edit_and_approve_only_if_they_can() {
    let home = home_with_notes("sqlite");
    let server = home.serve();
    let token = |name, can| {
        server.api.with_token(&home.json(&["token", "create", name, "--can", can])["token"])
    };
    let (reader, author, person) =
        (token("reader", "read"), token("author", "edit,approve"), token("person", "approve"));
    let edit = json!({"path": "plan.md", "new": "Tuesday\n"});
    assert_eq!(reader.try_post("/api/tools/file_edit", edit.clone()).await.0, 403);
    assert_eq!(
        reader.try_post("/api/tools/block", json!({"op": "create", "label": "b"})).await.0,
        403
    );
    reader.post("/api/tools/block", json!({"op": "list"})).await;

    let approve = format!(
        "/api/approvals/{}/approve",
        author.post("/api/tools/file_edit", edit).await["approval_id"]
    );
    for refused in [&reader, &author] {
        assert_eq!(refused.try_post(&approve, json!({})).await.0, 403);
    }
    assert_eq!(each(&person.get("/api/approvals").await["approvals"], "/author"), ["author"]);
    assert_eq!(person.post(&approve, json!({})).await["status"], "applied");
    assert_eq!(home.read("notes/plan.md"), "Monday\nTuesday\n");
}

#[test]
fn files_belong_to_one_host_and_the_others_say_so() {
    let postgres = Postgres::start();
    let home = home_with_notes(&postgres.database());
    let read_on = |host| {
        let mut command = home.command(&["tool", "file_read", r#"{"path": "todo.md"}"#]);
        String::from_utf8(command.env("TIDINGS_HOST", host).output().unwrap().stdout).unwrap()
    };
    assert!(read_on("first").contains("> milk"));
    assert!(read_on("second").contains("its files are on the host first, and this is second"));
}

/// The waits choose where each kill lands, from before the write until after it.
#[test]
fn a_write_that_is_killed_leaves_the_old_file_or_the_new_and_a_history_that_agrees() {
    let (home, padding) = (home_with_notes("sqlite"), "a line of padding\n".repeat(500));
    let write = |from: usize, to: usize| json!({"path": "todo.md", "old": format!("round {from}\n"), "new": format!("round {to}\n")});
    home.write("notes/todo.md", format!("{padding}round 0\n"));
    let started = Instant::now();
    tool(&home, "file_edit", write(0, 1));
    let (mut wait, mut random, mut rounds) =
        (started.elapsed(), fastrand::Rng::with_seed(5), vec![1]);

    for round in 2..volume(80) {
        let last = *rounds.last().unwrap();
        let mut process = home
            .command(&["tool", "file_edit", &write(last, round).to_string()])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(wait);
        process.kill().unwrap();
        process.wait().unwrap();

        let on_disk = home.read("notes/todo.md");
        let was_written = on_disk == format!("{padding}round {round}\n");
        assert!(was_written || on_disk == format!("{padding}round {last}\n"));
        rounds.extend(was_written.then_some(round));
        // Each miss moves the next kill toward the moment of the rename.
        wait = wait.mul_f64(if was_written { 0.8 } else { 1.2 })
            + Duration::from_micros(random.u64(0..500));

        let newest = tool(&home, "file_history", json!({"path": "todo.md"}))["versions"][0].take();
        assert_eq!(
            (&newest["version"], &newest["author"]),
            (&json!(rounds.len() + 1), &json!("agent"))
        );
        assert!(
            tool(&home, "file_read", json!({"path": "todo.md", "version": newest["version"]}))["content"]
                == on_disk
        );
    }
    assert!((3..volume(80) - 3).contains(&rounds.len()), "{rounds:?}");
    assert_eq!(
        each(&tool(&home, "file_list", json!({}))["files"], "/path"),
        ["notes/plan.md", "notes/todo.md"]
    );
}

#[test]
fn a_home_inside_a_root_stays_private_and_a_refused_path_goes_nowhere_else() {
    let home = Home::empty();
    for folder in ["project/home/logins", "other"] {
        fs::create_dir_all(home.path(folder)).unwrap();
    }
    let source = |path| json!({"type": "file", "paths": [path], "default_permission": "admin"});
    home.write(
        "project/home/custom.yml",
        json!({"sources": {"project": source(".."), "other": source("../../other")}}).to_string(),
    );
    for name in ["home/logins/grant", "home/operator.token", "home/custom.local.yml", "plain.md"] {
        home.write(&format!("project/{name}"), "");
    }
    let call = |name, arguments: Value| {
        home.json(&[
            "--home",
            "project/home",
            "--config",
            "project/home/custom.yml",
            "tool",
            name,
            &arguments.to_string(),
        ])
    };
    assert!(
        call("file_write", json!({"path": "project/home/custom.yml", "content": ""}))["error"]
            .as_str()
            .unwrap()
            .contains("there is no file")
    );
    assert_eq!(each(&call("file_list", json!({}))["files"], "/path"), ["project/plain.md"]);
}
