//! The shape of the command line. `commands` holds what each command does.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use tidings_server::access::Can;
use tidings_store::SeekTo;
use tracing::Level;

use crate::{
    commands::{Add, Client, Manager},
    input::Format,
};

/// The name of an agent that has not given one.
pub(crate) const DEFAULT_AGENT: &str = "agent";

/// An inbox for AI agents
#[derive(Parser)]
#[command(name = "tidings", version)]
pub(crate) struct Cli {
    /// The folder of the database, the config and the operator token [default: ~/.tidings]
    #[arg(
        long,
        global = true,
        env = "TIDINGS_HOME",
        value_name = "DIR",
        help_heading = "Global options"
    )]
    pub(crate) home: Option<PathBuf>,
    /// The config, YAML or TOML by its ending [default: tidings.yaml in the home]
    #[arg(
        long,
        global = true,
        env = "TIDINGS_CONFIG",
        value_name = "FILE",
        help_heading = "Global options"
    )]
    pub(crate) config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) json: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// See everything at work on samples, in a temporary home and with no network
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
        source: String,
        /// Only print the address of a login page, without opening it
        #[arg(long)]
        no_browser: bool,
    },
    /// Check the config, the store, every source and every job
    Doctor,
    /// Run schedules, streams and jobs, and serve HTTP
    Serve {
        /// In place of the config's `listen`
        #[arg(long, value_name = "HOST:PORT")]
        listen: Option<String>,
    },
    /// Open the running daemon's pages, by a link that signs in once
    Open {
        /// Only print the link
        #[arg(long)]
        no_browser: bool,
    },
    /// Serve MCP on standard input and output
    Mcp {
        #[command(flatten)]
        agent: Agent,
        /// As a channel of Claude Code, which is told when there is something to poll
        #[arg(long)]
        channel: bool,
    },
    /// Print the set-up that connects an agent's program to this inbox
    Connect {
        #[arg(ignore_case = true)]
        client: Client,
    },
    /// Print or install a unit that keeps the daemon running, for systemd or launchd
    Service {
        /// [default: this system's]
        #[arg(long = "for", ignore_case = true, value_name = "MANAGER")]
        manager: Option<Manager>,
        /// Write it where the manager looks, and say how to start it
        #[arg(long)]
        install: bool,
    },
    /// Show or check the config, without dialling out
    #[command(subcommand)]
    Config(Config),
    /// Bring over what another program has stored
    #[command(subcommand)]
    Import(Import),
    #[command(flatten)]
    Collect(Collect),
    #[command(flatten)]
    Browse(Browse),
    #[command(flatten)]
    Consume(Consume),
    /// Call a tool as an agent would
    Tool {
        name: String,
        /// Its arguments, as a JSON object
        #[arg(default_value = "{}", value_name = "JSON")]
        arguments: String,
        #[command(flatten)]
        agent: Agent,
    },
    /// Answer the edits that wait for a person
    #[command(subcommand)]
    Approvals(Approvals),
    /// Show or run jobs
    #[command(subcommand)]
    Jobs(Jobs),
    /// List or close the tasks that the inbox processor has found
    Tasks {
        #[command(subcommand)]
        command: Option<Tasks>,
        /// The agent whose tasks they are
        #[arg(id = "as", long = "as", global = true, value_name = "NAME", default_value = DEFAULT_AGENT)]
        owner: String,
    },
    /// Manage tokens for HTTP
    #[command(subcommand)]
    Token(Token),
    #[command(flatten)]
    Maintain(Maintain),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub(crate) fn runs_for_long(&self) -> bool {
        matches!(self, Self::Serve { .. } | Self::Mcp { .. })
    }

    /// The demo tells what happens in its own words.
    pub(crate) fn log_level(&self) -> Level {
        if matches!(self, Self::Demo { .. }) { Level::ERROR } else { Level::INFO }
    }
}

