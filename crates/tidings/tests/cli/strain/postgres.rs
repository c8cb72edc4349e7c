//! What a poll costs on PostgreSQL, and what becomes of the connections.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Map, json};
use tidings_testkit::{Postgres, eventually};

use super::PUSH;
use crate::support::{Home, Relay, Wire, each, record};

const POLL: &str = "/api/tools/poll_all_sources";

#[tokio::test(flavor = "multi_thread")]
async fn more_sources_cost_a_poll_no_more_round_trips_and_polls_that_wait_share_theirs() {
    let (relay, url) = Relay::before(&Postgres::shared().database()).await;
    let sources =
        Map::from_iter((0..10).map(|number| (format!("s{number}"), json!({"type": "push"}))));
    let home = Home::with(&json!({"store": url, "sources": sources}));
    let server = home.serve();
    for source in sources.keys() {
        let records = Vec::from_iter((0..200).map(|number| record(&format!("{source} {number}"))));
        server.api.post(&format!("/api/sources/{source}/messages"), json!(records)).await;
    }
    let poll = async || each(&server.api.post(POLL, json!({"limit": 1})).await["messages"], "/id");
    let (mut fewest, mut taken) = (u64::MAX, Vec::new());
    // The least, since the daemon's chores add to some.
    for _ in 0..20 {
        let before = relay.round_trips();
        taken.extend(poll().await);
        fewest = fewest.min(relay.round_trips() - before);
    }
    let before = relay.round_trips();
    taken.extend(join_all((0..180).map(|_| poll())).await.concat());
    let together = (relay.round_trips() - before) as f64 / 180.0;
    println!(
        "An acknowledged poll of ten sources takes {fewest} round trips alone, and {together:.1} among 180"
    );
    assert!(fewest < 20 && together < fewest as f64 / 2.0);
    taken.sort();
    taken.dedup();
    assert_eq!(taken.len(), 2000);
}

#[tokio::test(flavor = "multi_thread")]
async fn idle_connections_are_given_back_and_one_failure_retires_all_that_were_cut() {
    let database = Postgres::shared().database();
    let (relay, url) = Relay::before(&database).await;
    let home = Home::with(&json!({"store": url, "sources": {"in": {"type": "push"}}}));
    let server = home.serve();
    let use_them_all =
        async || join_all((0..40).map(|_| server.api.get("/api/sources/runs"))).await;

    use_them_all().await;
    eventually(async || {
        tokio::time::sleep(Duration::from_millis(300)).await;
        connections(&database) <= 3
    })
    .await;

    use_them_all().await;
    relay.cut();
    assert_eq!(server.api.try_post(PUSH, record("cut")).await.0, 503);
    for text in ["one", "two", "three"] {
        server.api.post(PUSH, record(text)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn thirty_mcp_processes_and_a_daemon_fit_in_the_default_hundred_connections() {
    let postgres = Postgres::start();
    let database = postgres.database();

    let home = Home::with(&json!({"store": database, "sources": {"in": {"type": "push"}}}));
    let server = home.serve();
    let mut wires = Vec::from_iter(
        (0..30).map(|number| Wire::to(&home, &["mcp", "--consumer", &format!("c{number}")])),
    );
    wires.iter_mut().for_each(|wire| assert!(wire.shake_hands().is_object()));
    let mut all_poll_and_get = |expected: &str| {
        let poll = json!({"name": "poll_all_sources", "arguments": {"wait_seconds": 1}});
        wires.iter_mut().for_each(|wire| wire.request("tools/call", poll.clone()));
        for answer in wires.iter_mut().map(|wire| wire.next().to_string()) {
            assert!(answer.contains(expected), "{answer}");
        }
    };
    all_poll_and_get("No messages");
    server.api.post(PUSH, record("for all")).await;
    all_poll_and_get("for all");
    eventually(async || {
        tokio::time::sleep(Duration::from_millis(300)).await;
        connections(&database) <= 70
    })
    .await;
}

/// Besides the one that asks, for which a full server has no room.
fn connections(database: &str) -> u32 {
    let sql = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'";
    Postgres::try_sql(database, sql).map_or(u32::MAX, |count| count.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_daemon_keeps_its_connections() {
    let database = Postgres::shared().database();
    let home = Home::with(&json!({"store": database, "sources": {"in": {"type": "push"}}}));
    let server = home.serve();
    let ask = async |_| {
        for _ in 0..100 {
            server.api.get("/api/sources/runs").await;
        }
    };
    join_all((0..8).map(ask)).await;
    let sql = "SELECT sessions FROM pg_stat_database WHERE datname = current_database()";
    let sessions: u32 = Postgres::sql(&database, sql).trim().parse().unwrap();
    assert!((1..40).contains(&sessions), "{sessions} connections were opened");
}
