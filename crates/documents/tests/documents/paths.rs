use std::{fs, os::unix::fs::symlink, sync::Arc};

use serde_json::json;
use tidings_core::{Setup, SourceConfig};
use tidings_documents::{FileConfig, files};
use tidings_engine::{Error, approvals::Status};

use crate::rig::{Rig, args};

async fn listed(rig: &Rig) -> Vec<String> {
    files::list(&rig.agent("ada"), args(json!({})))
        .await
        .unwrap()
        .files
        .into_iter()
        .map(|file| file.path)
        .collect()
}

#[tokio::test]
async fn no_path_leads_outside_a_root_or_around_a_rule() {
    let rules = json!([{"pattern": "locked/", "permission": "read_only"}]);
    let rig = Rig::new(json!({"default_permission": "admin", "permission_rules": rules, "exclude_patterns": ["private"]})).await;
    let secret = rig.folder.path().join("secret.md");
    fs::write(&secret, "secret").unwrap();
    rig.save("locked/a.md", "locked");
    rig.save("private/b.md", "secret");
    for (target, name) in [
        ("../secret.md", "out.md"),
        ("..", "up"),
        ("../new.md", "dangling.md"),
        ("locked/a.md", "alias.md"),
        ("private/b.md", "peek.md"),
    ] {
        symlink(target, rig.path(name)).unwrap();
    }

    for path in [
        "../secret.md",
        "notes/../secret.md",
        secret.to_str().unwrap(),
        "out.md",
        "up/secret.md",
        "up/new.md",
        "dangling.md",
    ] {
        let read = files::read(&rig.agent("ada"), args(json!({"path": path}))).await;
        assert!(matches!(read, Err(Error::Forbidden(_))), "{path}: {read:?}");
        assert_eq!(
            rig.write("ada", json!({"path": path, "content": "x"})).await.status,
            Status::Rejected,
            "{path}"
        );
    }
    for path in ["peek.md", "private/b.md", "missing.md"] {
        let read = files::read(&rig.agent("ada"), args(json!({"path": path}))).await;
        assert!(matches!(read, Err(Error::NotFound(_))), "{path}: {read:?}");
    }
    for path in ["alias.md", "./locked//a.md", rig.path("locked/a.md").to_str().unwrap()] {
        let refusal = rig.edit(json!({"path": path, "new": "x"})).await.reason.unwrap();
        assert_eq!(
            refusal,
            r#"notes/locked/a.md cannot be changed: it is read_only by the rule "locked/""#
        );
    }
    assert!(
        files::search(&rig.agent("ada"), args(json!({"query": "SECRET"})))
            .await
            .unwrap()
            .matches
            .is_empty()
    );
    assert!(
        fs::read_to_string(secret).unwrap() == "secret"
            && !rig.folder.path().join("new.md").exists()
    );
}

#[tokio::test]
async fn only_what_is_included_exists() {
    let names = ["a.md", "b.txt", "deep/c.md", ".git/d.md", ".env", "a.md~", "drafts/e.md"];
    for (config, expected) in [
        (json!({}), &["a.md", "b.txt", "deep/c.md", "drafts/e.md"][..]),
        (json!({"recursive": false}), &["a.md", "b.txt"]),
        (
            json!({"include_patterns": "*.md", "exclude_patterns": "notes/drafts/**"}),
            &["a.md", "deep/c.md"],
        ),
        (
            json!({"include_hidden": true, "exclude_patterns": [".git/**", "*.md"]}),
            &[".env", "b.txt"],
        ),
    ] {
        let rig = Rig::new(config).await;
        names.iter().for_each(|name| rig.save(name, "text"));
        assert_eq!(
            listed(&rig).await,
            expected.iter().map(|name| format!("notes/{name}")).collect::<Vec<_>>()
        );
        for name in names {
            assert_eq!(
                files::read(&rig.agent("ada"), args(json!({"path": name}))).await.is_ok(),
                expected.contains(&name),
                "{name}"
            );
        }
    }
}

#[test]
fn a_bad_pattern_or_clashing_roots_are_refused_at_load() {
    let setup = Setup {
        permits: Default::default(),
        name: "n".into(),
        folder: "/".into(),
        logins: "/logins".into(),
        private: Vec::new(),
        clock: Arc::new(tidings_engine::SystemClock),
    };
    for (config, key) in [
        (
            json!({"paths": "a", "permission_rules": [{"pattern": "[a", "permission": "admin"}]}),
            "permission_rules",
        ),
        (json!({"paths": "a", "exclude_patterns": "{a"}), "exclude_patterns"),
        (json!({"paths": ["a/notes", "b/notes"]}), "paths"),
        (json!({"paths": ["a", "a/inner"]}), "paths"),
    ] {
        assert_eq!(args::<FileConfig>(config).build(&setup).err().unwrap().key, key);
    }
}
