//! The repository, actor, reason and branch lists, and what is withheld.

use serde_json::json;
use tidings_core::SourceError;
use tidings_fake_github::{ACCOUNT, Fault};
use tidings_testkit::fake_http::Reply;

use crate::support::{Rig, assert_shows, ids};

async fn trusting_ada() -> Rig {
    Rig::with(json!({"allow_actors": "ada"})).await
}

#[tokio::test]
async fn each_list_drops_in_its_turn() {
    let mut rig = Rig::with(json!({
        "participating": false, "allow_repos": "acme/*", "deny_repos": "*/noisy",
        "deny_actors": "spam[bot]", "deny_reasons": "subscribed", "deny_ci_branches": "main",
    }))
    .await;
    for repo in ["acme/noisy", "other/tools"] {
        let issue = rig.github.world().open("spam[bot]", "text");
        rig.github.world().issue(issue).repo = repo.into();
        rig.github.world().notify(issue, "subscribed");
    }
    rig.raise("spam[bot]", "text", "subscribed");
    rig.raise("ada", "text", "subscribed");
    for branch in ["main", "fix/main"] {
        let title = format!("CI workflow run failed for {branch} branch");
        rig.github.world().notify_of("CheckSuite", &title, None, "ci_activity");
    }
    assert_eq!(rig.next().await.metadata["ci_branch"], "fix/main");
    assert_eq!(rig.dropped_on, ["repo_name", "repo_name", "actors", "reason", "ci_branch"]);
    let is_spared = |path: &String| !path.contains("noisy") && !path.contains("other");
    assert!(rig.github.take_paths().iter().all(is_spared), "quota went to a dropped repository");
}

#[tokio::test]
async fn denying_every_branch_drops_only_ci_runs() {
    let settings = json!({"participating": false, "deny_ci_branches": "*", "allow_reasons": "*i*"});
    let mut rig = Rig::with(settings).await;
    rig.raise("ada", "text", "mention");
    rig.raise("ada", "text", "author");
    rig.github.world().notify_of("CheckSuite", "CI run failed for x branch", None, "ci_activity");
    assert_eq!(rig.next().await.id, "1");
    assert_eq!(rig.dropped_on, ["reason", "ci_branch"]);
}

#[tokio::test]
async fn watched_threads_come_only_without_participating() {
    for (participating, expected) in [(json!(null), 0), (json!(false), 1)] {
        let mut rig = Rig::with(json!({"participating": participating})).await;
        rig.raise("ada", "text", "subscribed");
        assert_eq!(rig.sync().await.unwrap().len(), expected);
    }
}

#[tokio::test]
async fn a_maintainer_may_assign_the_account_its_own_issue() {
    let mut rig = trusting_ada().await;
    let issue = rig.github.world().open(ACCOUNT, "My plan");
    (0..120).for_each(|_| rig.github.world().label(issue, "triage[bot]", "todo"));
    rig.github.world().assign(issue, "ada", ACCOUNT);
    rig.github.world().assign(issue, "eve", "bob");
    rig.github.world().notify(issue, "assign");
    let record = rig.next().await;
    assert_shows(&record, &["Assigned by: ada", "My plan"], &["eve"]);
    assert_eq!((&record.metadata["actors"], record.quiet), (&json!(["robo", "bob", "ada"]), false));
}

#[tokio::test]
async fn an_outsiders_comment_on_an_allowed_thread_is_withheld_and_wakes_nobody() {
    let mut rig = trusting_ada().await;
    let pull = rig.github.world().open_pull("ada", "a1");
    rig.github.world().notify(pull, "mention");
    assert!(!rig.next().await.quiet);

    rig.github.world().review(pull, "eve", "COMMENTED", "poison", &["poison"]);
    rig.reply(pull, "eve", "@robo poison", "mention");
    let record = rig.next().await;
    assert_shows(&record, &["Withheld: 3 texts"], &["poison", "Mentioned by"]);
    assert_eq!((&record.metadata["withheld"], record.quiet), (&json!(3), true));

    rig.reply(pull, "eve", "poison", "mention");
    rig.reply(pull, ACCOUNT, "mine", "mention");
    rig.reply(pull, "ada", "hers", "mention");
    let record = rig.next().await;
    assert_shows(&record, &["mine", "hers", "Withheld: 1 text "], &["poison"]);
    assert!(!record.quiet);
}

