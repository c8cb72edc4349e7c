//! What a source has that runs commands for agents.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_core::Sink;

pub type Excluded = Arc<dyn Fn(&std::path::Path) -> bool + Send + Sync>;

/// Sessions and tasks live in the process that serves the tool, and end with it.
#[async_trait]
pub trait Shell: Send + Sync {
    /// Says that this process will stay, and where the records of tasks go. Until then there can
    /// be no tasks.
    fn open(&self, sink: Arc<dyn Sink>);

    /// Ends every session and task for good, and returns once their last records are committed.
    async fn close(&self);

    /// Has it refuse to touch some files and folders, each known by its real path.
    fn keep_from(&self, excluded: Excluded);

    /// What may be run, as a sentence for agents.
    fn allows(&self) -> String;

    /// Runs a command in the caller's session. Dropping the future ends the command.
    async fn execute(
        &self,
        caller: &str,
        command: &str,
        timeout: Duration,
    ) -> Result<Executed, ShellError>;

    /// Starts a command in a terminal of its own, with the directory and variables of the caller's
    /// session. Its records carry a block that has the task's id.
    async fn spawn(
        &self,
        caller: &str,
        command: &str,
        timeout: Option<Duration>,
    ) -> Result<Spawned, ShellError>;

    /// Ends a task. One that has ended already is returned as it is.
    async fn kill(&self, id: &str) -> Result<Spawned, ShellError>;

    fn task(&self, id: &str) -> Result<Spawned, ShellError>;

    /// Those of this process that run, and then those that ended lately, each newest first.
    fn tasks(&self) -> Vec<Spawned>;
}

/// Why a command was not run, by what the caller does next.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ShellError {
    /// Write it otherwise.
    #[error("{0}")]
    Invalid(String),
    /// Run something else, or ask the owner to allow it.
    #[error("{0}")]
    Denied(String),
    #[error("there is no task {0:?} in this process; op=status lists them")]
    NoSuchTask(String),
    /// Try again when something else has ended.
    #[error("{0}")]
    Busy(String),
    /// The program, its folder or a lasting process is missing.
    #[error("{0}")]
    Unavailable(String),
}

/// How far a command has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum CommandState {
    Running,
    /// Death by a signal is 128 and its number.
    Exited {
        exit_code: i32,
    },
    TimedOut,
    Killed,
    /// Tidings stopped, or loaded its config again.
    Stopped,
}

impl fmt::Display for CommandState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running => f.write_str("is running"),
            Self::Exited { exit_code } => write!(f, "exited with code {exit_code}"),
            Self::TimedOut => f.write_str("timed out and was ended"),
            Self::Killed => f.write_str("was killed"),
            Self::Stopped => f.write_str("was ended as Tidings stopped or reloaded"),
        }
    }
}

/// A command that has ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Executed {
    pub status: CommandState,
    /// Both streams as plain text.
    pub output: String,
    /// Whether some of the output was left out.
    pub truncated: bool,
    pub duration: Duration,
    /// Where the next command will start.
    pub cwd: String,
}

/// A command that was left to run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spawned {
    pub id: String,
    pub command: String,
    /// The caller that started it.
    pub owner: String,
    pub status: CommandState,
    /// How long it ran, or has run so far.
    pub duration: Duration,
    /// Its last lines.
    pub output: String,
}
