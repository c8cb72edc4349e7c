use std::{fs, time::Duration};

use jiff::Timestamp;
use rusqlite::Connection;
use serde_json::{Value, json};
use tidings_fake_github::{FakeGithub, TOKEN};
use tidings_testkit::ManualClock;

use crate::support::{Home, each};

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE source_messages (id, source, record_type, summary, content, processed_content, timestamp, metadata,
        run_session_id, created_at, expires_at, raw_content, PRIMARY KEY (source, id));
    CREATE TABLE sync_cursors (source PRIMARY KEY, cursor, updated_at);
    CREATE TABLE consumer_cursors (consumer, source, cursor_seq INTEGER, session_id, updated_at, expires_at, PRIMARY KEY (consumer, source));";
const SOURCES: [&str; 3] = ["github", "gmail:me@example.net", "imap:me"];

/// A home with Nerve's in its folder `nerve`.
struct Moving {
    home: Home,
    nerve: Connection,
}

impl Moving {
    fn with(github: &Value) -> Self {
        let home = Home::empty();
        fs::create_dir_all(home.path("nerve/space/config/cron")).unwrap();
        let imap = json!({"accounts": [{"host": "127.0.0.1", "username": "me"}]});
        let config = json!({"workspace": "space", "sync": {"github": github, "gmail": {"accounts": ["me@example.net"]}, "imap": imap}});
        home.write("nerve/config.yaml", config.to_string());
        let nerve = Connection::open(home.path("nerve/nerve.db")).unwrap();
        nerve.execute_batch(SCHEMA).unwrap();
        Self { home, nerve }
    }

    fn store(&self, source: &str, id: &str, timestamp: &str, created_at: &str) {
        let kind = if source == "github" { "github_notification" } else { "imap_message" };
        let sql = "INSERT OR REPLACE INTO source_messages (id, source, record_type, summary, content, timestamp, metadata, created_at)
            VALUES (?1, ?2, ?3, ?1, 'text' || char(0), ?4, '{\"reason\": \"mention\"}', ?5)";
        self.nerve.execute(sql, (id, source, kind, timestamp, created_at)).unwrap();
    }

    fn place(&self, consumer: &str, source: &str, row: i64) {
        let sql = "INSERT OR REPLACE INTO consumer_cursors VALUES (?1, ?2, ?3, NULL, '2026-03-14 09:00:00', '2026-03-16T09:00:00Z')";
        self.nerve.execute(sql, (consumer, source, row)).unwrap();
    }

    fn json(&self, arguments: &[&str]) -> Value {
        self.home.json(&[arguments, &["--config", "nerve/config.yaml"]].concat())
    }

    fn import(&self) -> Value {
        self.json(&["import", "nerve", "nerve"])
    }

