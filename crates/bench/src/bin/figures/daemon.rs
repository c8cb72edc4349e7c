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
    let bare_median = quantile(&mut baseline, 0.5);
    println!(
        "  push to a waiting reader at {RATE} records/s: median {median:.1?}, p99 {p99:.1?}; /healthz median {bare_median:.1?}, p99 {bare:.1?}"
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

/// A poll with the default budget, in turns from a backlog of messages of 4 MB and one of 1 KB.
pub(crate) async fn large_messages(backend: Backend) {
    const POLLS: usize = 21;
    let (home, _) = backend.home();
    home.write("tidings.local.yaml", "sources: {large: {type: push}}");
    let server = home.serve();
    server.api.post(PUSH, json!(Vec::from_iter((0..50 * POLLS).map(record)))).await;
    for number in 0..2 * POLLS {
        server
            .api
            .post(
                "/api/sources/large/messages",
                json!({"content": crate::content(number).repeat(3950)}),
            )
            .await;
    }
    index_all(&home);
    let mut times = [Vec::new(), Vec::new()];
    for turn in 0..2 * POLLS {
        let asked = Instant::now();
        server
            .api
            .post("/api/tools/poll_source", json!({"source": (["large", "feed"][turn % 2])}))
            .await;
        times[turn % 2].push(asked.elapsed());
    }
    let [large, small] = times.map(|mut times| quantile(&mut times, 0.5));
    println!(
        "  a default poll: {large:.1?} over messages of 4 MB, {small:.1?} over those of 1 KB; ratio {:.1}",
        large.div_duration_f64(small)
    );
}
