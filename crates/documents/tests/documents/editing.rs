use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use tidings_documents::files::{self, Verdict};
use tidings_engine::{
    approvals::Status::{self, Applied, Conflict, Pending, Rejected},
    inbox::estimate_tokens,
};

use crate::rig::{Rig, args, pairs};

#[tokio::test]
async fn each_level_allows_what_it_says_by_every_tool() {
    for (level, append, change, delete) in [
        ("read_only", Rejected, Rejected, Rejected),
        ("partner", Pending, Pending, Rejected),
        ("human", Pending, Pending, Rejected),
        ("append", Applied, Rejected, Rejected),
        ("read_write", Applied, Applied, Rejected),
        ("admin", Applied, Applied, Applied),
    ] {
        let rig =
            Rig::new(json!({"permission_rules": [{"pattern": "*.md", "permission": level}]})).await;
        let ada = rig.agent("ada");
        for name in ["append.md", "edit.md", "write.md", "rollback.md", "delete.md"] {
            rig.save(name, "old\n");
            rig.read("ada", name).await;
            rig.save(name, "one\n");
        }
        let outcomes = [
            ("append.md", append, rig.edit(json!({"path": "append.md", "new": "two\n"})).await),
            (
                "edit.md",
                change,
                rig.edit(json!({"path": "edit.md", "old": "one", "new": "1", "all": true})).await,
            ),
            (
                "write.md",
                change,
                rig.write("ada", json!({"path": "write.md", "content": "", "base_version": 2}))
                    .await,
            ),
            (
                "rollback.md",
                change,
                files::rollback(&ada, args(json!({"path": "rollback.md", "version": 1})))
                    .await
                    .unwrap(),
            ),
            (
                "delete.md",
                delete,
                files::delete(&ada, args(json!({"path": "delete.md"}))).await.unwrap(),
            ),
        ];
        for (name, expected, edited) in outcomes {
            assert_eq!(edited.status, expected, "{level} {name}");
            assert_eq!(
                fs::read_to_string(rig.path(name)).is_ok_and(|text| text == "one\n"),
                expected != Applied,
                "{level} {name}"
            );
            assert!(
                expected == Applied
                    || edited.reason.unwrap().contains(&format!("{level} by the rule \"*.md\""))
            );
        }
        assert_eq!(
            rig.write("ada", json!({"path": "new/a.md", "content": "x"})).await.status,
            append
        );
        assert_eq!(
            rig.write("ada", json!({"path": "no-rule.txt", "content": "x"})).await.status,
            Rejected
        );
    }
}

#[tokio::test]
async fn two_agents_that_write_back_one_version_both_survive_or_one_is_told() {
    let rig = Rig::open().await;
    rig.save("a.md", "one\ntwo\nthree\n");
    let write = async |agent, content| {
        rig.write(agent, json!({"path": "a.md", "content": content, "base_version": 1}))
            .await
            .status
    };
    assert_eq!(
        rig.write("ada", json!({"path": "a.md", "content": "blind"})).await.status,
        Rejected
    );
    assert_eq!(write("ada", "zero\none\ntwo\nthree\n").await, Applied);
    assert_eq!(write("bob", "one\ntwo\nthree\nfour\n").await, Applied);
    assert_eq!(write("cy", "one\ntwo\nthree\n4\n").await, Conflict);

    let expected = [
        ("outside", "one\ntwo\nthree\n"),
        ("ada", "zero\none\ntwo\nthree\n"),
        ("bob", "zero\none\ntwo\nthree\nfour\n"),
    ];
    assert_eq!(
        (rig.history("a.md").await, &*rig.on_disk("a.md")),
        (pairs(&expected), expected[2].1)
    );
    let diff = files::diff(&rig.agent("ada"), args(json!({"path": "a.md", "from": 1})))
        .await
        .unwrap()
        .diff;
    assert!(diff.contains("\n+zero\n") && diff.ends_with("\n+four\n"));
}

