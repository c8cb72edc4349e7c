//! Documents as the operator has them. The rules are for agents, so none binds here; but every edit
//! is still a version that can be undone.

use tidings_core::block::Permission;
use tidings_engine::{
    Error, Result,
    approvals::{Edited, Status},
    inbox::Operator,
    storage::archive::{Awaits, BLOCKS, Draft, Version},
};

use crate::{
    blocking, blocks,
    document::{Opened, archive},
    edit::{self, Editor, Proposal, Step, with_proposal},
    files,
    reply::{Diff, History},
    text,
};

/// In tokens: more than a person reads on one page.
const DIFF_ROOM: usize = 100_000;

/// One file or block.
pub struct Owned {
    editor: Editor,
    /// What agents may do with it, and what says so.
    pub access: (Permission, String),
}

/// Which side of a conflict stands. The other goes into the history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Current,
    Agent,
}

impl Owned {
    /// `source` is `@blocks` for a block.
    pub async fn find(inbox: &Operator, source: &str, path: &str) -> Result<Self> {
        let editor = if source == BLOCKS {
            let owner = path.split_once('/').map_or(path, |(owner, _)| owner);
            blocks::editor_for(inbox, owner, path).await?
        } else {
            files::editor(inbox, Some(source), path).await?
        };
        Ok(Self {
            access: (editor.permission, editor.rule.clone()),
            editor: Editor {
                author: inbox.caller().to_owned(),
                permission: Permission::Admin,
                ..editor
            },
        })
    }

    /// `None` if it did not exist then.
    pub async fn text_at(&self, version: i64) -> Result<Option<String>> {
        self.editor.document.text_at(version).await
    }

    pub async fn history(&self, before: Option<i64>) -> Result<History> {
        self.editor.document.history(before, None).await
    }

    /// What a version changed.
    pub async fn change(&self, version: i64) -> Result<Diff> {
        self.editor.document.diff(None, Some(version), DIFF_ROOM).await
    }

    pub async fn roll_back(&self, version: i64) -> Result<Edited> {
        let Self { editor, .. } = self;
        let note = format!("rollback to {version}");
        editor
            .document
            .open(async |opened| editor.roll_back(opened, version, note, Step::Submit).await)
            .await
    }
}

/// The newest versions of all documents, each with its source and path.
pub async fn recent_edits(
    inbox: &Operator,
    limit: usize,
) -> Result<Vec<(String, String, Version)>> {
    Ok(archive(inbox)?.recent_edits(limit).await?)
}

/// The label and the length of the blocks whose labels hold `part`, agents' own first.
pub async fn block_labels(
    inbox: &Operator,
    part: &str,
    offset: usize,
    limit: usize,
) -> Result<Vec<(String, u64)>> {
    Ok(archive(inbox)?.block_labels(part.to_owned(), offset, limit).await?)
}

/// Those that agents have left open, oldest first.
pub async fn conflicts(inbox: &Operator) -> Result<Vec<Draft>> {
    Ok(archive(inbox)?.drafts(&[Awaits::Reconciling], None).await?)
}

pub async fn count_conflicts(inbox: &Operator) -> Result<u64> {
    Ok(archive(inbox)?.count_conflicts().await?)
}

/// What taking the agent's side of a conflict would do. It undoes every change since the agent's
/// base, so the agent's own diff would not show it.
pub struct Stakes {
    /// The version that the document has now.
    pub version: i64,
    pub diff: String,
}

pub async fn stakes(inbox: &Operator, id: i64) -> Result<Stakes> {
    let (held, proposal) = conflict(inbox, id).await?;
    let (version, now) = editor_of(inbox, &held).await?.document.current().await?;
    let diff = blocking(move || text::diff(&held.path, now.as_deref(), proposal.text.as_deref()));
    Ok(Stakes { version, diff: diff.await? })
}

/// Ends a conflict that an agent has left open. `seen` is the version in its [`Stakes`].
pub async fn settle(inbox: &Operator, id: i64, side: Side, seen: i64) -> Result<Edited> {
    let (held, _) = conflict(inbox, id).await?;
    let editor = editor_of(inbox, &held).await?;
    let settle = async |opened: &mut Opened<'_>| {
        // Read again under the lock, since its author may be settling it too.
        let (_, proposal) = conflict(inbox, id).await?;
        let edited = match side {
            Side::Agent if opened.version != seen => {
                let reason = format!("{} has changed since you looked; choose again", held.path);
                return Ok(edit::edited(Status::Conflict, opened, reason));
            }
            Side::Agent => {
                let winner = Proposal { base: opened.version, ..proposal };
                editor.submit(opened, winner, Step::ApprovedBy(inbox.caller())).await?
            }
            Side::Current => {
                opened.record_loser(proposal.text, &editor.author).await?;
                edit::edited(Status::Applied, opened, None)
            }
        };
        archive(inbox)?.drop_draft(id).await?;
        Ok(edited)
    };
    editor.document.open(settle).await
}

async fn editor_of(inbox: &Operator, held: &Draft) -> Result<Editor> {
    let Owned { editor, .. } = Owned::find(inbox, &held.source, &held.path).await?;
    // No rule binds here, so a new link must not lead the agent's text into another file.
    if editor.document.key.path != held.path {
        return Err(Error::Forbidden(format!("{} has become a link to another file", held.path)));
    }
    Ok(Editor { author: held.author.clone(), ..editor })
}

async fn conflict(inbox: &Operator, id: i64) -> Result<(Draft, Proposal)> {
    let held = archive(inbox)?.draft(id).await?;
    held.filter(|(edit, _)| edit.hold == Awaits::Reconciling)
        .map(with_proposal)
        .ok_or_else(|| Error::NotFound(format!("conflict {id} has already been settled")))
}
