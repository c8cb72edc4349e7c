//! The commands that are not made from the table of operations.

mod add;
mod agent;
mod connect;
#[cfg(feature = "pages")]
mod demo;
mod import;
mod init;
mod login;
mod migrate;
#[cfg(feature = "pages")]
mod open;
mod push;
mod serve;
mod service;
mod tail;

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use tidings_ops::door::Door;

use self::{add::Add, agent::Agent, connect::Client, import::Import, service::Manager};
use crate::{
    door::CommandLine,
    input::{Format, Input},
    output::Output,
};

#[derive(Subcommand)]
pub(crate) enum Own {
    /// See everything at work on samples, in a temporary home and with no network
    #[cfg(feature = "pages")]
    Demo {
        /// Only print the link to the pages, without opening it
        #[arg(long)]
        no_browser: bool,
    },
    /// Create the home and a starter config
    Init {
        /// Switch on the inbox processor, which needs ANTHROPIC_API_KEY
        #[arg(long)]
        inbox_processor: bool,
    },
    /// Add a source to the config, after testing it
    Add(Add),
    /// Log a source in to its service, then sync it
    Login {
        /// The source's name
        source: String,
        /// Only print the address of a login page, without opening it
        #[arg(long)]
        no_browser: bool,
    },
    /// Run schedules, streams and jobs, and serve HTTP
    Serve {
        /// In place of the config's `listen`
        #[arg(long, value_name = "HOST:PORT")]
        listen: Option<String>,
    },
    /// Open the running daemon's pages, by a link that signs in once
    #[cfg(feature = "pages")]
    Open {
        /// Only print the link
        #[arg(long)]
        no_browser: bool,
    },
    /// Serve MCP on standard input and output; with --json, replies have the structured form too
    Mcp {
        #[command(flatten)]
        agent: Agent,
        /// As a channel of Claude Code, which is told when there is something to poll
        #[arg(long)]
        channel: bool,
    },
    /// Print the set-up that connects an agent's program to this inbox
    Connect {
        /// The agent's program
        #[arg(ignore_case = true)]
        client: Client,
    },
    /// Print or install a unit that keeps the daemon running, for systemd or launchd
    Service {
        /// What keeps services running [default: this system's]
        #[arg(long = "for", ignore_case = true, value_name = "MANAGER")]
        manager: Option<Manager>,
        /// Write it where the manager looks, and say how to start it
        #[arg(long)]
        install: bool,
    },
    /// Bring over what another program has stored
    #[command(subcommand)]
    Import(Import),
    /// Copy the SQLite store into an empty PostgreSQL database
    Migrate {
        /// A postgres:// URL
        #[arg(long, value_name = "URL", env = "TIDINGS_MIGRATE_TO", hide_env_values = true)]
        to: String,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Call a tool as an agent would, or list the tools
    Tool {
        /// The tool's name [default: list them]
        name: Option<String>,
        /// Its arguments, as a JSON object
        #[arg(default_value = "{}", value_name = "JSON")]
        arguments: String,
        #[command(flatten)]
        agent: Agent,
    },
    /// Print messages as they arrive, marking nothing as read
    Tail {
        /// A name, family or glob [default: all]
        source: Option<String>,
        /// Start after this message rather than from now
        #[arg(long, value_name = "SEQ")]
        after_seq: Option<i64>,
    },
    /// Store records from files or standard input
    Push {
        /// The source's name
        source: String,
        /// .eml, .mbox, .jsonl, .json or plain text
        #[arg(value_name = "FILE", default_value = "-")]
        files: Vec<PathBuf>,
        /// In place of what the file's ending says
        #[arg(long, ignore_case = true)]
        format: Option<Format>,
    },
    /// Say what a source's rules would do to a sample, storing nothing
    Explain {
        /// The source's name
        source: String,
        /// Any file that `push` takes, or - for standard input
        file: PathBuf,
        /// In place of what the file's ending says
        #[arg(long, ignore_case = true)]
        format: Option<Format>,
    },
}

impl Own {
    pub(crate) async fn run(
        self,
        grammar: fn() -> clap::Command,
        door: CommandLine,
        out: Output,
    ) -> Result<()> {
        let home = &door.home.clone();
        match self {
            #[cfg(feature = "pages")]
            Self::Demo { no_browser } => demo::run(no_browser, out).await,
            Self::Init { inbox_processor } => init::run(home, inbox_processor, out),
            Self::Add(add) => add.run(door, out).await,
            Self::Login { source, no_browser } => {
                login::run(door.inbox().await?, &source, no_browser, out).await
            }
            Self::Serve { listen } => serve::run(home, listen, out).await,
            #[cfg(feature = "pages")]
            Self::Open { no_browser } => {
                open::run(home, &door.without_secrets().engine().await?, no_browser, out).await
            }
            Self::Mcp { agent, channel } => agent.serve_mcp(home, channel, out).await,
            Self::Connect { client } => {
                connect::run(home, &door.without_secrets().engine().await?, client, out).await
            }
            Self::Service { manager, install } => service::run(home, manager, install, out),
            Self::Import(import) => import::run(import, home, out).await,
            Self::Migrate { to } => migrate::run(home, &to, out).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut grammar(), "tidings", &mut script);
                let script = String::from_utf8_lossy(&script);
                out.print(json!({"script": script}), &script)
            }
            Self::Tool { name: None, agent, .. } => agent.list_tools(&door.engine().await?, out),
            Self::Tool { name: Some(name), arguments, agent } => {
                agent.call(&door.engine().await?, &name, &arguments, out).await
            }
            Self::Tail { source, after_seq } => {
                tail::run(&door.inbox().await?, source.as_deref(), after_seq, out).await
            }
            Self::Push { source, files, format } => {
                let inputs = files.into_iter().map(|path| Input::new(path, format)).collect();
                push::run(&door.inbox().await?, &source, inputs, out).await
            }
            Self::Explain { source, file, format } => {
                push::explain(&door.inbox().await?, &source, &Input::new(file, format), out).await
            }
        }
    }
}