#[tokio::test]
async fn a_write_keeps_untouched_bytes_and_the_mode_and_refuses_what_is_not_text() {
    let rig = Rig::open().await;
    rig.save("a.md", "\u{FEFF}one\r\nzero\u{200B}width\r\nthree\r\nfour");
    fs::set_permissions(rig.path("a.md"), fs::Permissions::from_mode(0o750)).unwrap();
    let read = rig.read("ada", "a.md").await;
    assert_eq!(
        (&*read.content, read.hidden_removed),
        ("one\r\nzerowidth\r\nthree\r\nfour", Some(1))
    );
    rig.write(
        "ada",
        json!({"path": "a.md", "content": "1\nzerowidth\nthree\nfour", "base_version": 1}),
    )
    .await;
    rig.edit(json!({"path": "a.md", "old": "three\nfour", "new": "3\n4"})).await;
    assert_eq!(rig.on_disk("a.md"), "\u{FEFF}1\r\nzero\u{200B}width\r\n3\r\n4");
    assert_eq!(fs::metadata(rig.path("a.md")).unwrap().permissions().mode() & 0o777, 0o750);

    for (bytes, why) in
        [(b"caf\xe9".to_vec(), "is not UTF-8"), (vec![b'x'; (4 << 20) + 1], "is over 4 MiB")]
    {
        rig.save("b.md", &bytes);
        assert!(
            rig.write("ada", json!({"path": "b.md", "content": "x"}))
                .await
                .reason
                .unwrap()
                .contains(why)
        );
        assert!(fs::read(rig.path("b.md")).unwrap() == bytes);
    }
    assert_eq!(
        rig.write("ada", json!({"path": "c.md", "content": "x".repeat((4 << 20) + 1)}))
            .await
            .status,
        Rejected
    );
    assert_eq!(rig.path("").read_dir().unwrap().count(), 2);
}

#[tokio::test]
async fn a_long_file_is_read_in_windows_and_edited_whole() {
    let rig = Rig::open().await;
    let whole: String = (1..=3000).map(|line| format!("### \"line\" {line}\n")).collect();
    rig.save("a.md", &whole);
    let (mut read, mut offset) = (String::new(), Some(1));
    while offset.is_some() {
        let window =
            files::read(&rig.agent("ada"), args(json!({"path": "a.md", "offset": offset})))
                .await
                .unwrap();
        assert!(
            window.truncated
                && [window.to_string(), json!(window).to_string()]
                    .iter()
                    .all(|form| estimate_tokens(form) <= 8000)
        );
        assert_eq!(window.to_string().lines().filter(|line| line.starts_with('#')).count(), 1);
        (read, offset) = (read + &window.content, window.next_offset);
    }
    assert!(read == whole);
    assert!(
        rig.edit(json!({"path": "a.md", "old": "line", "new": "x"}))
            .await
            .reason
            .unwrap()
            .contains("occurs 3000 times")
    );
    rig.edit(json!({"path": "a.md", "old": " 2999\n", "new": " changed\n"})).await;
    assert!(rig.on_disk("a.md") == whole.replace(" 2999\n", " changed\n"));
    let found = files::search(&rig.agent("ada"), args(json!({"query": "CHANGED", "path": "*.md"})))
        .await
        .unwrap();
    assert_eq!((found.matches.len(), found.matches[0].line), (1, 2999));
}

#[tokio::test]
async fn a_file_that_its_owner_has_deleted_is_restored_only_by_them_as_a_new_version() {
    let rig = Rig::open().await;
    rig.write("ada", json!({"path": "deep/a.md", "content": "precious"})).await;
    fs::remove_dir_all(rig.path("deep")).unwrap();
    let first = || args(json!({"path": "deep/a.md", "version": 1}));
    let refused = files::rollback(&rig.agent("bob"), first()).await;
    assert!(matches!(refused, Err(tidings_engine::Error::NotFound(_))));
    let restored = files::rollback(&rig.engine.operator("bob"), first()).await.unwrap();
    assert_eq!((restored.version, &*rig.on_disk("deep/a.md")), (Some(3), "precious"));
    assert_eq!(
        rig.history("deep/a.md").await,
        pairs(&[("ada", "precious"), ("outside", ""), ("bob", "precious")])
    );
}

