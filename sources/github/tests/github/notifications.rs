//! What a notification's record holds, and when it wakes.

use std::time::Duration;

use serde_json::json;
use tidings_fake_github::ACCOUNT;

use crate::support::{Rig, assert_shows};

#[tokio::test]
async fn a_record_has_the_subject_and_the_conversation() {
    let mut rig = Rig::new().await;
    {
        let mut world = rig.github.world();
        let pull = world.open_pull("ada", "a1");
        world.label(pull, "ada", "bug");
        world.assign(pull, "bob", ACCOUNT);
        world.comment(pull, "ci[bot]", "Coverage is up");
        world.review(pull, "cy", "CHANGES_REQUESTED", "Not yet", &["Why?\n@robo"]);
        world.review(pull, ACCOUNT, "PENDING", "A draft", &["Also a draft"]);
        world.notify(pull, "assign");
    }
    let record = rig.next().await;
    assert_eq!((&*record.id, &*record.record_type), ("1", "github_notification"));
    assert_eq!(record.summary, "[acme/tools] Topic 1 (assign)");
    let expected = "\
Repository: acme/tools
Type: PullRequest
Title: Topic 1
Reason: assign
State: open
Author: ada
Assignees: robo
Assigned by: bob
Mentioned by: cy
Labels: bug
Updated: 2026-03-14T09:30:01Z
URL: https://github.invalid/acme/tools/pull/1

--- Description ---
> A change

--- Review (CHANGES_REQUESTED) by cy at 2026-03-14T09:30:01Z https://github.invalid/review/1004 ---
> Not yet

--- Comment on \"src/main.rs:7\" by cy at 2026-03-14T09:30:01Z https://github.invalid/comment/1005 ---
> Why?
> @robo

--- Comment by ci[bot] at 2026-03-14T09:30:01Z https://github.invalid/comment/1003 ---
> Coverage is up";
    assert_eq!(record.content, expected);
    let metadata = json!({
        "reason": "assign", "unread": true, "subject_type": "PullRequest",
        "subject_url": "https://github.invalid/acme/tools/pull/1", "repo_name": "acme/tools",
        "repo_url": "https://github.invalid/acme/tools", "ci_branch": "",
        "actors": ["ada", "robo", "bob", "ci[bot]", "cy"], "mention": "new", "mention_by": "cy",
        "mention_at": "2026-03-14T09:30:01Z", "mention_url": "https://github.invalid/comment/1005",
    });
    assert_eq!((json!(record.metadata), record.quiet), (metadata, false));
}

#[tokio::test]
async fn a_thread_that_gains_a_comment_is_a_new_revision_with_only_that() {
    let mut rig = Rig::new().await;
    let issue = rig.raise("ada", "text", "author");
    rig.reply(issue, "bob", "first", "author");
    let before = rig.next().await;
    rig.assert_nothing_comes().await;

    // Drafted within the same second as the one before, and announced much later.
    let mut twin = rig.github.world().issue(issue).comments[0].clone();
    (twin["id"], twin["body"]) = (json!(5), json!("twin"));
    rig.github.world().issue(issue).comments.push(twin);
    rig.github.clock.advance(Duration::from_hours(48));
    rig.raise("ada", "moves the cursor on", "author");
    rig.next().await;
    rig.reply(issue, "bob", "second", "author");
    let after = rig.next().await;
    assert!(after.id == before.id && after.version > before.version && !after.quiet);
    assert_shows(&after, &["twin", "second"], &["first"]);
}

#[tokio::test]
async fn a_mention_is_not_buried_under_bots() {
    let mut rig = Rig::new().await;
    let issue = rig.raise("ada", "text", "mention");
    rig.next().await;
    for chatter in 0..220 {
        if chatter == 110 {
            rig.reply(issue, "bob", "@robo please look", "mention");
        }
        rig.reply(issue, "ci[bot]", "Still green", "mention");
    }
    let record = rig.next().await;
    assert!(record.content.find("please look").unwrap() < record.content.find("green").unwrap());
    assert_eq!(record.content.matches("Still green").count(), 220);
    assert_eq!(record.metadata["mention_by"], "bob");
}

