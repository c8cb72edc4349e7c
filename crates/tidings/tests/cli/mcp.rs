//! MCP as a client has it with no option set.

use serde_json::{Value, json};

use crate::support::{Home, McpClient};

/// The text of a reply, and whether it is an error.
fn said(client: &mut McpClient, tool: &str, arguments: Value) -> (String, bool) {
    client.send(tool, arguments);
    let reply = client.receive();
    assert!(reply["structuredContent"].is_null());
    let texts =
        reply["content"].as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap());
    (texts.collect(), reply["isError"] == true)
}

#[test]
fn a_reply_is_text_alone_and_stays_under_what_clients_cut() {
    let home = Home::empty();
    home.push(
        "local",
        (0..300).map(|number| {
            format!(
                "marker {number} {}",
                if number < 200 { "word ".repeat(90) } else { "a\n".repeat(200) }
            )
        }),
    );
    let (mut client, mut seen) = (McpClient::plain(&home, &[]), 0);
    assert!(!client.hello.to_string().contains("\"outputSchema\":{"));
    while seen < 300 {
        let (text, _) =
            said(&mut client, "poll_all_sources", json!({"max_tokens": 1_000_000, "limit": 1000}));
        assert!(
            text.len() < 40_000 && text.lines().count() < 2000 && text.contains("### seq "),
            "{text}"
        );
        seen += text.matches("### seq ").count();
    }
    assert_eq!(
        (seen, said(&mut client, "poll_all_sources", json!({})).0.as_str()),
        (300, "No messages.\n")
    );
}

#[test]
fn an_open_server_obeys_a_changed_config_and_edits_nothing_under_a_broken_one() {
    let config = |permission: &str, excluded: &str| json!({"sources": {"notes": {"type": "file", "paths": "notes", "default_permission": permission, "exclude_patterns": excluded}}});
    let home = Home::with(&config("read_write", "none"));
    std::fs::create_dir(home.path("notes")).unwrap();
    home.write("notes/secret.md", "walrus");
    let mut client = McpClient::plain(&home, &[]);
    let write = |client: &mut McpClient, path: &str| {
        said(client, "file_write", json!({"path": path, "content": "text"}));
        home.path(&format!("notes/{path}")).exists()
    };
    assert!(write(&mut client, "a.md"));

    home.write("tidings.yaml", "sources: {notes: {password: hunter2");
    let (text, is_error) = said(&mut client, "file_read", json!({"path": "a.md"}));
    assert!(
        !write(&mut client, "b.md")
            && !is_error
            && text.contains("cannot be used")
            && !text.contains("hunter2"),
        "{text}"
    );

    let mut mended = config("read_only", "secret.md");
    mended["sources"]["new"] = json!({"type": "push"});
    home.write("tidings.yaml", mended.to_string());
    home.push("new", ["fresh"]);
    assert!(
        !write(&mut client, "c.md")
            && said(&mut client, "file_read", json!({"path": "secret.md"})).1
    );
    assert!(said(&mut client, "poll_source", json!({"source": "new"})).0.contains("> fresh"));
}

#[test]
fn health_is_the_stored_health_whatever_variables_the_server_lacks() {
    let home = Home::with(
        &json!({"sources": {"a": {"type": "command", "run": ["false"], "env": {"KEY": "${KEY_OF_A}"}}}}),
    );
    for _ in 0..2 {
        home.command(&["sync"]).env("KEY_OF_A", "key").output().unwrap();
    }
    let mut client = McpClient::plain(&home, &[]);
    for tool in ["poll_all_sources", "list_sources", "sync_status"] {
        let (text, _) = said(&mut client, tool, json!({}));
        assert!(text.contains("failing") && !text.contains("switched off"), "{text}");
    }
}

#[test]
fn flags_hold_a_server_to_some_tools_and_sources() {
    let home = Home::with(&json!({"sources": {"a": {"type": "push"}, "b": {"type": "push"}}}));
    ["a", "b"].into_iter().for_each(|source| home.push(source, [format!("from {source}")]));
    let mut client = McpClient::plain(&home, &["--tools", "read_source", "--sources", "a"]);
    let (text, _) = said(&mut client, "read_source", json!({}));
    assert!(
        text.contains("from a")
            && !text.contains("from b")
            && !client.hello.to_string().contains("poll_source")
    );
    assert!(
        home.run(&["tool", "poll_all_sources", "--tools", "read_source"])
            .stderr
            .contains("there is no tool")
    );
}
