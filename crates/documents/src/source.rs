//! What a source of documents supplies, and the say that a source may have in its blocks.

use std::{any::Any, sync::Arc, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::block::Permission;
use tidings_engine::{Error, SourceSpec};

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

pub struct OnDisk {
    pub path: String,
    pub is_excluded: bool,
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

    /// Whether a located path exists for agents, by the settings alone. It does not block.
    fn shows(&self, _path: &str) -> bool {
        true
    }

    /// What a file or a folder of this machine is to it, if it lies within.
    fn on_disk(&self, _real: &std::path::Path) -> Option<OnDisk> {
        None
    }

    /// Confines a path as an agent wrote it. Nothing need exist there yet.
    fn locate(&self, path: &str) -> Result<Located, DocumentError>;

    /// Every document, in no particular order.
    fn list(&self) -> Result<Vec<Listed>, DocumentError>;

    /// The text at a located path, or `None` if there is nothing.
    fn read(&self, path: &str) -> Result<Option<String>, DocumentError>;

    /// The bytes at a located path, if they are a PDF or an Office file.
    fn read_packed(&self, _path: &str) -> Result<Option<Vec<u8>>, DocumentError> {
        Ok(None)
    }

    /// Replaces, creates or deletes a document, whole or not at all, if it is still as expected.
    fn write(
        &self,
        path: &str,
        expected: Option<&str>,
        text: Option<&str>,
    ) -> Result<(), DocumentError>;

    /// Whether one of its roots has nothing at all in it.
    fn has_an_empty_root(&self) -> bool {
        false
    }

    /// Differs once the documents lie elsewhere, as on a disk that has been mounted in their place.
    fn whereabouts(&self) -> Vec<u64> {
        Vec::new()
    }

    /// Reports changes until the returned value is dropped. After a `None` it is asked to watch anew.
    fn watch(&self, changed: OnChange) -> Result<Box<dyn Any + Send>, DocumentError>;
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

impl From<DocumentError> for Error {
    fn from(error: DocumentError) -> Self {
        let text = error.to_string();
        match error {
            DocumentError::NotFound(_) => Self::NotFound(text),
            DocumentError::Denied(_) => Self::Forbidden(text),
            DocumentError::Unfit(_) => Self::Invalid(text),
            DocumentError::Changed => Self::Busy(text),
            DocumentError::Unavailable(_) => Self::Unavailable(text),
        }
    }
}

/// The documents that a source has, if any.
pub fn documents_of(source: &SourceSpec) -> Option<&Arc<dyn DocumentSource>> {
    source.adapter.extras.get()
}
