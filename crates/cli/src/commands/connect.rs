//! `tidings connect`: what each kind of client has to be told.
//!
//! It names this program by its whole path, since a desktop app does not have the shell's PATH.

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;
use tidings_config::{Home, Purpose};
use tidings_engine::{CLIENT_SUFFIX, Engine, access::Can};
use tidings_ops::{op::Needs, table};

use crate::output::Output;

/// By these, a client that a job has started reads as that job.
const OF_A_JOB: [&str; 2] = ["TIDINGS_JOB", "TIDINGS_CONSUMER"];

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    Gemini,
    Opencode,
    Http,
}

impl Client {
    /// Each reads as a consumer of its own, so that none takes another's messages.
    fn consumer(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Http => "my-agent",
        }
    }

    pub(super) fn reads_as(consumer: &str) -> bool {
        Self::value_variants()
            .iter()
            .any(|client| client.consumer() == consumer.trim_end_matches(CLIENT_SUFFIX))
    }
}

pub(super) async fn run(home: &Home, engine: &Engine, client: Client, out: Output) -> Result<()> {
    let consumer = &*engine.operator("operator").add_client(client.consumer()).await?;
    let tidings = home.command_line()?;
    let in_shell = shlex::try_join(tidings.iter().map(String::as_str))?;
    let (command, args) = (
        json!(tidings[0]),
        json!([&tidings[1..], &["mcp", "--consumer", consumer].map(String::from)].concat()),
    );
    let servers =
        format!("{:#}", json!({"mcpServers": {"tidings": {"command": command, "args": args}}}));
    let (place, setup) = match client {
        Client::ClaudeCode => (
            "Run this:",
            format!("claude mcp add --scope user tidings -- {in_shell} mcp --consumer {consumer}"),
        ),
        Client::ClaudeDesktop => (
            "Merge this into claude_desktop_config.json (Settings, Developer, Edit Config), and restart the app:",
            servers,
        ),
        // JSON's strings and arrays are TOML's too.
        Client::Codex => (
            "Add this to ~/.codex/config.toml:",
            format!(
                "[mcp_servers.tidings]\ncommand = {command}\nargs = {args}\nenv_vars = {}",
                json!(OF_A_JOB)
            ),
        ),
        Client::Cursor => {
            ("Merge this into ~/.cursor/mcp.json, or a project's .cursor/mcp.json:", servers)
        }
        // With no person to ask, it leaves out every tool that is not allowed here.
        Client::Gemini => {
            let harmless =
                table::built_in_tools().filter(|tool| tool.needs == Needs::Can(Can::Read));
            let allowed = Vec::from_iter(harmless.map(|tool| format!("mcp_tidings_{}", tool.name)));
            let server = json!({"command": command, "args": args});
            (
                "Merge this into ~/.gemini/settings.json:",
                format!(
                    "{:#}",
                    json!({"mcpServers": {"tidings": server}, "tools": {"allowed": allowed}})
                ),
            )
        }
        Client::Opencode => {
            let command =
                Vec::from_iter([&command].into_iter().chain(args.as_array().into_iter().flatten()));
            (
                "Merge this into ~/.config/opencode/opencode.json:",
                format!("{:#}", json!({"mcp": {"tidings": {"type": "local", "command": command}}})),
            )
        }
        Client::Http => {
            let url = match home.served_at()? {
                Some(url) => url,
                None => format!(
                    "http://{}",
                    home.load(Purpose::Agent)?.listen.replace("0.0.0.0", "localhost")
                ),
            };
            let setup = format!(
                "TOKEN=$({in_shell} token create {consumer} --consumer {consumer})\n\
                 curl -X POST -H \"Authorization: Bearer $TOKEN\" {url}/api/tools/list_sources\n\
                 # An MCP client takes {url}/mcp, with the same header."
            );
            ("While `tidings serve` runs:", setup)
        }
    };
    // Only the set-up itself goes to standard output, so that it can be piped.
    if !out.json {
        eprintln!("{place}");
    }
    out.print(json!({"instructions": place, "setup": setup, "consumer": consumer}), &setup)
}
