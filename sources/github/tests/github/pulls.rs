//! `pr_watch`.

use serde_json::{Value, json};
use tidings_core::SourceError;
use tidings_fake_github::ACCOUNT;
use tidings_github::{GithubConfig, PrActivityGate};

use crate::support::{Rig, adapter, assert_shows, ids};

/// Has seen pull request 1 at the head `a1`, with a past.
async fn watching(mut settings: Value) -> Rig {
    settings["pr_watch"] = true.into();
    let mut rig = Rig::with(settings).await;
    let pull = rig.github.world().open_pull(ACCOUNT, "a1");
    rig.github.world().comment(pull, "ada", "before");
    rig.github.world().check_run("a1", "test", Some("failure"));
    rig.assert_nothing_comes().await;
    rig
}

#[tokio::test]
async fn it_is_off_unless_asked_for() {
    let mut rig = Rig::new().await;
    rig.github.world().open_pull(ACCOUNT, "a1");
    rig.assert_nothing_comes().await;
    assert_eq!(rig.github.take_paths(), ["/notifications"]);
}

#[tokio::test]
async fn a_round_with_no_change_gives_nothing_and_costs_no_quota() {
    let mut rig = watching(json!({})).await;
    rig.assert_nothing_comes().await;
    rig.github.world().quota = 1;
    rig.assert_nothing_comes().await;
    assert_eq!(rig.github.world().quota, 1);
}

#[tokio::test]
async fn reviews_and_comments_by_others_are_told_once() {
    let mut rig = watching(json!({})).await;
    rig.github.world().comment(1, ACCOUNT, "mine");
    rig.assert_nothing_comes().await;

    rig.github.world().review(1, "ada", "CHANGES_REQUESTED", "Not yet", &["Here"]);
    rig.github.world().review(1, "bob", "APPROVED", "", &[]);
    let record = rig.next().await;
    assert_eq!((&*record.id, &*record.record_type), ("acme/tools#1", "github_pr_activity"));
    assert_eq!(record.summary, "[acme/tools] PR #1: Topic 1 (review, comment)");
    assert_shows(&record, &["Not yet", "Here", "Review (APPROVED) by bob"], &["before", "mine"]);
    for (key, expected) in [
        ("reason", json!("author")),
        ("actors", json!(["ada", "bob"])),
        ("number", json!(1)),
        ("state", json!("open")),
        ("head", json!("a1")),
        ("review_decision", json!("CHANGES_REQUESTED")),
        ("changes", json!(["review", "comment"])),
    ] {
        assert_eq!(record.metadata[key], expected, "{key}");
    }

    rig.adapter = adapter::<GithubConfig>(&rig.github, json!({"pr_watch": true}));
    rig.assert_nothing_comes().await;
    rig.github.world().review(1, "ada", "APPROVED", "", &[]);
    assert_eq!(rig.next().await.metadata["review_decision"], "APPROVED");
}

#[tokio::test]
async fn ci_is_told_when_the_commit_has_finished() {
    let mut rig = watching(json!({})).await;
    rig.github.world().push(1, ACCOUNT, "a2");
    let pushed = rig.next().await;
    assert_eq!((&pushed.metadata["changes"], pushed.quiet), (&json!(["head"]), true));

    rig.github.world().check_run("a2", "lint", Some("failure"));
    rig.github.world().check_run("a2", "test", None);
    rig.assert_nothing_comes().await;
    rig.github.world().check_run("a2", "test", Some("success"));
    rig.github.world().status("a2", "deploy", "pending");
    rig.assert_nothing_comes().await;
    rig.github.world().status("a2", "deploy", "error");
    let failed = rig.next().await;
    let lines = "CI: failure, 2 of 3 checks failed\n\
        Failed: lint (failure) https://github.invalid/runs/lint\n\
        Failed: deploy (error) https://ci.invalid/deploy";
    assert_shows(&failed, &[lines], &[]);
    assert_eq!((&failed.metadata["changes"], failed.quiet), (&json!(["ci"]), false));

    // Running it again is news only if that changes the verdict.
    for conclusion in [None, Some("success")] {
        rig.github.world().check_run("a2", "lint", conclusion);
        rig.assert_nothing_comes().await;
    }
    rig.github.world().status("a2", "deploy", "success");
    assert_eq!(rig.next().await.metadata["ci"], "success");
}

#[tokio::test]
async fn a_push_or_a_merge_wakes_unless_it_is_the_accounts_own() {
    for (doer, is_quiet) in [(ACCOUNT, true), ("ada", false)] {
        let mut rig = watching(json!({})).await;
        rig.github.world().push(1, doer, "a2");
        assert_eq!(rig.next().await.quiet, is_quiet);
        rig.github.world().merge(1, doer);
        let merged = rig.next().await;
        assert_eq!((&merged.metadata["state"], merged.quiet), (&json!("merged"), is_quiet));

        rig.github.take_paths();
        rig.assert_nothing_comes().await;
        assert!(rig.github.take_paths().iter().all(|path| !path.contains("/pulls/")));
    }
}

#[tokio::test]
async fn only_the_repository_rules_apply_but_outsiders_are_withheld() {
    let mut rig = watching(json!({
        "allow_actors": "ada", "deny_actors": "eve", "allow_reasons": "mention",
        "deny_repos": "acme/noisy",
    }))
    .await;
    let noisy = rig.github.world().open_pull(ACCOUNT, "b1");
    rig.github.world().issue(noisy).repo = "acme/noisy".into();
    rig.assert_nothing_comes().await;

    rig.github.world().comment(noisy, "ada", "elsewhere");
    rig.github.world().review(1, "eve", "APPROVED", "poison", &["poison"]);
    let record = rig.next().await;
    assert_shows(&record, &["Withheld: 2 texts"], &["poison", "APPROVED"]);
    assert!(record.quiet);
}

