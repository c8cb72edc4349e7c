//! The same reads on a small and a large inbox, in turns, so that both meet the same noise.

use std::time::Instant;

use serde_json::json;

use crate::{Backend, quantile, support::Home};

const ROUNDS: usize = 101;
/// One search is for a word in one message, and one for a word in all.
const PAGES: [&str; 10] = [
    "",
    "/inbox",
    "/inbox?source=feed&before=5000",
    "/inbox?seq=5000",
    "/inbox?q=4242",
    "/inbox?q=invoice",
    "/runs",
    "/consumers",
    "/documents",
    "/approvals",
];

pub(crate) async fn run(backend: Backend) {
    let large = if backend == Backend::Sqlite { 10_000_000 } else { 1_000_000 };
    let large = std::env::var("TIDINGS_BENCH_MESSAGES").map_or(large, |size| size.parse().unwrap());
    println!("  reads at 10000 messages, and at {large}:");
    let homes = [10_000, large].map(|messages| backend.filled(messages));
    for home in &homes {
        let gated = json!({"id": "j", "run": ["true"], "schedule": "0 0 29 2 *", "run_if": [{"type": "messages"}]});
        home.write("tidings.local.yaml", json!({"jobs": [gated]}).to_string());
        home.json(&["seek", "--consumer", "j", "--to", "start"]);
        home.json(&["seek", "--consumer", "done", "--to", "end"]);
    }
    for (name, arguments) in [
        ("poll", &["poll", "--limit", "10"][..]),
        ("sources --consumer", &["sources", "--consumer", "inbox"]),
        ("jobs list, which tries a gate", &["jobs", "list"]),
    ] {
        compare(&format!("tidings {name}"), async |which| drop(homes[which].json(arguments))).await;
    }

    // Without the start of a process in them, these would show a slower query plainly.
    let servers = homes.each_ref().map(Home::serve);
    for (name, tool, arguments) in [
        ("poll of a backlog", "poll_all_sources", json!({"limit": 10})),
        ("empty poll", "poll_all_sources", json!({"consumer": "done"})),
        ("list_sources", "list_sources", json!({"consumer": "inbox"})),
        ("read_source", "read_source", json!({"limit": 10, "before_seq": 5000})),
    ] {
        let path = format!("/api/tools/{tool}");
        compare(&format!("{name} over HTTP"), async |which| {
            drop(servers[which].api.post(&path, arguments.clone()).await)
        })
        .await;
    }

    compare("the overview over HTTP", async |which| {
        drop(servers[which].api.get("/api/sources/overview").await)
    })
    .await;

    for page in PAGES {
        let path = format!("/sources{page}");
        compare(&format!("the page {path}"), async |which| {
            assert!(servers[which].api.text(&path).await.contains("Sign out"));
        })
        .await;
    }
}

pub(crate) async fn compare(name: &str, read: impl AsyncFn(usize)) {
    let mut times = [Vec::new(), Vec::new()];
    for which in (0..2 * ROUNDS).map(|turn| turn % 2) {
        let started = Instant::now();
        read(which).await;
        times[which].push(started.elapsed());
    }
    let [small, large] = times.map(|mut times| quantile(&mut times, 0.5));
    let ratio = large.as_secs_f64() / small.as_secs_f64();
    println!("    {name}: {small:.2?}, {large:.2?}; ratio {ratio:.2}");
}
