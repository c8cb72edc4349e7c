//! The one way in which a document changes: check the permission, merge against the stated base,
//! write atomically, record the version.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;
use tidings_core::{
    Priority,
    document::{BlockOwner, Feedback, Permission},
    limits,
};
use tidings_engine::{Engine, Error, Result, inbox::Quoted};
use tidings_store::{HeldEdit, Hold};

use crate::{
    blocking,
    blocks::Shape,
    document::{Credit, Document, Opened},
    text,
};

/// How often a write is tried against a file that keeps changing under it.
const TRIES: usize = 4;
const MOST_HELD: u64 = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Applied,
    Pending,
    Rejected,
    Conflict,
}

/// What became of an edit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Edited {
    pub status: Status,
    /// The version that the document now has.
    pub version: Option<i64>,
    pub approval_id: Option<i64>,
    pub reason: Option<String>,
}

impl Edited {
    pub(crate) fn new(status: Status, opened: &Opened, reason: impl Into<Option<String>>) -> Self {
        Self {
            status,
            version: Some(opened.version).filter(|&version| version > 0),
            approval_id: None,
            reason: reason.into(),
        }
    }

    /// A refusal is a result. Only what is missing or out of order stays an error.
    pub(crate) fn or_rejected(outcome: Result<Self>) -> Result<Self> {
        match outcome {
            Err(Error::Forbidden(reason) | Error::Invalid(reason)) => Ok(Self {
                status: Status::Rejected,
                version: None,
                approval_id: None,
                reason: Some(reason),
            }),
            outcome => outcome,
        }
    }
}

impl fmt::Display for Edited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.status)?;
        self.version.iter().try_for_each(|version| write!(f, ", version={version}"))?;
        self.approval_id.iter().try_for_each(|id| write!(f, ", approval_id={id}"))?;
        // A reason names paths and blocks, which others may have chosen.
        write!(f, ".\n{}", Quoted(self.reason.as_deref().unwrap_or_default()))
    }
}

/// A text for a document, or `None` to delete it, and the version that it was made from.
#[derive(Clone)]
pub(crate) struct Proposal {
    pub(crate) base: i64,
    pub(crate) text: Option<String>,
    pub(crate) note: String,
}

/// One author's standing with one document.
pub(crate) struct Editor {
    pub(crate) engine: Engine,
    pub(crate) document: Document,
    pub(crate) author: String,
    pub(crate) permission: Permission,
    /// What gives that permission.
    pub(crate) rule: String,
    /// What a block's content must look like.
    pub(crate) shape: Option<Shape>,
    /// The source that owns a block, and its id for it.
    pub(crate) owner: Option<(Arc<dyn BlockOwner>, String)>,
}

/// How far an edit is to go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step<'a> {
    /// Checked, and kept as its author's draft.
    Stage,
    Submit,
    /// Submitted with this person's approval.
    ApprovedBy(&'a str),
}

impl Editor {
    pub(crate) async fn submit(
        &self,
        opened: &mut Opened<'_>,
        proposal: Proposal,
        step: Step<'_>,
    ) -> Result<Edited> {
        let base = if proposal.base == opened.version {
            opened.text.clone()
        } else {
            self.document.text_at(proposal.base).await?
        };
        // Checked on the edit as made, so that what is forbidden is not even kept as a conflict.
        self.permit(base.as_deref(), proposal.text.as_deref())?;
        if step == Step::Stage {
            self.hold(Hold::Staged, &proposal, base).await?;
            return Ok(Edited::new(
                Status::Pending,
                opened,
                "it is staged; file_save writes it".to_owned(),
            ));
        }

        for _ in 0..TRIES {
            let sides = (base.clone(), proposal.text.clone(), opened.text.clone());
            let Some(merged) = blocking(move || {
                text::merge(sides.0.as_deref(), sides.1.as_deref(), sides.2.as_deref())
            })
            .await?
            else {
                return self.conflict(opened, &proposal, base).await;
            };
            if merged == opened.text {
                return Ok(Edited::new(Status::Applied, opened, "it already reads so".to_owned()));
            }
            let mut hold = self.permit(opened.text.as_deref(), merged.as_deref())?;
            if let (None, Some((owner, id))) = (hold, &self.owner) {
                hold = match owner.review(id, &self.author, merged.as_deref()).await {
                    Feedback::Applied => None,
                    Feedback::Pending => Some(Hold::Human),
                    Feedback::Rejected(reason) => return Err(Error::Forbidden(reason)),
                };
            }
            let note = match (hold, step) {
                (_, Step::ApprovedBy(person)) => format!("{}, approved by {person}", proposal.note),
                (Some(hold), _) => {
                    return self
                        .ask_approval(
                            opened,
                            hold,
                            Proposal { base: opened.version, text: merged, ..proposal },
                        )
                        .await;
                }
                (None, _) => proposal.note.clone(),
            };
            let was_merged = merged != proposal.text;
            self.retire_conflict(opened, &proposal).await?;
            if opened.write(merged, Credit { author: self.author.clone(), note }).await? {
                return Ok(Edited::new(
                    Status::Applied,
                    opened,
                    was_merged.then(|| "it was merged with changes made since its base".into()),
                ));
            }
        }
        Err(Error::Busy(format!("{} keeps changing; try again", self.document.key.path)))
    }

