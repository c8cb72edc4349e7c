//! Every page's queries, on the other store.

use serde_json::json;
use tidings_testkit::Postgres;

use super::{signed_in, tool};
use crate::support::{Home, record};

#[tokio::test(flavor = "multi_thread")]
async fn every_page_opens_on_postgresql() {
    let postgres = Postgres::start();
    let rules = json!([{"pattern": "plan.md", "permission": "human"}]);
    let home = Home::with(&json!({
        "store": postgres.database(),
        "sources": {
            "in": {"type": "push", "deny": {"from": "*@spam.example"}},
            "notes": {"type": "file", "paths": "notes", "default_permission": "read_write", "permission_rules": rules},
        },
        "consumers": {"slow": {"sources": "in"}},
        "max_deliveries": 1,
        "jobs": [{"id": "count", "run": ["echo", "the answer"], "debounce_seconds": 0, "run_if": [{"type": "messages", "sources": "in"}]}],
    }));
    std::fs::create_dir(home.path("notes")).unwrap();
    home.write("notes/plan.md", "Thursday\n");
    home.write("notes/todo.md", "milk\n");
    let server = home.serve();
    let spam = json!({"content": "buy", "metadata": {"from": "x@spam.example"}});
    server.api.post("/api/sources/in/messages", json!([record("walrus"), spam])).await;
    home.json(&["poll", "in", "--lease", "0.001"]);
    home.json(&["poll", "--consumer", "slow", "--lease", "600"]);
    tool(&home, "file_edit", &json!({"path": "notes/todo.md", "old": "milk", "new": "tea"}));
    tool(
        &home,
        "file_write",
        &json!({"path": "notes/todo.md", "content": "rum\n", "base_version": 1}),
    );
    tool(&home, "file_edit", &json!({"path": "notes/plan.md", "old": "Thursday", "new": "Monday"}));
    tool(&home, "block", &json!({"op": "create", "label": "memory", "content": "héllo"}));

    let browser = signed_in(&home).await;
    let message = format!("/inbox?seq={}", home.all("in")[0]["seq"]);
    for (path, part, wanted) in [
        ("", "[data-source=in] [data-label='Kept out']", "1"),
        ("/inbox", "#list", "walrus"),
        ("/inbox?source=in&q=walr*", "#list", "walrus"),
        ("/inbox?q=a%00b", "#list", "No message matches"),
        (&message, "#readers", "slow leased"),
        (&message, "#readers", "inbox dead letter"),
        ("/runs", "#history", "dropped on from (1)"),
        ("/runs?empty=true&before=2200-01-01T00:00:00Z&before_source=in", "#history", "notes"),
        ("/runs?source=in", "#kept-out", "*@spam.example"),
        ("/runs?job=count&run=1", "#jobs", "the answer"),
        ("/consumers", "[data-consumer=inbox]", "1 dead letter"),
        ("/documents", "#recent", "notes/todo.md"),
        ("/documents", "[data-conflict] ins", "rum"),
        ("/documents?source=@blocks", "#listing .number", "5"),
        ("/documents?source=@blocks&q=memo", "#listing", "memory"),
        ("/documents?source=@blocks&q=other", "#listing", "No blocks"),
        ("/document?source=notes&path=notes/todo.md", "#version ins", "tea"),
        ("/approvals", ".diff ins", "Monday"),
    ] {
        browser.go(&format!("{}/sources{path}", server.api.url)).await;
        browser.sees(part, wanted).await;
    }
    browser.click("button.primary").await;
    browser.sees(".flash.good", "applied").await;
    browser.click(".top button").await;
    browser.sees("h1", "Sign in").await;
}
