//! What goes on beside the messages: a job, a drop hook, a watched folder that an agent edits, and an
//! MCP process that stays open.

use std::{
    collections::BTreeSet,
    fmt, fs,
    os::unix::fs::symlink,
    process::{Command, Stdio},
    sync::{Arc, Mutex, MutexGuard, atomic::Ordering::Relaxed},
    time::Duration,
};

use serde_json::{Value, json};
use tidings_testkit::eventually;
use tokio::task::{JoinHandle, block_in_place};

use super::{ledger::Wrong, traffic::Traffic};
use crate::support::{Home, Wire, each};

const PACE: Duration = Duration::from_millis(400);

pub(super) struct Beside {
    /// On a disk that never fills.
    pub(super) folder: Home,
    mcp: Mutex<Mcp>,
    done: Mutex<Done>,
}

#[derive(Default)]
pub(super) struct Mcp {
    command: Option<Command>,
    wire: Option<Wire>,
}

#[derive(Default)]
struct Done {
    rounds: usize,
    read_over_mcp: BTreeSet<String>,
}

impl Beside {
    pub(super) fn add_to(config: &mut Value) -> Arc<Self> {
        let folder = Home::empty();
        ["notes", "synced"].iter().for_each(|name| fs::create_dir(folder.path(name)).unwrap());
        folder.write("notes/log.md", "\n");
        let adding_to = |name| json!(["sh", "-c", r#"cat >> "$0""#, folder.path(name)]);
        let sources = &mut config["sources"];
        sources["notes"] = json!({"type": "file", "paths": folder.path("notes"), "default_permission": "append", "settle_seconds": 0.1});
        sources["guarded"] =
            json!({"type": "push", "deny": {"from": "spam"}, "drop_hook": adding_to("hooked")});
        config["consumers"]["mcp"] = json!({"sources": "pushed"});
        config["jobs"] = json!([{"id": "job", "run": adding_to("worked"), "input": "json", "debounce_seconds": 1,
            "max_runs_per_hour": 100_000, "run_if": [{"type": "messages", "sources": "pulled"}]}]);
        Arc::new(Self { folder, mcp: Mutex::default(), done: Mutex::default() })
    }

    /// The campaign's own files must not suffer the faults.
    pub(super) fn move_into(&self, home: &Home) {
        ["upstream", "log", "synced"]
            .iter()
            .for_each(|name| symlink(self.folder.path(name), home.path(name)).unwrap());
        let mut command = home.command_after(
            "[ ! -e power.so ] || export LD_PRELOAD=$PWD/power.so",
            &["mcp", "--json", "--consumer", "mcp"],
        );
        command.stderr(Stdio::null());
        self.mcp.lock().unwrap().command = Some(command);
    }

    /// It starts again once the guard is dropped.
    pub(super) fn stop_mcp(&self) -> MutexGuard<'_, Mcp> {
        let mut mcp = self.mcp.lock().unwrap();
        mcp.wire = None;
        mcp
    }

    pub(super) fn start(self: &Arc<Self>, traffic: &Arc<Traffic>) -> JoinHandle<()> {
        let (beside, traffic) = (self.clone(), traffic.clone());
        tokio::spawn(async move {
            for round in (0..).take_while(|_| !traffic.is_over.load(Relaxed)) {
                beside.append(&traffic, &format!("agent {round}.\n")).await;
                beside
                    .folder
                    .write(&format!("notes/{}.md", round % 20), format!("by hand {round}.\n"));
                let spam = json!({"id": format!("spam {round}."), "content": "x", "metadata": {"from": "spam"}});
                traffic.post("/api/sources/guarded/messages", &spam).await;
                block_in_place(|| beside.read_over_mcp());
                beside.done.lock().unwrap().rounds = round + 1;
                tokio::time::sleep(PACE).await;
            }
        })
    }

    /// A refusal means that nothing was written. Only after silence does it look for itself.
    async fn append(&self, traffic: &Traffic, line: &str) {
        loop {
            let api = traffic.api().clone();
            let edit = api
                .request(reqwest::Method::POST, "/api/tools/file_edit")
                .json(&json!({"path": "notes/log.md", "new": line}));
            match edit.send().await {
                Ok(reply) if reply.status() == 200 => return,
                Err(_) if self.folder.read("notes/log.md").contains(line) => return,
                _ => tokio::time::sleep(PACE).await,
            }
        }
    }

    fn read_over_mcp(&self) {
        let mut mcp = self.mcp.lock().unwrap();
        let page = mcp.call("poll_all_sources", json!({"lease_seconds": 2, "limit": 1000}));
        if let Some(page) = page.filter(|page| page["receipt"].is_string()) {
            self.done.lock().unwrap().read_over_mcp.extend(each(&page["messages"], "/id"));
            mcp.call("ack_messages", json!({"receipt": page["receipt"]}));
        }
    }

    pub(super) async fn check(&self, home: &Home, traffic: &Traffic) -> Vec<Wrong> {
        let api = traffic.api().clone();
        let has_read_all = async |consumer| {
            let places =
                &api.get(&format!("/api/sources/consumers?consumer={consumer}")).await["consumers"];
            [each(places, "/unread"), each(places, "/leased")]
                .concat()
                .iter()
                .all(|left| left == "0")
        };
        while !(has_read_all("mcp").await && has_read_all("job").await) {
            block_in_place(|| self.read_over_mcp());
        }
        eventually(async || {
            let report = api.post("/api/sources/notes/sync", json!({})).await;
            report["error"].is_null() && report["skipped"].is_null()
        })
        .await;

        let (accepted, done) = (traffic.ledger().accepted.clone(), self.done.lock().unwrap());
        let [log, hooked, worked] =
            ["notes/log.md", "hooked", "worked"].map(|name| self.folder.read(name));
        let (worked, noticed) =
            (BTreeSet::from_iter(worked.split('"')), json!(home.all("notes")).to_string());
        let unread = accepted.into_iter().filter(|id| {
            !if id.starts_with("1.") {
                worked.contains(&**id)
            } else {
                done.read_over_mcp.contains(id)
            }
        });
        let each_round =
            |words: &'static str| (0..done.rounds).map(move |round| format!("{words} {round}."));
        let lost = unread
            .chain(each_round("agent").filter(|line| !log.contains(line)))
            .chain(each_round("spam").filter(|id| !hooked.contains(id)))
            // An earlier text of a file may have been overwritten before anything could look.
            .chain(each_round("by hand").rev().take(20).filter(|line| !noticed.contains(line)));
        let twice = each_round("agent").filter(|line| log.matches(line).count() > 1);
        lost.map(Wrong::Lost).chain(twice.map(Wrong::StoredTwice)).collect()
    }
}

impl fmt::Display for Beside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Done { rounds, read_over_mcp } = &*self.done.lock().unwrap();
        write!(
            f,
            "{rounds} appends, saves and drops each, and {} read over MCP",
            read_over_mcp.len()
        )
    }
}

impl Mcp {
    /// `None` if it is refused, or the process cannot start for now.
    fn call(&mut self, tool: &str, arguments: Value) -> Option<Value> {
        if self.wire.is_none() {
            self.wire.insert(Wire::start(self.command.as_mut()?).ok()?).shake_hands();
        }
        let mut answer = self.wire.as_mut()?.call(tool, arguments);
        self.wire.take_if(|_| answer.is_null());
        (answer["result"]["isError"] == false).then(|| answer["result"]["structuredContent"].take())
    }
}
