//! Documents as the operator has them. The rules are for agents, so none binds here; but every edit
//! is still a version that can be undone.

use serde_json::json;
use tidings_core::{Record, block::Permission};
use tidings_engine::{
    Error, Result,
    approvals::{Approval, EDIT_OUTCOME, Edited, Status},
    inbox::Operator,
    storage::archive::{Awaits, BLOCKS, DocumentKey, Draft, Version},
};

use crate::{
    approvals, blocking, blocks,
    document::{Opened, archive},
    edit::{self, Editor, Proposal, Step, with_proposal},
    files,
    merge::Clash,
    reply::{Diff, History},
    text,
};

/// In tokens: more than a person reads on one page.
const DIFF_ROOM: usize = 100_000;

/// One file or block.
pub struct Owned {
    inbox: Operator,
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
    /// The edit is thrown away, as when its document is out of reach.
    Dismiss,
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
            inbox: inbox.clone(),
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

    /// Why it has no history: it is not text, is too large, or does not exist.
    pub async fn why_unversioned(&self) -> Option<String> {
        self.editor.document.current().await.err().map(|error| error.to_string())
    }

    /// What a rollback would do to it as it is now. It fails as that would.
    pub async fn stakes_of_rollback(&self, version: i64) -> Result<Stakes> {
        let (then, (version, now)) =
            (self.text_at(version).await?, self.editor.document.current().await?);
        self.editor.permit(now.as_deref(), then.as_deref())?;
        Stakes::of(&self.editor, version, now, then).await
    }

    /// With `seen`, only if it is still at that version.
    pub async fn roll_back(&self, version: i64, seen: Option<i64>) -> Result<Edited> {
        let Self { inbox, editor, .. } = self;
        let roll_back = async |opened: &mut Opened<'_>| {
            let was = opened.version;
            if seen.is_some_and(|seen| seen != was) {
                return Ok(has_changed(opened));
            }
            let edited = editor
                .roll_back(opened, version, format!("rollback to {version}"), Step::Submit)
                .await?;
            if opened.version != was {
                tell(
                    inbox,
                    &editor.document.key,
                    &format!("rolled back to version {version}"),
                    edited.version,
                )
                .await?;
            }
            Ok(edited)
        };
        editor.document.open(roll_back).await
    }
}

/// The newest versions of all documents, each with its source and path.
pub async fn recent_edits(
    inbox: &Operator,
    limit: usize,
) -> Result<Vec<(String, String, Version)>> {
    Ok(archive(inbox)?.recent_edits(limit).await?)
}

/// The paths of a source's deleted files that hold `part`, in any letter case.
pub async fn deleted(inbox: &Operator, source: &str, part: &str) -> Result<Vec<String>> {
    let (known, part) = (archive(inbox)?.documents(source).await?, part.to_lowercase());
    let gone = known.into_iter().filter(|(_, head)| head.version > 0 && head.hash.is_none());
    let mut paths = Vec::from_iter(
        gone.map(|(path, _)| path).filter(|path| path.to_lowercase().contains(&part)),
    );
    paths.sort();
    Ok(paths)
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
    Ok(archive(inbox)?.drafts(&Awaits::CONFLICTS, None).await?)
}

pub async fn count_conflicts(inbox: &Operator) -> Result<u64> {
    Ok(archive(inbox)?.count_conflicts().await?)
}

/// What a person's choice would do to a document as it is now.
pub struct Stakes {
    /// The version that the document has now.
    pub version: i64,
    pub diff: String,
    pub deletes: bool,
}

impl Stakes {
    async fn of(
        editor: &Editor,
        version: i64,
        now: Option<String>,
        then: Option<String>,
    ) -> Result<Self> {
        let (path, deletes) = (editor.document.key.path.clone(), now.is_some() && then.is_none());
        let diff = blocking(move || text::diff(&path, now.as_deref(), then.as_deref())).await?;
        Ok(Self { version, diff, deletes })
    }
}

/// How an edit that waits for approval stands with its document.
pub enum Outlook {
    Unchanged,
    /// The document has changed since, and this is what approving would do to it.
    Merges(Stakes),
    Conflicts,
}