#[tokio::test]
async fn a_staged_edit_survives_reading_again_and_retention_spares_its_base() {
    let rig = Rig::new(json!({"default_permission": "admin", "keep_versions": 8})).await;
    rig.save("a.md", "top\n\ncount 0\n");
    rig.edit(json!({"path": "a.md", "old": "top", "new": "Top", "stage": true})).await;
    assert_eq!(
        rig.edit(json!({"path": "a.md", "old": "Top", "new": "TOP", "stage": true})).await.status,
        Pending
    );
    assert_eq!(
        [rig.read("ada", "a.md").await.content, rig.read("bob", "a.md").await.content],
        ["TOP\n\ncount 0\n", "top\n\ncount 0\n"]
    );
    for count in 1..=40 {
        rig.save("a.md", format!("top\n\ncount {count}\n"));
        rig.read("bob", "a.md").await;
    }
    assert_eq!(rig.history("a.md").await.len(), 9 + 2);

    let save = async || {
        files::save(&rig.agent("ada"), args(json!({"path": "a.md"}))).await.unwrap().status
    };
    assert_eq!(
        (save().await, save().await, &*rig.on_disk("a.md")),
        (Applied, Rejected, "TOP\n\ncount 40\n")
    );
    rig.save("a.md", "the next version lets the base go\n");
    assert_eq!(rig.history("a.md").await.len(), 9);
}

#[tokio::test]
async fn each_resolution_keeps_the_losing_side_in_history() {
    for (resolution, disk, verdict, result) in [
        ("merge", "a\n\nB\n", Verdict::Resolved, "agent\n\nB\n"),
        ("merge", "disk\n\nb\n", Verdict::NeedsResolution, "disk\n\nb\n"),
        ("conflict", "a\n\nB\n", Verdict::NeedsResolution, "a\n\nB\n"),
        ("disk_wins", "disk\n\nb\n", Verdict::Resolved, "disk\n\nb\n"),
        ("agent_wins", "disk\n\nb\n", Verdict::Resolved, "agent\n\nb\n"),
        ("disk_wins", "a\n\nb\n", Verdict::NoChange, "a\n\nb\n"),
    ] {
        let rig = Rig::open().await;
        rig.save("a.md", "a\n\nb\n");
        let staged: Status = rig
            .edit(json!({"path": "a.md", "old": "a", "new": "agent", "stage": true}))
            .await
            .status;
        rig.save("a.md", disk);
        let reconciled =
            files::reconcile(&rig.agent("ada"), args(json!({"resolution": resolution})))
                .await
                .unwrap();
        assert_eq!(
            (staged, reconciled.results[0].status, &*rig.on_disk("a.md")),
            (Pending, verdict, result),
            "{resolution}"
        );

        let (history, shown): (_, Value) =
            (rig.history("a.md").await, json!(reconciled.results[0]));
        assert!(
            history.iter().any(|(_, text)| text == disk) && history.last().unwrap().1 == result
        );
        assert_eq!(
            history.iter().any(|(_, text)| text.starts_with("agent")),
            verdict == Verdict::Resolved
        );
        assert_eq!(
            shown["agent_changes"].as_str().is_some_and(|diff| diff.contains("+agent"))
                && shown["disk_changes"].is_string(),
            verdict == Verdict::NeedsResolution
        );
    }
}

#[tokio::test]
async fn a_conflict_that_its_author_leaves_behind_joins_the_history() {
    let rig = Rig::open().await;
    rig.save("a.md", "base\n");
    rig.read("ada", "a.md").await;
    rig.save("a.md", "disk\n");
    for content in ["first\n", "second\n"] {
        assert_eq!(
            rig.write("ada", json!({"path": "a.md", "content": content, "base_version": 1}))
                .await
                .status,
            Conflict
        );
    }
    rig.edit(json!({"path": "a.md", "new": "more\n"})).await;
    let texts: Vec<String> = rig.history("a.md").await.into_iter().map(|(_, text)| text).collect();
    assert_eq!(
        texts,
        ["base\n", "disk\n", "first\n", "disk\n", "second\n", "disk\n", "disk\nmore\n"]
    );
}
