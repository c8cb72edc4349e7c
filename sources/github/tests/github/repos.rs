//! `github_repos`.

use serde_json::json;
use tidings_fake_github::{ACCOUNT, REPO};
use tidings_github::ReposConfig;

use crate::support::{Rig, adapter};

fn open(rig: &Rig, repo: &str, count: usize) {
    for _ in 0..count {
        let mut world = rig.github.world();
        let number = world.open("ada", "text");
        world.issue(number).repo = repo.into();
    }
}

#[tokio::test]
async fn what_is_opened_after_the_first_run_comes_once() {
    let mut rig = Rig::of::<ReposConfig>(json!({"repos": REPO})).await;
    open(&rig, REPO, 120);
    rig.assert_nothing_comes().await;

    open(&rig, REPO, 1);
    rig.github.world().label(121, "ada", "bug");
    let issue = rig.next().await;
    assert_eq!(issue.summary, "[acme/tools] New Issue #121: Topic 121");
    assert_eq!((&*issue.id, &*issue.record_type, issue.quiet), ("500121", "github_issue", false));
    for (key, expected) in [("reason", json!("new_issue")), ("labels", json!(["bug"]))] {
        assert_eq!(issue.metadata[key], expected);
    }

    rig.github.world().comment(121, "bob", "no news");
    rig.github.world().open_pull(ACCOUNT, "a1");
    let own = rig.next().await;
    assert_eq!((&*own.record_type, own.quiet), ("github_pr", true));

    rig.github.take_paths();
    rig.github.world().quota = 1;
    rig.assert_nothing_comes().await;
    assert_eq!((rig.github.take_paths().len(), rig.github.world().quota), (1, 1));
}

#[tokio::test]
async fn each_repository_has_its_own_position() {
    let mut rig = Rig::of::<ReposConfig>(json!({"repos": REPO})).await;
    rig.github.world().checks_replies = false;
    rig.assert_nothing_comes().await;
    open(&rig, REPO, 250);
    open(&rig, "acme/added", 1);

    let repos = json!({"repos": ["no/such", "acme/added", REPO]});
    rig.adapter = adapter::<ReposConfig>(&rig.github, repos);
    let error = rig.sync().await.unwrap_err().to_string();
    assert!(error.contains("check that no/such exists"), "{error}");
    assert_eq!(rig.kept.len(), 250);

    open(&rig, "acme/added", 1);
    rig.sync().await.unwrap_err();
    assert_eq!(rig.kept[250].summary, "[acme/added] New Issue #252: Topic 252");
}
