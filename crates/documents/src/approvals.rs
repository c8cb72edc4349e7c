//! Edits that wait for a person.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use tidings_core::{Record, document::Permission, select::SYSTEM_SOURCE};
use tidings_engine::{Error, Result, inbox::Inbox};
use tidings_store::{BLOCKS, HeldEdit, Hold};

use crate::{
    Edited, Status, blocks,
    edit::{Editor, Step, with_proposal},
    files,
};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Approval {
    pub id: i64,
    /// `@blocks` for a block.
    pub source: String,
    pub path: String,
    pub author: String,
    /// `partner` needs the operator. `human` also takes a token that can approve.
    pub needs: &'static str,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub diff: String,
}

/// Someone who may answer, and the inbox as they see it.
pub struct Approver<'a> {
    pub inbox: &'a Inbox,
    pub is_operator: bool,
}

impl Approver<'_> {
    /// What waits, oldest first.
    pub async fn list(&self) -> Result<Vec<Approval>> {
        let edits = self.inbox.engine().store().held_edits(&Hold::APPROVALS, None).await?;
        let row = |HeldEdit { id, source, path, author, hold, created_at, diff, .. }| Approval {
            id,
            source,
            path,
            author,
            needs: hold.as_str(),
            created_at,
            diff,
        };
        Ok(edits.into_iter().filter(|edit| self.sees(edit)).map(row).collect())
    }

    /// Merges the edit into the document as it is now, under the rules as they are now.
    pub async fn approve(&self, id: i64) -> Result<Edited> {
        let edit = self.answerable(id).await?;
        let editor = self.editor(&edit).await?;
        if editor.permission == Permission::Partner && !self.is_operator {
            return Err(needs_operator(id));
        }
        let approve = async |opened: &mut crate::document::Opened<'_>| {
            // Read again under the lock, so that two answers cannot both take effect.
            let (edit, proposal) = self
                .inbox
                .engine()
                .store()
                .held_edit(id)
                .await?
                .map(with_proposal)
                .ok_or_else(|| not_waiting(id))?;
            let edited = Edited::or_rejected(
                editor.submit(opened, proposal, Step::ApprovedBy(self.inbox.caller())).await,
            )?;
            self.close(&edit, edited).await
        };
        editor.document.open(approve).await
    }

    pub async fn deny(&self, id: i64, reason: Option<&str>) -> Result<Edited> {
        let edit = self.answerable(id).await?;
        let reason = format!(
            "{} denied it{}",
            self.inbox.caller(),
            reason.map(|reason| format!(": {reason}")).unwrap_or_default()
        );
        self.close(
            &edit,
            Edited {
                status: Status::Rejected,
                version: None,
                approval_id: None,
                reason: Some(reason),
            },
        )
        .await
    }

    fn sees(&self, edit: &HeldEdit) -> bool {
        self.is_operator || self.inbox.visible().any(|source| source.name == outcome_source(edit))
    }

    async fn answerable(&self, id: i64) -> Result<HeldEdit> {
        let held = self.inbox.engine().store().held_edit(id).await?.map(|(edit, _)| edit);
        let edit = held
            .filter(|edit| Hold::APPROVALS.contains(&edit.hold) && self.sees(edit))
            .ok_or_else(|| not_waiting(id))?;
        match edit.hold {
            _ if self.is_operator => Ok(edit),
            _ if edit.author == self.inbox.caller() => Err(Error::Forbidden(format!(
                "edit {id} is this token's own, so someone else must answer"
            ))),
            Hold::Partner => Err(needs_operator(id)),
            _ => Ok(edit),
        }
    }

    async fn editor(&self, edit: &HeldEdit) -> Result<Editor> {
        if edit.source == BLOCKS {
            return blocks::editor_for(self.inbox, &edit.author, &edit.path).await;
        }
        let editor = files::editor(self.inbox, Some(&edit.source), &edit.path).await?;
        // What the person saw was an edit of this path, not of wherever a new link leads.
        if editor.document.key.path != edit.path {
            return Err(Error::Forbidden(format!(
                "{} has become a link to another file; deny the edit",
                edit.path
            )));
        }
        Ok(Editor { author: edit.author.clone(), ..editor })
    }

    /// Tells the author first. After a crash in between, the edit still waits and can be answered again.
    async fn close(&self, edit: &HeldEdit, edited: Edited) -> Result<Edited> {
        let HeldEdit { id, path, author, .. } = edit;
        let edited = Edited { approval_id: Some(*id), ..edited };
        let outcome = match edited.status {
            Status::Applied => "was approved and applied",
            Status::Conflict => "was approved, but conflicts with later changes",
            Status::Pending | Status::Rejected => "was rejected",
        };
        let facts = [
            ("approval_id", json!(id)),
            ("path", json!(path)),
            ("author", json!(author)),
            ("status", json!(edited.status)),
            ("version", json!(edited.version)),
        ];
        let record = Record {
            record_type: "edit_outcome".into(),
            metadata: facts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            ..Record::new(
                format!("approval:{id}"),
                format!(
                    "Edit {id} of {path} by {author} {outcome}\n{}",
                    edited.reason.as_deref().unwrap_or_default()
                ),
            )
        };
        self.inbox.engine().post(outcome_source(edit), record).await?;
        self.inbox.engine().store().release_edit(*id).await?;
        Ok(edited)
    }
}

/// The source in which an edit's outcome arrives. An agent's own block has none but the built-in one.
fn outcome_source(edit: &HeldEdit) -> &str {
    match edit.source.as_str() {
        BLOCKS => blocks::owning_source(&edit.path).unwrap_or(SYSTEM_SOURCE),
        source => source,
    }
}

fn not_waiting(id: i64) -> Error {
    Error::NotFound(format!("no edit {id} is waiting for approval"))
}

fn needs_operator(id: i64) -> Error {
    Error::Forbidden(format!("edit {id} is at the partner level, so only the operator can answer"))
}
