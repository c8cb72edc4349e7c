//! The unread counts and the documents as MCP resources.

use rmcp::{
    ErrorData,
    model::{
        ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult, Resource,
        ResourceContents,
    },
};
use tidings_engine::{
    Error,
    inbox::{Inbox, MAX_TOKENS},
};

use super::{client::Handler, documents};

const INBOX: &str = "tidings://inbox";

pub(super) fn refusal(error: Error) -> ErrorData {
    match error {
        Error::NotFound(_) | Error::NoSuchSource(_) => {
            ErrorData::resource_not_found(error.to_string(), None)
        }
        Error::Invalid(_) | Error::Forbidden(_) => {
            ErrorData::invalid_params(error.to_string(), None)
        }
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}

/// The inbox and the blocks are on the first page. The cursor is how many files have been listed.
pub(super) async fn list(
    handler: &Handler,
    cursor: Option<String>,
) -> Result<ListResourcesResult, ErrorData> {
    // Gemini CLI takes no tool from a server that refuses this.
    let Ok(inbox) = handler.reading().await else { return Ok(ListResourcesResult::default()) };
    let offset = cursor
        .map_or(Ok(0), |cursor| cursor.parse())
        .map_err(|_| ErrorData::invalid_params("that is not a cursor", None))?;
    let mut listed = ListResourcesResult::default();
    listed.resources.extend((offset == 0).then(|| Resource::new(INBOX, "unread counts")));
    documents::list(&inbox, offset, &mut listed).await.map_err(refusal)?;
    Ok(listed)
}

pub(super) fn templates() -> ListResourceTemplatesResult {
    ListResourceTemplatesResult::with_all_items(documents::templates())
}

pub(super) fn is_ours(uri: &str) -> bool {
    uri == INBOX || documents::is_one(uri)
}

pub(super) async fn read(handler: &Handler, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let inbox = handler.reading().await.map_err(refusal)?;
    let text = if uri == INBOX {
        inbox.list_sources(Default::default()).await.map_err(refusal)?.to_string()
    } else {
        document(&inbox, uri, MAX_TOKENS).await?.1
    };
    Ok(ReadResourceResult::new(vec![ResourceContents::text(text, uri)]))
}

/// A number that changes when the resource does. For the inbox, that is when a message arrives.
pub(super) async fn version(handler: &Handler, uri: &str) -> Result<i64, ErrorData> {
    let inbox = handler.reading().await.map_err(refusal)?;
    if uri != INBOX {
        return Ok(document(&inbox, uri, 1).await?.0);
    }
    let health = inbox.health().await.map_err(refusal)?;
    Ok(health.values().map(|(_, state)| state.head_seq).max().unwrap_or(0))
}

async fn document(inbox: &Inbox, uri: &str, max_tokens: usize) -> Result<(i64, String), ErrorData> {
    let read = documents::read(inbox, uri, max_tokens).await;
    read.map_err(|error| ErrorData {
        data: Some(serde_json::json!({"uri": uri})),
        ..refusal(error)
    })
}