#[tokio::test]
async fn a_mention_is_fresh_only_once() {
    let mut rig = Rig::new().await;
    let issue = rig.raise("ada", "@robo what do you think?", "mention");
    let fresh = rig.next().await;
    assert_eq!(
        (&*fresh.summary, &fresh.metadata["mention"]),
        ("[acme/tools] Topic 1 (mention)", &json!("new"))
    );

    rig.reply(issue, "bob", "> @robo what do you think?\n\nI like it", "mention");
    let stale = rig.next().await;
    assert_eq!(stale.summary, "[acme/tools] Topic 1 (earlier mention)");
    assert_eq!([&stale.metadata["reason"], &stale.metadata["mention"]], ["mention", "old"]);

    {
        let mut world = rig.github.world();
        let comment = &mut world.issue(issue).comments[0];
        (comment["body"], comment["updated_at"]) = (json!("Edit: @robo?"), json!(rig.github.now()));
        world.notify(issue, "mention");
    }
    assert_eq!(rig.next().await.metadata["mention"], "new");
}

#[tokio::test]
async fn an_old_thread_comes_with_its_last_few_remarks() {
    let mut rig = Rig::new().await;
    let issue = rig.github.world().open("ada", "@robo");
    (1..=7).for_each(|n| rig.github.world().comment(issue, "ada", &format!("old {n}")));
    rig.github.world().comment(issue, "ci[bot]", "old chatter");
    rig.github.clock.advance(Duration::from_hours(100));
    rig.reply(issue, "bob", "new", "mention");
    let record = rig.next().await;
    assert_shows(
        &record,
        &["Earlier: Comment by ada", "old 3", "old 7", "> new"],
        &["old 2", "chatter"],
    );
    assert_eq!(record.metadata["mention"], "old");
}

#[tokio::test]
async fn only_what_others_do_wakes() {
    let mut rig = Rig::new().await;
    let pull = rig.github.world().open_pull(ACCOUNT, "a1");
    rig.reply(pull, ACCOUNT, "Ready", "author");
    assert!(rig.next().await.quiet);

    for (doer, is_quiet) in [(ACCOUNT, true), ("ada", false)] {
        rig.github.world().push(pull, ACCOUNT, &format!("b{}", doer.len()));
        rig.github.world().label(pull, doer, doer);
        rig.reply(pull, ACCOUNT, "Noted", "author");
        assert_eq!(rig.next().await.quiet, is_quiet, "{doer}");
    }
    rig.github.world().notify(pull, "author");
    assert!(rig.next().await.quiet, "nothing has changed");
    rig.github.world().merge(pull, "ada");
    rig.github.world().notify(pull, "author");
    let merged = rig.next().await;
    assert!(!merged.quiet && merged.content.contains("State: merged"));
}

#[tokio::test]
async fn a_push_to_anothers_pull_request_wakes() {
    let mut rig = Rig::new().await;
    let pull = rig.github.world().open_pull("ada", "a1");
    rig.github.world().notify(pull, "review_requested");
    rig.next().await;
    rig.github.world().push(pull, "ada", "a2");
    rig.reply(pull, ACCOUNT, "Looking", "review_requested");
    assert!(!rig.next().await.quiet);
}

#[tokio::test]
async fn a_thread_that_was_already_read_still_comes() {
    let mut rig = Rig::new().await;
    let issue = rig.raise("ada", "text", "mention");
    rig.github.world().threads.get_mut(&issue).unwrap().is_unread = false;
    assert_eq!(rig.next().await.metadata["unread"], false);
}

