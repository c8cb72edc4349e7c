//! Files, blocks and the unread counts as MCP resources, read through the same functions as the tools use.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::{
    ErrorData,
    model::{
        ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult, Resource,
        ResourceContents, ResourceTemplate,
    },
};
use tidings_documents::{
    blocks::{self, BlockReply, Op},
    files,
    reply::Window,
};
use tidings_engine::{
    Error,
    inbox::{Inbox, MAX_TOKENS},
};

use super::Handler;
use crate::access::Can;

const INBOX: &str = "tidings://inbox";
const FILE: &str = "tidings://file/";
const BLOCK: &str = "tidings://block/";
const IN_A_PART: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const IN_A_PATH: &AsciiSet = &IN_A_PART.remove(b'/');
/// About a thousand files.
const PAGE_TOKENS: i64 = 60_000;

fn reading(handler: &Handler) -> Result<Inbox, ErrorData> {
    handler.caller.require(Can::Read).map_err(refusal)?;
    Ok(handler.caller.inbox(&handler.engine, None))
}

fn refusal(error: Error) -> ErrorData {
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
    let inbox = reading(handler)?;
    let offset = cursor
        .map_or(Ok(0), |cursor| cursor.parse())
        .map_err(|_| ErrorData::invalid_params("that is not a cursor", None))?;
    let mut listed = ListResourcesResult::default();
    let all_blocks =
        blocks::Request { op: Op::List, max_tokens: Some(MAX_TOKENS as i64), ..Default::default() };
    if offset == 0
        && let BlockReply::List { blocks, .. } =
            blocks::run(&inbox, all_blocks).await.map_err(refusal)?
    {
        let resource = |label: String| {
            Resource::new(format!("{BLOCK}{}", utf8_percent_encode(&label, IN_A_PATH)), label)
        };
        listed.resources.push(Resource::new(INBOX, "unread counts"));
        listed.resources.extend(blocks.into_iter().map(|block| resource(block.label)));
    }
    if inbox.visible().any(|source| source.documents.is_some() && source.switched_off.is_none()) {
        let page = files::List {
            offset: Some(offset),
            max_tokens: Some(PAGE_TOKENS),
            ..Default::default()
        };
        let page = files::list(&inbox, page).await.map_err(refusal)?;
        listed.next_cursor = (page.remaining > 0).then(|| (offset + page.files.len()).to_string());
        listed.resources.extend(page.files.into_iter().map(|file| {
            let (source, path) = (
                utf8_percent_encode(&file.source, IN_A_PART),
                utf8_percent_encode(&file.path, IN_A_PATH),
            );
            Resource::new(format!("{FILE}{source}/{path}"), file.path.clone())
        }));
    }
    Ok(listed)
}

pub(super) fn templates() -> ListResourceTemplatesResult {
    ListResourceTemplatesResult::with_all_items(vec![
        ResourceTemplate::new(format!("{FILE}{{source}}/{{+path}}"), "file"),
        ResourceTemplate::new(format!("{BLOCK}{{+label}}"), "block"),
    ])
}

pub(super) fn is_ours(uri: &str) -> bool {
    uri == INBOX || uri.starts_with(FILE) || uri.starts_with(BLOCK)
}

pub(super) async fn read(handler: &Handler, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let inbox = reading(handler)?;
    let text = if uri == INBOX {
        inbox.list_sources(Default::default()).await.map_err(refusal)?.to_string()
    } else {
        let window = document(&inbox, uri, MAX_TOKENS).await?;
        window.content
            + if window.truncated { "\n[this is only a part; the tools read the rest]" } else { "" }
    };
    Ok(ReadResourceResult::new(vec![ResourceContents::text(text, uri)]))
}

/// A number that changes when the resource does. For the inbox, that is when a message arrives.
pub(super) async fn version(handler: &Handler, uri: &str) -> Result<i64, ErrorData> {
    let inbox = reading(handler)?;
    if uri != INBOX {
        return Ok(document(&inbox, uri, 1).await?.version);
    }
    let states = handler.engine.store().sources().await.map_err(|error| refusal(error.into()))?;
    Ok(inbox
        .visible()
        .filter_map(|source| Some(states.get(&source.name)?.head_seq))
        .max()
        .unwrap_or(0))
}

async fn document(inbox: &Inbox, uri: &str, max_tokens: usize) -> Result<Window, ErrorData> {
    let max_tokens = Some(max_tokens as i64);
    let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let window = match (
        uri.strip_prefix(FILE).and_then(|rest| rest.split_once('/')),
        uri.strip_prefix(BLOCK),
    ) {
        (Some((source, path)), _) => {
            let read = files::ReadFile {
                source: Some(decode(source)),
                path: decode(path),
                max_tokens,
                ..Default::default()
            };
            files::read(inbox, read).await
        }
        (None, Some(label)) => blocks::load(inbox, &decode(label), max_tokens).await,
        (None, None) => Err(Error::NotFound(format!(
            "a resource's address is {INBOX}, or starts with {FILE} or {BLOCK}"
        ))),
    };
    window.map_err(|error| ErrorData {
        data: Some(serde_json::json!({"uri": uri})),
        ..refusal(error)
    })
}
