//! Blocks: an agent's memory, with an owner, a schema, and the permissions and history of a file.

mod ops;
mod rewrite;
mod schema;

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{block::Permission, text::shorten};
use tidings_engine::{
    Error, Result,
    inbox::{Inbox, cost_in_reply},
    storage::{
        StoreError,
        archive::{Archive, BLOCKS, Block, DocumentKey},
    },
};

pub use self::ops::{BlockReply, Op, Request, run};
pub(crate) use self::schema::Shape;
use crate::{
    document::{Document, archive},
    edit::Editor,
    reply::{Lines, WARNING, Window, room},
    source::BlockOwner,
};

/// What a window takes besides its text, among others in one reply.
const OUTLINE_TOKENS: usize = 90;

/// Everything about a block but its content.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    description: String,
    #[serde(flatten)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    shape: Shape,
    /// The owner's, or for a source's block everyone's.
    permission: Permission,
    shared: BTreeMap<String, Permission>,
    pinned: bool,
    archived: bool,
    /// The first line and the number of lines that are shown unless others are asked for.
    viewport: Option<[usize; 2]>,
}

/// A block that the caller can see.
struct Seen {
    store: Archive,
    block: Block,
    settings: Settings,
    permission: Permission,
    rule: &'static str,
}

/// The source that owns the block with this label, if a source does.
pub(crate) fn owning_source(label: &str) -> Option<&str> {
    Some(label.strip_prefix('@')?.split_once('/')?.0)
}

fn as_seen_by(inbox: &Inbox, name: &str, block: Block) -> Result<Option<Seen>> {
    let settings: Settings = serde_json::from_str(&block.settings).map_err(StoreError::from)?;
    let access = match block.owner.strip_prefix('@') {
        Some(owner) => inbox
            .visible()
            .any(|source| source.name == owner)
            .then_some((settings.permission, "its source")),
        None if block.owner == name => Some((settings.permission, "its own permission")),
        None => settings.shared.get(name).map(|&permission| (permission, "the way it was shared")),
    };
    let store = archive(inbox)?.clone();
    Ok(access.map(|(permission, rule)| Seen { store, block, settings, permission, rule }))
}

/// The blocks that agents own and `name` can see.
async fn all(inbox: &Inbox, name: &str) -> Result<Vec<Seen>> {
    let blocks = archive(inbox)?.agents_blocks().await?;
    blocks.into_iter().filter_map(|block| as_seen_by(inbox, name, block).transpose()).collect()
}

/// A bare label is one's own block, or else the one shared block that is so called.
async fn find(inbox: &Inbox, name: &str, label: &str) -> Result<Seen> {
    let own = format!("{name}/{label}");
    let mut exact = archive(inbox)?.blocks(vec![own.clone(), label.to_owned()]).await?;
    exact.sort_by_key(|block| block.label != own);
    if let Some(seen) =
        exact.into_iter().find_map(|block| as_seen_by(inbox, name, block).transpose())
    {
        return seen;
    }
    let mut shared = all(inbox, name).await?;
    shared.retain(|seen| seen.block.label == format!("{}/{label}", seen.block.owner));
    match <[Seen; 1]>::try_from(shared) {
        Ok([seen]) => Ok(seen),
        Err(none) if none.is_empty() => Err(no_block(label)),
        Err(_) => Err(Error::Invalid(format!(
            "several blocks are called {label}; write it as OWNER/{label}"
        ))),
    }
}

fn no_block(label: &str) -> Error {
    Error::NotFound(format!(
        "there is no block {:?}; op=list shows yours, and op=create makes one",
        shorten(label, 200)
    ))
}

pub(crate) async fn editor_for(inbox: &Inbox, author: &str, label: &str) -> Result<Editor> {
    Ok(find(inbox, author, label).await?.editor(inbox, author))
}

impl Seen {
    fn editor(&self, inbox: &Inbox, author: &str) -> Editor {
        let Block { label, owner, .. } = &self.block;
        let source = inbox.visible().find(|source| owner.strip_prefix('@') == Some(&source.name));
        let key = DocumentKey { source: BLOCKS.into(), path: label.clone() };
        Editor {
            document: Document {
                store: self.store.clone(),
                clock: inbox.clock().clone(),
                key,
                files: None,
            },
            author: author.to_owned(),
            permission: self.permission,
            rule: self.rule.into(),
            shape: Some(self.settings.shape.clone()),
            owner: source
                .and_then(|source| source.adapter.extras.get::<dyn BlockOwner>().cloned())
                .map(|reviewer| (reviewer, label[owner.len() + 1..].to_owned())),
            inbox: inbox.clone(),
        }
    }

