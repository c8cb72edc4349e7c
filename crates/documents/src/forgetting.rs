//! Erasing a document's history at the operator's word.

use tidings_core::text;
use tidings_engine::{
    Error, Result,
    inbox::Operator,
    storage::archive::{BLOCKS, DocumentKey},
};

use crate::{blocks, document::archive, files};

/// The documents at a path or under it, each with how many versions are kept and the seqs of the messages about it.
pub async fn traces(operator: &Operator, path: &str) -> Result<Vec<(DocumentKey, u64, Vec<i64>)>> {
    let wanted = text::composed(path.trim_start_matches("./").trim_end_matches('/')).into_owned();
    let is_wanted = move |path: &str| {
        text::composed(path)
            .strip_prefix(&wanted)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let traces = archive(operator)?.traces(is_wanted).await?;
    if traces.is_empty() {
        return Err(Error::NotFound(format!(
            "no history is kept of {path:?}; a file's path starts with its folder's name, and a block's with its owner's"
        )));
    }
    for (key, ..) in &traces {
        if archive(operator)?.awaits_approval(key.clone()).await? {
            return Err(Error::Busy(format!(
                "an edit of {} waits for approval; answer it first, with `tidings approvals`",
                key.path
            )));
        }
    }
    Ok(traces)
}

/// One that agents can still read keeps what it says now, as its only version.
pub async fn forget(operator: &Operator, key: &DocumentKey) -> Result<()> {
    let editor = match &*key.source {
        BLOCKS => {
            blocks::editor_for(operator, key.path.split('/').next().unwrap_or_default(), &key.path)
                .await
        }
        source => files::editor(operator, Some(source), &key.path).await,
    };
    let restarted = match editor {
        Ok(editor) if editor.document.key == *key => {
            editor
                .document
                .open(async |opened| opened.forget_the_past(operator.caller()).await)
                .await
        }
        Ok(_) => Ok(false),
        Err(error) => Err(error),
    };
    match restarted {
        Ok(true) => Ok(()),
        Ok(false)
        | Err(
            Error::NotFound(_) | Error::NoSuchSource(_) | Error::Forbidden(_) | Error::Invalid(_),
        ) => Ok(archive(operator)?.forget_versions(key.clone(), None).await?),
        Err(error) => Err(error),
    }
}
