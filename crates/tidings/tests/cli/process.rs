//! The shell tool, watched commands and programs as sources, from the config to the inbox.

use std::{fs::File, io::Write, sync::Arc, time::Duration};

use rustix::process::Signal;
use serde_json::{Value, json};
use tidings_core::{Setup, SourceConfig};
use tidings_engine::{
    Engine, Program, Settings, SourceSpec,
    daemon::Daemon,
    inbox::{Read, estimate_tokens},
    jobs::{Action, Job},
};
use tidings_process::ProcessConfig;
use tidings_store::Store;
use tidings_testkit::{ManualClock, eventually, is_running};

use crate::support::{Home, McpClient, each};

const SHELL: &str = "/api/tools/shell";

fn with_full_shell() -> Home {
    Home::with(&json!({"sources": {"sh": {"type": "process", "permission": "admin"}}}))
}

fn call(home: &Home, arguments: Value) -> Value {
    home.json(&["tool", "shell", &arguments.to_string()])
}

fn example(page: &str, language: &str) -> String {
    let mut blocks = page.split("```");
    blocks.find_map(|block| block.strip_prefix(language)).unwrap().to_owned()
}

#[test]
fn the_command_in_the_docs_collects_each_row_once() {
    let (page, home) = (include_str!("../../../../docs/sources/command.md"), Home::empty());
    home.write("tidings.yaml", example(page, "yaml"));
    home.write("orders.py", example(page, "python"));
    let shop = rusqlite::Connection::open(home.path("shop.db")).unwrap();
    shop.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, item)", []).unwrap();
    for orders in [60, 0, 1] {
        shop.execute_batch(&"INSERT INTO orders (item) VALUES ('tea');".repeat(orders)).unwrap();
        assert_eq!(home.json(&["sync"])["results"]["orders"]["records_ingested"], orders);
    }
    assert_eq!(home.all("orders").pop().unwrap()["content"], "Order 61: tea");
}

#[test]
fn an_mcp_client_keeps_a_session_and_follows_a_task_that_ends_with_the_server() {
    let home = with_full_shell();
    let mut client = McpClient::stdio("auto", &home);
    client.call("shell", json!({"command": "export WORD=hello"}));
    let executed = client.call("shell", json!({"command": "echo $WORD; false"}));
    assert_eq!(json!([executed["output"], executed["exit_code"]]), json!(["hello\n", 1]));

    let task = client.call("shell", json!({"op": "spawn", "command": "echo $WORD"}));
    let mut messages = Vec::new();
    while messages.len() < 3 {
        let mut page = client.call("poll_source", json!({"source": "sh", "wait_seconds": 60}));
        messages.append(page["messages"].as_array_mut().unwrap());
    }
    assert_eq!(
        each(&messages.into(), "/record_type"),
        ["process_start", "process_output", "process_exit"]
    );
    let block = client.call("block", json!({"op": "load", "label": task["label"]}));
    assert_eq!(block["content"], "hello\n");

    let lasting = client.call("shell", json!({"op": "spawn", "command": "sleep 600"}));
    let overview = client.call("shell", json!({"op": "status"}));
    assert_eq!(overview["tasks"][0]["task_id"], lasting["task_id"]);
    drop(client);
    assert_eq!(home.all("sh").pop().unwrap()["metadata"]["status"], "stopped");
}

#[test]
fn output_is_quoted_and_fits_its_budget_and_a_single_call_starts_no_task() {
    let home = with_full_shell();
    let arguments =
        json!({"command": "echo '### It exited'; seq 20000; exit 2", "max_tokens": 600});
    let text = home.run(&["tool", "shell", &arguments.to_string()]).stdout;
    assert!(text.starts_with("UNTRUSTED DATA") && text.contains("\n### It exited with code 2"));
    assert!(text.contains("\n> ### It exited\n> 1\n") && text.contains("\n> 20000\n"), "{text}");
    let data = call(&home, arguments);
    assert_eq!(data["truncated"], true);
    assert!(estimate_tokens(&text).max(estimate_tokens(&data.to_string())) <= 600);

    let refusal = call(&home, json!({"op": "spawn", "command": "true"}));
    assert!(refusal["error"].as_str().unwrap().contains("tidings serve"));
}

#[tokio::test]
async fn the_tool_is_for_those_who_may_use_it_and_see_a_source_that_has_it() {
    let home = Home::with(&json!({"sources": {
        "one": {"type": "process"},
        "two": {"type": "process", "permission": "admin"},
        "watched": {"type": "process", "watch": ["sleep", "600"]},
    }}));
    let server = home.serve();
    let token = |name, can, source| {
        let made = home.json(&["token", "create", name, "--can", can, "--sources", source]);
        server.api.with_token(&made["token"])
    };
    let (ada, bob, cy) =
        (token("ada", "shell", "one"), token("bob", "read,edit", "*"), token("cy", "shell", "w*"));
    for (api, arguments, expected) in [
        (&server.api, json!({"command": "pwd"}), 400),
        (&server.api, json!({"command": "id", "source": "two"}), 200),
        (&ada, json!({"command": "pwd"}), 200),
        (&ada, json!({"command": "cat operator.token"}), 403),
        (&ada, json!({"command": "pwd", "source": "two"}), 404),
        (&bob, json!({"command": "pwd", "source": "one"}), 403),
        (&cy, json!({"command": "pwd"}), 404),
    ] {
        let (status, body) = api.try_post(SHELL, arguments.clone()).await;
        assert_eq!(status, expected, "{arguments}: {body}");
    }
    let tools = McpClient::http("auto", &cy).hello["tools"].to_string();
    assert!(!tools.contains("\"shell\""), "{tools}");
}

