//! The pages, in Chromium.

mod layout;
mod markup;
mod postgres;
mod presses;
mod sign_in;
mod truth;

use std::fs;

use serde_json::{Value, json};
use tidings_testkit::eventually;

use crate::support::{Browser, ENTER, Home, record};

async fn signed_in(home: &Home) -> Browser {
    let browser = Browser::start().await;
    browser.go(home.json(&["open"])["url"].as_str().unwrap()).await;
    browser.sees("#tabs", "Approvals").await;
    browser
}

fn with_notes(permission: &str) -> Home {
    let home = Home::with(
        &json!({"sources": {"notes": {"type": "file", "paths": "notes", "default_permission": permission}}}),
    );
    fs::create_dir(home.path("notes")).unwrap();
    home.write("notes/plan.md", "Ship on Thursday\n");
    home
}

fn tool(home: &Home, name: &str, arguments: &Value) -> Value {
    home.json(&["tool", name, &arguments.to_string()])
}

#[tokio::test(flavor = "multi_thread")]
async fn an_owner_reads_searches_and_sees_messages_arrive() {
    let home = Home::with(
        &json!({"sources": {"a": {"type": "push"}, "b": {"type": "push"}}, "consumers": {"slow": {"sources": "a"}}}),
    );
    let server = home.serve();
    let browser = signed_in(&home).await;
    let url = |path: &str| format!("{}/sources{path}", server.api.url);
    for (path, next_step) in [
        ("", "tidings add imap"),
        ("/inbox", "tidings push"),
        ("/runs", "tidings add"),
        ("/consumers", "tidings connect"),
        ("/documents", "tidings add file"),
        ("/approvals", "permission_rules"),
    ] {
        browser.go(&url(path)).await;
        browser.sees(".nothing", next_step).await;
    }

    browser.go(&url("/inbox")).await;
    browser.eval("window.stayed = true").await;
    home.push("a", ["the **oldest** walrus"]);
    browser.sees("#list", "walrus").await;
    home.push("b", (1..=60).map(|number| format!("filler {number}")));
    browser.sees("#list", "11 older").await;
    assert_eq!(browser.eval("window.stayed").await, true, "the page was loaded again");

    browser.click("a[rel=next]").await;
    browser.sees("#list", "walrus").await;
    browser.click(".chips a[href$='source=b']").await;
    browser.sees("#list", "10 older").await;
    browser.click(".chips a").await;
    browser.sees("#list", "11 older").await;
    browser.type_in("#search", &format!("walr*{ENTER}")).await;
    browser.sees("#list", "walrus").await;
    assert!(!browser.text("#list").await.contains("filler"));

    browser.type_in("body", "j").await;
    assert_eq!(browser.eval("document.activeElement.id").await, "message-1");
    browser.type_in("#message-1", ENTER).await;
    browser.sees("#original", "the **oldest** walrus").await;
    let for_agent = home.run(&["tool", "get_message", r#"{"seq": 1}"#]).stdout;
    let timeless =
        |text: &str| regex::Regex::new("as of .*").unwrap().replace(text.trim(), "").into_owned();
    assert_eq!(timeless(&browser.text("#for-agent pre").await), timeless(&for_agent));
    home.json(&["poll", "a"]);
    home.json(&["poll", "--consumer", "slow", "--lease", "600"]);
    browser.sees("#readers", "inbox read").await;
    browser.sees("#readers", "slow leased").await;

    // A choice outlasts an update, or the seek would be in every source.
    browser.go(&url("/consumers")).await;
    browser.eval("document.querySelector('#seek-in-inbox').value = 'b'").await;
    home.push("a", ["one more"]);
    for _ in 0..2 {
        browser.eval("void (document.querySelector('#link').textContent = 'waiting')").await;
        browser.eval("document.dispatchEvent(new Event('visibilitychange'))").await;
        eventually(async || browser.text("#link").await.is_empty()).await;
    }
    assert_eq!(browser.eval("document.querySelector('#seek-in-inbox').value").await, "b");
    browser.type_in("#seek-to-inbox", &format!("Start{ENTER}")).await;
    browser.sees(".flash", "60 unread messages").await;
    assert_eq!(browser.console().await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_owner_syncs_pauses_and_learns_what_was_kept_out() {
    let home = Home::with(&json!({
        "sources": {
            "script": {"type": "command", "run": ["cat", "batch"], "schedule": "24h", "deny": {"from": "*@spam.example"}},
            "broken": {"type": "command", "run": ["./no-such-program"]},
        },
        "max_deliveries": 1,
        "jobs": [{"id": "count", "run": ["echo", "the job's answer"], "debounce_seconds": 0, "run_if": [{"type": "messages", "sources": "script"}]}],
    }));
    home.write("batch", "");
    let server = home.serve();
    let browser = signed_in(&home).await;
    let url = |path: &str| format!("{}/sources{path}", server.api.url);
    browser.sees("[data-source=script]", "healthy").await;
    browser.sees("[data-source=broken]", "To fix it").await;

    let spam = json!({"content": "buy", "metadata": {"from": "x@spam.example"}});
    home.write("batch", format!("{}\n{spam}\n", record("wanted")));
    browser.click("#sync-script").await;
    browser.sees(".flash.good", "script: 1 ingested, 1 dropped").await;
    assert_eq!(
        browser.eval("document.querySelectorAll('.chart .kept, .chart .dropped').length").await,
        2
    );
    browser.click("#switch-script").await;
    browser.sees("[data-source=script]", "paused").await;
    browser.click("#sync-all").await;
    browser.sees(".flash", "script: not run, because").await;
    browser.go(&url("")).await;
    browser.click("#switch-script").await;
    browser.sees("[data-source=script]", "healthy").await;

    browser.go(&url("/runs?source=script")).await;
    browser.sees("#kept-out", "from denies *@spam.example").await;
    browser.sees("#jobs", "the job's answer").await;
    let runs = async || browser.eval("document.querySelectorAll('#history tbody').length").await;
    assert_eq!(runs().await, 1);
    browser.click("#history .chips a").await;
    browser.sees("#history [aria-current]", "empty").await;
    assert_eq!(runs().await, 2);

    home.json(&["poll", "script", "--lease", "0.001"]);
    browser.go(&url("/consumers")).await;
    browser.sees("[data-consumer=count]", "run 1 succeeded").await;
    browser.sees("[data-consumer=inbox]", "1 dead letter").await;
    browser.click("form[action$=retry_dead_letters] button").await;
    browser.sees(".flash", "Unread again: 1 message").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_owner_approves_denies_and_rolls_back() {
    let home = with_notes("human");
    let _server = home.serve();
    let browser = signed_in(&home).await;
    browser.click("#tabs a[href$=approvals]").await;
    for day in ["Monday", "Sunday"] {
        tool(&home, "file_edit", &json!({"path": "notes/plan.md", "old": "Thursday", "new": day}));
    }
    browser.sees("#tabs .badge", "2").await;
    browser.sees("[data-approval='1'] ins", "Ship on Monday").await;
    browser.type_in("#reason-2", &format!("nobody works then{ENTER}")).await;
    browser.sees(".flash", "denied").await;
    assert!(home.run(&["read", "notes"]).stdout.contains("nobody works then"));
    browser.click("#approve-1").await;
    browser.sees(".flash", "applied").await;
    assert_eq!(home.read("notes/plan.md"), "Ship on Monday\n");

    browser.click("#tabs a[href$=documents]").await;
    browser.click("#listing a").await;
    browser.sees("#version del", "Ship on Thursday").await;
    browser.click("#version-1").await;
    browser.click("#rollback").await;
    browser.sees("#versions", "operator rollback to 1").await;
    assert_eq!(home.read("notes/plan.md"), "Ship on Thursday\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_owner_settles_conflicts_and_restores_what_was_deleted() {
    let home = with_notes("admin");
    let server = home.serve();
    let browser = signed_in(&home).await;
    let documents = format!("{}/sources/documents", server.api.url);
    for (day, side, stands) in
        [("Friday", "current", "Ship on Friday\n"), ("Saturday", "agent", "Ship never\n")]
    {
        let base = tool(&home, "file_read", &json!({"path": "notes/plan.md"}))["version"].take();
        home.write("notes/plan.md", format!("Ship on {day}\n"));
        let edit =
            json!({"path": "notes/plan.md", "content": "Ship never\n", "base_version": base});
        assert_eq!(tool(&home, "file_write", &edit)["status"], "conflict");
        browser.go(&documents).await;
        browser.sees("[data-conflict] del", day).await;
        browser.click(&format!("[data-conflict] [value={side}]")).await;
        browser.sees(".flash", "settled").await;
        assert_eq!(
            (home.read("notes/plan.md"), browser.text("#tabs .badge").await),
            (stands.into(), String::new())
        );
    }

    let deleted =
        tool(&home, "file_delete", &json!({"path": "notes/plan.md"}))["version"].as_i64().unwrap();
    browser.sees("#recent", "deleted").await;
    browser.click("#recent a").await;
    browser.click(&format!("#version-{}", deleted - 1)).await;
    browser.click("#rollback").await;
    browser.sees(".flash", "Rolled back").await;
    assert_eq!(home.read("notes/plan.md"), "Ship never\n");

    tool(&home, "block", &json!({"op": "create", "label": "memory", "content": "first"}));
    tool(
        &home,
        "block",
        &json!({"op": "write", "label": "memory", "content": "second", "base_version": 1}),
    );
    browser.go(&format!("{documents}?source=@blocks&q=memo")).await;
    browser.click("#listing a").await;
    browser.sees("#version ins", "second").await;
    let third = json!({"op": "write", "label": "memory", "content": "third", "base_version": 2});
    tool(&home, "block", &third);
    browser.sees("#version ins", "third").await;
    browser.click("#version-1").await;
    browser.click("#rollback").await;
    browser.sees(".flash", "Rolled back").await;
    assert_eq!(tool(&home, "block", &json!({"op": "load", "label": "memory"}))["content"], "first");
}

#[tokio::test(flavor = "multi_thread")]
async fn settling_a_conflict_writes_only_what_was_shown() {
    let home = with_notes("read_write");
    let server = home.serve();
    tool(&home, "file_read", &json!({"path": "notes/plan.md"}));
    home.write("notes/plan.md", "Ship on Friday\n");
    let edit = json!({"path": "notes/plan.md", "content": "Ship never\n", "base_version": 1});
    assert_eq!(tool(&home, "file_write", &edit)["status"], "conflict");
    let browser = signed_in(&home).await;
    browser.go(&format!("{}/sources/documents", server.api.url)).await;
    // Out of the reach of updates.
    browser.eval("document.querySelector('#conflicts').removeAttribute('id')").await;
    browser.sees("[data-conflict] del", "Friday").await;
    home.write("notes/plan.md", "Ship on Saturday\n");
    browser.click("[data-conflict] [value=agent]").await;
    browser.sees(".flash.bad", "has changed since you looked").await;
    assert_eq!(home.read("notes/plan.md"), "Ship on Saturday\n");

    browser.go(&format!("{}/sources/documents", server.api.url)).await;
    browser.eval("document.querySelector('#conflicts').removeAttribute('id')").await;
    home.write("notes/other.md", "kept\n");
    fs::remove_file(home.path("notes/plan.md")).unwrap();
    std::os::unix::fs::symlink("other.md", home.path("notes/plan.md")).unwrap();
    browser.click("[data-conflict] [value=agent]").await;
    browser.sees(".flash.bad", "has become a link").await;
    assert_eq!(home.read("notes/other.md"), "kept\n");
}