    fn unread_there(&self, consumer: &str) -> Vec<String> {
        let sql = "SELECT m.id FROM source_messages m JOIN consumer_cursors c USING (source)
            WHERE c.consumer = ?1 AND m.rowid > c.cursor_seq ORDER BY m.rowid";
        self.nerve
            .prepare(sql)
            .unwrap()
            .query_map([consumer], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    fn poll(&self, consumer: &str) -> Vec<String> {
        each(
            &self.json(&[
                "poll",
                "--consumer",
                consumer,
                "--limit",
                "1000",
                "--max-tokens",
                "1000000",
            ])["messages"],
            "/id",
        )
    }
}

#[test]
fn each_consumer_keeps_its_unread_set_and_a_repeat_changes_nothing() {
    let moving = Moving::with(&json!({}));
    let mut random = fastrand::Rng::with_seed(12);
    let times = [
        "2026-03-14T08:00:00.123456+00:00",
        "2026-03-14T08:00:00Z",
        "2026-03-14T08:00:00",
        "2026-03-14 08:00:00",
        "",
        "2999-01-01T00:00:00Z",
    ];
    for _ in 0..150 {
        let (source, id) = (SOURCES[random.usize(..3)], random.usize(..80));
        moving.store(
            source,
            &format!("{source}-{id}"),
            times[random.usize(..times.len())],
            times[0],
        );
    }
    let consumers = ["inbox", "digest", "archive", "late"];
    for (consumer, source) in
        consumers.iter().flat_map(|consumer| SOURCES.map(|source| (consumer, source)))
    {
        if random.u8(..5) > 0 {
            moving.place(consumer, source, random.i64(0..=150));
        }
    }
    let cursors = "INSERT INTO sync_cursors (source, cursor) VALUES ('imap:me', '7:42'), ('gmail:me@example.net', '1773478800'), ('codex:x', '1')";
    moving.nerve.execute(cursors, []).unwrap();
    let files = || {
        ["nerve.db", "nerve.db-wal", "config.yaml"]
            .map(|name| fs::read(moving.home.path("nerve").join(name)).unwrap())
    };
    let before = files();

    assert_eq!(moving.import()["warnings"], json!([]));
    assert!(files() == before, "the original was changed");
    let stored = moving.json(&["cursor", "show"]).to_string();
    assert!(stored.contains("7:42") && stored.contains("2026-03-14T09:00:00Z"), "{stored}");
    for consumer in &consumers[..3] {
        assert!(!moving.unread_there(consumer).is_empty());
        assert_eq!(moving.poll(consumer), moving.unread_there(consumer), "{consumer}");
    }
    assert_eq!(moving.import()["results"]["github"]["records_ingested"], 0);
    assert_eq!(moving.poll("inbox"), [""; 0]);

    // Nerve has run on meanwhile.
    moving.store("github", "newer", times[0], times[0]);
    moving.place("inbox", "github", 1);
    moving.place("late", "github", 151);
    moving.import();
    assert_eq!(moving.poll("inbox"), ["newer"]);
    assert_eq!(moving.poll("late"), moving.unread_there("late"));
}

#[test]
fn a_source_with_messages_of_its_own_keeps_them_unread() {
    let moving = Moving::with(&json!({}));
    moving.home.write("nerve/config.local.yaml", "sources: {mine: {type: push}}");
    moving.home.write("own.jsonl", json!({"id": "own", "content": "text"}).to_string());
    moving.json(&["push", "mine", "own.jsonl"]);
    moving.store("mine", "read there", "", "");
    moving.place("inbox", "mine", 1);
    assert!(moving.import()["warnings"].to_string().contains("mine was left as it is"));
    assert_eq!(moving.poll("inbox"), ["own"]);
}

#[test]
fn a_record_that_changed_between_imports_brings_back_nothing_that_was_read() {
    let moving = Moving::with(&json!({}));
    ["a", "b", "c"].into_iter().for_each(|id| moving.store("imap:me", id, "", ""));
    moving.place("inbox", "imap:me", 1);
    moving.import();
    moving.store("imap:me", "a", "", "");
    moving.store("imap:me", "d", "", "");
    moving.place("inbox", "imap:me", 4);
    moving.import();
    assert_eq!(moving.poll("inbox"), ["d"]);
}

#[test]
fn a_cursor_beyond_reused_rows_hides_nothing() {
    let moving = Moving::with(&json!({}));
    moving.store("github", "read", "", "2026-03-14T08:00:00Z");
    moving.store("github", "hidden", "", "2026-03-14T10:00:00Z");
    moving.place("inbox", "github", 900);
    moving.import();
    assert_eq!(moving.poll("inbox"), ["hidden"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_sync_goes_on_where_nerve_stopped() {
    let github =
        FakeGithub::with_clock(ManualClock::at(Timestamp::now() - Duration::from_hours(72))).await;
    let moving = Moving::with(&json!({"api_url": github.api_url(), "token": TOKEN}));
    let notify = |body| {
        let mut world = github.world();
        let issue = world.open("ada", body);
        world.notify(issue, "mention");
        (issue.to_string(), world.threads[&issue].updated_at.to_string())
    };
    let ((seen, at), (unseen, _)) = (notify("seen there"), notify("since then"));
    moving.store("github", &seen, &at, &at);
    moving.place("inbox", "github", 1);
    moving
        .nerve
        .execute("INSERT INTO sync_cursors (source, cursor) VALUES ('github', ?1)", [&at])
        .unwrap();
    moving.import();
    moving.json(&["sync", "github"]);
    assert!(moving.import()["warnings"].to_string().contains("has begun to collect"));
    assert_eq!(moving.poll("inbox"), [unseen]);
}

#[test]
fn gated_jobs_come_over_switched_off() {
    let moving = Moving::with(&json!({}));
    let cron = |file: &str, jobs: Value| {
        moving
            .home
            .write(&format!("nerve/space/config/cron/{file}"), json!({"jobs": jobs}).to_string())
    };
    let gated = |id, gate: Value| json!({"id": id, "schedule": "30m", "prompt": "Spend ${5} at most", "run_if": [gate]});
    cron(
        "system.yaml",
        json!([gated("mail", json!({"type": "tasks"})), {"id": "plan", "schedule": "1h", "prompt": "Plan"}]),
    );
    cron(
        "jobs.yaml",
        json!([
            gated("mail", json!({"type": "messages", "sources": ["gmail"]})),
            gated("pulls", json!({"type": "github_pr_activity", "author": "me"})),
            gated("lost", json!({"type": "messages", "sources": ["nowhere"]})),
            {"id": "old", "schedule": "0 7 * * *", "prompt": "Read", "skip_when_idle": ["github"], "idle_consumer": "digest"},
        ]),
    );
    let report = moving.import();
    assert_eq!(report["jobs"], json!(["mail", "pulls", "old"]));
    assert!(
        report["warnings"][0].as_str().unwrap().starts_with("The job lost was left out"),
        "{report}"
    );
    assert_eq!(moving.json(&["jobs", "list"])["jobs"], json!([]));

    moving.home.write(
        "imported.yaml",
        moving.home.read("imported.yaml").replace("enabled: false", "enabled: true"),
    );
    assert_eq!(moving.import()["jobs"], json!([]));
    assert_eq!(
        each(&moving.json(&["jobs", "list"])["jobs"], "/consumer"),
        ["inbox", "pulls", "digest"]
    );
    assert_eq!(moving.json(&["config", "show"])["jobs"][0]["prompt"], "Spend ${5} at most");
    assert!(moving.home.read("imported.yaml").contains("on_delivery: true"));
}
