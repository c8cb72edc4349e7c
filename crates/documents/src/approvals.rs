//! Writes an edit that a person has approved.

use async_trait::async_trait;
use tidings_core::block::Permission;
use tidings_engine::{
    Error, Result,
    approvals::{Approval, Edited, HeldKind, Hold, Request},
    inbox::Inbox,
    storage::archive::BLOCKS,
};

use crate::{
    blocks,
    document::Opened,
    edit::{EDIT, Editor, Step, with_proposal},
    files,
};

pub(crate) struct HeldEdits;

#[async_trait]
impl HeldKind for HeldEdits {
    fn name(&self) -> &'static str {
        EDIT
    }

    /// Merges the edit into the document as it is now.
    async fn carry_out(&self, approver: &Inbox, approval: &Approval) -> Result<Edited> {
        let (id, editor) = (approval.id, editor(approver, &approval.request).await?);
        if editor.permission == Permission::Partner {
            approver.check_may_answer(id, Hold::Partner)?;
        }
        let gone = || Error::NotFound(format!("the document of edit {id} has expired"));
        let (_, proposal) =
            editor.document.store.draft(id).await?.map(with_proposal).ok_or_else(gone)?;
        let submit = async |opened: &mut Opened<'_>| {
            editor.submit(opened, proposal, Step::ApprovedBy(approver.caller())).await
        };
        // Neither a rule nor the disk overrules a person for good.
        editor.document.open(submit).await.map_err(|error| match error {
            Error::Forbidden(why) | Error::Invalid(why) => Error::Forbidden(format!(
                "{why}; the edit still waits, until it can be written or is denied"
            )),
            error => error,
        })
    }
}

pub(crate) async fn editor(
    inbox: &Inbox,
    Request { source, path, author, .. }: &Request,
) -> Result<Editor> {
    if source == BLOCKS {
        return blocks::editor_for(inbox, author, path).await;
    }
    let editor = files::editor(inbox, Some(source), path).await?;
    // What the person saw was an edit of this path, not of wherever a new link leads.
    if editor.document.key.path != *path {
        return Err(Error::Forbidden(format!(
            "{path} has become a link to another file; deny the edit"
        )));
    }
    Ok(Editor { author: author.clone(), ..editor })
}
