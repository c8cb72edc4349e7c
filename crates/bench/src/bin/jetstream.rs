//! Replays a million posts through the source, with a thousand keywords, beside only receiving them.
//!
//! The servers run in a child process, so the CPU time and the memory here are the source's alone.
//! Both are read from `/proc`, so it needs Linux.
#![allow(clippy::unwrap_used)]

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tidings_bluesky::BlueskyConfig;
use tidings_core::{Batch, Setup, Sink, SourceConfig, SourceError};
use tidings_fake_bluesky::{FakeBluesky, v1_frame, v2_frame};
use tidings_io::{
    socket::{Heard, Limits, Socket},
    tls::Trust,
};
use tidings_testkit::{
    ManualClock,
    fake_socket::{Connection, FakeSocket, Message},
};
use tokio::io::AsyncReadExt;

const EVENTS: usize = 1_000_000;
const KEYWORDS: usize = 1_000;
/// One post in so many has a keyword.
const MATCH_EVERY: usize = 100;
/// The memory is read this often, on a ping.
const PING_EVERY: usize = 100_000;
/// Each is sent many times, under new keys.
const TEMPLATES: usize = 10_000;
const PATHS: [&str; 2] = ["subscribe", "xrpc/network.bsky.jetstream.subscribeEvents"];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if std::env::args().any(|argument| argument == "--serve") {
        return serve().await;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let mut servers =
        command.arg("--serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(servers.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let settings: Value = line.parse().unwrap();

    for (version, path) in (1..).zip(PATHS) {
        let endpoint = format!("{}/{path}", settings["jetstream_endpoint"].as_str().unwrap());
        let (bytes, floor) = cpu_time(receive(&endpoint)).await;
        let (tally, whole) = cpu_time(filter(&endpoint, settings.clone())).await;
        assert_eq!(tally.posts.into_inner(), EVENTS / MATCH_EVERY);
        println!("v{version}: {EVENTS} events of {} bytes, {KEYWORDS} keywords", bytes / EVENTS);
        for (what, time) in [("only receiving", floor), ("the source", whole)] {
            let seconds = time.as_secs_f64();
            let rate = EVENTS as f64 / seconds;
            println!("  {what:<15}{seconds:>6.2} s of CPU {rate:>10.0} events/s");
        }
        let resident = tally.resident_mib.into_inner().unwrap();
        println!("  resident MiB, every {PING_EVERY} events: {resident:?}");
    }
    // It closes their input, which ends them.
    servers.wait().unwrap();
}

/// Returns the size of all the frames.
async fn receive(endpoint: &str) -> usize {
    let limits = Limits { silence: Duration::from_mins(1), message_bytes: 1 << 20 };
    let (url, trust) = (endpoint.parse().unwrap(), Trust::default());
    let mut socket = Socket::connect(&url, &trust, limits).await.unwrap();
    let (mut frames, mut bytes) = (0, 0);
    while let Ok(heard) = socket.next().await {
        if let Heard::Text(frame) = heard {
            (frames, bytes) = (frames + 1, bytes + frame.len());
        }
    }
    assert_eq!(frames, EVENTS);
    bytes
}

/// The clock stands still, so batches leave only when the source holds as many posts as it may.
async fn filter(endpoint: &str, mut settings: Value) -> Tally {
    settings["jetstream_endpoint"] = endpoint.into();
    settings["keywords"] = keywords().into();
    let (folder, logins, clock) = (".".into(), ".".into(), ManualClock::new());
    let setup = Setup {
        permits: Default::default(),
        name: "sky".into(),
        folder,
        logins,
        private: Vec::new(),
        clock,
    };
    let adapter = serde_json::from_value::<BlueskyConfig>(settings).unwrap().build(&setup).unwrap();
    let tally = Tally::default();
    let ended = adapter.stream.unwrap().run(None, &tally).await.unwrap_err();
    assert!(ended.to_string().contains("closed the connection"), "{ended}");
    tally
}

/// Of this thread, which runs every task.
async fn cpu_time<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let so_far = || Duration::from_nanos(first_number("/proc/thread-self/schedstat", ""));
    let before = so_far();
    (work.await, so_far() - before)
}