    /// Refuses an edit, or says whose approval it needs.
    pub(crate) fn permit(&self, before: Option<&str>, after: Option<&str>) -> Result<Option<Hold>> {
        let (path, rule, permission) = (&self.document.key.path, &self.rule, self.permission);
        let refuse = |what: &str| {
            Err(Error::Forbidden(format!("{path} cannot be {what}: it is {permission} by {rule}")))
        };
        let appends = |before: &str, after: &str| {
            self.shape
                .as_ref()
                .map_or(after.starts_with(before), |shape| shape.appends(before, after))
        };
        let hold = match (permission, after) {
            (Permission::ReadOnly, _) => return refuse("changed"),
            (Permission::Admin, _) => None,
            (_, None) => return refuse("deleted"),
            (Permission::Append, Some(after))
                if before.is_some_and(|before| !appends(before, after)) =>
            {
                return refuse("changed except at its end");
            }
            (Permission::Append | Permission::ReadWrite, _) => None,
            (Permission::Partner, _) => Some(Hold::Partner),
            (Permission::Human, _) => Some(Hold::Human),
        };
        match (after, &self.shape) {
            (Some(after), Some(shape)) => shape
                .check(before, after)
                .map_err(|problem| Error::Invalid(format!("{path}: {problem}")))?,
            (Some(after), None) if after.len() > limits::FILE_BYTES => {
                return Err(Error::Invalid(format!(
                    "{path} would be over {} MiB, the most for a file",
                    limits::FILE_BYTES >> 20
                )));
            }
            _ => {}
        }
        Ok(hold)
    }

    /// An author who goes on to another edit has given up its last conflict, which joins the history.
    async fn retire_conflict(&self, opened: &mut Opened<'_>, next: &Proposal) -> Result<()> {
        let Some((held, lost)) =
            self.draft(Hold::Conflict).await?.filter(|(_, lost)| lost.text != next.text)
        else {
            return Ok(());
        };
        opened.record_loser(lost.text, &self.author).await?;
        Ok(self.document.store.release_edit(held.id).await?)
    }

    async fn conflict(
        &self,
        opened: &mut Opened<'_>,
        proposal: &Proposal,
        base: Option<String>,
    ) -> Result<Edited> {
        self.retire_conflict(opened, proposal).await?;
        self.hold(Hold::Conflict, proposal, base).await?;
        let advice =
            if self.shape.is_some() { "" } else { ", or choose a side with file_reconcile" };
        let reason = format!(
            "the same lines have changed since version {}, so nothing was written; read it and edit again{advice}",
            proposal.base
        );
        Ok(Edited::new(Status::Conflict, opened, reason))
    }

    async fn ask_approval(
        &self,
        opened: &Opened<'_>,
        hold: Hold,
        proposal: Proposal,
    ) -> Result<Edited> {
        let id = self.hold(hold, &proposal, opened.text.clone()).await?;
        let (author, path) = (&self.author, &self.document.key.path);
        // Without the diff, since those who read the built-in source may not see the document.
        let news = format!(
            "{author} asks to edit {path}\n`tidings approvals list` shows it, as edit {id}."
        );
        self.engine
            .announce("approval_waiting", ("approval_id", &id.to_string()), Priority::High, news)
            .await?;
        let reason = format!(
            "it needs approval, since it is {} by {}; the answer will come as a message",
            self.permission, self.rule
        );
        Ok(Edited { approval_id: Some(id), ..Edited::new(Status::Pending, opened, reason) })
    }

    /// Returns the held edit's id.
    async fn hold(
        &self,
        hold: Hold,
        proposal: &Proposal,
        base_text: Option<String>,
    ) -> Result<i64> {
        let Document { store, key, clock, .. } = &self.document;
        if hold != Hold::Conflict && store.count_held_edits(&self.author).await? >= MOST_HELD {
            return Err(Error::Invalid(format!(
                "{MOST_HELD} edits by {} are already waiting; those must be settled first",
                self.author
            )));
        }
        let (path, text) = (key.path.clone(), proposal.text.clone());
        let diff =
            blocking(move || text::diff(&path, base_text.as_deref(), text.as_deref())).await?;
        let edit = HeldEdit {
            id: 0,
            source: key.source.clone(),
            path: key.path.clone(),
            author: self.author.clone(),
            hold,
            base: proposal.base,
            note: proposal.note.clone(),
            created_at: clock.now(),
            diff,
        };
        Ok(store.hold_edit(edit, proposal.text.clone()).await?)
    }

    /// The author's staged edit of the document, or its edit that is in conflict.
    pub(crate) async fn draft(&self, hold: Hold) -> Result<Option<(HeldEdit, Proposal)>> {
        let Document { store, key, .. } = &self.document;
        let drafts = store.held_edits(&[hold], Some(key.clone())).await?;
        let Some(own) = drafts.iter().find(|edit| edit.author == self.author) else {
            return Ok(None);
        };
        Ok(store.held_edit(own.id).await?.map(with_proposal))
    }

    /// Proposes an earlier version's text as the next version.
    pub(crate) async fn roll_back(
        &self,
        opened: &mut Opened<'_>,
        version: i64,
        note: String,
        step: Step<'_>,
    ) -> Result<Edited> {
        let text = self.document.text_at(version).await?;
        self.submit(opened, Proposal { base: opened.version, text, note }, step).await
    }
}

pub(crate) fn with_proposal((edit, text): (HeldEdit, Option<String>)) -> (HeldEdit, Proposal) {
    let proposal = Proposal { base: edit.base, text, note: edit.note.clone() };
    (edit, proposal)
}