    async fn window(&self, inbox: &Inbox, lines: Lines) -> Result<Window> {
        let (version, content) = self.editor(inbox, inbox.caller()).document.current().await?;
        let content = content.ok_or_else(|| no_block(&self.block.label))?;
        // Asking for lines shows all of a log, and overrides the viewport.
        let (shown, lines) = match (lines.offset.or(lines.limit), self.settings.viewport) {
            (Some(_), _) => (content.clone(), lines),
            (None, viewport) => (
                self.settings.shape.shown(&content),
                Lines {
                    offset: viewport.map(|[first, _]| first),
                    limit: viewport.map(|[_, count]| count),
                    ..lines
                },
            ),
        };
        let window = Window::new(&self.block.label, &shown, version, self.permission, lines);
        Ok(Window { truncated: window.truncated || shown != content, ..window })
    }
}

/// The text with which a block of this schema starts, if the content fits it.
pub fn first_text(
    schema: Option<serde_json::Value>,
    content: Option<serde_json::Value>,
) -> Result<String> {
    Shape::filled(schema, None, content).map(|(_, text)| text).map_err(Error::Invalid)
}

/// The same for content that is text already. An empty one stands for none.
pub fn text_fitting(schema: &serde_json::Value, text: &str) -> Result<String> {
    let (shape, _) = Shape::filled(Some(schema.clone()), None, None).map_err(Error::Invalid)?;
    let content =
        (!text.is_empty()).then(|| shape.parse(text)).transpose().map_err(Error::Invalid)?;
    first_text(Some(schema.clone()), content)
}

/// A block as its viewport shows it.
pub async fn load(inbox: &Inbox, label: &str, max_tokens: Option<i64>) -> Result<Window> {
    find(inbox, inbox.caller(), label)
        .await?
        .window(inbox, Lines { offset: None, limit: None, room: room(max_tokens)? })
        .await
}

/// The value that the `write` op takes for a block to read as this text.
pub async fn value_of(inbox: &Inbox, label: &str, text: &str) -> Result<serde_json::Value> {
    find(inbox, inbox.caller(), label).await?.settings.shape.parse(text).map_err(Error::Invalid)
}

/// A block's label, version and whole content, whatever its viewport.
pub async fn whole(inbox: &Inbox, label: &str) -> Result<(String, i64, String)> {
    let seen = find(inbox, inbox.caller(), label).await?;
    let (version, content) = seen.editor(inbox, inbox.caller()).document.current().await?;
    Ok((seen.block.label, version, content.ok_or_else(|| no_block(label))?))
}

/// The version and the whole content of a block of the caller's own, if it has one of that label.
pub async fn own(inbox: &Inbox, label: &str) -> Result<Option<(i64, String)>> {
    let name = inbox.caller();
    let stored = archive(inbox)?.blocks(vec![format!("{name}/{label}")]).await?.pop();
    let Some(seen) = stored.map(|block| as_seen_by(inbox, name, block)).transpose()?.flatten()
    else {
        return Ok(None);
    };
    let (version, content) = seen.editor(inbox, name).document.current().await?;
    Ok(content.map(|content| (version, content)))
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct GetContext {
    /// Default 8000.
    pub max_tokens: Option<i64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Context {
    pub blocks: Vec<Window>,
    /// How many pinned blocks did not fit at all.
    pub remaining: usize,
}

/// The caller's own pinned blocks: sharing one must not be a way to put words in another's context.
/// Short ones are shown whole, and long ones share what is left.
pub async fn context(inbox: &Inbox, get: GetContext) -> Result<Context> {
    let mut pinned = all(inbox, inbox.caller()).await?;
    pinned.retain(|seen| {
        seen.settings.pinned && seen.block.content.is_some() && seen.block.owner == inbox.caller()
    });
    pinned.sort_by_key(|seen| seen.block.content.as_ref().map(String::len));
    let (mut left, mut blocks) = (room(get.max_tokens)?, Vec::new());
    for (index, seen) in pinned.iter().enumerate() {
        let outline = OUTLINE_TOKENS + cost_in_reply(&seen.block.label);
        let share = (left / (pinned.len() - index)).max(left.min(2 * outline));
        if share > outline {
            let window = seen
                .window(inbox, Lines { offset: None, limit: None, room: share - OUTLINE_TOKENS })
                .await?;
            left = left.saturating_sub(outline + cost_in_reply(&window.content));
            blocks.push(window);
        }
    }
    blocks.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(Context { remaining: pinned.len() - blocks.len(), blocks })
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.blocks.is_empty() && self.remaining == 0 {
            return writeln!(f, "No block is pinned.");
        }
        writeln!(f, "{WARNING}")?;
        self.blocks.iter().try_for_each(|block| write!(f, "\n{}", block.body()))?;
        if self.remaining > 0 {
            writeln!(f, "[{} more did not fit]", self.remaining)
        } else {
            Ok(())
        }
    }
}
