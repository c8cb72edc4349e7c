//! One reader's latency while many others wait on another source, and the time to reach all of those.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use serde_json::json;

use crate::{Backend, quantile, record, support::Api};

const WAITERS: usize = 1000;
const ROUNDS: usize = 1000;
const PAUSE: Duration = Duration::from_millis(20);

pub(crate) async fn run(backend: Backend) {
    let (home, _) = backend.home();
    home.write("tidings.local.yaml", "sources: {other: {type: push}}");
    let server = home.serve();
    let api = &server.api;
    let alone = latency(api, 0).await;

    let waiters: Vec<_> = (0..WAITERS)
        .map(|number| tokio::spawn(wait(api.clone(), "other", format!("waiter-{number}"))))
        .collect();
    while !api.text("/api/sources/consumers").await.contains(&format!("waiter-{}", WAITERS - 1)) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    tokio::time::sleep(Duration::from_secs(5)).await;
    let crowded = latency(api, ROUNDS).await;

    let pushed = Instant::now();
    api.post("/api/sources/other/messages", record(0)).await;
    let last = try_join_all(waiters).await.unwrap().into_iter().max().unwrap();
    println!(
        "  push to its reader while {WAITERS} wait elsewhere: {crowded}\n  with none waiting: {alone}\n  one push reaches all {WAITERS} in {:.0?}",
        last - pushed
    );
}

/// Returns when it had a message.
async fn wait(api: Api, source: &str, consumer: String) -> Instant {
    let poll = json!({"source": source, "consumer": consumer, "wait_seconds": 600});
    let page = api.post("/api/tools/poll_source", poll).await;
    assert_eq!(page["messages"][0]["source"], source);
    Instant::now()
}

/// From before the push is sent, so it includes the commit. Waking a core that has gone idle can
/// take longer than all the rest, so `/healthz` is asked after the same pause.
async fn latency(api: &Api, first: usize) -> String {
    let (mut delays, mut bare) = (Vec::new(), Vec::new());
    for number in first..first + ROUNDS {
        let reader = tokio::spawn(wait(api.clone(), "feed", "inbox".into()));
        tokio::time::sleep(PAUSE).await;
        let asked = Instant::now();
        api.get("/healthz").await;
        bare.push(asked.elapsed());
        tokio::time::sleep(PAUSE).await;
        let pushed = Instant::now();
        api.post("/api/sources/feed/messages", record(number)).await;
        delays.push(reader.await.unwrap() - pushed);
    }
    let [median, p99] = [0.5, 0.99].map(|share| quantile(&mut delays, share));
    format!("median {median:.1?}, p99 {p99:.1?}; /healthz p99 {:.1?}", quantile(&mut bare, 0.99))
}
