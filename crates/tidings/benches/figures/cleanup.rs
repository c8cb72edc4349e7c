//! What a daemon's cleanup of a whole large inbox does to its other callers, and to the file.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::{Backend, json_lines, record, support::Home};

const REFILL: usize = 100_000;

pub(crate) async fn run(backend: Backend, home: &Home, messages: usize) {
    let megabytes = || home.path("tidings.db").metadata().map_or(0, |file| file.len() / 1_000_000);
    let full = megabytes();
    let expiring = json!({"message_ttl_days": 0.0001, "sources": {"probe": {"type": "push"}}});
    home.write("tidings.local.yaml", expiring.to_string());
    let (server, started) = (home.serve(), Instant::now());
    let (mut slowest_write, mut slowest_read) = (Duration::ZERO, Duration::ZERO);
    for number in 0.. {
        let before = Instant::now();
        server.api.post("/api/sources/probe/messages", record(number)).await;
        let between = Instant::now();
        let left =
            server.api.post("/api/tools/read_source", json!({"source": "feed", "limit": 1})).await;
        slowest_write = slowest_write.max(between - before);
        slowest_read = slowest_read.max(between.elapsed());
        if left["messages"] == json!([]) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    println!(
        "  cleanup of {messages} messages: {:.0?}; the slowest write meanwhile {slowest_write:.0?}, the slowest read {slowest_read:.0?}",
        started.elapsed()
    );

    drop(server);
    if backend == Backend::Sqlite {
        home.write("records.jsonl", json_lines(messages..messages + REFILL));
        home.json(&["push", "feed", "records.jsonl"]);
        println!("  the file: {full} MB before, {} MB after that and {REFILL} more", megabytes());
    }
}
