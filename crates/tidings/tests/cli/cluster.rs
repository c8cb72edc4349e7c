//! Several daemons on one real PostgreSQL.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use rustix::process::Signal;
use serde_json::{Value, json};
use tidings_testkit::{Postgres, eventually};

use crate::support::{Api, Home, each, record};

/// Writers and readers that, like a load balancer, try any node and try again when one fails.
#[derive(Default)]
struct Traffic {
    nodes: Mutex<Vec<Api>>,
    turn: AtomicUsize,
    stop_writing: AtomicBool,
    accepted: Mutex<BTreeSet<String>>,
    delivered: Mutex<BTreeSet<String>>,
}

impl Traffic {
    async fn post(&self, path: &str, body: &Value) -> Value {
        loop {
            // This bounds the load, and is not a wait for anything.
            tokio::time::sleep(Duration::from_millis(20)).await;
            let node =
                self.nodes.lock().unwrap()[self.turn.fetch_add(1, Ordering::Relaxed) % 3].clone();
            if let Some(answer) = node.post_amid_faults(path, body, Duration::from_secs(2)).await {
                return answer;
            }
        }
    }

    async fn write(self: Arc<Self>, writer: usize) {
        for n in (0..20_000).take_while(|_| !self.stop_writing.load(Ordering::Relaxed)) {
            let id = format!("{writer}.{n}");
            self.post("/api/sources/events/messages", &record(&id)).await;
            self.accepted.lock().unwrap().insert(id);
        }
    }

    async fn read(self: Arc<Self>, member: &str) {
        loop {
            let poll = json!({"consumer": member, "lease_seconds": 3, "wait_seconds": 1});
            let page = self.post("/api/tools/poll_all_sources", &poll).await;
            self.delivered.lock().unwrap().extend(each(&page["messages"], "/id"));
            if page["receipt"].is_string() {
                self.post("/api/tools/ack_messages", &json!({"receipt": page["receipt"]})).await;
            }
        }
    }

    /// Returns when more has been accepted, which shows that the nodes are working.
    async fn flows(&self) {
        let before = self.accepted.lock().unwrap().len();
        eventually(async || self.accepted.lock().unwrap().len() > before + 30).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_or_doubled_while_nodes_die_or_freeze_and_the_database_restarts() {
    let postgres = Postgres::start();
    let agent = "echo $PPID > node$TIDINGS_RUN; until [ -e go$TIDINGS_RUN ]; do sleep 0.05; done; echo > done$TIDINGS_RUN";
    let home = Home::with(&json!({
        "store": postgres.database(),
        "max_deliveries": 100,
        "sources": {"events": {"type": "push", "target": "team"}, "tasks": {"type": "push"}},
        "consumers": {"j": {"sources": "tasks"}},
        "groups": {"team": {"members": ["ada", "bob"], "deliver": "shared"}},
        "jobs": [{"id": "j", "cwd": ".", "run": ["sh", "-c", agent], "debounce_seconds": 0}],
    }));
    let mut nodes = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| home.serve())).map(|node| node.join().unwrap())
    });
    let traffic = Arc::new(Traffic {
        nodes: Mutex::new(nodes.iter().map(|node| node.api.clone()).collect()),
        ..Traffic::default()
    });
    let writers = [0, 1, 2, 3].map(|writer| tokio::spawn(traffic.clone().write(writer)));
    let readers = ["ada", "bob"].map(|member| tokio::spawn(traffic.clone().read(member)));

    for (index, node) in nodes.iter_mut().enumerate() {
        traffic.flows().await;
        node.signal(Signal::KILL);
        *node = home.serve();
        traffic.nodes.lock().unwrap()[index] = node.api.clone();
    }

    // A node freezes while its job runs. The job succeeds meanwhile, and another node takes over.
    home.push("tasks", ["work"]);
    eventually(async || home.read("node1").ends_with('\n')).await;
    let frozen = nodes
        .iter()
        .find(|node| node.process.id().to_string() == home.read("node1").trim())
        .unwrap();
    frozen.signal(Signal::STOP);
    home.write("go1", "");
    eventually(async || home.path("done1").exists() && home.path("node2").exists()).await;
    frozen.signal(Signal::CONT);
    eventually(async || home.read("log").contains("lost its hold on job j")).await;
    traffic.flows().await;
    let statuses = || each(&home.json(&["jobs", "log"])["runs"], "/status");
    assert_eq!(statuses(), ["running", "interrupted"]);
    assert_eq!(
        frozen.api.get("/api/sources/consumers?consumer=j").await["consumers"][0]["leased"],
        1
    );
    home.write("go2", "");
    eventually(async || statuses() == ["succeeded", "interrupted"]).await;

    postgres.crash();
    for node in &nodes {
        let (status, refusal) =
            node.api.try_post("/api/sources/events/messages", record("refused")).await;
        assert!(
            status == 503
                && refusal["detail"].as_str().unwrap().contains("the store is unavailable"),
            "{refusal}"
        );
        assert_eq!(node.api.try_get("/healthz").await.0, 503);
    }
    postgres.resume();
    traffic.flows().await;
    home.write("go3", "");
    home.push("tasks", ["more work"]);
    eventually(async || statuses() == ["succeeded", "succeeded", "interrupted"]).await;

    traffic.stop_writing.store(true, Ordering::Relaxed);
    futures::future::try_join_all(writers).await.unwrap();
    let accepted = traffic.accepted.lock().unwrap().clone();
    eventually(async || *traffic.delivered.lock().unwrap() == accepted).await;
    assert!(readers.iter().all(|reader| !reader.is_finished()));
    let mut stored = each(&json!(home.all("events")), "/id");
    stored.sort();
    assert_eq!(stored, Vec::from_iter(accepted));
    for node in &nodes {
        node.api.get("/healthz").await;
    }
}

#[test]
fn a_migrated_inbox_goes_on_where_it_was() {
    let (postgres, home) = (Postgres::start(), Home::empty());
    let url = postgres.database();
    home.push("local", ["read", "unread"]);
    home.json(&["poll", "--limit", "1"]);
    assert_eq!(home.json(&["migrate", "--to", &url])["rows"]["messages"], 2);
    assert!(home.run(&["migrate", "--to", &url]).stderr.contains("already holds an inbox"));

    home.write("tidings.yaml", json!({"store": url}).to_string());
    home.push("local", ["read", "new"]);
    assert_eq!(each(&home.json(&["poll"])["messages"], "/seq"), ["2", "3"]);
    assert_eq!(each(&home.json(&["search", "unread"])["messages"], "/id"), ["unread"]);
    assert_eq!(Postgres::sql(&url, "SELECT count(*) FROM messages"), "3");
}

#[tokio::test]
async fn a_job_that_ends_during_a_short_outage_runs_once() {
    let postgres = Postgres::start();
    let agent = "echo > started; until [ -e go ]; do sleep 0.01; done; echo digest; echo $$ > done";
    let job = json!({"id": "j", "cwd": ".", "run": ["sh", "-c", agent], "debounce_seconds": 0});
    let home = Home::with(&json!({"store": postgres.database(), "jobs": [job]}));
    let _server = home.serve();
    home.push("local", ["work"]);
    eventually(async || home.path("started").exists()).await;

    postgres.crash();
    home.write("go", "");
    eventually(async || {
        home.read("done").ends_with('\n') && !tidings_testkit::is_running(&home.read("done"))
    })
    .await;
    postgres.resume();
    eventually(async || home.json(&["jobs", "log"])["runs"][0]["status"] == "succeeded").await;
    assert_eq!(each(&home.json(&["jobs", "log"])["runs"], "/output"), ["digest\n"]);
}
