//! `tidings mcp`, a line at a time, for what the official client cannot do or needs too much room for.

use std::{
    io::{self, BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use super::Home;

/// Its process is killed when it is dropped.
pub(crate) struct Wire {
    pub(crate) process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Wire {
    pub(crate) fn to(home: &Home, arguments: &[&str]) -> Self {
        Self::start(&mut home.command(arguments)).unwrap()
    }

    pub(crate) fn start(command: &mut Command) -> io::Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Ok(Self { process, lines })
    }

    pub(crate) fn send(&mut self, message: &Value) {
        // If the process has ended, that shows in the answer.
        writeln!(self.process.stdin.as_ref().unwrap(), "{message}").ok();
    }

    /// Null once the process has ended.
    pub(crate) fn next(&mut self) -> Value {
        match self.lines.next() {
            Some(line) => serde_json::from_str(&line.unwrap()).unwrap(),
            None => Value::Null,
        }
    }

    /// The messages until the process ends.
    pub(crate) fn rest(&mut self) -> impl Iterator<Item = Value> {
        std::iter::repeat_with(|| self.next()).take_while(|message| !message.is_null())
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) {
        let id = fastrand::u32(..);
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    pub(crate) fn ask(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params);
        self.next()
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The parameters of the next message, which has to be this notification.
    pub(crate) fn hears(&mut self, method: &str) -> Value {
        let mut message = self.next();
        assert_eq!(message["method"], format!("notifications/{method}"), "{message}");
        message["params"].take()
    }

    /// As clients do before the protocol of 2026-07-28.
    pub(crate) fn shake_hands(&mut self) -> Value {
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let result = self.ask("initialize", hello)["result"].take();
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        result
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
