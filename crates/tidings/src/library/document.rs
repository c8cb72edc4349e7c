//! What an agent does with files and blocks.

use jiff::Timestamp;
use tidings_documents::{
    blocks::{self, BlockReply, Op, Request},
    files::{self, Verdict},
    source::Resolution,
};
use tidings_engine::{
    approvals::{Edited, Status},
    inbox::{MAX_LIMIT, MAX_TOKENS},
};

use super::{
    agent::Agent,
    block::Block,
    error::{Error, ErrorKind, Public, Result},
};

/// A file or a block as it was loaded. Change its content, and [save](Agent::save) it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    /// All its text, without what a person would not see. A block that is not text is JSON.
    pub content: String,
    path: String,
    version: i64,
    is_block: bool,
}

impl Document {
    /// Its path, or for a block its label.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The version that was loaded, against which a save is merged.
    pub fn version(&self) -> i64 {
        self.version
    }
}

/// What became of an edit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub enum Outcome {
    /// It is written.
    Applied {
        /// The version that the document now has.
        version: i64,
    },
    /// It waits for a person. The answer will come as a message.
    Pending {
        /// What `tidings approvals` calls it.
        approval_id: i64,
    },
    /// A permission, a schema or the block's source has refused it.
    Rejected {
        /// Which, and why.
        reason: String,
    },
    /// The same lines have changed since it was loaded. Load it again, or [reconcile](Agent::reconcile).
    Conflict,
}

/// One step in a file's history.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Version {
    /// From 1.
    pub version: i64,
    /// An agent's name, or `outside`.
    pub author: String,
    /// When it was recorded.
    pub time: Timestamp,
    /// Whether it is a deletion.
    pub is_deletion: bool,
}

/// What reconciling made of one file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reconciliation {
    /// Nothing differed.
    NoChange,
    /// It is settled.
    Resolved(Resolution),
    /// Someone has to choose. Each side is a unified diff.
    NeedsResolution {
        /// What has changed outside.
        disk_changes: String,
        /// What the agent wanted to change.
        agent_changes: String,
    },
}

/// A file's path starts with its root's name, as in `notes/todo.md`.
impl Agent {
    /// The name of the source that has, or would have, a file.
    pub async fn source_of(&self, path: &str) -> Result<String> {
        files::source_of(&self.inbox, path).await.public()
    }

    /// Loads a file.
    pub async fn load(&self, path: &str) -> Result<Document> {
        let (version, content) = files::whole(&self.inbox, path).await.public()?;
        Ok(Document { content, path: path.into(), version, is_block: false })
    }

    /// Loads a block: the agent's own by its label, or a source's as `@SOURCE/LABEL`.
    pub async fn load_block(&self, label: &str) -> Result<Document> {
        let (path, version, content) = blocks::whole(&self.inbox, label).await.public()?;
        Ok(Document { content, path, version, is_block: true })
    }

    /// Creates a file. One that exists is left alone, and the edit is rejected.
    pub async fn create(&self, path: &str, content: &str) -> Result<Outcome> {
        let write =
            files::Write { path: path.into(), content: content.into(), ..Default::default() };
        outcome(files::write(&self.inbox, write).await)
    }

    /// Creates a block of the agent's own.
    pub async fn create_block(&self, block: &Block) -> Result<Outcome> {
        self.edit_block(block.request()).await
    }

    /// Routes an edit: past the permission and, for a source's block, that source's review, and into
    /// a merge with whatever has changed since it was loaded.
    pub async fn save(&self, document: &Document) -> Result<Outcome> {
        let Document { content, path, version, is_block } = document.clone();
        let base_version = Some(version);
        if is_block {
            let content = Some(blocks::value_of(&self.inbox, &path, &content).await.public()?);
            let request = Request {
                op: Op::Write,
                label: Some(path),
                content,
                base_version,
                ..Request::default()
            };
            return self.edit_block(request).await;
        }
        outcome(
            files::write(
                &self.inbox,
                files::Write { path, content, base_version, ..Default::default() },
            )
            .await,
        )
    }

    /// Deletes a file. A rollback restores it.
    pub async fn delete(&self, path: &str) -> Result<Outcome> {
        outcome(
            files::delete(&self.inbox, files::Delete { path: path.into(), ..Default::default() })
                .await,
        )
    }

    /// A file's newest 1,000 versions, newest first.
    pub async fn history(&self, path: &str) -> Result<Vec<Version>> {
        let look =
            files::Look { path: path.into(), limit: Some(MAX_LIMIT as i64), ..Default::default() };
        let rows = files::history(&self.inbox, look).await.public()?.versions.into_iter();
        Ok(rows
            .map(|row| Version {
                version: row.version,
                author: row.author,
                time: row.time,
                is_deletion: row.deleted,
            })
            .collect())
    }

    /// A unified diff between two versions of a file: by default the newest, and the one before `to`.
    pub async fn diff(&self, path: &str, from: Option<i64>, to: Option<i64>) -> Result<String> {
        let compare = files::Compare {
            source: None,
            path: path.into(),
            from,
            to,
            max_tokens: Some(MAX_TOKENS as i64),
        };
        let diff = files::diff(&self.inbox, compare).await.public()?;
        Ok(diff.diff + if diff.truncated { "[cut here]\n" } else { "" })
    }

    /// Restores an earlier version of a file, as a new one.
    pub async fn roll_back(&self, path: &str, version: i64) -> Result<Outcome> {
        outcome(
            files::rollback(
                &self.inbox,
                files::Rollback { path: path.into(), version, ..Default::default() },
            )
            .await,
        )
    }

    /// Takes in a file's changes from outside, and settles the agent's conflict with them: in the
    /// given way, or else in its source's.
    pub async fn reconcile(
        &self,
        path: &str,
        resolution: Option<Resolution>,
    ) -> Result<Reconciliation> {
        let reconcile = files::Reconcile { source: None, path: Some(path.into()), resolution };
        let result = files::reconcile(&self.inbox, reconcile).await.public()?.results.pop();
        Ok(result.map_or(Reconciliation::NoChange, |result| match result.status {
            Verdict::NoChange => Reconciliation::NoChange,
            Verdict::Resolved => Reconciliation::Resolved(result.resolution.unwrap_or_default()),
            Verdict::NeedsResolution => Reconciliation::NeedsResolution {
                disk_changes: result.disk_changes.unwrap_or_default(),
                agent_changes: result.agent_changes.unwrap_or_default(),
            },
        }))
    }

    async fn edit_block(&self, request: Request) -> Result<Outcome> {
        match blocks::run(&self.inbox, request).await.public()? {
            BlockReply::Edited(edited) => outcome(Ok(edited)),
            _ => Err(Error::new(ErrorKind::Failed, "an edit of a block gave no outcome")),
        }
    }
}

fn outcome(edited: tidings_engine::Result<Edited>) -> Result<Outcome> {
    let Edited { status, version, approval_id, reason } = edited.public()?;
    Ok(match status {
        Status::Applied => Outcome::Applied { version: version.unwrap_or(0) },
        Status::Pending => Outcome::Pending { approval_id: approval_id.unwrap_or(0) },
        Status::Rejected => Outcome::Rejected { reason: reason.unwrap_or_default() },
        Status::Conflict => Outcome::Conflict,
    })
}
