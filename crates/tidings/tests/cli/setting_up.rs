//! `connect`, `service` and `config`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{BINARY, Home, each, python};

/// A name that has to be quoted in a shell, a unit and XML alike.
const AWKWARD: &str = "my \"home\" & 100% $HOME";

/// What a Python expression makes of `text`.
fn parsed_by_python(expression: &str, text: &str) -> Value {
    let script = format!(
        "import json, plistlib, sys, tomllib; text = sys.argv[1]; print(json.dumps({expression}))"
    );
    serde_json::from_slice(&python().args(["-c", &script, text]).output().unwrap().stdout).unwrap()
}

#[test]
fn each_client_is_given_the_command_with_its_own_consumer() {
    let home = Home::empty();
    let folder = home.path(AWKWARD).to_str().unwrap().to_owned();
    let setup = |client| home.run(&["connect", client, "--home", &folder]).stdout;
    let server = |client| json!({"command": BINARY, "args": ["--home", folder, "mcp", "--consumer", client]});
    for client in ["claude-desktop", "cursor"] {
        assert_eq!(
            serde_json::from_str::<Value>(&setup(client)).unwrap()["mcpServers"]["tidings"],
            server(client)
        );
    }
    let mut codex = server("codex");
    codex["env_vars"] = json!(["TIDINGS_JOB", "TIDINGS_CONSUMER"]);
    assert_eq!(
        parsed_by_python("tomllib.loads(text)", &setup("codex"))["mcp_servers"]["tidings"],
        codex
    );
    let script =
        format!("claude() {{ shift 6; printf '%s\\n' \"$@\"; }}; {}", setup("claude-code"));
    let words =
        String::from_utf8(Command::new("sh").args(["-c", &script]).output().unwrap().stdout)
            .unwrap();
    assert_eq!(
        words.lines().collect::<Vec<_>>(),
        [BINARY, "--home", &folder, "mcp", "--consumer", "claude-code"]
    );

    let server = home.serve();
    assert!(home.run(&["connect", "http"]).stdout.contains(&format!("{}/mcp", server.api.url)));
}

#[test]
fn a_unit_keeps_the_path_and_the_home() {
    let home = Home::empty();
    let folder = home.path(AWKWARD).to_str().unwrap().to_owned();
    let install = |manager, path| {
        let mut command =
            home.command(&["service", "--install", "--for", manager, "--home", &folder]);
        assert!(
            command
                .env("HOME", home.path(""))
                .env_remove("XDG_CONFIG_HOME")
                .env("PATH", "/my tools:/bin")
                .output()
                .unwrap()
                .status
                .success()
        );
        home.read(path)
    };
    let plist = parsed_by_python(
        "plistlib.loads(text.encode())",
        &install("launchd", "Library/LaunchAgents/tidings.serve.plist"),
    );
    assert_eq!(plist["ProgramArguments"], json!([BINARY, "--home", folder, "serve"]));
    assert_eq!(plist["EnvironmentVariables"]["PATH"], "/my tools:/bin");
    let unit = install("systemd", ".config/systemd/user/tidings.service");
    assert!(
        unit.contains(r#"my \"home\" & 100%% $$HOME" "serve""#)
            && unit.contains(r#"Environment="PATH=/my tools:/bin""#),
        "{unit}"
    );
}

#[test]
fn a_secret_is_hidden_under_a_misspelt_key_and_in_an_address() {
    let home = Home::with(&json!({
        "sources": {"mail": {"type": "imap", "username": "${UNSET_HERE}", "pasword": "hunter2", "deny": {"subject": "sale"}}},
        "jobs": [
            {"id": "a", "webhook": "http://127.0.0.1:1/hunter2"},
            {"id": "b", "run": ["curl", "http://me:hunter2@127.0.0.1:1/", "http://127.0.0.1:1/?key=hunter2"]},
        ],
    }));
    let shown = home.json(&["config", "show"]);
    assert!(!shown.to_string().contains("hunter2"), "{shown}");
    assert_eq!(shown["sources"]["mail"]["deny"]["subject"], "sale");
    assert_eq!(shown["jobs"][1]["run"][0], "curl");
}

#[test]
fn the_config_is_shown_without_secrets_and_checked_without_a_store() {
    let home = Home::with(&json!({
        "store": "postgres://me:hunter2@127.0.0.1:1/inbox",
        "sources": {"mail": {"type": "imap", "host": "imap.example.net", "username": "me", "deny": {"subject": ["*: sale*"]}}},
        "jobs": [{"id": "j", "run": ["sh", "--key=${KEY:-hunter2}"], "env": {"A": "hunter2"}}],
    }));
    home.write("tidings.local.yaml", "sources: {mail: {password: hunter2}}");
    let (text, shown) = (home.run(&["config", "show"]).stdout, home.json(&["config", "show"]));
    assert!(!text.contains("hunter2") && text.contains("host: imap.example.net"), "{text}");
    assert_eq!(shown["sources"]["mail"]["password"], "[hidden]");
    assert_eq!(home.json(&["config", "check"])["ok"], true);

    let again = Home::empty();
    again.write("tidings.yaml", text.replace("store: \"[hidden]\"", "store: sqlite"));
    assert_eq!(again.json(&["config", "show"])["sources"], shown["sources"]);
    home.write("tidings.local.yaml", "sources: {mail: {pasword: hunter2}}");
    assert_eq!(home.run(&["config", "check"]).code, Some(2));
}

#[test]
fn no_unit_is_installed_for_a_config_that_needs_this_shells_variables() {
    let home =
        Home::with(&json!({"sources": {"ci": {"type": "webhook", "secret": "${HOOK_SECRET}"}}}));
    let ran = home
        .command(&["service", "--install"])
        .env("HOOK_SECRET", "x")
        .env("XDG_CONFIG_HOME", home.path(""))
        .env("HOME", home.path(""))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&ran.stderr);
    assert!(
        !ran.status.success()
            && said.contains("HOOK_SECRET")
            && said.contains("tidings.local.yaml"),
        "{said}"
    );
}

#[test]
fn a_source_is_added_to_a_config_in_braces() {
    for (file, text) in [
        ("tidings.yaml", "{}"),
        ("tidings.yaml", "# Mine: é\n{timezone: UTC, consumers: {a: {sources: new}}}"),
        ("tidings.yaml", r#"{"timezone": "UTC", "sources": {"old": {"type": "push"}}}"#),
        ("tidings.yaml", "sources: {old: {type: push}} # mine\r\ntimezone: UTC\r\n"),
        ("tidings.yaml", "sources:\n  {\n    old: {type: push},\n  }\n"),
        ("tidings.toml", "sources = {old = {type = 'push'}}\n"),
    ] {
        let home = Home::empty();
        home.write(file, text.replace("sources: new", "sources: '*'"));
        home.json(&["--config", file, "add", "push", "--name", "new"]);
        let names = each(&home.json(&["--config", file, "sources"])["sources"], "/name");
        assert!(names.contains(&"new".into()), "{}", home.read(file));
        assert_eq!(names.contains(&"old".into()), text.contains("old"));
    }
}
