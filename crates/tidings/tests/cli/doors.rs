//! Every operation through each of its doors. Homes that begin alike are taken through the same
//! steps, each by another door, and must answer alike.

mod caller;

use std::{collections::BTreeSet, fs, path::Path, sync::LazyLock};

use futures::future::join_all;
use regex::Regex;
use serde_json::{Value, json};
use tidings_ops::table::OPS;

use self::caller::{Caller, DOORS, Door};
use crate::support::Home;

static AGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+\w+ ago").unwrap());

/// An operation, its arguments, and a part of what it must answer, so that the doors cannot agree
/// on nothing. An argument such as `$/receipt` is that part of the answer before.
fn steps() -> Vec<(&'static str, Value, &'static str)> {
    let own = |mut arguments: Value| {
        arguments["consumer"] = "operator".into();
        arguments
    };
    let record = json!({"id": "late", "content": "late", "timestamp": "2026-01-02T03:04:05Z"});
    vec![
        ("list_sources", own(json!({})), r#""unread":4"#),
        ("poll_source", own(json!({"source": "ci", "limit": 1, "lease_seconds": 60})), "one"),
        ("ack_messages", json!({"receipt": "$/receipt"}), r#""acknowledged":1"#),
        ("poll_all_sources", own(json!({"limit": 1})), "two"),
        ("poll", own(json!({"source": "ci", "limit": 1})), "three"),
        ("seek", own(json!({"source": "ci", "to": "start"})), r#""unread":4"#),
        ("consumers", json!({"consumer": "operator"}), r#""unread":4"#),
        ("poll", json!({"consumer": "bob", "limit": 1}), "two"),
        ("dead_letters", json!({"consumer": "bob"}), "one"),
        (
            "retry_dead_letters",
            json!({"consumer": "bob", "seq": "$/dead_letters/0/seq"}),
            r#""retried":1"#,
        ),
        ("poll", json!({"consumer": "bob", "limit": 1}), "one"),
        ("read_source", json!({"source": "ci", "limit": 2, "summaries_only": true}), "four"),
        ("search_messages", json!({"query": "three", "source": "ci"}), "three"),
        ("get_message", json!({"seq": "$/messages/0/seq"}), "three"),
        ("read_thread", json!({"seq": "$/messages/0/seq"}), "three"),
        ("show", json!({"seq": "$/messages/0/seq"}), "three"),
        ("list_threads", json!({"waiting_for": "me"}), r#""threads":[]"#),
        ("draft", json!({"seq": 1, "text": "Hi"}), "actions.draft"),
        ("send", json!({"seq": 1, "text": "Hi"}), "actions.reply"),
        ("mark_message", json!({"seq": 1, "as": "read"}), "actions.mark"),
        ("outbox", json!({"source": "ci"}), r#""outbox":[]"#),
        ("undo", json!({"id": 99}), "no action 99"),
        ("snooze", own(json!({"seq": 1, "until": "30d"})), "until"),
        ("runs", json!({"source": "ci", "limit": 1}), r#""records_processed":4"#),
        ("stats", json!({"hours": 2}), r#""hours":2"#),
        ("overview", json!({}), "orders"),
        ("metrics", json!({}), "tidings_"),
        ("explain", json!({"source": "ci", "records": [record]}), r#""kept":true"#),
        ("push", json!({"source": "ci", "records": [record]}), r#""records_ingested":1"#),
        (
            "push",
            json!({"source": "ci", "records": [{"id": "noise", "content": "x", "metadata": {"kind": "noise"}}]}),
            r#""records_dropped":1"#,
        ),
        ("dropped", json!({"source": "ci"}), "matches deny pattern"),
        ("release", json!({"ids": [1]}), r#""seq""#),
        ("forget", json!({"from": "nobody@example.net", "yes": true}), r#""erased":true"#),
        ("messages", json!({"source": "ci", "limit": 9}), "late"),
        ("get", json!({"source": "ci", "id": "late"}), "late"),
        ("set_cursor", json!({"source": "orders", "cursor": "page-1"}), "page-1"),
        ("sync", json!({"source": "orders"}), r#""records_ingested":0"#),
        ("cursors", json!({"source": "orders"}), "page-7"),
        ("pause", json!({"source": "orders"}), r#""standing":"paused""#),
        ("health", json!({}), "tidings resume orders"),
        ("resume", json!({"source": "orders"}), r#""standing":"healthy""#),
        ("sync_status", json!({"source": "orders"}), r#""standing":"healthy""#),
        ("control_source", json!({"source": "orders", "action": "pull"}), "orders"),
        ("run_job", json!({"job": "digest"}), "succeeded"),
        ("job_log", json!({"job": "digest"}), "digested"),
        ("jobs", json!({}), "digest"),
        (
            "create_token",
            json!({"name": "ada", "can": ["read", "push"], "sources": ["ci"]}),
            "token",
        ),
        ("tokens", json!({}), "push"),
        ("revoke_token", json!({"name": "ada"}), "ada"),
        ("doctor", json!({}), r#""ok":true"#),
        ("show_config", json!({}), "digest"),
        ("check_config", json!({}), "orders"),
        ("config_schema", json!({}), "imap"),
        ("reload", json!({}), "reloaded"),
        ("cleanup", json!({}), "messages_removed"),
        ("backup", json!({"file": "copy.db"}), "copy.db"),
        ("purge", json!({"source": "ci"}), r#""deleted":6"#),
        ("shell", json!({"command": "echo hello"}), "hello"),
        ("file_list", json!({}), "todo.md"),
        ("file_search", json!({"query": "milk"}), "todo.md"),
        ("file_edit", json!({"path": "todo.md", "old": "milk", "new": "oats"}), "applied"),
        (
            "file_write",
            json!({"path": "todo.md", "content": "rye\n", "base_version": 2, "stage": true}),
            "status",
        ),
        ("file_save", json!({"path": "todo.md"}), "applied"),
        ("file_diff", json!({"path": "todo.md", "from": 1, "to": 3}), "+rye"),
        ("file_delete", json!({"path": "todo.md"}), "applied"),
        ("file_rollback", json!({"path": "todo.md", "version": 2}), "applied"),
        ("file_reconcile", json!({"path": "todo.md"}), "results"),
        ("rollback", json!({"source": "notes", "path": "notes/todo.md", "version": 1}), "applied"),
        ("file_read", json!({"path": "todo.md"}), "milk"),
        (
            "file_write",
            json!({"path": "todo.md", "content": "tea\n", "base_version": 2}),
            "conflict",
        ),
        ("conflicts", json!({}), "+tea"),
        (
            "settle",
            json!({"id": "$/conflicts/0/id", "side": "agent", "seen": "$/conflicts/0/version"}),
            "applied",
        ),
        ("file_history", json!({"path": "todo.md"}), r#""version":7"#),
        ("file_edit", json!({"path": "plan.md", "old": "rest", "new": "nap"}), "pending"),
        ("deny", json!({"id": "$/approval_id", "reason": "no"}), "rejected"),
        ("file_edit", json!({"path": "plan.md", "old": "rest", "new": "work"}), "pending"),
        ("approvals", json!({}), "+work"),
        ("approve", json!({"id": "$/approvals/0/id"}), "applied"),
        ("file_read", json!({"path": "plan.md"}), "work"),
        (
            "block",
            json!({"op": "create", "label": "people", "content": "Bob", "pinned": true}),
            "applied",
        ),
        ("context", json!({}), "Bob"),
        ("close_tasks", json!({"ids": [1], "as": "ada"}), r#""closed":[1]"#),
        ("tasks", json!({"all": true, "as": "ada"}), r#""status":"closed""#),
    ]
}

fn seeded_home() -> Home {
    let home = Home::with(&json!({
        "max_deliveries": 1,
        "sources": {
            "ci": {"type": "push", "deny": {"kind": "noise"}, "hold_dropped": true},
            "orders": {"type": "command", "run": ["echo", r#"{"cursor": "page-7"}"#], "schedule": "36500d"},
            "notes": {"type": "file", "paths": ["notes"], "permission_rules": [
                {"pattern": "plan.md", "permission": "human"}, {"pattern": "*", "permission": "admin"},
            ]},
            "shell": {"type": "process", "permission": "admin"},
        },
        "consumers": {"operator": {"sources": ["ci"]}, "bob": {"sources": ["ci"]}},
        "jobs": [{"id": "digest", "run": ["echo", "digested"], "schedule": "36500d"}],
    }));
    fs::create_dir(home.path("notes")).unwrap();
    home.write("notes/todo.md", "milk\n");
    home.write("notes/plan.md", "rest\n");
    home.push("ci", ["one", "two", "three", "four"]);
    home.json(&["poll", "--consumer", "bob", "--limit", "1", "--lease", "0.1"]);
    home.json(&["sync"]);
    // Or each daemon would scan the folder at times of its own.
    home.json(&["pause", "notes"]);
    let task = json!({"id": 1, "text": "Call Bob", "status": "open"});
    let tasks =
        json!({"op": "create", "label": "tasks", "schema": {"type": "list"}, "content": [task]});
    assert_eq!(
        home.json(&["tool", "--as", "ada", "block", &tasks.to_string()])["status"],
        "applied"
    );
    home
}

/// Blanks what no two homes can have in common: times, random names, and who came by which door.
fn comparable(answer: &Value, home: &Path) -> Value {
    let differs = |key: &str| {
        ["receipt", "token", "session_id", "bytes", "duration_ms"].contains(&key)
            || key.ends_with("_seconds")
    };
    match answer {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| {
                (
                    key.clone(),
                    if differs(key) { value.is_null().into() } else { comparable(value, home) },
                )
            })
            .collect(),
        Value::Array(items) => items.iter().map(|item| comparable(item, home)).collect(),
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => "a time".into(),
        Value::String(text) => {
            let lines = text.lines().filter(|line| !line.contains("_seconds"));
            AGE.replace_all(&String::from_iter(lines), "a while ago")
                .replace(home.to_str().unwrap().trim_end_matches('/'), "")
                .into()
        }
        // A run's id is its time.
        Value::Number(number) if number.as_u64() > Some(1 << 50) => "a time".into(),
        other => other.clone(),
    }
}

#[test]
fn no_operation_is_left_out_and_each_of_the_operators_has_a_route_and_a_command() {
    let driven: BTreeSet<&str> = steps().into_iter().map(|(name, ..)| name).collect();
    assert_eq!(driven, OPS.iter().map(|op| op.name).collect());
    for op in OPS.iter() {
        assert!(
            op.effect().is_some() || !(op.routes.is_empty() || op.commands.is_empty()),
            "{}",
            op.name
        );
        let tried = DOORS.iter().filter(|door| door.leads_to(op)).count();
        let tool_doors = if op.effect().is_some() { 4 } else { 0 };
        assert_eq!(
            tried,
            op.routes.len() + op.commands.len() + usize::from(op.is_form) + tool_doors,
            "{}",
            op.name
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_door_answers_alike_and_refuses_an_unknown_argument() {
    let mut callers = join_all(DOORS.map(|door| Caller::new(door, seeded_home()))).await;
    for (name, arguments, expected) in steps() {
        let op = OPS.iter().find(|op| op.name == name).unwrap();
        let mut first = None;
        for caller in &mut callers {
            // A home whose door does not lead there must still take the step.
            let door = Some(caller.door).filter(|door| door.leads_to(op)).unwrap_or(Door::Route(0));
            let mut arguments = caller.filled_in(&arguments);
            arguments.insert("surprise".into(), "x".into());
            let refusal = caller.call(door, op, &arguments).await.err();
            assert!(
                refusal.as_ref().is_some_and(|it| it.contains("surprise")),
                "{name} by {door:?}: {refusal:?}"
            );

            arguments.remove("surprise");
            let answer = caller.call(door, op, &arguments).await;
            // Undoing takes a mailbox, so here each door has only to refuse for the right reason.
            if name == "undo" {
                assert!(answer.is_err_and(|refusal| refusal.contains(expected)), "{door:?}");
                continue;
            }
            let answer = answer.unwrap_or_else(|refusal| panic!("{name} by {door:?}: {refusal}"));
            // A form answers with a page. The step after it shows what it did.
            let Some(answer) = answer else { continue };
            assert!(answer.to_string().contains(expected), "{name} by {door:?}: {answer}");
            let (first, its_home) =
                first.get_or_insert_with(|| (answer.clone(), caller.home.path("")));
            assert_eq!(
                comparable(&answer, &caller.home.path("")),
                comparable(&door.shape(op, first.clone()), its_home),
                "{name} by {door:?}"
            );
        }
    }
}
