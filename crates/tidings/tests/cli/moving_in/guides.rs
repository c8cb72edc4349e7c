//! Every example of a config in the two guides, which lie beside the specimens.

use std::fs;

use serde_json::Value;
use tidings_testkit::specimen;

use super::{assert_has, translated};
use crate::support::Home;

/// The runs of lines that begin as `opens` says and go on as `continues` does.
fn examples(
    guide: &str,
    opens: fn(&str) -> bool,
    continues: fn(&str) -> bool,
) -> Option<Vec<String>> {
    let text = fs::read_to_string(specimen(&format!("../spec/{guide}"))?).unwrap();
    let (mut lines, mut examples) = (text.lines().peekable(), Vec::new());
    while let Some(first) = lines.find(|line| opens(line)) {
        let rest = std::iter::from_fn(|| lines.next_if(|line| line.is_empty() || continues(line)));
        examples.push([first].into_iter().chain(rest).collect::<Vec<_>>().join("\n"));
    }
    Some(examples)
}

/// The meaning of the first example that holds some words.
fn meaning<'a>(loaded: &'a [(String, (Value, String))], words: &str) -> &'a (Value, String) {
    &loaded
        .iter()
        .find(|(example, _)| example.contains(words))
        .unwrap_or_else(|| panic!("no example has {words}"))
        .1
}

fn load_all(examples: Vec<String>, file: &str) -> Vec<(String, (Value, String))> {
    let load = |example: String| {
        let home = Home::empty();
        ["notes", "documents"].iter().for_each(|folder| fs::create_dir(home.path(folder)).unwrap());
        home.write(file, &example);
        let meaning = translated(&home, file, "key");
        (example, meaning)
    };
    examples.into_iter().map(load).collect()
}

#[test]
fn each_of_nerves_loads_as_its_guide_means_it() {
    let Some(examples) =
        examples("nerve-sources.txt", |line| line == "sync:", |line| line.starts_with(' '))
    else {
        return;
    };
    let loaded = load_all(examples, "config.yaml");
    assert_eq!(loaded.len(), 9);
    assert_has(
        &meaning(&loaded, "only_matched").0,
        &[
            ("/sources/imap:scans/enabled", "true"),
            ("/sources/imap:scans/match/only_matched", "true"),
            ("/sources/imap:scans/vision/enabled", "true"),
        ],
    );
    assert_has(
        &meaning(&loaded, "keyring_password").0,
        &[
            ("/sources/telegram/type", "telegram_account"),
            ("/sources/gmail:work@company.com/condense", "true"),
            ("/sources/imap:mailbox/enabled", "false"),
            ("/sources/github_events/enabled", "true"),
            ("/consumer_cursor_ttl_days", "2"),
        ],
    );
    assert!(meaning(&loaded, "mode: hosted").1.contains("gateway of its own"));
    assert!(meaning(&loaded, "mysource").1.contains("sync.mysource"));
    for (words, key) in [
        ("myorg/", "deny_repos"),
        ("noisy-bot", "deny_actors"),
        ("\"manual\"", "deny_reasons"),
        ("my-drop-hook", "drop_hook"),
    ] {
        let (example, (native, _)) =
            loaded.iter().rfind(|(example, _)| example.contains(words)).unwrap();
        let list = native["sources"]["github"][key].as_array().unwrap();
        assert!(
            !list.is_empty()
                && list
                    .iter()
                    .all(|item| item == "[hidden]" || example.contains(&item.to_string())),
            "{native}"
        );
    }
}

#[test]
fn each_of_patterns_loads_as_its_guide_means_it() {
    let is_toml = |line: &str| line.starts_with(['[', '#']) || line.contains(" = ");
    let Some(examples) =
        examples("pattern-data-sources.txt", |line| line.contains("[agent.data_sources"), is_toml)
    else {
        return;
    };
    let with_account = examples[0].replace("# Behavior", "agent_did = \"did:plc:agent\"");
    let loaded = load_all(examples.into_iter().chain([with_account]).collect(), "pattern.toml");
    assert_eq!(loaded.len(), 4);
    assert!(meaning(&loaded, "friends").1.contains("add agent_did"));
    let (native, _) = meaning(&loaded, "did:plc:agent");
    assert!(native["sources"]["bluesky"]["enabled"].is_null());
    assert_has(
        native,
        &[
            ("/sources/bluesky/target", "AgentName"),
            ("/sources/bluesky/keywords/1", "executive function"),
        ],
    );
    assert_has(
        &meaning(&loaded, "include_patterns").0,
        &[
            ("/sources/notes/recursive", "true"),
            ("/sources/notes/permission_rules/1/pattern", "notes/**/*.md"),
        ],
    );
    assert_has(
        &meaning(&loaded, "secrets").0,
        &[("/sources/files/permission_rules/1/permission", "human")],
    );
}
