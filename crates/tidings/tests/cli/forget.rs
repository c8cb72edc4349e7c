//! Erasing, and files that are out of view.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{Home, each};

/// The store's files that hold a word.
fn holding(home: &Home, word: &str) -> String {
    let grep =
        Command::new("grep").args(["-rli", "--include=*.db*", word]).arg(home.path("")).output();
    String::from_utf8(grep.unwrap().stdout).unwrap()
}

fn tool(home: &Home, name: &str, arguments: Value) -> String {
    home.run(&["tool", name, &arguments.to_string()]).stdout
}

fn with_notes(more: Value) -> Value {
    let mut notes = json!({"type": "file", "paths": "notes", "default_permission": "admin", "exclude_patterns": ["private/"]});
    notes.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"sources": {"notes": notes, "shell": {"type": "process", "permission": "read_write", "cwd": "notes"}}})
}

fn write_notes(home: &Home, files: &[&str]) {
    fs::create_dir_all(home.path("notes/private")).unwrap();
    home.json(&["sync", "notes"]);
    for file in files {
        fs::create_dir_all(home.path(&format!("notes/{file}")).parent().unwrap()).unwrap();
        home.write(&format!("notes/{file}"), "the walrus plan\n");
    }
    home.json(&["sync", "notes"]);
}

#[test]
fn what_is_forgotten_is_shown_first_and_then_is_gone_with_its_bytes_for_good() {
    for home in Home::on_both(&json!({"sources": {"mail": {"type": "push"}}})) {
        let _daemon = home.serve();
        let push = |from: &str, word: &str| {
            home.write(
                "mail.eml",
                format!("From: {from}\nSubject: On {word}\n\n{}", format!("{word} ").repeat(3000)),
            );
            home.json(&["push", "mail", "mail.eml"])
        };
        for (from, word) in [
            ("Ann <ann@example.net>", "xylophone"),
            ("joann@example.net", "kept"),
            ("ANN@example.net", "quagga"),
            ("bob@example.net", "zebu"),
        ] {
            push(from, word);
        }
        assert_eq!(each(&home.json(&["search", "xylophone"])["messages"], "/seq"), ["1"]);

        let refused = home.run_with_input(&["forget", "--from", "ann@example.net"], "n\n");
        assert!(
            refused.code != Some(0)
                && refused.stderr.contains("On quagga")
                && !refused.stderr.contains("On kept"),
            "{}",
            refused.stderr
        );
        assert!(home.run(&["forget", "4", "99", "--yes"]).stderr.contains("no message 99"));
        assert_eq!(home.all("mail").len(), 4);
        assert!(
            home.run_with_input(&["forget", "--from", "ann@example.net"], "y\n")
                .stdout
                .starts_with("Erased 2 messages.")
        );
        home.json(&["forget", "4", "--yes"]);

        assert_eq!(["xylophone", "quagga", "zebu"].map(|word| holding(&home, word)), ["", "", ""]);
        push("bob@example.net", "zebu");
        let polled = home.json(&["poll"]);
        assert_eq!(
            (each(&polled["messages"], "/seq"), &polled["remaining"], &polled["notices"]),
            (vec!["2".into()], &json!(0), &json!([]))
        );
    }
}

#[test]
fn a_forgotten_history_does_not_come_back_and_a_file_in_view_keeps_its_present_text() {
    for home in Home::on_both(&with_notes(json!({}))) {
        write_notes(&home, &["diary.md", "gone.md"]);
        home.write("notes/diary.md", "nothing here\n");
        fs::remove_file(home.path("notes/gone.md")).unwrap();
        home.json(&["sync", "notes"]);
        assert_eq!(
            each(&home.json(&["forget", "--path", "notes", "--yes"])["documents"], "/versions"),
            ["2", "2"]
        );
        home.json(&["sync", "notes"]);
        assert_eq!((holding(&home, "walrus"), home.all("notes").len()), (String::new(), 0));

        home.write("notes/diary.md", "nothing here\nmore\n");
        home.json(&["sync", "notes"]);
        assert!(each(&json!(home.all("notes")), "/content")[0].ends_with(" nothing here\n+more\n"));
    }
}

