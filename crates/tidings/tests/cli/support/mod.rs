//! A home folder with the binary pointed at it.

mod browser;
mod disk;
mod mcp;
mod relay;
mod server;
mod wire;

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;
use tidings_testkit::{Dovecot, Postgres, TestMail};

pub(crate) use self::{
    browser::{Browser, ENTER, TAB},
    disk::SmallDisk,
    mcp::{McpClient, peer, python},
    relay::Relay,
    server::{Api, Server},
    wire::Wire,
};

/// Cargo builds one for the tests. The benchmarks take the one that `scripts/bench` has built.
pub(crate) const BINARY: &str = match option_env!("CARGO_BIN_EXE_tidings") {
    Some(built) => built,
    None => concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/release/tidings"),
};

pub(crate) struct Home(TempDir);

pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON: {}\n{}", self.stdout, self.stderr))
    }
}

impl Home {
    pub(crate) fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// JSON is YAML too.
    pub(crate) fn with(config: &Value) -> Self {
        let home = Self::empty();
        home.write("tidings.yaml", config.to_string());
        home
    }

    /// One on each store.
    pub(crate) fn on_both(config: &Value) -> [Self; 2] {
        let on_postgres = Self::with(config);
        on_postgres.write(
            "tidings.local.yaml",
            json!({"store": Postgres::shared().database()}).to_string(),
        );
        [Self::with(config), on_postgres]
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// A file's text, or nothing.
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        self.program(BINARY, arguments)
    }

    /// The binary, in place of a shell that has first run `setup`.
    pub(crate) fn command_after(&self, setup: &str, arguments: &[&str]) -> Command {
        let script = format!("{setup}; exec \"$@\"");
        self.program("sh", &[&["-c", &script, "sh", BINARY], arguments].concat())
    }

    fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env("TIDINGS_HOME", self.path(""))
            .env_remove("TIDINGS_CONFIG");
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        self.run_with_input(arguments, "")
    }

    pub(crate) fn run_with_input(&self, arguments: &[&str], input: &str) -> Ran {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        let ran = self.run(&[arguments, &["--json"]].concat());
        assert_eq!(ran.code, Some(0), "{arguments:?}: {}{}", ran.stdout, ran.stderr);
        ran.json()
    }

    /// Calls a tool as an agent, for its JSON.
    #[track_caller]
    pub(crate) fn tool(&self, name: &str, arguments: Value) -> Value {
        self.json(&["tool", name, &arguments.to_string()])
    }

    /// The same for its text.
    pub(crate) fn tool_text(&self, name: &str, arguments: Value) -> String {
        self.run(&["tool", name, &arguments.to_string()]).stdout
    }

    /// Pushes one record for each text, which is its id and its content.
    pub(crate) fn push(&self, source: &str, texts: impl IntoIterator<Item = impl ToString>) {
        let lines: String =
            texts.into_iter().map(|text| format!("{}\n", record(&text.to_string()))).collect();
        let ran = self.run_with_input(&["push", source, "--format", "jsonl"], &lines);
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    }

    pub(crate) fn push_mail(&self, source: &str, mail: &TestMail) -> Value {
        self.write("mail.eml", mail.bytes());
        self.json(&["push", source, "mail.eml"])
    }

    /// Every message in a source, oldest first.
    pub(crate) fn all(&self, source: &str) -> Vec<Value> {
        let mut all: Vec<Value> = Vec::new();
        loop {
            let before = all.last().map_or("0".into(), |last| last["seq"].to_string());
            let page = self.json(&[
                "read",
                source,
                "--limit",
                "1000",
                "--max-tokens",
                "1000000",
                "--before-seq",
                &before,
            ]);
            all.extend(page["messages"].as_array().unwrap().clone());
            if page["remaining"] == 0 {
                all.sort_by_key(|message| message["seq"].as_i64());
                return all;
            }
        }
    }
}

pub(crate) fn record(text: &str) -> Value {
    json!({"id": text, "content": text})
}

/// The text at a JSON pointer in each item of a list.
pub(crate) fn each(items: &Value, pointer: &str) -> Vec<String> {
    let items = items.as_array().unwrap_or_else(|| panic!("not a list: {items}"));
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    items
        .iter()
        .map(|item| text(item.pointer(pointer).unwrap_or_else(|| panic!("no {pointer} in {item}"))))
        .collect()
}

pub(crate) fn imap_source(dovecot: &Dovecot) -> Value {
    json!({
        "type": "imap", "host": Dovecot::HOST, "port": dovecot.port(), "ca_file": dovecot.ca_file(),
        "username": Dovecot::USERNAME, "password": Dovecot::PASSWORD,
    })
}
