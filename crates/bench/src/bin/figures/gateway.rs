//! A gateway with many agents connected, beside the same gateway before they connect.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_fake_github::{FakeGithub, TOKEN};
use tidings_testkit::ManualClock;

use crate::{Backend, support::Home, usage::Usage};

const AGENTS: usize = 500;
const REST: Duration = Duration::from_secs(20);

/// One process plays all the agents, with a hosted source and a token for each.
pub(crate) async fn run(backend: Backend) {
    let github =
        FakeGithub::with_clock(ManualClock::at(Timestamp::now() - Duration::from_hours(1))).await;
    github.world().quota = 1_000_000;
    let issue = github.world().open("ada", "It is broken");
    github.world().notify(issue, "mention");
    let for_each = |entry: &dyn Fn(String) -> Value| -> Value {
        (0..AGENTS)
            .map(|number| {
                (format!("agent-{number}"), entry(format!("the-token-of-agent-{number}")))
            })
            .collect()
    };
    let agents = for_each(
        &|token| json!({"token": token, "github": {"token": TOKEN, "api_url": github.api_url()}}),
    );
    let gateway_home =
        Home::with(&json!({"store": backend.home().1, "gateway": {"agents": agents}}));
    let gateway = gateway_home.serve();
    let alone = Usage::of(&gateway).resident_mb;

    let sources = for_each(
        &|token| json!({"type": "github", "mode": "hosted", "allow_repos": "acme/*", "gateway": {"url": gateway.api.url, "token": token}}),
    );
    let agents_home = Home::with(&json!({"sources": sources}));
    let agents = agents_home.serve();
    while agents.api.get("/api/sources/overview").await["total_messages"] != AGENTS {
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    let (usage, percent) = Usage::after(&gateway, REST).await;
    let health = agents.api.get("/api/sources/health").await;
    let connected = health["health"]
        .as_object()
        .unwrap()
        .values()
        .filter(|report| report["gateway"] == "connected")
        .count();
    println!(
        "  gateway with {connected} agents connected: {:.0} MB resident, {:.0} MB at the peak, {percent:.1}% of a core; {alone:.0} MB with none",
        usage.resident_mb, usage.peak_mb
    );
}