#[test]
fn a_file_that_is_moved_away_excluded_or_denied_has_no_text_history_or_message_for_an_agent() {
    for home in Home::on_both(&with_notes(json!({}))) {
        let files = ["moved.md", "excluded.md", "denied.md"];
        write_notes(&home, &files);
        assert_eq!(home.json(&["search", "walrus"])["messages"].as_array().unwrap().len(), 3);
        fs::rename(home.path("notes/moved.md"), home.path("notes/private/moved.md")).unwrap();
        let hiding = json!({"exclude_patterns": ["private/", "excluded.md"], "deny": {"path": "*/denied.md"}});
        home.write("tidings.yaml", with_notes(hiding).to_string());
        home.json(&["sync", "notes"]);

        let mut seen = String::new();
        for path in files {
            seen += &tool(&home, "file_rollback", json!({"path": path, "version": 1}));
            seen += &tool(&home, "file_read", json!({"path": path, "version": 1}));
            seen += &tool(&home, "file_diff", json!({"path": path, "from": 0, "to": 1}));
            assert!(
                tool(&home, "file_history", json!({"path": path})).contains("there is no file")
            );
        }
        let listed = tool(&home, "poll_all_sources", json!({}))
            + &tool(&home, "file_list", json!({}))
            + &tool(&home, "file_search", json!({"query": "plan"}));
        assert!(
            listed.contains("notes/moved.md was deleted")
                && !listed.contains("excluded.md")
                && !listed.contains("denied.md"),
            "{listed}"
        );
        assert!(!(seen + &listed).contains("walrus"));
        assert_eq!(tool(&home, "search_messages", json!({"query": "walrus"})), "No messages.\n");

        tool(&home, "file_write", json!({"path": "moved.md", "content": "another"}));
        let again = tool(&home, "file_read", json!({"path": "moved.md", "version": 1}))
            + &tool(&home, "file_diff", json!({"path": "moved.md", "to": 2}))
            + &tool(&home, "read_source", json!({}));
        assert!(!again.contains("walrus"), "{again}");

        home.write("tidings.yaml", with_notes(json!({})).to_string());
        home.json(&["documents", "rollback", "notes", "notes/moved.md", "1"]);
        assert_eq!(
            (
                home.json(&["search", "walrus"])["messages"].as_array().unwrap().len(),
                &*home.read("notes/moved.md")
            ),
            (2, "the walrus plan\n")
        );
    }
}

#[test]
fn names_match_in_any_unicode_form_and_what_keeps_an_agent_out_in_any_letter_case() {
    let rules = json!([{"pattern": "Verträge/**", "permission": "read_only"}, {"pattern": "*.md", "permission": "read_write"}]);
    let home = Home::with(&with_notes(
        json!({"exclude_patterns": ["Privé/"], "permission_rules": rules, "default_permission": "read_only"}),
    ));
    write_notes(
        &home,
        &[
            "Prive\u{301}/a.md",
            "PRIVÉ/b.md",
            "vertra\u{308}ge/c.md",
            "re\u{301}sume\u{301}\u{a0}1.md",
            "LOUD.MD",
        ],
    );
    let listed = home.json(&["tool", "file_list"]);
    assert_eq!(
        each(&listed["files"], "/permission"),
        ["read_only", "read_write", "read_only"],
        "{listed}"
    );
    assert!(tool(&home, "file_read", json!({"path": "résumé 1.md"})).contains("walrus"));
    home.write("notes/menu.md", "cafe\u{301}");
    assert!(tool(&home, "file_search", json!({"query": "café"})).contains("menu.md"));
}

#[test]
fn the_shell_refuses_what_a_file_source_excludes() {
    let home = Home::with(&with_notes(
        json!({"deny": {"path": "*/denied.md"}, "include_patterns": "*.md"}),
    ));
    write_notes(&home, &["private/a.md", ".env", "sub/denied.md", "open.txt"]);
    std::os::unix::fs::symlink("private/a.md", home.path("notes/link.md")).unwrap();
    for command in [
        "cat private/a.md",
        "cat .env",
        "cat link.md",
        "cat sub/denied.md",
        "cp -r sub copy",
        "mv private public",
        "ls private",
    ] {
        assert!(
            tool(&home, "shell", json!({"command": command})).contains("a file source excludes"),
            "{command}"
        );
    }
    assert!(tool(&home, "shell", json!({"command": "grep '.*rus' open.txt"})).contains("walrus"));
}

#[test]
fn forgetting_a_sender_takes_their_drops_and_nobody_elses_and_a_waiting_edit_stops_it() {
    let mut config = with_notes(json!({"default_permission": "human"}));
    config["sources"]["mail"] = json!({"type": "push", "deny": {"subject": "news*"}});
    let home = Home::with(&config);
    for (from, subject) in
        [("ann", "news ".repeat(150)), ("bob", "news of ann@example.net today".into())]
    {
        home.write("mail.eml", format!("From: {from}@example.net\nSubject: {subject}\n\nText"));
        home.json(&["push", "mail", "mail.eml"]);
    }
    assert_eq!(home.json(&["forget", "--from", "ann@example.net", "--yes"])["drops"], 1);
    assert_eq!(each(&home.json(&["dropped"])["dropped"], "/id"), ["2"]);

    write_notes(&home, &["a.md"]);
    tool(&home, "file_edit", json!({"path": "a.md", "old": "plan", "new": "plot"}));
    assert!(
        home.run(&["forget", "--path", "notes/a.md", "--yes"])
            .stderr
            .contains("waits for approval")
    );
}
