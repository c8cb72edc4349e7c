use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{BINARY, Home, each, python};

#[test]
fn the_demo_shows_everything_and_leaves_nothing_behind() {
    let own = Home::empty();
    let mut command = own.command(&["demo", "--json"]);
    // A proxy that is not there: the demo must need none.
    let mut demo = command
        .env("HTTP_PROXY", "http://127.0.0.1:1")
        .env_remove("NO_PROXY")
        .env_remove("no_proxy")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(demo.stdout.take().unwrap()).lines().take(10);
    let steps: Vec<Value> =
        lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    let connect = steps
        .last()
        .and_then(|done| done["connect"].as_str()?.split_once(" -- "))
        .unwrap_or_default()
        .1;
    let read = Command::new("sh")
        .args(["-c", &format!("{} poll --json", connect.trim_end_matches(" mcp"))])
        .output();
    kill_process(Pid::from_child(&demo), Signal::INT).unwrap();
    assert!(demo.wait().unwrap().success());

    let told = each(&Value::from(&steps[1..9]), "/text");
    let expected = [
        "hosting invoice",
        "[harbour/api] Exports time out",
        "[Harbour ops] Support",
        "*@prizes.example",
        "of hidden text",
        "caused 1 run of",
        "waits for you",
        "until you approve it",
    ];
    told.iter()
        .zip(expected)
        .for_each(|(told, expected)| assert!(told.contains(expected), "{told}"));
    let read = String::from_utf8(read.unwrap().stdout).unwrap();
    assert!(read.contains("$44 a month") && read.contains("lost its index"), "{read}");
    for unseen in ["claim your prize", "archive@tidetable", "GitHub does not show"] {
        assert!(!read.contains(unseen), "{unseen}");
    }
    assert!(!Path::new(steps[0]["home"].as_str().unwrap()).exists());
    assert_eq!(
        std::fs::read_dir(own.path("")).unwrap().count(),
        0,
        "the demo touched the user's home"
    );
}

#[test]
fn closing_its_terminal_ends_the_demo() {
    let script = r#"
import os, pty, signal, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], [sys.argv[1], "demo", "--no-browser"])
signal.signal(signal.SIGALRM, lambda *_: os.kill(pid, signal.SIGKILL))
signal.alarm(90)
shown = b""
while b"Ctrl-C" not in shown:
    shown += os.read(terminal, 4096)
os.close(terminal)
os.waitpid(pid, 0)
"#;
    let scratch = Home::empty();
    let mut command = python();
    command.args(["-c", script, BINARY]).env("TMPDIR", scratch.path(""));
    assert!(command.status().unwrap().success());
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 0, "its home is still there");
}
