//! Documents that an agent and a person can both edit: files, and blocks of memory.

use std::{any::Any, fmt, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an agent may do to a document. Every level may read it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    #[default]
    ReadOnly,
    Partner,
    Human,
    Append,
    ReadWrite,
    Admin,
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What to do when both the disk and an agent's unsaved edit have changed a document.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    DiskWins,
    AgentWins,
    #[default]
    Merge,
    Conflict,
}

/// Why a document cannot be had, by what the caller does next.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DocumentError {
    /// It does not exist, or does not for agents.
    #[error("{0}")]
    NotFound(String),
    /// The path leads where it may not.
    #[error("{0}")]
    Denied(String),
    /// It is there, but is not text or is too large. It is left untouched.
    #[error("{0}")]
    Unfit(String),
    /// It changed between being read and being written. Read it again.
    #[error("it changed while it was being written")]
    Changed,
    /// The disk failed, or a folder is missing.
    #[error("{0}")]
    Unavailable(String),
}

/// A path that agents may see, in the one spelling under which its history is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Located {
    pub path: String,
    pub permission: Permission,
    /// What gives it that permission, for a refusal to name.
    pub rule: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub path: String,
    pub bytes: u64,
    /// Differs whenever the content may. `None` if it changed too recently for that to hold.
    pub stamp: Option<i64>,
}

#[derive(Debug, Clone)]
pub struct DocumentPolicy {
    pub keep_versions: u32,
    /// How long outside changes must have stopped before they enter the inbox.
    pub settle: Duration,
    pub resolution: Resolution,
    /// The machine that has the documents, if the config names it.
    pub host: Option<String>,
}

/// Is told the path of each change, or `None` if anything may have changed.
pub type OnChange = Box<dyn Fn(Option<String>) + Send + Sync>;

/// Where documents really are. It is canonical: history, permissions and merging are built on it.
/// Its methods may block.
pub trait DocumentSource: Send + Sync {
    fn policy(&self) -> &DocumentPolicy;

    /// Whether the documents can be reached from this machine.
    fn is_here(&self) -> bool;

    /// Whether a path starts with the name of one of its own roots.
    fn claims(&self, path: &str) -> bool;

    /// Confines a path as an agent wrote it. Nothing need exist there yet.
    fn locate(&self, path: &str) -> Result<Located, DocumentError>;

    /// Every document, in no particular order.
    fn list(&self) -> Result<Vec<Listed>, DocumentError>;

    /// The text at a located path, or `None` if there is nothing.
    fn read(&self, path: &str) -> Result<Option<String>, DocumentError>;

    /// Replaces, creates or deletes a document, whole or not at all, if it is still as expected.
    fn write(
        &self,
        path: &str,
        expected: Option<&str>,
        text: Option<&str>,
    ) -> Result<(), DocumentError>;

    /// Reports changes until the returned value is dropped.
    fn watch(&self, changed: OnChange) -> Result<Box<dyn Any + Send>, DocumentError>;
}

/// Context that travels with a record, such as its author's profile. The block is created the first
/// time its id is seen, belongs to the record's source, and expires with its last message.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachedBlock {
    /// Upstream's own name for it.
    pub id: String,
    /// What it starts with. A block that exists keeps its content.
    #[serde(default)]
    pub content: String,
    #[serde(default)]
    pub description: String,
    /// What agents may do to it. Default read_only.
    #[serde(default)]
    pub permission: Permission,
    #[serde(skip)]
    pub renewal: Renewal,
    /// One that the content has been checked against. Text if absent.
    #[serde(skip)]
    pub schema: Option<serde_json::Value>,
}

/// What becomes of an attached block's content when the block exists already.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Renewal {
    /// The block keeps what it has.
    #[default]
    Never,
    /// It replaces what the block has.
    Whole,
    /// It replaces the read-only section `profile`, unless it is empty. The section `notes` is the agents'.
    Profile,
}

/// A source's answer to an agent's edit of a block that it owns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Feedback {
    Applied,
    /// Hold it for a person's approval.
    Pending,
    Rejected(String),
}

/// Implemented by a source that wants a say in edits to its blocks.
#[async_trait]
pub trait BlockOwner: Send + Sync {
    /// Is asked after the block's permission has allowed the edit, and before it is written.
    /// `proposed` is `None` for a deletion.
    async fn review(&self, id: &str, author: &str, proposed: Option<&str>) -> Feedback;
}