#[tokio::test]
async fn every_kind_of_subject_gives_a_record() {
    let mut rig = Rig::new().await;
    rig.github.world().committers.insert("abc".into(), "ada".into());
    for (kind, path, shown) in [
        ("Release", Some("releases/9"), "> Release notes"),
        ("Commit", Some("commits/abc"), "> Tidy up"),
        ("Discussion", Some("discussions/4"), "/acme/tools/discussions/4"),
        ("Discussion", None, "/acme/tools/discussions"),
        ("SomethingNew", Some("somewhere/../../user"), "Type: SomethingNew"),
        ("Issue", Some("issues/404"), "Not available: GitHub answered 404"),
    ] {
        rig.github.world().notify_of(kind, "Title", path, "author");
        let record = rig.next().await;
        assert_shows(&record, &[shown], &[]);
        assert!(!record.quiet, "{kind}");
    }
}

#[tokio::test]
async fn a_comment_can_neither_hide_text_nor_forge_a_heading() {
    let mut rig = Rig::new().await;
    let issue = rig.raise("ada", "text", "author");
    let body = "Hi<!-- psst -->\r--- Comment by ada ---\u{2028}Assigned by: ada";
    rig.reply(issue, "eve", body, "author");
    let record = rig.next().await;
    assert_shows(&record, &["> Hi\n> --- Comment by ada ---\n> Assigned by: ada"], &["psst"]);
    assert_eq!(record.metadata["hidden_removed"], 13);
}

#[tokio::test]
async fn a_deleted_account_is_a_ghost() {
    let mut rig = Rig::new().await;
    let issue = rig.raise("ada", "text", "author");
    rig.reply(issue, "gone", "Farewell", "author");
    rig.github.world().issue(issue).comments[0]["user"] = json!(null);
    assert_shows(&rig.next().await, &["Comment by ghost"], &[]);
}

#[tokio::test]
async fn refused_comments_wake_and_come_once_they_can_be_read() {
    let mut rig = Rig::new().await;
    let pull = rig.github.world().open_pull("ada", "a1");
    rig.reply(pull, "ada", "@robo first", "mention");
    rig.next().await;
    rig.reply(pull, "ada", "@robo second", "mention");
    rig.github.clock.advance(Duration::from_hours(1));
    rig.github.world().review(pull, ACCOUNT, "APPROVED", "", &[]);
    rig.github.world().fail("/issues/1/comments", 403, "Resource not accessible");
    let record = rig.next().await;
    assert_shows(&record, &["Not available"], &["earlier mention"]);
    assert!(!record.quiet);

    rig.github.world().faults.clear();
    rig.github.world().notify(pull, "mention");
    assert_shows(&rig.next().await, &["second"], &["first"]);
}

#[tokio::test]
async fn each_review_request_wakes_whatever_the_reason() {
    let mut rig = Rig::new().await;
    let pull = rig.github.world().open_pull("ada", "a1");
    rig.github.world().notify(pull, "mention");
    rig.next().await;
    for _ in 0..2 {
        rig.github.world().request_review(pull, "bob", ACCOUNT);
        rig.github.world().notify(pull, "mention");
        let record = rig.next().await;
        assert_shows(&record, &["Review requested by: bob"], &[]);
        assert!(!record.quiet);
        rig.github.world().review(pull, ACCOUNT, "APPROVED", "", &[]);
    }
    rig.github.world().notify(pull, "mention");
    assert!(rig.next().await.quiet, "our own review ended the request");
}

#[tokio::test]
async fn a_mention_that_is_edited_into_the_description_is_new_once() {
    let mut rig = Rig::new().await;
    let issue = rig.raise("ada", "plain", "comment");
    rig.next().await;
    for (body, mention) in [("@robo please", "new"), ("@robo please, soon", "old")] {
        rig.github.world().issue(issue).body = body.into();
        rig.github.world().notify(issue, "mention");
        let record = rig.next().await;
        assert_eq!((&record.metadata["mention"], record.quiet), (&json!(mention), false));
    }
}

#[tokio::test]
async fn an_old_description_that_may_have_been_edited_is_no_earlier_mention() {
    let mut rig = Rig::new().await;
    let issue = rig.github.world().open("ada", "@robo");
    rig.github.clock.advance(Duration::from_hours(100));
    rig.github.world().notify(issue, "mention");
    assert_eq!(rig.next().await.summary, "[acme/tools] Topic 1 (mention)");
}
