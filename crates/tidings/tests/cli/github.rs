//! From a fake GitHub to a poll, and to a job's gate.

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use jiff::Timestamp;
use serde_json::json;
use tidings_fake_github::{ACCOUNT, FakeGithub, TOKEN};
use tidings_testkit::ManualClock;

use crate::support::{Home, each};

/// The binary goes by the real clock, and takes the last day.
async fn github() -> FakeGithub {
    FakeGithub::with_clock(ManualClock::at(Timestamp::now() - Duration::from_hours(1))).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_user_adds_it_and_reads_each_revision() {
    let (github, home) = (github().await, Home::empty());
    let url = github.api_url();
    home.json(&["add", "github", "--api-url", &url, "--token", TOKEN, "--pr-watch", "true"]);
    assert!(!home.read("tidings.yaml").contains(TOKEN));

    let issue = github.world().open("ada", "It is broken");
    for (revision, comment) in [(1, "@robo please look"), (2, "Any news?")] {
        github.world().comment(issue, "ada", comment);
        github.world().notify(issue, "mention");
        for ingested in [1, 0] {
            assert_eq!(home.json(&["sync"])["results"]["github"]["records_ingested"], ingested);
        }
        let messages = &home.json(&["poll"])["messages"];
        assert_eq!(messages[0]["revision"], revision);
        assert!(each(messages, "/content").concat().ends_with(comment));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_token_it_takes_its_own_hosts_variable_and_then_asks_gh() {
    let github = github().await;
    let source = json!({"type": "github", "api_url": github.api_url()});
    let home = Home::with(&json!({"sources": {"github": source}}));
    let sync = |variable: &str| {
        let mut command = home.command(&["sync", "--json"]);
        let output = command
            .env("PATH", home.path(""))
            .env("GH_TOKEN", TOKEN)
            .env("GH_ENTERPRISE_TOKEN", variable)
            .output()
            .unwrap();
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        report["results"]["github"]["error"].as_str().map(str::to_owned)
    };
    assert!(sync("").unwrap().contains("gh auth login --hostname 127.0.0.1"));
    assert_eq!(sync(TOKEN), None);

    let gh = format!(
        "#!/bin/sh\n[ \"$GH_TOKEN$*\" = 'auth token --hostname 127.0.0.1' ] && echo {TOKEN}\n"
    );
    home.write("gh", gh);
    fs::set_permissions(home.path("gh"), fs::Permissions::from_mode(0o700)).unwrap();
    assert_eq!(sync(""), None);
    assert!(sync("ghp_expired").unwrap().contains("401"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_gate_opens_only_for_activity_that_is_not_ignored() {
    let github = github().await;
    let gate = json!({"type": "github_pr_activity", "author": ACCOUNT, "ignore_actors": "*[bot]"});
    let forced = json!({"type": "github_pr_activity", "force_run_after_hours": 8});
    let mut config = json!({
        "sources": {"github": {"type": "github", "api_url": github.api_url(), "token": TOKEN}},
        "jobs": [
            {"id": "failing", "run_if": [gate], "run": ["false"]},
            {"id": "forced", "run_if": [forced], "run": ["true"]},
        ],
    });
    assert!(Home::with(&config).run(&["jobs", "list"]).stderr.contains("`pr_watch: true`"));
    config["sources"]["github"]["pr_watch"] = true.into();
    let home = Home::with(&config);
    let jobs = || {
        home.json(&["sync"]);
        home.json(&["jobs", "list"])["jobs"].take()
    };

    let pull = github.world().open_pull(ACCOUNT, "a1");
    let idle = jobs();
    assert!(idle[0]["next_run_at"].is_null() && idle[1]["next_run_at"].is_string());
    github.world().comment(pull, "coverage[bot]", "99%");
    github.world().notify(pull, "author");
    let shut = &jobs()[0];
    assert_eq!(json!([shut["unread"], shut["gate_open"]]), json!([2, false]));

    github.world().comment(pull, "ada", "One question");
    assert_eq!(jobs()[0]["gate_open"], true);
    home.run(&["jobs", "run", "failing"]);
    let failed = &jobs()[0];
    assert_eq!(json!([failed["consecutive_failures"], failed["gate_open"]]), json!([1, true]));
}
