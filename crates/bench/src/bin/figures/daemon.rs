//! The daemon under load.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::json;

use crate::{
    Backend, index_all,
    load::{CLIENTS, rate},
    quantile, record,
    support::{Api, each},
};

const PUSH: &str = "/api/sources/feed/messages";
/// Their bodies are made beforehand. A machine that gets through them all needs more.
const MOST_PUSHES: usize = 500_000;

/// Requests leave on a fixed schedule whether or not earlier ones were answered, and each is timed
/// from when it was due, so a stall counts against every record that it delays.
pub(crate) async fn latency(backend: Backend) {
    const RATE: usize = 1000;
    let records = 10 * RATE;
    let (home, _) = backend.home();
    let server = home.serve();
    let due = move |start: Instant, number: usize| {
        start + Duration::from_secs(number as u64) / RATE as u32
    };
    let paced =
        async |start: Instant,
               request: fn(Api, usize) -> futures::future::BoxFuture<'static, ()>| {
            let mut requests = Vec::new();
            for number in 0..records {
                tokio::time::sleep_until(due(start, number).into()).await;
                let request = request(server.api.clone(), number);
                requests.push(tokio::spawn(async move {
                    request.await;
                    due(start, number).elapsed()
                }));
            }
            join_all(requests).await.into_iter().map(Result::unwrap).collect::<Vec<_>>()
        };
    let mut baseline =
        paced(Instant::now(), |api, _| Box::pin(async move { drop(api.get("/healthz").await) }))
            .await;

    let start = Instant::now();
    let read = async {
        let mut delays = Vec::new();
        while delays.len() < records {
            let poll = json!({"wait_seconds": 30, "limit": 1000, "max_tokens": 1_000_000});
            let ids = each(
                &server.api.post("/api/tools/poll_all_sources", poll).await["messages"],
                "/id",
            );
            delays.extend(
                ids.iter().map(|id| due(start, id["id-".len()..].parse().unwrap()).elapsed()),
            );
        }
        delays
    };
    let (mut delays, _) = tokio::join!(
        read,
        paced(start, |api, number| Box::pin(
            async move { drop(api.post(PUSH, record(number)).await) }
        ))
    );
    let (median, p99, bare) =
        (quantile(&mut delays, 0.5), quantile(&mut delays, 0.99), quantile(&mut baseline, 0.99));
    println!(
        "  push to a waiting reader at {RATE} records/s: median {median:.1?}, p99 {p99:.1?}; /healthz p99 {bare:.1?}"
    );
}

/// Where one store stops: many clients that each do one small thing at a time.
pub(crate) async fn throughput(backend: Backend) {
    let records: Vec<_> = (0..MOST_PUSHES).map(|number| record(number).to_string()).collect();
    let (home, _) = backend.home();
    let server = home.serve();
    let api = &server.api;
    let bare = rate(api, "GET /healthz", |_| "").await;
    let pushes = rate(api, &format!("POST {PUSH}"), |number| &records[number]).await;
    index_all(&home);
    let polls = rate(api, "POST /api/tools/poll_all_sources", |_| r#"{"limit": 1}"#).await;
    println!(
        "  {CLIENTS} clients, one record a request: {pushes:.0} pushes/s, {polls:.0} acknowledged polls/s; /healthz {bare:.0}/s"
    );
}