#[derive(Args)]
pub(crate) struct Agent {
    /// The agent's name: the author of its edits, and the owner of its blocks
    #[arg(id = "as", long = "as", value_name = "NAME", default_value = DEFAULT_AGENT)]
    pub(crate) name: String,
    /// The only consumer that it may read as
    #[arg(long, env = "TIDINGS_CONSUMER")]
    pub(crate) consumer: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum Config {
    /// Print all its layers as one, in the native form, with secrets hidden
    Show,
    /// Load it, and list its warnings
    Check,
    /// Print its JSON Schema, for an editor
    Schema,
}

#[derive(Subcommand)]
pub(crate) enum Import {
    /// Nerve's messages, cursors and gated jobs. Stop Nerve first; nothing of its own is changed
    Nerve {
        /// The folder of nerve.db and config.yaml, usually ~/.nerve
        dir: PathBuf,
        /// The folder that has config/cron [default: the config's `workspace`]
        #[arg(long, value_name = "DIR")]
        workspace: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
pub(crate) enum Collect {
    /// Run pull sources until they have no more
    Sync {
        /// A name, family or glob [default: all]
        source: Option<String>,
    },
    /// Store records from files or standard input
    Push {
        source: String,
        /// .eml, .mbox, .jsonl, .json or plain text [default: standard input]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        /// In place of what the file's ending says
        #[arg(long, ignore_case = true)]
        format: Option<Format>,
    },
    /// Say what a source's rules would do to a sample, storing nothing
    Explain {
        source: String,
        /// Any file that `push` takes, or - for standard input
        file: PathBuf,
        /// In place of what the file's ending says
        #[arg(long, ignore_case = true)]
        format: Option<Format>,
    },
    /// Stop a source collecting, until it is resumed
    Pause { source: String },
    /// Let a paused source go on from where it stopped
    Resume { source: String },
    /// Show the run log, newest first
    Runs {
        /// A name, family or glob [default: all]
        source: Option<String>,
        /// The most runs to show
        #[arg(long, default_value_t = 20, value_name = "N")]
        limit: usize,
    },
    /// Show or set where a source has got to upstream
    #[command(subcommand)]
    Cursor(Cursor),
}

#[derive(Subcommand)]
pub(crate) enum Cursor {
    /// Print the cursors
    Show {
        /// A name, family or glob [default: all]
        source: Option<String>,
    },
    /// Replace a cursor. An empty one makes the next run a first run
    Set { source: String, cursor: String },
}

#[derive(Subcommand)]
pub(crate) enum Browse {
    /// List the sources, with their counts and health
    Sources(Whose),
    /// Browse stored messages, newest first, marking nothing as read
    Read {
        /// A name, family or glob [default: all]
        source: Option<String>,
        /// Page forward from here, oldest first
        #[arg(long, value_name = "SEQ")]
        after_seq: Option<i64>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Search stored messages, newest first
    Search {
        /// Words, "phrases", prefixes* and OR
        #[arg(required = true)]
        query: Vec<String>,
        /// A name, family or glob [default: all]
        #[arg(long)]
        source: Option<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Show one message whole
    Show {
        seq: i64,
        /// Print the bytes that it was made from, which no agent sees
        #[arg(long)]
        raw: bool,
    },
    /// Print messages as they arrive, marking nothing as read
    Tail {
        /// A name, family or glob [default: all]
        source: Option<String>,
        /// Start after this message rather than from now
        #[arg(long, value_name = "SEQ")]
        after_seq: Option<i64>,
    },
}

#[derive(Args)]
pub(crate) struct Filter {
    /// The most messages to show [default: 20]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(crate) limit: Option<i64>,
    /// Page back from here
    #[arg(long, value_name = "SEQ")]
    pub(crate) before_seq: Option<i64>,
    /// A time, or an age: today, 6h, 2d
    #[arg(long, value_name = "WHEN")]
    pub(crate) since: Option<String>,
    /// Leave out contents and metadata
    #[arg(long)]
    pub(crate) summaries_only: bool,
    /// The budget of the reply [default: 8000]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(crate) max_tokens: Option<i64>,
}

#[derive(Args)]
pub(crate) struct Whose {
    /// The consumer [default: inbox]
    #[arg(long, env = "TIDINGS_CONSUMER")]
    pub(crate) consumer: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum Consume {
    /// Take unread messages
    Poll {
        /// A name, family or glob [default: the consumer's sources]
        source: Option<String>,
        #[command(flatten)]
        whose: Whose,
        /// The most messages to take [default: 50]
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        limit: Option<i64>,
        /// The budget of the reply [default: 8000]
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        max_tokens: Option<i64>,
        /// Wait this long if there is nothing yet
        #[arg(long, value_name = "SECONDS")]
        wait: Option<f64>,
        /// The messages return after this long unless acknowledged
        #[arg(long, value_name = "SECONDS")]
        lease: Option<f64>,
    },
    /// Acknowledge a leased poll
    Ack { receipt: String },
    /// Move a consumer, voiding its receipts
    Seek {
        /// A name, family or glob [default: the consumer's sources]
        source: Option<String>,
        #[command(flatten)]
        whose: Whose,
        /// Where the next poll begins
        #[arg(long, value_name = "start|end|SEQ")]
        to: SeekTo,
    },
    /// List the consumers, and who last read as each
    Consumers,
    /// List or retry messages that were never acknowledged
    #[command(subcommand)]
    DeadLetters(DeadLetters),
}

#[derive(Subcommand)]
pub(crate) enum DeadLetters {
    /// List them, oldest first
    List(Whose),
    /// Make them unread again
    Retry {
        /// Only this one
        seq: Option<i64>,
        #[command(flatten)]
        whose: Whose,
    },
}

#[derive(Subcommand)]
pub(crate) enum Approvals {
    /// Show them, each with its diff
    List,
    /// Apply one, merged with whatever has changed since
    Approve { id: i64 },
    /// Refuse one
    Deny {
        id: i64,
        /// What to tell its author
        #[arg(long)]
        reason: Option<String>,
    },
}

#[derive(Subcommand)]
pub(crate) enum Jobs {
    /// List the jobs, and what each is waiting for
    List,
    /// Show runs with their output, newest first
    Log {
        /// Only this job's
        job: Option<String>,
        /// The most runs to show
        #[arg(long, default_value_t = 10, value_name = "N")]
        limit: usize,
    },
    /// Run a job now, whatever its timers and limits
    Run {
        job: String,
        /// Show the batch that it would get, and run nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum Tasks {
    /// List the open ones (the default)
    List {
        /// Those closed lately too
        #[arg(long)]
        all: bool,
    },
    /// Mark some as done
    Close {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<u64>,
    },
}

#[derive(Subcommand)]
pub(crate) enum Token {
    /// Make a token and print it, this once
    Create {
        name: String,
        /// The only consumer that it may read as [default: any]
        #[arg(long)]
        consumer: Option<String>,
        /// The only sources that it sees: exact names or globs [default: all]
        #[arg(long, num_args = 1.., value_delimiter = ',', value_name = "GLOB")]
        sources: Option<Vec<String>>,
        /// Any of read, push, edit, control, shell and approve
        #[arg(long, value_delimiter = ',', default_value = "read", value_name = "LIST")]
        can: Vec<Can>,
    },
    /// List the tokens
    List,
    /// End a token at once
    Revoke { name: String },
}

#[derive(Subcommand)]
pub(crate) enum Maintain {
    /// Remove what has expired, now
    Cleanup,
    /// Copy the SQLite store to a new file, safely while it is in use
    Backup {
        /// [default: tidings-DATE.db in the current folder]
        file: Option<PathBuf>,
    },
    /// Copy the SQLite store into an empty PostgreSQL database
    Migrate {
        /// A postgres:// URL
        #[arg(long, value_name = "URL", env = "TIDINGS_MIGRATE_TO", hide_env_values = true)]
        to: String,
    },
}
