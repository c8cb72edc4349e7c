use std::{
    io::{BufRead, BufReader, Lines, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use super::{Api, BINARY, Home};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A program that `scripts/test` installs.
pub(crate) fn peer(path: &str) -> PathBuf {
    let path = Path::new(ROOT).join("target/peers").join(path);
    assert!(path.exists(), "{} is missing; scripts/test installs it", path.display());
    path
}

pub(crate) fn python() -> Command {
    Command::new(peer("python/bin/python"))
}

/// The official Python client. It checks each structured result against the tool's schema.
pub(crate) struct McpClient {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
    /// The protocol's `version`, and the `tools`.
    pub(crate) hello: Value,
}

impl McpClient {
    /// `mode` is `auto` for the newest protocol, or `legacy` for the `initialize` handshake.
    pub(crate) fn stdio(mode: &str, home: &Home) -> Self {
        Self::start(&[
            mode,
            "stdio",
            BINARY,
            "mcp",
            "--json",
            "--home",
            home.path("").to_str().unwrap(),
        ])
    }

    /// One that gets the text form alone.
    pub(crate) fn plain(home: &Home, flags: &[&str]) -> Self {
        Self::start(
            &[&["auto", "stdio", BINARY, "mcp", "--home", home.path("").to_str().unwrap()], flags]
                .concat(),
        )
    }

    pub(crate) fn http(mode: &str, api: &Api) -> Self {
        Self::start(&[mode, "http", &format!("{}/mcp?format=json", api.url), &api.token])
    }

    fn start(arguments: &[&str]) -> Self {
        let mut command = python();
        command
            .arg(format!("{ROOT}/tests/peers/mcp_client.py"))
            .args(arguments)
            .env("NO_PROXY", "127.0.0.1");
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut client = Self { process, replies, hello: Value::Null };
        client.hello = client.receive();
        client
    }

    pub(crate) fn send(&mut self, tool: &str, arguments: Value) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{}", json!([tool, arguments])).unwrap();
    }

    pub(crate) fn receive(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().expect("the client failed").unwrap()).unwrap()
    }

    /// The structured result of a call that must succeed.
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.send(tool, arguments);
        let mut result = self.receive();
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].take()
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        // Waiting closes its input first, at which it shuts the server down.
        self.process.wait().unwrap();
    }
}
