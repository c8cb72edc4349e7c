//! A full disk, a damaged index, a restored backup, and more than the machine has room for.

mod files;
mod postgres;

use std::{fs, time::Duration};

use reqwest::Method;
use serde_json::{Value, json};
use tidings_testkit::{eventually, volume};

use crate::support::{Api, Home, Server, SmallDisk, each, record};

const PUSH: &str = "/api/sources/in/messages";

fn with_notify(told: &Home) -> Value {
    json!({"sources": {"in": {"type": "push"}}, "notify": {"run": ["sh", "-c", "cat >> told"], "cwd": told.path("")}})
}

async fn health(api: &Api) -> u16 {
    api.try_get("/healthz").await.0
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it mounts a disk"]
async fn a_full_disk_is_unhealthy_and_leaves_room_to_start_read_and_clean_up() {
    let Some(disk) = SmallDisk::of(120) else { return };
    let elsewhere = Home::empty();
    let home = disk.home(&with_notify(&elsewhere));
    let server = home.serve();
    let filler = |number: u32| json!({"id": number, "content": "-".repeat(900_000)});
    let mut pushed = 0;
    while server.api.try_post(PUSH, filler(pushed)).await.0 == 200 {
        pushed += 1;
    }
    // A little more is taken in small pieces.
    while server.api.try_post(PUSH, json!({"content": "-".repeat(100_000)})).await.0 == 200 {}
    disk.fill();
    assert!(pushed > 40 && health(&server.api).await == 503, "{pushed}");
    assert!(server.api.text("/metrics").await.contains("tidings_store_writable{} 0"));
    eventually(async || elsewhere.read("told").contains("is full")).await;

    drop(server);
    let server = home.serve();
    assert!(home.run(&["doctor"]).stdout.contains("is full"));
    let page = server.api.post("/api/tools/poll_all_sources", json!({"lease_seconds": 60})).await;
    assert_eq!(
        server.api.post("/api/tools/ack_messages", json!({"receipt": page["receipt"]})).await["acknowledged"],
        1
    );

    let purged =
        Api::send(server.api.request(Method::DELETE, "/api/sources/messages?source=in")).await;
    assert_eq!(purged.0, 200, "{purged:?}");
    assert!(fs::metadata(home.path("tidings.db")).unwrap().len() < 2 << 20);
    server.api.post(PUSH, record("room again")).await;
    assert_eq!(health(&server.api).await, 200);
    disk.clear();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a write waits 20 seconds for a lock"]
async fn a_store_that_another_process_keeps_locked_is_unhealthy() {
    let elsewhere = Home::empty();
    let home = Home::with(&with_notify(&elsewhere));
    let server = home.serve();
    let stopped = rusqlite::Connection::open(home.path("tidings.db")).unwrap();
    stopped.busy_timeout(Duration::from_mins(1)).unwrap();
    stopped.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(
        (server.api.try_post(PUSH, record("x")).await.0, health(&server.api).await),
        (503, 503)
    );
    eventually(async || elsewhere.read("told").contains("another program is holding it")).await;
    drop(stopped);
    eventually(async || health(&server.api).await == 200).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_search_index_that_is_damaged_or_gone_is_built_again() {
    let home = Home::with(&json!({"sources": {"in": {"type": "push"}}}));
    let (folder, file) = (home.path("tidings.search"), home.path("tidings.search/index.db"));
    let harms: [&dyn Fn(); 4] = [
        &|| fs::remove_dir_all(&folder).unwrap(),
        &|| fs::write(&file, "").unwrap(),
        &|| fs::write(&file, [7; 50_000]).unwrap(),
        &|| fs::File::options().write(true).open(&file).unwrap().set_len(4096).unwrap(),
    ];
    let mut stored = 0;
    for is_served in [false, true] {
        let server = is_served.then(|| home.serve());
        for harm in harms {
            home.json(&["search", "walrus"]);
            harm();
            stored += 1;
            home.push("in", [format!("walrus {stored}")]);
            let found = match &server {
                Some(server) => {
                    server.api.post("/api/tools/search_messages", json!({"query": "walrus"})).await
                }
                None => home.json(&["search", "walrus"]),
            };
            let count = each(&found["messages"], "/seq").len();
            assert!(
                count == stored || found["notices"].to_string().contains("Not indexed yet"),
                "{found}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_resumes_past_the_head_is_told_and_gets_what_comes() {
    let home = Home::with(&json!({"sources": {"in": {"type": "push"}}}));
    let server = home.serve();
    let mut events =
        server.api.request(Method::GET, "/api/events?after_seq=7").send().await.unwrap();
    server.api.post(PUSH, record("after the restore")).await;
    let mut heard = String::new();
    while !heard.contains("after the restore") {
        heard += str::from_utf8(&events.chunk().await.unwrap().unwrap()).unwrap();
    }
    assert!(heard.contains("event: reset"), "{heard}");
    assert!(home.run(&["read", "--after-seq", "7"]).stdout.contains("restored from a backup"));
}

fn peak_bytes(server: &Server) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let kilobytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    kilobytes.parse::<usize>().unwrap() << 10
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_push_or_webhook_peaks_under_five_times_its_size() {
    let items = |count| vec![r#"{"a":1}"#; count].join(",");
    let record = format!(r#"{{"content":"x","metadata":{{"items":[{}]}}}}"#, items(800));
    let push = format!("[{}]", vec![record; volume(9000)].join(","));
    let hook = format!(r#"{{"items":[{}]}}"#, items(3_000_000));
    let secret = "a-secret-of-sufficient-length-0123456789";
    for (path, body) in [(PUSH.to_owned(), push), (format!("/hooks/hook?secret={secret}"), hook)] {
        let home = Home::with(
            &json!({"sources": {"in": {"type": "push"}, "hook": {"type": "webhook", "signature": "address", "secret": secret}}}),
        );
        let server = home.serve();
        let post = async |body: String| {
            assert_eq!(
                server.api.request(Method::POST, &path).body(body).send().await.unwrap().status(),
                200
            )
        };
        post(r#"{"content": "to load the code"}"#.into()).await;
        let (size, before) = (body.len(), peak_bytes(&server));
        post(body).await;
        let times = (peak_bytes(&server) - before) as f64 / size as f64;
        println!("{size} bytes took {times:.1} times that");
        assert!(times < 5.0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_are_refused_before_a_job_would_lack_files() {
    let job = json!({"id": "j", "run": ["touch", "ran"], "cwd": ".", "debounce_seconds": 0, "run_if": [{"type": "messages"}]});
    let home = Home::with(&json!({"sources": {"in": {"type": "push"}}, "jobs": [job]}));
    let serve = ["serve", "--listen", "127.0.0.1:0"];
    let server = home.serve_by(&mut home.command_after("ulimit -Sn 100; ulimit -Hn 400", &serve));
    let connect =
        |_| std::net::TcpStream::connect(server.api.url.trim_start_matches("http://")).unwrap();
    let mut open = Vec::from_iter((0..200).map(connect));
    let fresh = || {
        reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap()
            .get(format!("{}/healthz", server.api.url))
    };
    assert_eq!(Api::send(fresh()).await.0, 200);

    open.extend((0..110).map(connect));
    assert_eq!(Api::send(fresh()).await.0, 503);
    home.push("in", ["work"]);
    eventually(async || home.path("ran").exists()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_process_that_finds_a_newer_format_stops_writing() {
    for home in Home::on_both(&json!({"sources": {"in": {"type": "push"}}})) {
        let server = home.serve();
        server.api.post(PUSH, record("before")).await;
        match serde_json::from_str::<Value>(&home.read("tidings.local.yaml")) {
            Ok(local) => drop(tidings_testkit::Postgres::sql(
                local["store"].as_str().unwrap(),
                "INSERT INTO schema_version VALUES (999)",
            )),
            Err(_) => rusqlite::Connection::open(home.path("tidings.db"))
                .unwrap()
                .execute_batch("PRAGMA user_version = 999")
                .unwrap(),
        }
        for (path, body) in [(PUSH, record("after")), ("/api/tools/poll_all_sources", json!({}))] {
            let (_, refusal) = server.api.try_post(path, body).await;
            assert!(refusal.to_string().contains("newer Tidings"), "{refusal}");
        }
        assert_eq!(health(&server.api).await, 503);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_stays_unhealthy_while_a_quota_refuses_messages() {
    let home = Home::with(&json!({"sources": {"in": {"type": "push"}}}));
    let serve = ["serve", "--listen", "127.0.0.1:0"];
    let server = home.serve_by(&mut home.command_after("trap '' XFSZ; ulimit -f 4000", &serve));
    while server.api.try_post(PUSH, json!({"content": "-".repeat(900_000)})).await.0 == 200 {}
    // Only a probe that fails too is told of.
    eventually(async || home.read("log").contains("Tidings takes nothing in")).await;
    assert_eq!(health(&server.api).await, 503);
}