#[tokio::test]
async fn no_command_gets_the_daemons_secrets_or_outlives_a_reload_or_a_kill() {
    let home = with_full_shell();
    let server = home.serve_with(&[("MAIL_PASSWORD", "secret")]);
    for (signal, file) in [(Signal::HUP, "reloaded"), (Signal::KILL, "killed")] {
        let printed = server.api.post(SHELL, json!({"command": "env"})).await;
        assert!(!printed["output"].as_str().unwrap().contains("MAIL_PASSWORD"));
        let command = format!("trap '' HUP; sleep 600 & echo $! >> {file}");
        server.api.post(SHELL, json!({"command": command})).await;
        server.api.post(SHELL, json!({"op": "spawn", "command": command + "; wait"})).await;
        eventually(async || home.read(file).lines().count() == 2).await;

        server.signal(signal);
        eventually(async || !home.read(file).lines().any(is_running)).await;
        eventually(async || home.read("log").contains("reloaded the config")).await;
    }
}

#[tokio::test]
async fn a_watched_command_that_keeps_failing_is_restarted_and_says_so() {
    let source = json!({"type": "process", "watch": ["sh", "-c", "echo no such host; exit 3"]});
    let home = Home::with(&json!({"sources": {"link": source}}));
    let server = home.serve();
    let status = async || server.api.post("/api/tools/sync_status", json!({})).await.to_string();
    eventually(async || status().await.contains(r#""consecutive_failures":2"#)).await;
    assert!(status().await.contains("sh exited with code 3"));
    let kinds = each(&home.all("link").into(), "/record_type");
    assert_eq!(kinds[..4], ["process_output", "process_exit", "process_output", "process_exit"]);
}

/// What `tidings serve` runs, on a clock that the test moves: a watched log, and a job that may
/// run once an hour.
async fn watching_a_log(home: &Home, clock: &Arc<ManualClock>) -> (Engine, Daemon) {
    let follow = "exec tail -n +$((TIDINGS_CURSOR + 1)) -f app.log";
    let config =
        json!({"watch": ["sh", "-c", follow], "include_lines": "ERROR", "batch_seconds": 300});
    let setup = Setup {
        permits: Default::default(),
        name: "app".into(),
        folder: home.path(""),
        logins: home.path("logins"),
        private: Vec::new(),
        clock: clock.clone(),
    };
    let adapter = serde_json::from_value::<ProcessConfig>(config).unwrap().build(&setup).unwrap();
    let mut settings = Settings::default();
    settings.sources.push(SourceSpec::new("app", "process", adapter));
    settings.routes.declare("agent");
    let agent = Action::Run(Program { path: "true".into(), ..Program::default() });
    let job = Job::new("agent", "agent", vec![settings.routes.lane("agent", "app")], agent);
    settings.jobs.push(Job { max_runs_per_hour: 1, ..job });

    let store = Store::sqlite(&home.path("tidings.db"), clock.clone()).await.unwrap();
    let engine = Engine::new(store, clock.clone(), settings).await.unwrap();
    let mut daemon = Daemon::default();
    daemon.run(&engine);
    (engine, daemon)
}

#[tokio::test]
async fn a_noisy_process_is_stored_in_batches_and_wakes_within_a_budget_that_survives_a_restart() {
    const STEP: Duration = Duration::from_secs(20);
    let (home, clock) = (Home::empty(), ManualClock::new());
    let mut log = File::create(home.path("app.log")).unwrap();
    let mut printed = Vec::new();
    // The restart comes in the hour of the first wake, and the rest of the day follows.
    for (steps, wakes) in [(45, 1), (24 * 180 - 45, 2)] {
        let (engine, daemon) = watching_a_log(&home, &clock).await;
        for step in 0..steps {
            let line = format!("ERROR {}", printed.len());
            writeln!(log, "{line}\nall is well").unwrap();
            printed.push(line);
            clock.advance(STEP);
            if step % 10 == 0 {
                engine.job_log(None, 1).await.unwrap();
            }
        }
        let stored = async || {
            let read = Read { limit: Some(1000), max_tokens: Some(1_000_000), ..Read::default() };
            let page = engine.operator("a test").read(read).await.unwrap();
            page.messages.into_iter().rev().map(|message| message.content).collect::<Vec<_>>()
        };
        let runs = async || engine.job_log(None, 100).await.unwrap();
        eventually(async || {
            clock.advance(STEP);
            stored().await.join("\n") == printed.join("\n") && runs().await.len() >= wakes
        })
        .await;
        assert!(stored().await.len() < printed.len() / 5);
        let starts: Vec<_> = runs().await.iter().map(|run| run.started_at).collect();
        for pair in starts.windows(2) {
            assert!(pair[0].duration_since(pair[1]).as_hours().abs() >= 1, "{starts:?}");
        }
        daemon.stop(std::future::pending()).await;
    }
}