pub async fn outlook(inbox: &Operator, approval: &Approval) -> Result<Outlook> {
    let editor = approvals::editor(inbox, &approval.request).await?;
    let (version, now) = editor.document.current().await?;
    let held = editor.document.store.draft(approval.id).await?.map(with_proposal);
    let Some((_, proposal)) = held.filter(|(held, _)| held.base != version) else {
        return Ok(Outlook::Unchanged);
    };
    let base = editor.document.text_at(proposal.base).await?;
    Ok(match editor.merged(&proposal, base, now.clone(), Clash::Fails).await? {
        Some(merged) => Outlook::Merges(Stakes::of(&editor, version, now, merged).await?),
        None => Outlook::Conflicts,
    })
}

/// What taking the agent's side of a conflict would do.
pub async fn stakes(inbox: &Operator, id: i64) -> Result<Stakes> {
    let (held, proposal) = conflict(inbox, id).await?;
    let editor = editor_of(inbox, &held).await?;
    let (version, now) = editor.document.current().await?;
    let winner = winner(&editor, &proposal, now.clone()).await?;
    Stakes::of(&editor, version, now, winner).await
}

/// The text if the agent's side stands where they clash. Other changes are kept, if they still fit.
async fn winner(
    editor: &Editor,
    proposal: &Proposal,
    now: Option<String>,
) -> Result<Option<String>> {
    let base = editor.document.text_at(proposal.base).await?;
    let merged = editor.merged(proposal, base, now.clone(), Clash::OursStand).await?;
    let fitting = merged.filter(|merged| editor.permit(now.as_deref(), merged.as_deref()).is_ok());
    Ok(fitting.unwrap_or_else(|| proposal.text.clone()))
}

/// Ends a conflict that an agent has left open. `seen` is the version in its [`Stakes`].
pub async fn settle(inbox: &Operator, id: i64, side: Side, seen: i64) -> Result<Edited> {
    let (held, _) = conflict(inbox, id).await?;
    let end = async |edited: Edited| {
        archive(inbox)?.drop_draft(id).await?;
        let key = DocumentKey { source: held.source.clone(), path: held.path.clone() };
        let how = if side == Side::Agent { "for" } else { "against" };
        tell(
            inbox,
            &key,
            &format!("settled a conflict {how} the edit by {}", held.author),
            edited.version,
        )
        .await?;
        Ok(edited)
    };
    if side == Side::Dismiss {
        return end(Edited {
            status: Status::Applied,
            version: None,
            approval_id: None,
            reason: None,
        })
        .await;
    }
    let editor = editor_of(inbox, &held).await?;
    let settle = async |opened: &mut Opened<'_>| {
        // Read again under the lock, since its author may be settling it too.
        let (_, proposal) = conflict(inbox, id).await?;
        if side == Side::Current {
            opened.record_loser(proposal.text, &editor.author).await?;
            return end(edit::edited(Status::Applied, opened, None)).await;
        }
        if opened.version != seen {
            return Ok(has_changed(opened));
        }
        let text = winner(&editor, &proposal, opened.text.clone()).await?;
        let winner = Proposal { base: opened.version, text, ..proposal };
        end(editor.submit(opened, winner, Step::ApprovedBy(inbox.caller())).await?).await
    };
    editor.document.open(settle).await
}

fn has_changed(opened: &Opened) -> Edited {
    let reason = format!("{} has changed since you looked; choose again", opened.document.key.path);
    edit::edited(Status::Conflict, opened, reason)
}

/// Agents hear of a change by hand from its source, and must hear of these too.
async fn tell(inbox: &Operator, key: &DocumentKey, what: &str, version: Option<i64>) -> Result<()> {
    let DocumentKey { path, .. } = key;
    let news = format!("{path}: {} {what}", inbox.caller());
    let facts = [("path", json!(path)), ("version", json!(version))];
    let record = Record {
        record_type: EDIT_OUTCOME.into(),
        thread: Some(path.clone()),
        metadata: facts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        ..Record::new(format!("operator:{path}:{}", inbox.clock().now()), news)
    };
    inbox.tell(edit::outcome_source(key), record).await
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
    held.filter(|(edit, _)| Awaits::CONFLICTS.contains(&edit.hold))
        .map(with_proposal)
        .ok_or_else(|| Error::NotFound(format!("conflict {id} has already been settled")))
}
