//! Limits on what users send, each at its edge and just past it, under a cap on memory and time.

use std::{
    io,
    process::{Output, Stdio},
};

use reqwest::{Body, Method};
use serde_json::{Value, json};

use crate::support::{Api, Home, Server, each};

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
    for key in ["id", "record_type", "version"] {
        holds(1024, "1024", |home, size| push(home, &json!({"content": "x", key: letters(size)})));
    }
    holds(256 << 10, "256 KiB", |home, size| {
        let metadata = json!({"k": letters(size - r#"{"k":""}"#.len())});
        push(home, &json!({"content": "x", "metadata": metadata}))
    });
    holds(20, "20", |home, count| {
        let block = |number: usize| json!({"id": number.to_string()});
        push(home, &json!({"content": "x", "blocks": (0..count).map(block).collect::<Value>()}))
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
fn of_what_a_search_looks_through() {
    let home = Home::empty();
    for over in [0, 1] {
        let content = format!("{}. 12345", letters(200_000 - ". 12345".len() + over));
        assert!(push(&home, &json!({"content": content, "summary": "s"})).status.success());
    }
    let found = home.json(&["search", "12345", "--summaries-only"]);
    assert_eq!(found["messages"].as_array().map(Vec::len), Some(1));
    assert_eq!(found["messages"][0]["seq"], 1);
}

#[test]
fn of_the_shape_of_a_mail() {
    let problem = |rest: String| {
        let home = Home::empty();
        home.write("mail.eml", format!("From: ada@example.net\nSubject: Hi\n{rest}"));
        assert!(capped(&home, &["push", "local", "mail.eml"]).status.success());
        home.json(&["show", "1"])["messages"][0]["metadata"]["problem"].as_str().map(String::from)
    };
    let nested: fn(usize) -> String =
        |depth| "Content-Type: message/rfc822\n\n".repeat(depth) + "\nHello";
    // The mail itself counts.
    let wide: fn(usize) -> String = |parts| {
        let parts = "--b\nContent-Type: image/png\n\n\n".repeat(parts - 1);
        format!("Content-Type: multipart/mixed; boundary=b\n\n{parts}--b--\n")
    };
    for (limit, mail) in [(50, nested), (5000, wide)] {
        assert_eq!(problem(mail(limit)), None);
        assert!(problem(mail(limit + 1)).unwrap().contains(&format!("more than {limit} ")));
    }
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

/// No valid config is that deep or that full, so what tells is the reason for refusing it.
#[test]
fn of_the_shape_of_the_config() {
    let is_too_much = |unknown: Value| {
        let refusal = configured(&Home::empty(), json!({"unknown": unknown}));
        assert_eq!(refusal.status.code(), Some(2));
        !String::from_utf8_lossy(&refusal.stderr).contains("unknown key")
    };
    let nested = |depth| (1..depth).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!([32, 33].map(nested).map(is_too_much), [false, true]);
    // The file, the key and the list count too.
    let full = |values: usize| json!(vec![1; values - 3]);
    assert_eq!([500_000, 500_001].map(full).map(is_too_much), [false, true]);
}

#[test]
fn of_what_a_job_prints() {
    let printed = |bytes: usize| {
        let run = json!(["sh", "-c", format!("yes | head -c {bytes}")]);
        let home = Home::with(&json!({"jobs": [{"id": "j", "run": run, "schedule": "365d"}]}));
        let succeeded = capped(&home, &["jobs", "run", "j"]).status.success();
        let output = each(&home.json(&["jobs", "log"])["runs"], "/output").remove(0);
        (succeeded, output.contains("bytes were printed]"))
    };
    let outcomes = [MIB, MIB + 1, 64 * MIB, 64 * MIB + 1].map(printed);
    assert_eq!(outcomes, [(true, false), (true, true), (true, true), (false, true)]);
}

#[test]
fn of_what_a_hook_is_given_at_once() {
    for (records, runs) in [(63, 1), (65, 2)] {
        let hook = ["sh", "-c", "wc -l >> runs"];
        let source = json!({"type": "push", "deny": {"k": "a*"}, "drop_hook": hook});
        let home = Home::with(&json!({"sources": {"local": source}}));
        let record = json!({"content": "x", "metadata": {"k": letters(MIB / 4 - 1000)}});
        assert!(push(&home, &vec![record; records].into()).status.success());
        let lines: Vec<usize> =
            home.read("runs").lines().map(|count| count.trim().parse().unwrap()).collect();
        assert_eq!((lines.len(), lines.iter().sum()), (runs, records));
    }
}

fn with_notes(permission: &str) -> Home {
    let notes = json!({"type": "file", "paths": ["notes"], "default_permission": permission});
    let home = Home::with(&json!({"sources": {"local": {"type": "push"}, "notes": notes}}));
    std::fs::create_dir(home.path("notes")).unwrap();
    home
}

fn serve_capped(home: &Home) -> Server {
    home.serve_by(&mut home.command_after(CAPS, &["serve", "--listen", "127.0.0.1:0"]))
}

#[tokio::test]
async fn of_request_bodies() {
    let home = Home::empty();
    let server = serve_capped(&home);
    for (path, json, limit) in [
        ("/api/sources/local/messages", r#"{"content": "x"}"#, 64 * MIB),
        ("/api/tools/list_sources", "{}", 16 * MIB),
    ] {
        for over in [0, 1] {
            let body = json.to_owned() + &" ".repeat(limit + over - json.len());
            // With no length declared, it is the bytes themselves that are counted.
            let body = Body::wrap_stream(futures::stream::iter([io::Result::Ok(body)]));
            let (status, _) = Api::send(server.api.request(Method::POST, path).body(body)).await;
            assert_eq!(status, [200, 413][over], "{path}");
        }
    }
}

#[tokio::test]
async fn of_how_much_an_agent_may_keep() {
    let home = with_notes("human");
    let server = serve_capped(&home);
    let holds = async |limit: usize, tool: &str, arguments: fn(usize) -> Value| {
        for number in 1..=limit + 1 {
            let path = format!("/api/tools/{tool}");
            let (_, reply) = server.api.try_post(&path, arguments(number)).await;
            let is_taken = matches!(reply["status"].as_str(), Some("applied" | "pending"));
            assert_eq!(is_taken, number <= limit, "{number}: {reply}");
            assert!(is_taken || reply.to_string().contains(&limit.to_string()), "{reply}");
        }
    };
    holds(1000, "block", |n| json!({"op": "create", "label": n.to_string(), "content": "x"})).await;
    holds(500, "file_write", |n| json!({"path": format!("{n}.md"), "content": "x"})).await;
}

#[tokio::test]
async fn of_what_one_reply_holds() {
    let home = with_notes("read_write");
    let server = serve_capped(&home);
    for staged in 1..=51 {
        let edit = json!({"path": format!("{staged}.md"), "content": "x", "stage": true});
        server.api.post("/api/tools/file_write", edit).await;
        if staged >= 50 {
            let reply = server.api.post("/api/tools/file_reconcile", json!({})).await;
            assert_eq!(reply["results"].as_array().map(Vec::len), Some(50), "{reply}");
            assert_eq!(reply["remaining"], staged - 50);
        }
    }

    server.api.post("/api/sources/local/messages", vec![json!({"content": "x"}); 201].into()).await;
    for (asked, given) in [(199, 199), (200, 200), (201, 200)] {
        let page =
            server.api.get(&format!("/api/sources/messages?source=local&limit={asked}")).await;
        assert_eq!(page["messages"].as_array().map(Vec::len), Some(given));
    }
}

#[tokio::test]
async fn of_http_and_documents() {
    let home = with_notes("read_write");
    let server = serve_capped(&home);
    for over in [0, 1] {
        let records = vec![json!({"content": "x"}); 10_000 + over];
        let (status, _) = server.api.try_post("/api/sources/local/messages", records.into()).await;
        assert_eq!(status, [200, 400][over]);

        let block =
            json!({"op": "create", "label": over.to_string(), "content": letters(MIB + over)});
        let (_, outcome) = server.api.try_post("/api/tools/block", block).await;
        assert_eq!(outcome["status"], ["applied", "rejected"][over], "{outcome}");

        let file = |path: String| json!({"path": path, "content": "x"});
        // A block's settings are counted as they are stored, which takes a little more.
        let description = letters((8 << 10) - 256 + 256 * over);
        for (tool, arguments, limit) in [
            ("file_write", file(letters(255 + over)), "255"),
            ("file_write", file("folder/".repeat(140) + &letters(20 + over)), "1000"),
            (
                "block",
                json!({"op": "create", "label": format!("b{over}"), "description": description}),
                "8 KiB",
            ),
        ] {
            let (_, outcome) = server.api.try_post(&format!("/api/tools/{tool}"), arguments).await;
            assert_eq!(outcome["status"] == "applied", over == 0, "{outcome}");
            assert!(over == 0 || outcome.to_string().contains(limit), "{outcome}");
        }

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
