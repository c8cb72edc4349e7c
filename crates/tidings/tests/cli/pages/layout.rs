//! Every page can be seen and reached, at every width and in both themes.

use serde_json::json;
use tidings_testkit::TestMail;

use super::signed_in;
use crate::support::{Home, peer};

const WIDTHS: [u32; 7] = [320, 390, 761, 900, 1041, 1200, 1440];

/// The controls that lie outside the window or their panel, and the page itself if it scrolls sideways.
const OUT_OF_REACH: &str = "[...document.querySelectorAll('button, .button, input, select, #tabs a')]
    .filter(it => it.checkVisibility() && (it.scrollWidth > it.clientWidth + 1 && it.matches('button')
        || it.getBoundingClientRect().right > Math.min(innerWidth, it.closest('section, nav')?.getBoundingClientRect().right ?? 1e9) + 1))
    .concat(document.documentElement.scrollWidth > innerWidth ? [document.head] : []).map(it => it.outerHTML)";

const SERIOUS: &str = "axe.run({iframes: false, resultTypes: ['violations']}).then(found => found.violations
    .filter(it => ['serious', 'critical'].includes(it.impact)).map(it => [it.id, it.nodes[0].html, it.nodes[0].failureSummary]))";

#[tokio::test(flavor = "multi_thread")]
async fn no_control_is_out_of_reach_and_axe_finds_nothing_serious() {
    let long = "a-rather-long-name-that-someone-has-given-it-nonetheless";
    let home = Home::with(&json!({
        "sources": {
            "in": {"type": "push", "deny": {"from": "*eve@*"}},
            long: {"type": "command", "run": ["false"]},
            "notes": {"type": "file", "paths": "notes", "default_permission": "human"},
        },
        "max_deliveries": 1,
        "jobs": [{"id": long, "run": ["cat"], "debounce_seconds": 0, "run_if": [{"type": "messages", "sources": "in"}]}],
    }));
    std::fs::create_dir(home.path("notes")).unwrap();
    home.write("notes/plan.md", "Thursday\n");
    let mail = TestMail::new(long).html("<p>Hello").attach(&[("note.txt", b"words")]);
    [mail, TestMail::new("Buy").from("eve@example.net")]
        .iter()
        .for_each(|mail| drop(home.push_mail("in", mail)));
    home.json(&["poll", "in", "--lease", "0.001"]);
    for day in ["Monday", "Sunday", "Friday"] {
        home.tool("file_edit", json!({"path": "notes/plan.md", "old": "Thursday", "new": day}));
    }
    ["1", "2"].iter().for_each(|id| drop(home.run(&["approvals", "approve", id])));
    let server = home.serve();
    let axe = std::fs::read_to_string(peer("npm/node_modules/axe-core/axe.min.js")).unwrap();

    let browser = signed_in(&home).await;
    for path in [
        "",
        "/inbox",
        "/inbox?seq=1",
        "/runs",
        "/dropped",
        "/consumers",
        "/documents",
        "/document?source=notes&path=notes/plan.md&version=1",
        "/approvals",
        "/outbox",
        "/sign-in",
    ] {
        browser.go(&format!("{}/sources{path}", server.api.url)).await;
        browser.post("/execute/sync", json!({"script": axe, "args": []})).await;
        for (theme, audited_at) in [("light", 1440), ("dark", 320)] {
            browser
                .emulate(
                    "setEmulatedMedia",
                    json!({"features": [{"name": "prefers-color-scheme", "value": theme}]}),
                )
                .await;
            for width in WIDTHS {
                browser.emulate("setDeviceMetricsOverride", json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false})).await;
                assert_eq!(browser.eval(OUT_OF_REACH).await, json!([]), "{path} at {width}");
                if width == audited_at {
                    assert_eq!(browser.eval(SERIOUS).await, json!([]), "{path}, {theme}");
                }
            }
        }
    }
}
