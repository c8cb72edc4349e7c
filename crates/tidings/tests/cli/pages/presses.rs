//! A press acts once, in place, and on what was shown.

use serde_json::json;
use tidings_testkit::eventually;

use super::{signed_in, with_notes};
use crate::support::{ENTER, Home, TAB, record};

fn append(home: &Home, line: &str) {
    let edited =
        home.tool("file_edit", json!({"path": "notes/plan.md", "new": format!("{line}\n")}));
    assert_eq!(edited["status"], "pending");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_double_click_approves_one_edit_and_nothing_else_moves() {
    let home = with_notes("human");
    let server = home.serve();
    (1..=9).for_each(|number| append(&home, &format!("line {number}")));
    let browser = signed_in(&home).await;
    let approvals = format!("{}/sources/approvals", server.api.url);
    let mut written = String::from("Ship on Thursday\n");

    browser.go(&approvals).await;
    browser.type_in("#reason-9", "half a thought").await;
    for (id, gap_ms) in (1..).zip([0, 50, 150, 250, 400]) {
        browser.double_click(&format!("#approve-{id}"), gap_ms).await;
        browser.sees(".flash.good", &format!("Edit {id} is applied")).await;
        written += &format!("line {id}\n");
        assert_eq!(home.read("notes/plan.md"), written, "{gap_ms} ms");
        let under_focus =
            "(it => [it.id, it.closest('[aria-disabled]') !== null])(document.activeElement)";
        assert_eq!(browser.eval(under_focus).await, json!([format!("approve-{id}"), true]));
    }
    assert_eq!(
        browser.eval("[scrollY > 0, document.querySelector('#reason-9').value]").await,
        json!([true, "half a thought"])
    );
    browser.sees("#approval-6", "It has changed since the agent asked").await;

    // The keyboard alone: past the reason, Deny and the next card's link and diff.
    browser.keys(&format!("{}{ENTER}{ENTER}", TAB.repeat(5))).await;
    browser.sees(".flash.good", "Edit 6 is applied").await;
    assert_eq!(browser.text("#tabs .badge").await, "3");
    assert_eq!(browser.console().await, [""; 0]);

    browser.emulate("setScriptExecutionDisabled", json!({"value": true})).await;
    browser.go(&approvals).await;
    browser.double_click("#approve-7", 300).await;
    browser.sees(".flash.good", "Edit 7 is applied").await;
    assert_eq!(browser.text("#tabs .badge").await, "2");

    browser.emulate("setScriptExecutionDisabled", json!({"value": false})).await;
    browser.go(&approvals).await;
    drop(server);
    browser.sees("#link", "Tidings is not running").await;
    browser.click("#approve-8").await;
    browser.sees(".flash.bad", "Tidings is not running").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_press_is_busy_until_it_ends_and_its_banner_goes_when_it_is_no_longer_true() {
    let slow = "until [ -e batch ]; do sleep 0.05; done; cat batch; rm batch";
    let home = Home::with(&json!({"sources": {
        "in": {"type": "push", "deny": {"from": "spam"}},
        "script": {"type": "command", "run": ["sh", "-c", slow], "schedule": "24h"},
    }}));
    home.write("batch", "");
    let server = home.serve();
    let browser = signed_in(&home).await;
    let url = |path: &str| format!("{}/sources{path}", server.api.url);
    browser.sees("[data-source=script]", "healthy").await;

    browser.double_click("#sync-script", 30).await;
    assert_eq!(browser.eval("document.querySelector('#sync-script').ariaBusy").await, "true");
    home.write("lines", format!("{}\n{}\n", record("a"), record("b")));
    std::fs::rename(home.path("lines"), home.path("batch")).unwrap();
    browser.sees(".flash.good", "2 ingested").await;

    browser.double_click("#switch-script", 200).await;
    browser.sees(".flash.good", "script: paused").await;
    home.json(&["resume", "script"]);
    browser.sees("[data-source=script]", "healthy").await;
    assert_eq!(browser.text(".flash").await, "");

    let drop = async |id: &str| {
        let spam =
            json!([{"id": id, "content": "buy", "summary": id, "metadata": {"from": "spam"}}]);
        server.api.post("/api/sources/in/messages", spam).await
    };
    drop("older").await;
    browser.go(&url("/dropped")).await;
    browser.eval("document.querySelector('#drop-1 button').disabled = true").await;
    browser.double_click("#drop-1 button", 0).await;
    drop("newer").await;
    browser.sees("#link", "when you move the pointer").await;
    assert!(!browser.text("#dropped").await.contains("newer"));
    browser.double_click("h2", 0).await;
    browser.sees("#dropped", "newer").await;

    browser.go(&url("/consumers")).await;
    browser.type_in("#seek-to-inbox", &format!("99999{ENTER}")).await;
    browser.sees(".flash.bad", "no message with seq 99999").await;
    browser.go(&url("/consumers")).await;
    browser.type_in("#seek-to-inbox", &format!("end{ENTER}")).await;
    browser.sees(".flash.warn", "would skip 2 unread messages").await;
    browser.keys(&format!("{TAB}{ENTER}")).await;
    browser.sees(".flash.good", "Moved, with 0 unread").await;

    browser.go(&url("/inbox?seq=1")).await;
    browser.sees("#readers", "inbox skipped").await;
    browser.click("#forget").await;
    browser.sees(".flash.warn", "This would erase 1 message").await;
    assert_eq!(home.all("script").len(), 2);
    browser.click("#confirm").await;
    eventually(async || browser.text("#detail").await.contains("That message is gone")).await;
    assert_eq!(home.all("script").len(), 1);
}
