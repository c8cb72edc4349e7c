//! Settles the differences between the disk and an agent's unsaved edits.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_engine::{
    Result,
    approvals::{Edited, Status},
    inbox::{Inbox, Quoted, fit},
    storage::archive::Awaits,
};

use super::{editor, shelves};
use crate::merge::{Clash, merge};
use crate::{
    blocking,
    document::{Opened, archive},
    edit::{Editor, Proposal, Step},
    reply::WARNING,
    source::Resolution,
    text,
};

/// The most files in one reply, and the room for each side's changes when there is one file.
const MOST_FILES: usize = 50;
const DIFF_TOKENS: usize = 2500;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Reconcile {
    pub source: Option<String>,
    /// Default all that differ.
    pub path: Option<String>,
    pub resolution: Option<Resolution>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Reconciled {
    pub results: Vec<FileResult>,
    pub remaining: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Resolved,
    NeedsResolution,
    NoChange,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FileResult {
    pub path: String,
    pub status: Verdict,
    pub version: i64,
    /// How it was resolved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolution: Option<Resolution>,
    /// What became of the agent's side, if it was submitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edited>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_changes: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_changes: Option<String>,
}

pub async fn reconcile(
    inbox: &Inbox,
    Reconcile { source, path, resolution }: Reconcile,
) -> Result<Reconciled> {
    // Each file's source, its path, and whether a scan has just found it changed.
    let mut files: Vec<(Option<String>, String, bool)> = Vec::new();
    if let Some(path) = path {
        files.push((source, path, false));
    } else {
        let drafts = archive(inbox)?.drafts(&[Awaits::Saving, Awaits::Reconciling], None).await?;
        for shelf in shelves(inbox, source.as_deref())? {
            let changed = shelf.scan().await?;
            let own = drafts
                .iter()
                .filter(|draft| draft.source == shelf.source && draft.author == inbox.caller());
            for path in own
                .map(|draft| &draft.path)
                .filter(|path| shelf.files.locate(path).is_ok())
                .chain(&changed)
            {
                let file = (Some(shelf.source.clone()), path.clone(), changed.contains(path));
                files.extend(Some(file).filter(|file| !files.contains(file)));
            }
        }
    }
    let remaining = files.len().saturating_sub(MOST_FILES);
    files.truncate(MOST_FILES);
    let (mut results, room) = (Vec::new(), DIFF_TOKENS / files.len().max(1));
    for (source, path, changed) in files {
        let editor = editor(inbox, source.as_deref(), &path).await?;
        let default = editor.document.files.as_ref().map(|files| files.policy().resolution);
        let resolution = resolution.or(default).unwrap_or_default();
        results.push(
            editor
                .document
                .open(async |opened| settle(&editor, opened, resolution, changed, room).await)
                .await?,
        );
    }
    Ok(Reconciled { results, remaining })
}

async fn settle(
    editor: &Editor,
    opened: &mut Opened<'_>,
    resolution: Resolution,
    changed: bool,
    room: usize,
) -> Result<FileResult> {
    let path = editor.document.key.path.clone();
    let mut result = FileResult {
        path: path.clone(),
        status: Verdict::NoChange,
        version: opened.version,
        resolution: None,
        edit: None,
        disk_changes: None,
        agent_changes: None,
    };
    let Some((held, proposal)) =
        editor.draft(Awaits::Reconciling).await?.or(editor.draft(Awaits::Saving).await?)
    else {
        let taken_in = FileResult {
            status: Verdict::Resolved,
            resolution: Some(Resolution::DiskWins),
            ..result.clone()
        };
        return Ok(if changed || opened.found_change { taken_in } else { result });
    };
    let base = editor.document.text_at(proposal.base).await?;
    if base == opened.text && held.hold == Awaits::Saving {
        return Ok(result);
    }

    let (agent, disk) = (proposal.text.clone(), opened.text.clone());
    let (merges, disk_changes) = blocking(move || {
        (
            merge(base.as_deref(), agent.as_deref(), disk.as_deref(), Clash::Fails).is_some(),
            text::diff(&path, base.as_deref(), disk.as_deref()),
        )
    })
    .await?;
    let submitted = match resolution {
        Resolution::Merge if merges => Some(proposal.clone()),
        Resolution::AgentWins => Some(Proposal {
            base: opened.version,
            note: "its author's side won".into(),
            ..proposal.clone()
        }),
        _ => None,
    };
    if let Some(submitted) = submitted {
        result.edit =
            Some(Edited::or_rejected(editor.submit(opened, submitted, Step::Submit).await)?);
    }
    if resolution == Resolution::DiskWins {
        opened.record_loser(proposal.text, &editor.author).await?;
    }

    let was_taken = result
        .edit
        .as_ref()
        .is_some_and(|edit| matches!(edit.status, Status::Applied | Status::Pending));
    if resolution == Resolution::DiskWins || was_taken {
        editor.document.store.drop_draft(held.id).await?;
        return Ok(FileResult {
            status: Verdict::Resolved,
            resolution: Some(resolution),
            version: opened.version,
            ..result
        });
    }
    let (disk_changes, agent_changes) =
        (Some(fit(&disk_changes, room).to_owned()), Some(fit(&held.diff, room).to_owned()));
    Ok(FileResult { status: Verdict::NeedsResolution, disk_changes, agent_changes, ..result })
}

impl fmt::Display for Reconciled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.results.is_empty() {
            return writeln!(f, "Nothing differs.");
        }
        writeln!(f, "{WARNING}")?;
        for FileResult { path, status, version, resolution, edit, disk_changes, agent_changes } in
            &self.results
        {
            let how =
                resolution.map(|resolution| format!(" by {resolution:?}")).unwrap_or_default();
            write!(f, "### {status:?}{how}, version={version}\n{}", Quoted(path))?;
            edit.iter().try_for_each(|edit| edit.fmt(f))?;
            disk_changes.iter().try_for_each(|diff| write!(f, "On disk:\n{}", Quoted(diff)))?;
            agent_changes.iter().try_for_each(|diff| write!(f, "Yours:\n{}", Quoted(diff)))?;
        }
        if self.remaining > 0 { writeln!(f, "remaining={}", self.remaining) } else { Ok(()) }
    }
}