#[tokio::test]
async fn a_round_spans_batches_and_one_failure_holds_up_no_other() {
    let mut rig = watching(json!({})).await;
    (2..=5).for_each(|_| _ = rig.github.world().open_pull(ACCOUNT, "b1"));
    rig.assert_nothing_comes().await;
    (1..=5).for_each(|pull| rig.github.world().comment(pull, "ada", "ping"));

    rig.github.world().fail("/pulls/1/reviews", 502, "");
    assert!(matches!(rig.sync().await, Err(SourceError::Retry(_))));
    assert_eq!(rig.kept.len(), 4);
    rig.github.world().faults.clear();
    assert_eq!(rig.next().await.id, "acme/tools#1");

    rig.batch_size = 2;
    (1..=3).for_each(|pull| rig.github.world().comment(pull, "ada", "pong"));
    (0..2).for_each(|_| _ = rig.raise("ada", "text", "mention"));
    let expected = ["6", "7", "acme/tools#1", "acme/tools#2", "acme/tools#3"];
    assert_eq!(ids(&rig.sync().await.unwrap()), expected);
}

#[tokio::test]
async fn a_pull_request_that_vanishes_is_a_gap() {
    let mut rig = watching(json!({})).await;
    rig.github.world().issues.clear();
    rig.assert_nothing_comes().await;
    rig.assert_nothing_comes().await;
    assert_eq!(rig.gaps.len(), 1);
}

#[tokio::test]
async fn the_gate_passes_over_ignored_actors_and_other_authors() {
    let gate = |author: &str| PrActivityGate::new(Some(author.into()), &["*[bot]".into()]).unwrap();
    let mut rig = watching(json!({})).await;
    rig.github.world().review(1, "coverage[bot]", "APPROVED", "", &["99%"]);
    assert!(!gate("Robo").opens_for(&rig.next().await.metadata));

    rig.github.world().comment(1, "coverage[bot]", "100%");
    rig.github.world().check_run("a1", "test", Some("success"));
    let metadata = rig.next().await.metadata;
    assert!(gate("Robo").opens_for(&metadata) && !gate("ada").opens_for(&metadata));
}

#[tokio::test]
async fn a_refused_list_changes_no_verdict() {
    let mut rig = watching(json!({})).await;
    rig.github.world().status("a1", "cla", "success");
    rig.github.world().review(1, "ada", "APPROVED", "", &[]);
    rig.next().await;
    for path in ["/check-runs", "/status", "/reviews"] {
        rig.github.world().fail(path, 403, "Resource not accessible");
        rig.assert_nothing_comes().await;
        rig.github.world().faults.clear();
        rig.assert_nothing_comes().await;
    }
}

#[tokio::test]
async fn a_pull_request_is_watched_once_across_a_rename() {
    let mut rig = watching(json!({})).await;
    rig.github.world().rename_repo("acme/tools", "acme/kit");
    for _ in 0..2 {
        rig.github.world().comment(1, "ada", "once");
        assert_eq!(rig.next().await.id, "acme/kit#1");
    }
    assert!(rig.gaps.is_empty());
}

#[tokio::test]
async fn a_commit_of_no_account_is_ours_unless_something_is_unread() {
    for refused in [None, Some("/commits/a2?"), Some("/issues/1/comments")] {
        let mut rig = watching(json!({})).await;
        rig.github.world().push(1, "", "a2");
        if let Some(path) = refused {
            rig.github.world().fail(path, 403, "Resource not accessible");
        }
        assert_eq!(rig.next().await.quiet, refused.is_none(), "{refused:?}");
    }
}

#[tokio::test]
async fn a_dismissal_wakes_unless_it_is_the_accounts_own() {
    let mut rig = watching(json!({})).await;
    for (doer, changed_by) in [("bob", json!(["bob"])), (ACCOUNT, json!([]))] {
        rig.github.world().review(1, "ada", "CHANGES_REQUESTED", "", &[]);
        rig.next().await;
        rig.github.world().dismiss_last_review(1, doer);
        let record = rig.next().await;
        assert_eq!((&record.metadata["changed_by"], record.quiet), (&changed_by, doer == ACCOUNT));
    }
}

#[tokio::test]
async fn only_the_latest_run_of_each_workflows_check_counts() {
    let mut rig = watching(json!({})).await;
    rig.github.world().push(1, ACCOUNT, "a2");
    rig.next().await;
    for (workflow, conclusion) in [(1, "cancelled"), (2, "failure"), (1, "success")] {
        rig.github.world().check_run_of(workflow, "a2", "test", conclusion);
    }
    assert_shows(&rig.next().await, &["1 of 2 checks failed", "test (failure)"], &["cancelled"]);
    rig.github.world().check_run_of(2, "a2", "test", "success");
    assert_eq!(rig.next().await.metadata["ci"], "success");
}

#[tokio::test]
async fn a_rehearsal_reaches_the_pull_requests_and_warns_of_single_sign_on() {
    let mut rig = watching(json!({})).await;
    rig.github.world().hides_an_organization = true;
    let source = rig.adapter.pull.clone().unwrap();
    assert!(source.rehearse(None).await.unwrap().warnings[0].contains("SSO"));
    for _ in 0..2 {
        rig.sync().await.unwrap();
    }
    assert_eq!(rig.gaps.len(), 1);
    rig.github.world().fail("/search/issues", 500, "");
    source.rehearse(None).await.unwrap_err();
}