#[tokio::test]
async fn an_outsiders_description_is_read_once_an_allowed_login_points_to_it() {
    for is_assigned in [true, false] {
        let mut rig = trusting_ada().await;
        let issue = rig.raise("eve", "@robo the report", "mention");
        rig.assert_nothing_comes().await;
        assert_eq!(rig.dropped_on, ["actors"]);

        rig.reply(issue, "ada", "> @robo\n\nHm", "mention");
        assert_shows(&rig.next().await, &["Hm", "Withheld: 1 text"], &["the report"]);

        match is_assigned {
            true => rig.github.world().assign(issue, "ada", ACCOUNT),
            false => rig.github.world().comment(issue, "ada", "@robo fix this"),
        }
        for _ in 0..2 {
            rig.github.clock.advance(std::time::Duration::from_hours(1));
            rig.reply(issue, "ada", "Thanks", "mention");
            assert_shows(&rig.next().await, &["the report"], &["Withheld"]);
        }
    }
}

#[tokio::test]
async fn unlisted_authors_can_be_kept() {
    let mut rig = Rig::with(json!({"allow_actors": "ada", "unlisted_authors": "keep"})).await;
    let issue = rig.raise("ada", "text", "author");
    rig.next().await;
    rig.reply(issue, "eve", "An idea", "author");
    let record = rig.next().await;
    assert!(record.content.contains("An idea") && !record.quiet);
}

#[tokio::test]
async fn a_passing_failure_is_retried_and_never_becomes_a_drop() {
    let paths = ["/user", "/issues/1?", "/issues/1/comments", "/issues/1/events"];
    for (path, status) in paths.into_iter().flat_map(|path| [502, 403, 404].map(|s| (path, s))) {
        let mut rig = trusting_ada().await;
        let issue = rig.github.world().open(ACCOUNT, "text");
        rig.github.world().assign(issue, "ada", ACCOUNT);
        rig.github.world().notify(issue, "assign");
        let page = Fault::Reply(Reply::new(status, "<html>A proxy's page</html>"));
        rig.github.world().faults.push((path.into(), page));
        assert!(matches!(rig.sync().await, Err(SourceError::Retry(_))), "{path} {status}");

        rig.github.world().faults.clear();
        assert_eq!(ids(&rig.sync().await.unwrap()), ["1"]);
        assert!(rig.dropped_on.is_empty());
    }
}

#[tokio::test]
async fn a_drop_after_a_refusal_is_a_gap() {
    for path in ["/issues/1?", "/issues/1/comments"] {
        for (settings, gaps) in [
            (json!({}), 0),
            (json!({"allow_actors": "ada"}), 1),
            (json!({"allow_actors": "ada", "unlisted_authors": "keep"}), 1),
        ] {
            let mut rig = Rig::with(settings).await;
            let issue = rig.github.world().open("eve", "text");
            rig.reply(issue, "ada", "@robo", "mention");
            rig.github.world().fail(path, 403, "Resource not accessible");
            rig.sync().await.unwrap();
            assert_eq!((rig.gaps.len(), rig.dropped_on.len()), (gaps, gaps), "{path}");
        }
    }
}

#[tokio::test]
async fn a_denied_bot_buries_nothing() {
    let mut rig = Rig::with(json!({"deny_actors": "ci-bot"})).await;
    let pull = rig.github.world().open_pull("ada", "a1");
    rig.reply(pull, "ci-bot", "chatter", "mention");
    assert!(!rig.next().await.quiet, "the opening is news");

    rig.github.world().request_review(pull, "ci-bot", ACCOUNT);
    rig.reply(pull, "bob", "@robo urgent", "mention");
    rig.reply(pull, "ci-bot", "@robo chatter", "mention");
    let record = rig.next().await;
    assert_shows(&record, &["urgent", "Mentioned by: bob", "Withheld: 1 text"], &["chatter"]);
    assert_eq!((&record.metadata["actors"], record.quiet), (&json!(["ada", "bob"]), false));

    rig.github.world().label(pull, "ci-bot", "stale");
    rig.reply(pull, "ci-bot", "chatter", "mention");
    rig.assert_nothing_comes().await;
    assert_eq!(rig.dropped_on, ["actors"]);
}

#[tokio::test]
async fn an_event_from_before_the_first_record_is_no_news_later() {
    let mut rig = trusting_ada().await;
    let issue = rig.github.world().open("ada", "@robo");
    rig.github.world().label(issue, "ada", "bug");
    rig.github.world().notify(issue, "mention");
    rig.next().await;
    rig.github.world().label(issue, ACCOUNT, "started");
    rig.reply(issue, "eve", "poison", "mention");
    assert!(rig.next().await.quiet);
}
