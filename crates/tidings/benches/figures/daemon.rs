//! The daemon under load.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde_json::json;

use crate::{
    Backend, index_all, quantile, record,
    support::{Api, each},
};

const PUSH: &str = "/api/sources/feed/messages";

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
    const CLIENTS: usize = 64;
    /// Long enough for the search index to be at work beside the pushes.
    const TIME: Duration = Duration::from_secs(5);
    let (home, _) = backend.home();
    let server = home.serve();
    let api = &server.api;
    async fn rate(request: impl AsyncFn(usize)) -> f64 {
        let started = Instant::now();
        let requests = Cell::new(0);
        let client = async |_| {
            while started.elapsed() < TIME {
                request(requests.replace(requests.get() + 1)).await;
            }
        };
        join_all((0..CLIENTS).map(client)).await;
        requests.get() as f64 / started.elapsed().as_secs_f64()
    }
    let bare = rate(async |_| drop(api.get("/healthz").await)).await;
    let pushes = rate(async |number| drop(api.post(PUSH, record(number)).await)).await;
    index_all(&home);
    let polls =
        rate(async |_| drop(api.post("/api/tools/poll_all_sources", json!({"limit": 1})).await))
            .await;
    println!(
        "  {CLIENTS} clients, one record a request: {pushes:.0} pushes/s, {polls:.0} acknowledged polls/s; /healthz {bare:.0}/s"
    );
}