fn first_number(file: &str, after: &str) -> u64 {
    let text = std::fs::read_to_string(file).unwrap();
    text.split_once(after).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// Counts, and stores nothing.
#[derive(Default)]
struct Tally {
    posts: AtomicUsize,
    resident_mib: Mutex<Vec<u64>>,
}

type Notes = Result<BTreeMap<String, String>, SourceError>;

#[async_trait]
impl Sink for Tally {
    async fn commit(&self, batch: Batch) -> Result<(), SourceError> {
        for record in batch.records {
            assert_eq!(record.metadata["context"], "whole");
            self.posts.fetch_add(record.metadata["uris"].as_array().unwrap().len(), Relaxed);
        }
        Ok(())
    }

    async fn recall(&self, _: Vec<String>) -> Notes {
        Ok(BTreeMap::new())
    }

    async fn recall_all(&self, _: &str, _: usize) -> Notes {
        Ok(BTreeMap::new())
    }

    async fn catch_up(&self) -> Result<(), SourceError> {
        Ok(())
    }

    async fn alive(&self) -> Result<(), SourceError> {
        self.resident_mib.lock().unwrap().push(first_number("/proc/self/status", "VmRSS:") >> 10);
        Ok(())
    }
}

/// Prints the settings that lead to it, and runs until its input ends.
async fn serve() {
    let sky = FakeBluesky::start(ManualClock::new()).await;
    let jetstream = FakeSocket::start(|target| Ok(target.contains("xrpc")), send_events).await;
    println!("{}", sky.settings(jetstream.url(), &json!({})));
    tokio::io::stdin().read_to_end(&mut Vec::new()).await.unwrap();
}

async fn send_events(is_v2: bool, mut connection: Connection) {
    let (mut random, keywords) = (fastrand::Rng::with_seed(2), keywords());
    let frame = if is_v2 { v2_frame } else { v1_frame };
    let templates: Vec<String> = (0..TEMPLATES)
        .map(|index| {
            let keyword = (index % MATCH_EVERY == 0).then(|| &*keywords[random.usize(..KEYWORDS)]);
            frame(&event(&mut random, keyword), index as u64).to_string()
        })
        .collect();
    for (index, template) in (1..=EVENTS).zip(templates.iter().cycle()) {
        let frame = template.replace("KEY", &format!("3k{index:011}"));
        connection.feed(Message::text(frame)).await.unwrap();
        if index % PING_EVERY == 0 {
            connection.feed(Message::Ping(Default::default())).await.unwrap();
        }
    }
    connection.close(None).await.unwrap();
    while let Some(Ok(_)) = connection.next().await {}
}

/// Longer than any other word, so that none matches by chance.
fn keywords() -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..KEYWORDS).map(|_| word(&mut random, 'a'..='z', 9..13)).collect()
}

fn word(
    random: &mut fastrand::Rng,
    letters: std::ops::RangeInclusive<char>,
    length: std::ops::Range<usize>,
) -> String {
    (0..random.usize(length)).map(|_| random.char(letters.clone())).collect()
}

/// A new post. As on the network, about half are replies, a third have a link, and a third are not
/// in ASCII.
fn event(random: &mut fastrand::Rng, keyword: Option<&str>) -> Value {
    let letters = match random.u8(..9) {
        0 => 'а'..='я',
        1 => 'あ'..='ん',
        _ => 'a'..='z',
    };
    let mut words: Vec<String> =
        (0..random.usize(5..45)).map(|_| word(random, letters.clone(), 2..9)).collect();
    words.extend((random.u8(..9) == 0).then(|| "🔥".to_owned()));
    words.extend(keyword.map(str::to_owned));
    let mut record = json!({
        "$type": "app.bsky.feed.post", "createdAt": "2026-07-04T06:37:44.240Z", "langs": ["en"],
        "text": words.join(" "),
    });
    let (did, cid) = (format!("did:plc:{}", word(random, 'a'..='z', 24..25)), "b".repeat(59));
    if random.bool() {
        let above = json!({"cid": cid, "uri": format!("at://{did}/app.bsky.feed.post/KEYa")});
        record["reply"] = json!({"parent": above, "root": above});
    }
    if random.u8(..3) == 0 {
        let uri = format!("https://example.com/{}", word(random, '0'..='9', 10..40));
        let link = json!({"$type": "app.bsky.richtext.facet#link", "uri": uri});
        record["facets"] = json!([{"features": [link], "index": {"byteStart": 0, "byteEnd": 6}}]);
        let card = json!({"uri": uri, "title": words[..3].join(" "), "description": words[1..5].join(" ")});
        record["embed"] = json!({"$type": "app.bsky.embed.external", "external": card});
    }
    let commit = json!({
        "rev": "3mpt2rahfwwcf", "operation": "create", "collection": "app.bsky.feed.post",
        "rkey": "KEY", "record": record, "cid": cid,
    });
    json!({"did": did, "time_us": 1_783_147_066_090_631_i64, "kind": "commit", "commit": commit})
}
