use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_fake_github::{FakeGithub, TOKEN};
use tidings_testkit::{ManualClock, Postgres, eventually, volume};

use super::{Gateway, doctor_on, endings, health, is};
use crate::support::{Home, each};

async fn github() -> FakeGithub {
    let github =
        FakeGithub::with_clock(ManualClock::at(Timestamp::now() - Duration::from_hours(3))).await;
    github.world().poll_interval = 0;
    github
}

fn credential(github: &FakeGithub) -> Value {
    json!({"token": TOKEN, "api_url": github.api_url(), "schedule": "1s"})
}

fn open(github: &FakeGithub, body: &str, reason: &str) -> u64 {
    let mut world = github.world();
    let issue = world.open("carol", body);
    world.notify(issue, reason);
    issue
}

fn agent(source: &Value) -> Home {
    Home::with(&json!({"sources": {"github": source}}))
}

#[tokio::test(flavor = "multi_thread")]
async fn what_arrives_while_an_agent_is_off_reaches_it_once_and_no_other() {
    for store in ["sqlite".to_owned(), Postgres::shared().database()] {
        let (adas, bobs) = (github().await, github().await);
        let agents =
            json!({"ada": {"github": credential(&adas)}, "bob": {"github": credential(&bobs)}});
        let gateway = Gateway::start(json!({"store": store, "gateway": {"agents": agents}}));
        let settings = json!({"deny_reasons": "comment", "deny": {"reason": "author"}, "drop_hook": ["sh", "-c", "cat >> drops"]});
        let (ada, bob) = (
            agent(&gateway.hosted("ada", "github", settings)),
            agent(&gateway.hosted("bob", "github", json!({}))),
        );
        let (running, _bob) = (ada.serve(), bob.serve());
        is(&running, "github", "connected").await;
        drop(running);

        open(&adas, "for ada", "mention");
        open(&adas, "dropped there", "comment");
        open(&adas, "dropped here", "author");
        open(&bobs, "for bob", "mention");
        gateway.has("ada on github", "subscribed, with 3 records").await;
        let running = ada.serve();
        gateway.has("ada on github", "subscribed, with 0 records").await;
        drop(running);
        let running = ada.serve();
        open(&adas, "later", "mention");
        assert_eq!(endings(&ada, "github", 2).await, ["for ada", "later"]);
        assert_eq!(endings(&bob, "github", 1).await, ["for bob"]);

        eventually(async || ada.read("drops").lines().count() >= 2).await;
        assert!(
            ada.read("drops").contains("comment") && !ada.read("drops").contains("dropped there")
        );
        assert_eq!(running.api.get("/api/sources/stats").await["stats"]["github"]["dropped"], 2);
        assert_eq!(
            gateway.home.json(&["read"])["messages"],
            json!([]),
            "the gateway's own inbox has an agent's record"
        );
        let database = ["tidings.db", "tidings.db-wal"]
            .map(|name| std::fs::read(ada.path(name)).unwrap())
            .concat();
        assert!(!String::from_utf8_lossy(&database).contains(TOKEN));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn killing_either_side_loses_and_repeats_nothing() {
    const ROUNDS: usize = 6;
    let each = volume(40);
    for store in ["sqlite".to_owned(), Postgres::shared().database()] {
        let github = github().await;
        let agents = json!({"ada": {"github": credential(&github)}});
        let mut gateway = Gateway::start(json!({"store": store, "gateway": {"agents": agents}}));
        // The inbox would skip a record that came twice, but it counts each drop.
        let ada = agent(&gateway.hosted("ada", "github", json!({"deny_reasons": "comment"})));
        let mut running = ada.serve();
        let mut random = fastrand::Rng::with_seed(5);
        let bodies: Vec<_> = (0..ROUNDS * each).map(|number| format!("{number:03}")).collect();
        for (round, bodies) in bodies.chunks(each).enumerate() {
            for body in bodies {
                open(&github, "unwanted", "comment");
                open(&github, body, "mention");
            }
            let some = (round * each + random.usize(1..each / 2)) as u64;
            eventually(async || {
                let overview = running.api.get("/api/sources/overview").await;
                overview["total_messages"].as_u64() >= Some(some)
            })
            .await;
            if round == ROUNDS / 2 {
                gateway.restart();
            } else {
                drop(running);
                running = ada.serve();
            }
        }
        let mut arrived = endings(&ada, "github", bodies.len()).await;
        arrived.sort();
        assert_eq!(arrived, bodies);
        gateway.has("ada on github", "subscribed, with 0 records").await;
        let stats = running.api.get("/api/sources/stats").await;
        assert_eq!(stats["stats"]["github"]["dropped"], bodies.len());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_takes_a_credential_and_a_subscription_and_says_which_is_missing() {
    let github = github().await;
    let mut gateway = Gateway::start(json!({"gateway": {"agents": {"ada": {}}}}));
    let mut config = json!({
        "sources": {"github": gateway.hosted("ada", "github", json!({}))},
        "jobs": [{"id": "monitor", "run_if": [{"type": "github_pr_activity"}], "run": ["true"]}],
    });
    let ada = Home::with(&config);
    let running = ada.serve();
    is(&running, "github", "no_credential").await;
    assert!(doctor_on(&ada, "source github").starts_with("no credential connected"));
    assert!(doctor_on(&ada, "job monitor").contains("github_pr_activity"));
    let page = running.api.text("/sources").await;
    assert!(
        ["no credential connected", "Managed by the gateway", "Job monitor"]
            .iter()
            .all(|words| page.contains(words))
    );
    assert!(!page.contains(r#"role="switch""#));
    assert_eq!(running.api.try_post("/api/sources/github/sync", json!({})).await.0, 409);
    let pause = json!({"source": "github", "action": "pause"});
    assert_eq!(running.api.try_post("/api/tools/control_source", pause).await.0, 409);

    gateway
        .reload(|agents| {
            agents["ada"]["github"] = json!({"token": "ghp_expired", "api_url": github.api_url()})
        })
        .await;
    eventually(async || {
        health(&running, "github").await["last_error"]
            .as_str()
            .is_some_and(|error| error.contains("401"))
    })
    .await;
    // Each connection is told of it. An agent that backed off from that would take many minutes.
    for failures in 2..6 {
        gateway.reload(|_| ()).await;
        eventually(async || {
            health(&running, "github").await["consecutive_failures"].as_u64() >= Some(failures)
        })
        .await;
    }
    gateway.reload(|agents| agents["ada"]["github"] = credential(&github)).await;
    open(&github, "first", "mention");
    assert_eq!(endings(&ada, "github", 1).await, ["first"]);
    eventually(async || health(&running, "github").await["state"] == "healthy").await;

    config["sources"]["github"]["enabled"] = false.into();
    ada.write("tidings.yaml", config.to_string());
    running.api.post("/api/reload", json!({})).await;
    gateway.has("ada on github", "not subscribed").await;
    // A restart leaves no poll under way, and would poll at once if it were going to.
    gateway.restart();
    open(&github, "second", "mention");
    gateway.has("ada on github", "not subscribed, with 0 records").await;

    config["sources"]["github"]["enabled"] = true.into();
    ada.write("tidings.yaml", config.to_string());
    running.api.post("/api/reload", json!({})).await;
    assert_eq!(endings(&ada, "github", 2).await, ["first", "second"]);
    gateway.kill();
    is(&running, "github", "waiting").await;
    assert!(doctor_on(&ada, "source github").starts_with("waiting for the gateway"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_mode_loses_and_repeats_nothing() {
    let github = github().await;
    let gateway =
        Gateway::start(json!({"gateway": {"agents": {"ada": {"github": credential(&github)}}}}));
    let ada = Home::empty();
    let use_settings = |source: Value| {
        ada.write("tidings.yaml", json!({"sources": {"github": source}}).to_string())
    };
    let poll = || {
        use_settings(json!({"type": "github", "token": TOKEN, "api_url": github.api_url()}));
        ada.json(&["sync"]);
    };
    let host = || {
        use_settings(gateway.hosted("ada", "github", json!({})));
        ada.serve()
    };
    let issue = open(&github, "one", "mention");
    let say = |words: &str| {
        github.world().comment(issue, "carol", words);
        github.world().notify(issue, "mention");
    };
    poll();
    say("two");
    let running = host();
    assert_eq!(endings(&ada, "github", 2).await, ["one", "two"]);
    drop(running);

    // The gateway is not told, and goes on collecting, at other moments than the agent.
    say("three");
    gateway.has("ada on github", "subscribed, with 1 record").await;
    say("four");
    gateway.has("ada on github", "subscribed, with 2 records").await;
    poll();
    say("five");
    let _running = host();
    assert_eq!(endings(&ada, "github", 4).await, ["one", "two", "four", "five"]);
    gateway.has("ada on github", "subscribed, with 0 records").await;
    let all = each(&ada.all("github").into(), "/content").concat();
    assert_eq!(
        ["> two", "> three", "> four", "> five"].map(|words| all.matches(words).count()),
        [1; 4],
        "{all}"
    );
}
