//! A daemon on either store, and the ways to hurt it.

use std::{
    fs::{self, File},
    process::Command,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use serde_json::json;
use tidings_testkit::{Postgres, eventually};
use tokio::time::sleep;

use super::{beside::Beside, chat::Chat, ledger::Wrong, traffic::Traffic};
use crate::support::{Home, Server, SmallDisk, each};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Kill,
    Freeze,
    FullDisk,
    LockedStore,
    /// PostgreSQL crashes. SQLite is lost with its process, and on a small disk with the power.
    LostStore,
    ClockJump,
    UpstreamStalls,
    UpstreamCutsOff,
    UpstreamRepeats,
    ReaderDies,
}

pub(super) const FAULTS: [Fault; 10] = [
    Fault::Kill,
    Fault::Freeze,
    Fault::FullDisk,
    Fault::LockedStore,
    Fault::LostStore,
    Fault::ClockJump,
    Fault::UpstreamStalls,
    Fault::UpstreamCutsOff,
    Fault::UpstreamRepeats,
    Fault::ReaderDies,
];

/// Serves the lines of `upstream` after the cursor, and misbehaves once for each file that asks it to.
const UPSTREAM: &str = r#"
after=${TIDINGS_CURSOR:-0}
rm repeat 2>/dev/null && after=$((after > 7 ? after - 7 : 0))
left=$(($(wc -l < upstream) - after))
count=$((left > 50 ? 50 : left))
tail -n +$((after + 1)) upstream | head -n $count
rm stall 2>/dev/null && exec sleep 60
rm cut 2>/dev/null && { printf '{"id": "hal'; exit 1; }
echo "{\"cursor\": $((after + count)), \"has_more\": $([ $left -gt 50 ] && echo true || echo false)}"
"#;
/// A full disk is an error, where a limit on the size of files is by default a signal too.
const BEFORE_SERVING: &str = "trap '' XFSZ; export LD_PRELOAD=$(ls /usr/lib/*/faketime/libfaketimeMT.so.1) \
    FAKETIME_TIMESTAMP_FILE=clock FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1";
const REFUSE_WRITES: &str = "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN RAISE disk_full; END $$;
    CREATE TRIGGER no_room AFTER INSERT ON messages EXECUTE FUNCTION no_room()";
/// In hours. They stay within the time that messages are kept.
const CLOCKS: [i64; 4] = [30, -5, 1, 0];

pub(super) enum Breadth {
    Messages,
    /// Jobs, hooks, documents, an MCP process, a chat and the outbox too. On a small disk, that really fills and loses power.
    Everything(Option<SmallDisk>),
}

pub(super) struct Rig {
    pub(super) beside: Option<Arc<Beside>>,
    pub(super) chat: Option<Arc<Chat>>,
    disk: Option<SmallDisk>,
    server: Server,
    pub(super) home: Home,
    pub(super) traffic: Arc<Traffic>,
    postgres: Option<(Postgres, String)>,
    jumps: usize,
}

