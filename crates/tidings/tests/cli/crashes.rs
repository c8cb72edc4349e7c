//! `kill -9` at seeded random points. The waits here choose the point; nothing depends on them.

use std::{
    collections::BTreeSet,
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tidings_testkit::{Dovecot, TestMail, eventually, is_running, volume};

use crate::support::{Home, each, imap_source, record};

/// Runs a command and kills it after the wait. Returns what it printed, if that is whole.
fn run_and_kill(home: &Home, arguments: &[&str], wait: Duration) -> Option<Value> {
    let mut process =
        home.command(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    sleep(wait);
    process.kill().unwrap();
    serde_json::from_slice(&process.wait_with_output().unwrap().stdout).ok()
}

#[test]
fn killing_a_sync_loses_no_mail_and_no_drop() {
    let dovecot = Dovecot::start();
    let sender = |n| if n % 10 == 0 { "eve@evil.example" } else { "ada@example.net" };
    dovecot.deliver(
        "INBOX",
        (0..volume(600)).map(|n| TestMail::new(&n.to_string()).from(sender(n)).bytes()),
    );
    let mut source = imap_source(&dovecot);
    source["batch_size"] = json!(5);
    source["deny"] = json!({"from_address": "eve@*"});
    source["drop_hook"] = json!(["sh", "-c", "cat >> drops"]);
    let home = Home::with(&json!({"sources": {"mail": source}}));

    // The waits grow until a run gets through, so kills land all along it on any machine.
    let (mut random, mut kills) = (fastrand::Rng::with_seed(11), 0);
    while run_and_kill(
        &home,
        &["sync", "--json"],
        Duration::from_millis(random.u64(0..20 + kills * 15)),
    )
    .is_none()
    {
        kills += 1;
    }
    assert!(kills > 3);
    let expected =
        |kept: bool| (0..volume(600)).filter(move |n| (n % 10 != 0) == kept).map(|n| n.to_string());
    assert_eq!(
        each(&json!(home.all("mail")), "/metadata/subject"),
        expected(true).collect::<Vec<_>>()
    );
    let drops: Vec<Value> =
        home.read("drops").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        BTreeSet::from_iter(each(&json!(drops), "/metadata/subject")),
        expected(false).collect()
    );
}

#[test]
fn killing_a_leased_read_or_its_ack_loses_nothing() {
    let home = Home::with(&json!({"max_deliveries": 1000}));
    home.push("local", 0..100);
    let started = Instant::now();
    home.json(&["sources"]);
    let (usual, mut random) = (started.elapsed(), fastrand::Rng::with_seed(12));

    let mut read = BTreeSet::new();
    for round in 0.. {
        let mut some_time = || usual.mul_f64(random.f64() * (1.5 + f64::from(round) / 50.0));
        if let Some(page) =
            run_and_kill(&home, &["poll", "--limit", "10", "--lease", "0.3", "--json"], some_time())
        {
            read.extend(each(&page["messages"], "/id"));
            run_and_kill(&home, &["ack", page["receipt"].as_str().unwrap_or("none")], some_time());
        }
        let place = &home.json(&["consumers"])["consumers"][0];
        if place["unread"] == 0 && place["leased"] == 0 {
            break;
        }
    }
    assert_eq!(read, (0..100).map(|n| n.to_string()).collect());
}

#[tokio::test]
async fn a_push_that_was_answered_survives_the_daemon() {
    let home = Home::empty();
    for round in 0..5 {
        home.serve().api.post("/api/sources/local/messages", record(&round.to_string())).await;
    }
    assert_eq!(each(&json!(home.all("local")), "/id"), ["0", "1", "2", "3", "4"]);
}

#[tokio::test]
async fn a_job_gets_its_batch_again_if_it_or_the_daemon_is_killed() {
    let agent = "cat >> batches; [ -e go ] || { echo $$ > pid; exec sleep 600; }";
    let home = Home::with(
        &json!({"jobs": [{"id": "j", "cwd": ".", "run": ["sh", "-c", agent], "input": "json", "debounce_seconds": 0}]}),
    );
    let started = async || {
        eventually(async || home.read("pid").ends_with('\n')).await;
        let pid = home.read("pid");
        home.write("pid", "");
        pid
    };
    let server = home.serve();
    home.push("local", ["work"]);
    let orphan = started().await;
    drop(server);
    eventually(async || !is_running(&orphan)).await;

    let _server = home.serve();
    let pid = rustix::process::Pid::from_raw(started().await.trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    eventually(async || home.json(&["jobs", "list"])["jobs"][0]["consecutive_failures"] == 1).await;
    home.write("go", "");
    eventually(async || home.run(&["jobs", "run", "j"]).code == Some(0)).await;

    assert_eq!(
        each(&home.json(&["jobs", "log"])["runs"], "/status"),
        ["succeeded", "failed", "interrupted"]
    );
    let batches: Vec<Value> =
        home.read("batches").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(each(&json!(batches), "/messages/0/id"), ["work"; 3]);
}
