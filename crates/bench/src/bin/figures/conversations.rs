//! Threads and filtered searches on a small and a large inbox.

use std::{io::Write, process::Stdio, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use tidings_core::time;

use crate::{Backend, index_all, reads::compare, support::Home};

/// Threads of five, among a hundred people, at one message a minute.
fn filled(backend: Backend, messages: usize) -> Home {
    let (home, now) = (backend.home().0, Timestamp::now());
    let mut push = home
        .command(&["push", "feed", "--format", "jsonl"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut input = std::io::BufWriter::new(push.stdin.take().unwrap());
    for number in 0..messages {
        let metadata = json!({"from": format!("p{}@example.net", number % 100), "thread_id": format!("t{}", number / 5), "from_self": number % 10 == 9});
        let content = format!(
            "{} {number} is ready for you to look at",
            ["Invoice", "Plan", "Invoice receipt"][number % 3]
        );
        let timestamp = time::before(now, Duration::from_mins((messages - number) as u64));
        writeln!(input, "{}", json!({"id": number.to_string(), "content": content, "metadata": metadata, "timestamp": timestamp})).unwrap();
    }
    drop(input);
    assert!(push.wait().unwrap().success());
    index_all(&home);
    home
}

pub(crate) async fn run(backend: Backend) {
    let large =
        std::env::var("TIDINGS_BENCH_MESSAGES").map_or(1_000_000, |size| size.parse().unwrap());
    println!("  conversations at 10000 messages, and at {large}:");
    let homes = [10_000, large].map(|messages| filled(backend, messages));
    let servers = homes.each_ref().map(Home::serve);
    let queries = [
        "invoice -receipt",
        "from:p7@example.net",
        "from:p7@example.net invoice after:2d",
        "plan before:5d",
        "4242 from:example.net",
    ];
    let calls =
        [("read_thread", json!({"seq": 5000})), ("list_threads", json!({"waiting_for": "me"}))];
    for (tool, arguments) in
        calls.into_iter().chain(queries.map(|query| ("search_messages", json!({"query": query}))))
    {
        let path = format!("/api/tools/{tool}");
        compare(&format!("{tool} {arguments}"), async |which| {
            assert!(
                servers[which]
                    .api
                    .post(&path, arguments.clone())
                    .await
                    .to_string()
                    .contains("is ready")
            );
        })
        .await;
    }
}