fn serve(home: &Home) -> Server {
    let setup =
        format!(r#"{BEFORE_SERVING}; [ ! -e power.so ] || LD_PRELOAD="$LD_PRELOAD $PWD/power.so""#);
    home.serve_by(&mut home.command_after(&setup, &["serve", "--listen", "127.0.0.1:0"]))
}

impl Rig {
    pub(super) async fn start(postgres: Option<Postgres>, breadth: Breadth) -> Self {
        let postgres = postgres.map(|server| {
            let url = server.database();
            (server, url)
        });
        let mut config = json!({
            "store": postgres.as_ref().map_or("sqlite", |(_, url)| url),
            "max_deliveries": 1000, "consumers": {"inbox": {"sources": ["pushed", "pulled"]}},
            "sources": {
                "pushed": {"type": "push"},
                "pulled": {"type": "command", "run": ["sh", "upstream.sh"], "timeout_seconds": 1}}, });
        let (beside, chat, disk) = match breadth {
            Breadth::Messages => (None, None, None),
            Breadth::Everything(disk) => {
                (Some(Beside::add_to(&mut config)), Some(Chat::add_to(&mut config).await), disk)
            }
        };
        let home = disk.as_ref().map_or_else(|| Home::with(&config), |disk| disk.home(&config));
        if disk.is_some() {
            let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/peers/power.c");
            let compiled = Command::new("cc")
                .args(["-Wall", "-Werror", "-shared", "-fPIC", source, "-o"])
                .arg(home.path("power.so"))
                .status();
            assert!(compiled.unwrap().success());
        }
        beside.iter().for_each(|beside| beside.move_into(&home));
        home.write("upstream.sh", UPSTREAM);
        home.write("clock", "+0h");
        let upstream = File::create(home.path("upstream")).unwrap();
        let server = serve(&home);
        let traffic = Traffic::new(server.api.clone(), upstream);
        Self { beside, chat, disk, server, home, traffic, postgres, jumps: 0 }
    }

    pub(super) fn store(&self) -> &str {
        if self.postgres.is_some() { "PostgreSQL" } else { "SQLite" }
    }

    pub(super) async fn inflict(&mut self, fault: Fault, lasting: Duration) {
        match (fault, &self.postgres) {
            (Fault::Kill, _) | (Fault::LostStore, None) => {
                sleep(lasting).await;
                self.server.signal(Signal::KILL);
                if fault == Fault::LostStore && self.disk.is_some() {
                    self.lose_power();
                }
                self.server = serve(&self.home);
                *self.traffic.api() = self.server.api.clone();
            }
            (Fault::LostStore, Some((postgres, _))) => {
                postgres.crash();
                postgres.resume();
            }
            (Fault::Freeze, _) => {
                self.server.signal(Signal::STOP);
                sleep(lasting).await;
                self.server.signal(Signal::CONT);
            }
            (Fault::FullDisk, None) if let Some(disk) = &self.disk => {
                disk.fill();
                self.refusals(lasting).await;
                disk.clear();
            }
            (Fault::FullDisk, None) => {
                self.limit_files(Some(1));
                self.refusals(lasting).await;
                self.limit_files(None);
            }
            (Fault::FullDisk, Some((_, url))) => {
                Postgres::sql(url, REFUSE_WRITES);
                self.refusals(lasting).await;
                Postgres::sql(url, "DROP FUNCTION no_room CASCADE");
            }
            (Fault::LockedStore, None) => {
                let other = rusqlite::Connection::open(self.home.path("tidings.db")).unwrap();
                other.busy_timeout(Duration::from_mins(1)).unwrap();
                other.execute_batch("BEGIN IMMEDIATE").unwrap();
                sleep(lasting).await;
            }
            (Fault::LockedStore, Some((_, url))) => {
                let seconds = lasting.as_secs_f64();
                Postgres::sql(url, &format!("BEGIN; LOCK messages; SELECT pg_sleep({seconds})"));
            }
            (Fault::ClockJump, _) => self.jump().await,
            (Fault::UpstreamStalls, _) => self.upstream_will("stall").await,
            (Fault::UpstreamCutsOff, _) => self.upstream_will("cut").await,
            (Fault::UpstreamRepeats, _) => self.upstream_will("repeat").await,
            (Fault::ReaderDies, _) => {
                self.traffic.reader_dies.store(true, Relaxed);
                eventually(async || !self.traffic.reader_dies.load(Relaxed)).await;
            }
        }
    }

    /// Puts the store's files back as they were when each was last synced.
    fn lose_power(&mut self) {
        self.server.process.wait().unwrap();
        let _stopped = self.beside.as_ref().map(|beside| beside.stop_mcp());
        fs::remove_file(self.home.path("tidings.db-shm")).ok();
        for name in ["tidings.db", "tidings.db-wal"] {
            let synced = self.beside.as_ref().unwrap().folder.path(&format!("synced/{name}"));
            fs::copy(synced, self.home.path(name)).unwrap();
        }
    }

    fn limit_files(&self, bytes: Option<u64>) {
        let limit = Rlimit { current: bytes, maximum: None };
        prlimit(Some(Pid::from_child(&self.server.process)), Resource::Fsize, limit).unwrap();
    }

    /// Lets a fault last, and shows that it was felt.
    async fn refusals(&self, lasting: Duration) {
        let before = self.traffic.ledger().retries;
        sleep(lasting).await;
        eventually(async || self.traffic.ledger().retries > before).await;
    }

    async fn jump(&mut self) {
        self.set_clock(CLOCKS[self.jumps % CLOCKS.len()]).await;
        self.jumps += 1;
    }

    /// Moves the daemon's wall clock. The date of a reply never goes back, but shows a jump ahead.
    async fn set_clock(&self, hours: i64) {
        self.home.write("next-clock", format!("{hours:+}h"));
        fs::rename(self.home.path("next-clock"), self.home.path("clock")).unwrap();
        eventually(async || {
            let reply =
                self.server.api.request(reqwest::Method::GET, "/healthz").send().await.unwrap();
            let date =
                jiff::fmt::rfc2822::parse(reply.headers()["date"].to_str().unwrap()).unwrap();
            date.timestamp().duration_since(jiff::Timestamp::now()).as_mins() > 60 * hours - 5
        })
        .await;
    }

    async fn upstream_will(&self, misbehave: &str) {
        self.home.write(misbehave, "");
        eventually(async || !self.home.path(misbehave).exists()).await;
    }

    /// Takes in and reads all that is left, and then compares.
    pub(super) async fn check(&self) -> Vec<Wrong> {
        // A lease that was taken in the future lapses only there.
        self.set_clock(CLOCKS[0] + 1).await;
        eventually(async || self.traffic.pull().await).await;
        eventually(async || {
            self.traffic.read().await;
            let places =
                &self.server.api.get("/api/sources/consumers?consumer=inbox").await["consumers"];
            [each(places, "/unread"), each(places, "/leased")]
                .concat()
                .iter()
                .all(|left| left == "0")
        })
        .await;
        let stored = ["pushed", "pulled"].map(|source| each(&json!(self.home.all(source)), "/id"));
        let mut wrong = self.traffic.ledger().check(stored.concat());
        if let Some(beside) = &self.beside {
            wrong.extend(beside.check(&self.home, &self.traffic).await);
        }
        if let Some(chat) = &self.chat {
            wrong.extend(chat.check(&self.home, &self.server.api).await);
        }
        wrong
    }
}
