//! Ingestion with a model that never answers, beside ingestion with none.

use std::{net::TcpListener, time::Instant};

use serde_json::{Value, json};

use crate::{Backend, quantile, record, support::Home};

const BATCHES: usize = 100;
const EACH: usize = 500;

pub(crate) async fn run(backend: Backend) {
    // It takes connections, and reads nothing.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let model = json!({"api": "openai", "name": "silent", "base_url": format!("http://{}/v1", silent.local_addr().unwrap())});
    let homes = [false, true].map(|condense| {
        Home::with(&json!({"store": backend.home().1, "model": model, "sources": {"feed": {"type": "push", "condense": condense}}}))
    });
    let (servers, mut times) = (homes.each_ref().map(Home::serve), [Vec::new(), Vec::new()]);
    for turn in 0..2 * BATCHES {
        let (batch, which) = (turn / 2, turn % 2);
        let records: Value = (batch * EACH..(batch + 1) * EACH).map(record).collect();
        let started = Instant::now();
        servers[which].api.post("/api/sources/feed/messages", records).await;
        times[which].push(started.elapsed());
    }
    let [without, with] =
        times.map(|mut times| EACH as f64 / quantile(&mut times, 0.5).as_secs_f64());
    println!(
        "  pushes to condense by a silent model: {with:.0} records/s; with no condensing {without:.0}; ratio {:.2}",
        with / without
    );
}
