//! Files and blocks as resources, read through the same functions as the tools use.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{ListResourcesResult, Resource, ResourceTemplate};
use tidings_documents::{
    blocks::{self, BlockReply, Op},
    files,
    source::documents_of,
};
use tidings_engine::{
    Error, Result,
    inbox::{Inbox, MAX_TOKENS},
};

const FILE: &str = "tidings://file/";
const BLOCK: &str = "tidings://block/";
const IN_A_PART: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const IN_A_PATH: &AsciiSet = &IN_A_PART.remove(b'/');
/// About a thousand files.
const PAGE_TOKENS: i64 = 60_000;

/// The blocks are on the first page. `offset` is how many files have been listed.
pub(super) async fn list(
    inbox: &Inbox,
    offset: usize,
    listed: &mut ListResourcesResult,
) -> Result<()> {
    let all_blocks =
        blocks::Request { op: Op::List, max_tokens: Some(MAX_TOKENS as i64), ..Default::default() };
    if offset == 0
        && let BlockReply::List { blocks, .. } = blocks::run(inbox, all_blocks).await?
    {
        let resource = |label: String| {
            Resource::new(format!("{BLOCK}{}", utf8_percent_encode(&label, IN_A_PATH)), label)
        };
        listed.resources.extend(blocks.into_iter().map(|block| resource(block.label)));
    }
    if inbox.visible().any(|source| documents_of(source).is_some() && source.switched_off.is_none())
    {
        let page = files::List {
            offset: Some(offset),
            max_tokens: Some(PAGE_TOKENS),
            ..Default::default()
        };
        let page = files::list(inbox, page).await?;
        listed.next_cursor = (page.remaining > 0).then(|| (offset + page.files.len()).to_string());
        listed.resources.extend(page.files.into_iter().map(|file| {
            let (source, path) = (
                utf8_percent_encode(&file.source, IN_A_PART),
                utf8_percent_encode(&file.path, IN_A_PATH),
            );
            Resource::new(format!("{FILE}{source}/{path}"), file.path.clone())
        }));
    }
    Ok(())
}

pub(super) fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new(format!("{FILE}{{source}}/{{+path}}"), "file"),
        ResourceTemplate::new(format!("{BLOCK}{{+label}}"), "block"),
    ]
}

pub(super) fn is_one(uri: &str) -> bool {
    uri.starts_with(FILE) || uri.starts_with(BLOCK)
}

/// Its version, and as much of its text as fits.
pub(super) async fn read(inbox: &Inbox, uri: &str, max_tokens: usize) -> Result<(i64, String)> {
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
            files::read(inbox, read).await?
        }
        (None, Some(label)) => blocks::load(inbox, &decode(label), max_tokens).await?,
        (None, None) => {
            return Err(Error::NotFound(format!(
                "a document's address starts with {FILE} or {BLOCK}"
            )));
        }
    };
    let cut =
        if window.truncated { "\n[this is only a part; the tools read the rest]" } else { "" };
    Ok((window.version, window.content + cut))
}
