//! The README's way to real use, as it is written.

use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use tidings_testkit::{Dovecot, TestMail};

use crate::support::{BINARY, Home};

#[test]
fn its_commands_take_mail_from_dovecot_to_an_agent_and_a_digest() {
    let readme = include_str!("../../../../README.md");
    let commands = readme
        .split_once("## Your own mail")
        .unwrap()
        .1
        .split("```")
        .nth(1)
        .unwrap()
        .strip_prefix("sh")
        .unwrap();
    let (user, dovecot) = (Home::empty(), Dovecot::start());
    dovecot.deliver("INBOX", [TestMail::new("Lunch").bytes()]);

    // Dovecot is not where a mail server would be, and the agent only says what it was given.
    let (port, ca_file) = (dovecot.port(), dovecot.ca_file());
    let tidings = format!(
        r#"[ "$1" != add ] || set -- "$@" --port {port} --ca-file {ca_file:?}; exec {BINARY:?} "$@""#
    );
    let claude = r#"case "$1" in
        mcp) echo "$@" | sed 's/.* -- //; s/ mcp / tool poll_all_sources /' > ~/server ;;
        *) if [ -n "$TIDINGS_JOB" ]; then echo digest of; cat; else echo asked; sh ~/server; fi ;;
    esac"#;
    for (name, script) in [("tidings", &*tidings), ("claude", claude)] {
        user.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(user.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    let mut shell = Command::new("sh");
    shell
        .args(["-ec", commands])
        .env_clear()
        .env("HOME", user.path(""))
        .env("PATH", format!("{}:/usr/bin:/bin", user.path("").display()));
    let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let answers = [Dovecot::HOST, Dovecot::USERNAME, Dovecot::PASSWORD].join("\n");
    shell.stdin.take().unwrap().write_all(answers.as_bytes()).unwrap();
    let output = shell.wait_with_output().unwrap();

    let said = String::from_utf8(output.stdout).unwrap();
    let (answer, digest) =
        said.split_once("asked").and_then(|(_, rest)| rest.split_once("digest of")).expect(&said);
    assert!(
        output.status.success() && answer.contains("about Lunch") && digest.contains("about Lunch"),
        "{said}"
    );
}
