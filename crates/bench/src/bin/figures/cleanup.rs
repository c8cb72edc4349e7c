//! What a daemon's cleanup of a whole large inbox does to its other callers, and to the files.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::{Backend, content, index_all, json_lines, quantile, support::Home};

const MESSAGES: usize = 1_000_000;
const REFILL: usize = 200_000;
const AT_REST: Duration = Duration::from_secs(10);

pub(crate) async fn run(backend: Backend) {
    let home = backend.filled(MESSAGES);
    let megabytes = || {
        let files = ["tidings.db", "tidings.search/index.db"];
        files.map(|name| home.path(name).metadata().map_or(0, |file| file.len() / 1_000_000))
    };
    let full = megabytes();
    let at_rest = probe(&home, 7.0, AT_REST).await;
    let cleaning = probe(&home, 0.0001, Duration::MAX).await;
    println!("  cleanup of {MESSAGES} messages, {cleaning}\n  before it, {at_rest}");

    if backend == Backend::Sqlite {
        home.write("tidings.local.yaml", "");
        home.write("records.jsonl", json_lines(MESSAGES..MESSAGES + REFILL));
        home.json(&["push", "feed", "records.jsonl"]);
        index_all(&home);
        println!(
            "  MB of the log and the index: {full:?} before, {:?} after that and {REFILL} more",
            megabytes()
        );
    }
}

/// Writes and reads in turns, until `feed` is empty or the time is up.
async fn probe(home: &Home, ttl_days: f64, at_most: Duration) -> String {
    let config = json!({"message_ttl_days": ttl_days, "sources": {"probe": {"type": "push"}}});
    home.write("tidings.local.yaml", config.to_string());
    let (server, started) = (home.serve(), Instant::now());
    let (mut writes, mut reads) = (Vec::new(), Vec::new());
    while started.elapsed() < at_most {
        let (record, before) = (json!({"content": content(0)}), Instant::now());
        server.api.post("/api/sources/probe/messages", record).await;
        let between = Instant::now();
        let left =
            server.api.post("/api/tools/read_source", json!({"source": "feed", "limit": 1})).await;
        writes.push(between - before);
        reads.push(between.elapsed());
        if left["messages"] == json!([]) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let [p99, slowest] = [0.99, 1.0].map(|share| quantile(&mut writes, share));
    format!(
        "in {:.0?}: the slowest of {} writes {slowest:.0?}, p99 {p99:.0?}; the slowest read {:.0?}",
        started.elapsed(),
        writes.len(),
        quantile(&mut reads, 1.0)
    )
}
