//! Limits on what users send, each at its edge and just past it, under a cap on memory and time.

use std::process::{Output, Stdio};

use serde_json::{Value, json};

use crate::support::{Home, each};

const MIB: usize = 1 << 20;
/// Two gigabytes of data, and two minutes of a core.
const CAPS: &str = "ulimit -d 2000000; ulimit -t 120";

fn capped(home: &Home, arguments: &[&str]) -> Output {
    home.command_after(CAPS, arguments).stdin(Stdio::null()).output().unwrap()
}

/// `attempt` works at the limit. Past it, it is refused with a message that has `cause`.
#[track_caller]
fn holds(limit: usize, cause: &str, attempt: impl Fn(&Home, usize) -> Output) {
    for size in [limit, limit + 1] {
        let Output { status, stdout, stderr } = attempt(&Home::empty(), size);
        let said = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
        let said = &said[..said.floor_char_boundary(1000)];
        if size == limit {
            assert!(status.success(), "at {size}: {status} {said}");
        } else {
            assert!(matches!(status.code(), Some(1 | 2)), "at {size}: {status} {said}");
            assert!(said.contains(cause), "at {size}: {said}");
        }
    }
}

fn push(home: &Home, record: &Value) -> Output {
    home.write("record.json", record.to_string());
    capped(home, &["push", "local", "record.json"])
}

fn configured(home: &Home, config: impl ToString) -> Output {
    home.write("tidings.yaml", config.to_string());
    capped(home, &["config", "check"])
}

fn letters(count: usize) -> String {
    "a".repeat(count)
}

#[test]
fn of_a_pushed_file() {
    holds(64 * MIB, "64 MiB", |home, size| {
        home.write("long.txt", letters(size));
        capped(home, &["push", "local", "long.txt"])
    });
}

#[test]
fn of_a_record() {
    for key in ["id", "record_type"] {
        holds(1024, "1024", |home, size| push(home, &json!({"content": "x", key: letters(size)})));
    }
    holds(256 << 10, "256 KiB", |home, size| {
        let metadata = json!({"k": letters(size - r#"{"k":""}"#.len())});
        push(home, &json!({"content": "x", "metadata": metadata}))
    });
    holds(64, "64", |home, depth| {
        let metadata = (0..depth).fold(json!(1), |inner, _| json!({"k": inner}));
        push(home, &json!({"content": "x", "metadata": metadata}))
    });
}

#[test]
fn of_content_and_summary_which_are_cut() {
    let home = Home::empty();
    for over in [0, 1] {
        let record = json!({"content": letters(4 * MIB + over), "summary": letters(500 + over)});
        assert!(push(&home, &record).status.success());
    }
    let stored = &home.json(&["read", "--summaries-only"])["messages"];
    assert_eq!(each(stored, "/summary"), [letters(499) + "…", letters(500)]);
    let was_cut =
        |seq| !home.json(&["show", seq])["messages"][0]["metadata"]["content_cut"].is_null();
    assert_eq!([was_cut("1"), was_cut("2")], [false, true]);
    assert_eq!(home.run(&["show", "2", "--raw"]).stdout.len(), 4 * MIB + 1);
}

#[test]
fn of_arguments() {
    for (flag, limit) in
        [("--limit", 1000), ("--max-tokens", 1_000_000), ("--wait", 3600), ("--lease", 86_400)]
    {
        holds(limit, &limit.to_string(), |home, size| {
            home.push("local", ["there is no need to wait"]);
            capped(home, &["poll", flag, &size.to_string()])
        });
    }
    holds(1000, "1000", |home, size| capped(home, &["search", &letters(size)]));
    holds(200, "200", |home, size| capped(home, &["poll", "--consumer", &letters(size)]));
}

#[test]
fn of_the_config() {
    holds(4 * MIB, "4 MiB", |home, size| configured(home, "#".repeat(size)));
    holds(200, "200", |home, size| {
        configured(home, json!({"sources": {letters(size): {"type": "push"}}}))
    });
    holds(10_000, "10000", |home, size| {
        configured(home, json!({"sources": {"a": {"type": "push", "batch_size": size}}}))
    });
}

#[tokio::test]
async fn of_http_and_documents() {
    let home = Home::with(
        &json!({"sources": {"local": {"type": "push"}, "notes": {"type": "file", "paths": ["notes"]}}}),
    );
    std::fs::create_dir(home.path("notes")).unwrap();
    let server =
        home.serve_by(&mut home.command_after(CAPS, &["serve", "--listen", "127.0.0.1:0"]));
    for over in [0, 1] {
        let records = vec![json!({"content": "x"}); 10_000 + over];
        let (status, _) = server.api.try_post("/api/sources/local/messages", records.into()).await;
        assert_eq!(status, [200, 400][over]);

        let block =
            json!({"op": "create", "label": over.to_string(), "content": letters(MIB + over)});
        let (_, outcome) = server.api.try_post("/api/tools/block", block).await;
        assert_eq!(outcome["status"], ["applied", "rejected"][over], "{outcome}");

        home.write("notes/long.txt", letters(4 * MIB + over));
        let (status, reply) =
            server.api.try_post("/api/tools/file_read", json!({"path": "long.txt"})).await;
        assert_eq!(status, [200, 400][over]);
        assert_eq!(reply["detail"].to_string().contains("4 MiB"), over == 1);
    }
    assert_eq!(
        server.api.get("/api/sources/overview").await["sources"]["local"]["message_count"],
        10_000
    );
}
