//! The figures in `docs/reference/performance.md`, taken from the release binary.
#![allow(clippy::unwrap_used)]

mod attachments;
mod cleanup;
mod conversations;
mod daemon;
mod documents;
mod gateway;
mod idle;
mod imap;
mod ingest;
mod load;
mod model;
mod reads;
#[path = "../../../../tidings/tests/cli/support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod usage;
mod waiting;

use std::{io::Write, ops::Range, process::Stdio, sync::LazyLock, time::Duration};

use serde_json::json;
use tidings_testkit::Postgres;

use crate::support::Home;

/// Not the one that tests share, which skips writing to disk.
static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Backend {
    Sqlite,
    Postgres,
}

impl Backend {
    fn new_store(self) -> String {
        if self == Self::Sqlite { "sqlite".into() } else { POSTGRES.database() }
    }

    /// A home with one guarded push source, `feed`, and the address of its store.
    fn home(self) -> (Home, String) {
        let store = self.new_store();
        let feed = json!({"type": "push", "allow": {"from": ["*@example.net"]}, "deny": {"from": ["spam@*"]}});
        let home = Home::with(&json!({"store": store, "sources": {"feed": feed}}));
        home.json(&["sources"]);
        (home, store)
    }

    /// One with so many messages in `feed`, all of them indexed.
    fn filled(self, messages: usize) -> Home {
        let (home, _) = self.home();
        let mut push = home.command(&["push", "feed", "--format", "jsonl"]);
        let mut push = push.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        for from in (0..messages).step_by(1000) {
            let lines = json_lines(from..messages.min(from + 1000));
            push.stdin.as_ref().unwrap().write_all(lines.as_bytes()).unwrap();
        }
        assert!(push.wait().unwrap().success());
        index_all(&home);
        home
    }
}

#[tokio::main]
async fn main() {
    let named: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let only = std::env::var("TIDINGS_BENCH_STORE").ok();
    let wanted = |section: &str| named.is_empty() || named.iter().any(|name| name == section);
    for backend in [Backend::Sqlite, Backend::Postgres] {
        if only.as_ref().is_some_and(|only| !only.eq_ignore_ascii_case(&format!("{backend:?}"))) {
            continue;
        }
        println!("{backend:?}");
        if wanted("ingest") {
            ingest::run(backend).await;
        }
        if wanted("imap") {
            imap::run(backend);
        }
        if wanted("attachments") {
            attachments::run(backend);
        }
        if wanted("conversations") {
            conversations::run(backend).await;
        }
        if wanted("waiting") {
            waiting::run(backend).await;
        }
        if wanted("reads") {
            reads::run(backend).await;
        }
        if wanted("cleanup") {
            cleanup::run(backend).await;
        }
        if wanted("latency") {
            daemon::latency(backend).await;
        }
        if wanted("throughput") {
            daemon::throughput(backend).await;
            daemon::large_messages(backend).await;
        }
        if wanted("documents") {
            documents::run(backend).await;
        }
        if wanted("model") {
            model::run(backend).await;
        }
        if wanted("gateway") {
            gateway::run(backend).await;
        }
        if wanted("idle") {
            idle::run(backend).await;
        }
    }
}

fn index_all(home: &Home) {
    while home.json(&["search", "4242"])["notices"].to_string().contains("Not indexed yet") {}
}

/// About 1 KB of words.
fn content(number: usize) -> String {
    const WORDS: [&str; 8] =
        ["invoice", "meeting", "the", "release", "please", "review", "tomorrow", "build"];
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut text = format!("{number}");
    while text.len() < 1000 {
        text.extend([" ", WORDS[random.usize(0..WORDS.len())]]);
    }
    text
}

fn record(number: usize) -> serde_json::Value {
    json!({"id": format!("id-{number}"), "summary": format!("Record {number}"), "content": content(number), "metadata": {"from": "ada@example.net"}})
}

fn json_lines(numbers: Range<usize>) -> String {
    numbers.map(|number| format!("{}\n", record(number))).collect()
}

/// The sample that `share` of the samples are no slower than.
fn quantile(samples: &mut [Duration], share: f64) -> Duration {
    samples.sort_unstable();
    samples[((samples.len() - 1) as f64 * share) as usize]
}
