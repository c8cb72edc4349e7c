//! The daemon at rest, and how soon a new MCP server answers.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    time::{Duration, Instant},
};

use serde_json::json;
use tidings_fake_github::{FakeGithub, TOKEN};
use tidings_testkit::{
    Dovecot, ManualClock,
    fake_http::{Answer, FakeHttp, Reply},
};

use crate::{
    Backend, quantile,
    support::{Home, imap_source},
    usage::Usage,
};

const REST: Duration = Duration::from_secs(20);
const FEED: &str = "<rss version='2.0'><channel><item><title>News</title></item></channel></rss>";

pub(crate) async fn run(backend: Backend) {
    let (dovecot, github) = (Dovecot::start(), FakeGithub::with_clock(ManualClock::new()).await);
    let site = FakeHttp::start(|_| Answer::Reply(Reply::new(200, FEED))).await;
    let (mail, push) = (imap_source(&dovecot), json!({"type": "push"}));
    let feed = json!({"type": "feed", "url": site.url()});
    let ten = json!({
        "mail": mail, "work": mail, "ci": push, "local": push, "news": feed, "blog": feed,
        "github": {"type": "github", "token": TOKEN, "api_url": github.api_url()},
        "notes": {"type": "file", "paths": ["notes"]},
        "orders": {"type": "command", "run": ["true"]},
        "hook": {"type": "webhook", "secret": format!("whsec_{}", "A".repeat(32))},
    });
    for (name, sources) in [("a mailbox", json!({"mail": mail})), ("ten sources", ten)] {
        let jobs = json!([{"id": "j", "run": ["true"]}]);
        let home =
            Home::with(&json!({"store": backend.home().1, "sources": sources, "jobs": jobs}));
        std::fs::create_dir(home.path("notes")).unwrap();
        home.write("notes/todo.md", "milk\n");
        let server = home.serve();
        tokio::time::sleep(Duration::from_secs(3)).await;

        let (Usage { resident_mb, own_mb, .. }, percent) = Usage::after(&server, REST).await;
        let mut starts: Vec<_> = (0..21).map(|_| first_answer(&home)).collect();
        println!(
            "  idle, with {name} and a job: {resident_mb:.1} MB resident, {own_mb:.1} MB of it its own, {percent:.2}% of a core; `tidings mcp` answers after {:.1?}",
            quantile(&mut starts, 0.5)
        );
    }
}

fn first_answer(home: &Home) -> Duration {
    let client = json!({"name": "bench", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    let (started, mut answer) = (Instant::now(), String::new());
    let mut server =
        home.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(server.stdin.as_ref().unwrap(), "{hello}").unwrap();
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
    let took = started.elapsed();
    assert!(answer.contains("serverInfo"), "{answer}");
    server.wait().unwrap();
    took
}
