//! Changes that a person makes, and how they reach the inbox.

use std::{fs, time::Duration};

use serde_json::json;
use tidings_core::guardrail::Rule;
use tidings_engine::{daemon::Daemon, inbox::Shown};
use tidings_store::DocumentKey;
use tidings_testkit::eventually;

use crate::rig::{Rig, pairs};

fn summaries(news: &[Shown]) -> Vec<&str> {
    news.iter().map(|message| message.summary.as_str()).collect()
}

#[tokio::test]
async fn changes_made_while_nothing_ran_are_found_by_content_and_pass_the_guardrail() {
    let deny = vec![Rule::new("path", &[], &["*/noisy.md".into()]).unwrap()];
    let rig = Rig::adjusted(json!({"default_permission": "admin"}), |settings| {
        settings.sources[0].rules = deny
    })
    .await;
    for name in ["changed.md", "deleted.md", "touched.md", "agents.md", "read first.md"] {
        rig.save(name, "before\n");
    }
    rig.sync().await;
    assert!(rig.news("notes").await.is_empty());

    for (name, text) in [
        ("changed.md", "after!\n"),
        ("touched.md", "before\n"),
        ("new.md", "new\n"),
        ("noisy.md", "x"),
        ("read first.md", "after!\n"),
    ] {
        rig.save(name, text);
    }
    rig.save("binary", b"\xff");
    fs::remove_file(rig.path("deleted.md")).unwrap();
    rig.read("ada", "read first.md").await;
    rig.edit(json!({"path": "agents.md", "new": "mine\n"})).await;
    rig.sync().await;
    rig.sync().await;

    let news = rig.news("notes").await;
    let expected = [
        "notes/read first.md was modified",
        "notes/new.md was created",
        "notes/changed.md was modified",
        "notes/deleted.md was deleted",
    ];
    assert_eq!(summaries(&news), expected);
    assert!(news[2].content.ends_with("-before\n+after!\n"));
}

#[tokio::test]
async fn a_folder_that_has_gone_is_a_failure_and_not_a_deletion_of_everything() {
    let rig = Rig::open().await;
    rig.save("a.md", "text");
    rig.sync().await;
    fs::rename(rig.path(""), rig.folder.path().join("unmounted")).unwrap();
    let inbox = rig.agent("operator");
    assert!(
        rig.engine
            .sync(inbox.select_one("notes").unwrap(), &|_, _, _| ())
            .await
            .unwrap()
            .error
            .unwrap()
            .contains("cannot be read")
    );
    assert!(rig.news("notes").await.is_empty());
}

#[tokio::test]
async fn saves_by_rename_are_each_a_version_and_together_one_message() {
    let rig = Rig::open().await;
    rig.save("a.md", "first\n");
    let mut daemon = Daemon::default();
    daemon.run(&rig.engine);
    let store = &rig.store;
    eventually(async || store.health().await.unwrap().len() == 2).await;

    let key = DocumentKey { source: "notes".into(), path: "notes/a.md".into() };
    for (version, text) in [(2, "second\n"), (3, "third\n")] {
        rig.save("a.md", text);
        eventually(async || {
            store.archive().document(key.clone()).await.unwrap().version == version
        })
        .await;
    }
    rig.write("ada", json!({"path": "own.md", "content": "mine"})).await;
    assert!(rig.news("notes").await.is_empty());
    eventually(async || {
        rig.clock.advance(Duration::from_secs(2));
        store.head().await.unwrap() > 0
    })
    .await;

    let news = rig.news("notes").await;
    assert!(
        summaries(&news) == ["notes/a.md was modified"]
            && news[0].content.ends_with("-first\n+third\n")
    );
    assert_eq!(
        rig.history("a.md").await,
        pairs(&[("outside", "first\n"), ("outside", "second\n"), ("outside", "third\n")])
    );
    daemon.stop(std::future::pending()).await;
}

#[tokio::test]
async fn an_agents_edits_are_in_no_diff_and_push_no_outside_change_out_of_history() {
    let rig = Rig::new(json!({"default_permission": "admin", "keep_versions": 4})).await;
    rig.save("a.md", "start\n");
    rig.sync().await;
    for (theirs, own_edits) in [("first\n", 1), ("second\n", 0), ("third\n", 8)] {
        rig.save("a.md", rig.on_disk("a.md") + theirs);
        for _ in 0..own_edits {
            rig.edit(json!({"path": "a.md", "new": "agent\n"})).await;
        }
        if own_edits != 1 {
            rig.sync().await;
        }
    }
    let added = |message: &Shown| {
        message.content.lines().skip(2).filter(|line| line.starts_with('+')).collect::<String>()
    };
    assert_eq!(
        rig.news("notes").await.iter().map(added).collect::<Vec<_>>(),
        ["+first", "+second", "+third"]
    );
}
