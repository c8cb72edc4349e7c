//! The one way in which a document changes: check the permission, merge against the stated base,
//! write atomically, record the version.

use std::sync::Arc;

use serde_json::json;
use tidings_core::{block::Permission, limits};
use tidings_engine::{
    Error, Result,
    approvals::{Edited, HeldTask, Hold, Request, Status},
    inbox::Inbox,
    select::SYSTEM_SOURCE,
    storage::archive::{Awaits, BLOCKS, DocumentKey, Draft},
};

use crate::merge::{Clash, merge};
use crate::{
    blocking,
    blocks::{self, Shape},
    document::{Credit, Document, Opened},
    source::{BlockOwner, Feedback},
    text,
};

/// How often a write is tried against a file that keeps changing under it.
const TRIES: usize = 4;
const MOST_HELD: u64 = 500;

/// The kind of held task that proposes an edit.
pub(crate) const EDIT: &str = "edit";
/// The note of an edit that adds to the end, wherever that is by now.
pub(crate) const APPEND: &str = "append";

pub(crate) fn edited(status: Status, opened: &Opened, reason: impl Into<Option<String>>) -> Edited {
    Edited {
        status,
        version: Some(opened.version).filter(|&version| version > 0),
        approval_id: None,
        reason: reason.into(),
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
    pub(crate) inbox: Inbox,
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
            self.keep(Awaits::Saving, &proposal, base, None).await?;
            return Ok(edited(
                Status::Pending,
                opened,
                "it is staged; file_save writes it".to_owned(),
            ));
        }

        for _ in 0..TRIES {
            let Some(merged) =
                self.merged(&proposal, base.clone(), opened.text.clone(), Clash::Fails).await?
            else {
                return self.conflict(opened, &proposal, base, step).await;
            };
            if merged == opened.text {
                return Ok(edited(Status::Applied, opened, "it already reads so".to_owned()));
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
            self.retire_conflict(opened, &proposal, step).await?;
            if opened.write(merged, Credit { author: self.author.clone(), note }).await? {
                return Ok(edited(
                    Status::Applied,
                    opened,
                    was_merged.then(|| "it was merged with changes made since its base".into()),
                ));
            }
        }
        Err(Error::Busy(format!("{} keeps changing; try again", self.document.key.path)))
    }

    /// What a proposal makes of the text as it is `now`, or `None` if they clash.
    pub(crate) async fn merged(
        &self,
        proposal: &Proposal,
        base: Option<String>,
        now: Option<String>,
        clash: Clash,
    ) -> Result<Option<Option<String>>> {
        let (Proposal { text, note, .. }, shape) =
            (proposal.clone(), self.shape.clone().unwrap_or_default());
        blocking(move || {
            if let (APPEND, Some(base), Some(text), Some(now)) = (&*note, &base, &text, &now)
                && let Some(appended) = shape.append_again(base, text, now)
            {
                return Some(Some(appended));
            }
            merge(base.as_deref(), text.as_deref(), now.as_deref(), clash)
        })
        .await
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
    async fn retire_conflict(
        &self,
        opened: &mut Opened<'_>,
        next: &Proposal,
        step: Step<'_>,
    ) -> Result<()> {
        let Some((held, lost)) = self
            .draft(Awaits::Reconciling)
            .await?
            .filter(|(_, lost)| step == Step::Submit && lost.text != next.text)
        else {
            return Ok(());
        };
        opened.record_loser(lost.text, &self.author).await?;
        Ok(self.document.store.drop_draft(held.id).await?)
    }

    async fn conflict(
        &self,
        opened: &mut Opened<'_>,
        proposal: &Proposal,
        base: Option<String>,
        step: Step<'_>,
    ) -> Result<Edited> {
        let (awaits, next) = match step {
            Step::ApprovedBy(_) => {
                (Awaits::Settling, "it waits among the conflicts, for the operator to settle")
            }
            _ if self.shape.is_some() => (Awaits::Reconciling, "read it and edit again"),
            _ => (
                Awaits::Reconciling,
                "read it and edit again, or choose a side with file_reconcile",
            ),
        };
        self.retire_conflict(opened, proposal, step).await?;
        self.keep(awaits, proposal, base, None).await?;
        let reason = format!(
            "the same lines have changed since version {}, so nothing was written; {next}",
            proposal.base
        );
        Ok(edited(Status::Conflict, opened, reason))
    }

    async fn ask_approval(
        &self,
        opened: &Opened<'_>,
        hold: Hold,
        proposal: Proposal,
    ) -> Result<Edited> {
        let id = self.keep(Awaits::Approval, &proposal, opened.text.clone(), Some(hold)).await?;
        self.inbox.announce_held(id, &self.author, &self.document.key.path).await?;
        let reason = format!(
            "it needs approval, since it is {} by {}; the answer will come as a message",
            self.permission, self.rule
        );
        Ok(Edited { approval_id: Some(id), ..edited(Status::Pending, opened, reason) })
    }

    /// Keeps a proposal as a draft, with a task for a person if it needs one, and returns its id.
    async fn keep(
        &self,
        awaits: Awaits,
        proposal: &Proposal,
        base_text: Option<String>,
        needs: Option<Hold>,
    ) -> Result<i64> {
        let Document { store, key, clock, .. } = &self.document;
        if !Awaits::CONFLICTS.contains(&awaits)
            && store.count_drafts(&self.author).await? >= MOST_HELD
        {
            return Err(Error::Invalid(format!(
                "{MOST_HELD} edits by {} are already waiting; those must be settled first",
                self.author
            )));
        }
        let (path, text) = (key.path.clone(), proposal.text.clone());
        let mut diff =
            blocking(move || text::diff(&path, base_text.as_deref(), text.as_deref())).await?;
        let task = needs.map(|hold| {
            let DocumentKey { source, path } = key.clone();
            let request = Request {
                source,
                path,
                author: self.author.clone(),
                diff: std::mem::take(&mut diff),
            };
            HeldTask {
                kind: EDIT,
                key: outcome_source(key).to_owned(),
                hold,
                payload: json!(request).to_string(),
            }
        });
        let edit = Draft {
            id: 0,
            source: key.source.clone(),
            path: key.path.clone(),
            author: self.author.clone(),
            hold: awaits,
            base: proposal.base,
            note: proposal.note.clone(),
            created_at: clock.now(),
            diff,
        };
        Ok(store.keep_draft(edit, proposal.text.clone(), task).await?)
    }

    /// The author's staged edit of the document, or its edit that is in conflict.
    pub(crate) async fn draft(&self, hold: Awaits) -> Result<Option<(Draft, Proposal)>> {
        let Document { store, key, .. } = &self.document;
        let drafts = store.drafts(&[hold], Some(key.clone())).await?;
        let Some(own) = drafts.iter().find(|edit| edit.author == self.author) else {
            return Ok(None);
        };
        Ok(store.draft(own.id).await?.map(with_proposal))
    }

    /// Proposes an earlier version's text as the next version.
    pub(crate) async fn roll_back(
        &self,
        opened: &mut Opened<'_>,
        version: i64,
        note: String,
        step: Step<'_>,
    ) -> Result<Edited> {
        if version < 1 {
            return Err(Error::Invalid(format!(
                "there is no version {version}; they count from 1"
            )));
        }
        let text = self.document.text_at(version).await?;
        self.submit(opened, Proposal { base: opened.version, text, note }, step).await
    }
}

pub(crate) fn with_proposal((edit, text): (Draft, Option<String>)) -> (Draft, Proposal) {
    let proposal = Proposal { base: edit.base, text, note: edit.note.clone() };
    (edit, proposal)
}

/// The source in which an edit's outcome arrives. An agent's own block has none but the built-in one.
pub(crate) fn outcome_source(key: &DocumentKey) -> &str {
    match key.source.as_str() {
        BLOCKS => blocks::owning_source(&key.path).unwrap_or(SYSTEM_SOURCE),
        source => source,
    }
}
