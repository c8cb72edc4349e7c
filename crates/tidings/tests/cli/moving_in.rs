//! The configs of Nerve and Pattern, and Nerve's database.

mod guides;
mod import;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, each};

/// The native form of a config, and its warnings.
fn translated(home: &Home, file: &str, api_key: &str) -> (Value, String) {
    let run = |command: &str| {
        let output = home
            .command(&["config", command, "--json", "--config", file])
            .env("ANTHROPIC_API_KEY", api_key)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}\n{}",
            String::from_utf8_lossy(&output.stderr),
            home.read(file)
        );
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    (run("show"), each(&run("check")["warnings"], "").join("\n"))
}

#[track_caller]
fn assert_has(config: &Value, expected: &[(&str, &str)]) {
    for (pointer, value) in expected {
        assert_eq!(
            config.pointer(pointer).and_then(Value::as_str),
            Some(*value),
            "{pointer} in {config:#}"
        );
    }
}

#[test]
fn nerves_layers_become_sources_with_its_names_and_defaults() {
    let home = Home::empty();
    fs::create_dir_all(home.path("space/config")).unwrap();
    home.write(
        "space/config/settings.yaml",
        "sync: {message_ttl_days: 3, github: {batch_size: 5, deny_repos: [a/b]}}\ntimezone: UTC",
    );
    let config = json!({
        "workspace": "space", "gateway": {"port": 8900}, "auth": {"jwt_secret": "${UNSET_HERE}"},
        "memory": {"fast_model": "small", "recall_model": "large"}, "cron": {"delivery_debounce_seconds": 900},
        "channels": {"hosted": {"url": "x"}},
        "sync": {
            "github": {"batch_size": 9, "pr_watch": true, "inbox": "all", "processor": "agent", "deny_actors": "a$$b"},
            "gmail": {"accounts": ["me@example.net"], "condense": true},
            "imap": {"enabled": true, "accounts": [{"host": "a.example", "username": "ada@a.example"}, {"host": "b.example", "username": "bob", "label": "b"}]},
            "telegram": {"api_id": 1, "api_hash": "h"}, "codex": {"enabled": true},
        },
        "telegram": {"bot_token": "1:a", "allowed_users": [5], "stream_mode": "x", "source": {"enabled": true, "allow_chats": [-1], "schedule": "5m"}},
        "slack": {"bot_token": "xoxb-1", "app_token": "xapp-1", "allow_users": ["U1"], "deny_users": ["U2"]},
        "jobs": [{"id": "own", "run": ["true"]}],
    });
    home.write("config.yaml", config.to_string());
    home.write("config.local.yaml", "sync: {imap: {passwords: {ada@a.example: secret}}}");
    let (native, warnings) = translated(&home, "config.yaml", "key");
    assert_has(
        &native,
        &[
            ("/message_ttl_days", "3"),
            ("/timezone", "UTC"),
            ("/model/name", "small"),
            ("/model/api_key", "[hidden]"),
            ("/sources/github/batch_size", "9"),
            ("/sources/github/deny_repos/0", "a/b"),
            ("/sources/github/deny_actors", "a$b"),
            ("/sources/github/pr_watch", "false"),
            ("/sources/github/participating", "false"),
            ("/sources/gmail:me@example.net/via", "gog"),
            ("/sources/imap:ada/password", "[hidden]"),
            ("/sources/imap:b/enabled", "false"),
            ("/jobs/0/debounce_seconds", "600"),
        ],
    );
    assert!(native["sources"]["slack"]["allow_users"].is_null());
    for expected in [
        "has none for bob",
        "gateway of its own",
        "closed rather than",
        "sync.codex, slack.deny_users, telegram.stream_mode",
    ] {
        assert!(warnings.contains(expected), "{expected}: {warnings}");
    }
    assert_eq!(warnings.matches("ignored").count(), 1);
    let names = each(&home.json(&["sources", "--config", "config.yaml"])["sources"], "/name");
    assert_eq!(names[names.len() - 3..], ["telegram", "telegram:live", "telegram:observed"]);

    let (native, warnings) = translated(&home, "config.yaml", "");
    assert!(native["model"].is_null() && warnings.contains("no model condenses"), "{warnings}");
    home.write("config.local.yaml", "sync:\n  github:\n    alow_repos: [a]");
    let refused = home.run(&["config", "check", "--config", "config.yaml"]).stderr;
    assert!(
        refused.contains("config.local.yaml, line 3") && refused.contains("`allow_repos`"),
        "{refused}"
    );
    home.write("config.local.yaml", "workspace: moved");
    let (_, warnings) = translated(&home, "config.yaml", "");
    assert!(warnings.contains("moved is not a folder"), "{warnings}");
}

#[test]
fn patterns_tables_keep_their_meanings() {
    let home = Home::empty();
    fs::create_dir_all(home.path("kb/private/deep")).unwrap();
    let config = r#"
        model = {provider = "Anthropic"}
        groups = [{name = "crew", members = [{name = "Ada"}, {name = "Bob"}]}]
        [agent]
        name = "Ada"
        persona = "curious"
        [agent.data_sources.sky]
        type = "bluesky"
        target = "crew"
        mentions = ["did:plc:ada"]
        nsids = []
        [agent.data_sources.files]
        type = "file"
        name = "kb"
        paths = ["kb"]
        recursive = true
        permission_rules = [
            {pattern = "open.md"},
            {pattern = "private/*", permission = "read_only"},
            {pattern = "*/keys.md", permission = "read_only"},
            {pattern = "law*.md", permission = "read_only"},
        ]
        [agent.data_sources.sh]
        type = "shell"
        strict_path_enforcement = true
    "#;
    home.write("pattern.toml", config);
    let (native, warnings) = translated(&home, "pattern.toml", "");
    assert_has(
        &native,
        &[
            ("/sources/sky/keyword_match", "substring"),
            ("/sources/sky/require_agent_participation", "true"),
            ("/sources/sky/agent_did", "did:plc:ada"),
            ("/groups/crew/members/1", "Bob"),
            ("/sources/kb/target", "Ada"),
            ("/sources/sh/type", "process"),
        ],
    );
    assert!(warnings.contains("rest of Pattern: agent.persona, model"), "{warnings}");
    for (path, status) in [
        ("kb/new.md", "applied"),
        ("kb/private/deep/new.md", "rejected"),
        ("kb/private/open.md", "rejected"),
        ("kb/a/b/keys.md", "rejected"),
        ("kb/laws/old/one.md", "rejected"),
        ("kb/other/law.md", "applied"),
    ] {
        let write = json!({"path": path, "content": "text"}).to_string();
        assert_eq!(
            home.json(&["tool", "file_write", &write, "--config", "pattern.toml"])["status"],
            status
        );
    }
}
