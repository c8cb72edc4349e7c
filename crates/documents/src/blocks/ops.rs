//! The `block` tool.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidings_core::block::Permission;
use tidings_engine::{
    Error, Result,
    approvals::Edited,
    check_name,
    inbox::{Inbox, Quoted, cost_in_reply, parse_query},
    storage::archive::Block,
};

use super::{Seen, Settings, Shape, all, find, no_block, rewrite};
use crate::{
    blocking,
    document::{LOST, Opened, STANDS, archive},
    edit::{Editor, Proposal, Step},
    reply::{Diff, History, Lines, WARNING, Window, room},
    text,
};

const MOST_BLOCKS: u64 = 1000;
const SETTINGS_BYTES: usize = 8 << 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    #[default]
    List,
    Search,
    Load,
    Info,
    History,
    Diff,
    Create,
    Write,
    Append,
    Replace,
    Patch,
    SetField,
    EditRange,
    Undo,
    Redo,
    Rollback,
    Delete,
    Pin,
    Unpin,
    Archive,
    Viewport,
    Share,
    Unshare,
}

impl Op {
    pub fn only_reads(self) -> bool {
        matches!(
            self,
            Self::List | Self::Search | Self::Load | Self::Info | Self::History | Self::Diff
        )
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Request {
    pub op: Op,
    pub label: Option<String>,
    pub query: Option<String>,
    /// Text or JSON; for patch, a unified diff.
    #[schemars(extend("type" = ["string", "number", "boolean", "array", "object"]))]
    #[schemars(extend("minLength" = 0))]
    pub content: Option<Value>,
    /// For create: {type: text|map|list|log|composite, fields|item|max_items|show|sections}.
    pub schema: Option<serde_json::Map<String, Value>>,
    pub description: Option<String>,
    pub max_chars: Option<usize>,
    pub pinned: Option<bool>,
    /// For create (default admin) and share (default append).
    pub permission: Option<Permission>,
    /// The agent to share with.
    pub with: Option<String>,
    pub section: Option<String>,
    pub field: Option<String>,
    pub old: Option<String>,
    #[schemars(extend("minLength" = 0))]
    pub new: Option<String>,
    pub all: Option<bool>,
    pub nth: Option<usize>,
    pub regex: Option<bool>,
    /// The first line, from 1.
    pub offset: Option<usize>,
    /// How many lines.
    pub limit: Option<usize>,
    /// Needed by write.
    pub base_version: Option<i64>,
    /// To roll back to, or diff from.
    pub version: Option<i64>,
    pub max_tokens: Option<i64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(extend("type" = "object"))]
pub enum BlockReply {
    Edited(Edited),
    Window(Window),
    History(History),
    Diff(Diff),
    Info(Box<Info>),
    List { blocks: Vec<Info>, remaining: usize },
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Info {
    pub label: String,
    pub owner: String,
    pub chars: usize,
    /// The caller's.
    pub access: Permission,
    /// Where a search matched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
    #[serde(flatten)]
    pub settings: Settings,
}

impl From<Seen> for Info {
    fn from(Seen { block, settings, permission, .. }: Seen) -> Self {
        let chars = block.content.map_or(0, |content| content.chars().count());
        Self {
            label: block.label,
            owner: block.owner,
            chars,
            access: permission,
            snippet: None,
            settings,
        }
    }
}

pub async fn run(inbox: &Inbox, request: Request) -> Result<BlockReply> {
    let (name, room) = (inbox.caller(), room(request.max_tokens)?);
    if matches!(request.op, Op::List | Op::Search) {
        let query = (request.op == Op::Search)
            .then(|| rewrite::needed(request.query.as_deref(), "query").map_err(Error::Invalid));
        return list(inbox, query.transpose()?, request.offset.unwrap_or(1), room).await;
    }
    let label = rewrite::needed(request.label.as_deref(), "label").map_err(Error::Invalid)?;
    if request.op == Op::Create {
        return Edited::or_rejected(create(inbox, label, &request).await).map(BlockReply::Edited);
    }
    let seen = find(inbox, name, label).await?;
    let editor = seen.editor(inbox, name);
    Ok(match request.op {
        Op::Load => BlockReply::Window(
            seen.window(inbox, Lines { offset: request.offset, limit: request.limit, room })
                .await?,
        ),
        Op::Info => BlockReply::Info(Box::new(seen.into())),
        Op::History => BlockReply::History(editor.document.history(request.version, None).await?),
        Op::Diff => BlockReply::Diff(editor.document.diff(request.version, None, room).await?),
        Op::Pin | Op::Unpin | Op::Archive | Op::Viewport | Op::Share | Op::Unshare => {
            let configured =
                editor.document.open(async |_| configure(inbox, label, &request).await);
            BlockReply::Info(Box::new(configured.await?.into()))
        }
        _ => {
            let edited = editor
                .document
                .open(async |opened| edit(&editor, opened, &seen.settings.shape, &request).await);
            BlockReply::Edited(Edited::or_rejected(edited.await)?)
        }
    })
}

async fn list(inbox: &Inbox, query: Option<&str>, first: usize, room: usize) -> Result<BlockReply> {
    let (query, seen) = (query.map(parse_query).transpose()?, all(inbox, inbox.caller()).await?);
    let listed = move |seen: Seen| {
        let content = text::view(seen.block.content.as_ref()?).0;
        let Some(query) = &query else { return Some(Info::from(seen)) };
        let is_found = query
            .matches(&format!("{}\n{}\n{content}", seen.block.label, seen.settings.description));
        is_found.then(|| Info { snippet: query.passage(&content).map(|it| it.text), ..seen.into() })
    };
    let found = blocking(move || {
        Vec::from_iter(seen.into_iter().filter_map(listed).skip(first.saturating_sub(1)))
    });
    let (mut blocks, mut spent) = (found.await?, 0);
    let total = blocks.len();
    blocks.retain(|info| {
        let is_first = spent == 0;
        spent += cost_in_reply(&json!(info).to_string());
        is_first || spent <= room
    });
    Ok(BlockReply::List { remaining: total - blocks.len(), blocks })
}

async fn create(inbox: &Inbox, label: &str, request: &Request) -> Result<Edited> {
    let owner = inbox.caller();
    check_name(label).map_err(Error::Invalid)?;
    if label.contains('/') {
        return Err(Error::Invalid("a label has no slash in it".into()));
    }
    if archive(inbox)?.count_blocks(owner.into()).await? >= MOST_BLOCKS {
        return Err(Error::Invalid(format!(
            "an agent has at most {MOST_BLOCKS} blocks; delete one first"
        )));
    }
    let (schema, content) = (request.schema.clone().map(Value::from), request.content.clone());
    let (shape, text) =
        Shape::filled(schema, request.max_chars, content).map_err(Error::Invalid)?;
    let settings = Settings {
        description: request.description.clone().unwrap_or_default(),
        permission: request.permission.unwrap_or(Permission::Admin),
        pinned: request.pinned == Some(true),
        shape,
        ..Settings::default()
    };
    // Its own permission binds from its second version on, or a read-only block could never be filled.
    let block = Block {
        label: format!("{owner}/{label}"),
        owner: owner.to_owned(),
        settings: String::new(),
        content: None,
    };
    let seen = Seen {
        store: archive(inbox)?.clone(),
        block,
        settings,
        permission: Permission::Admin,
        rule: "",
    };
    let editor = seen.editor(inbox, owner);
    let fill = async |opened: &mut Opened<'_>| {
        if opened.text.is_some() {
            return Err(Error::Invalid(format!("you already have a block {label}")));
        }
        save(inbox, &seen).await?;
        editor
            .submit(
                opened,
                Proposal { base: opened.version, text: Some(text), note: "create".into() },
                Step::Submit,
            )
            .await
    };
    editor.document.open(fill).await
}

/// Reads the settings afresh, since it is called under the block's lock.
async fn configure(inbox: &Inbox, label: &str, request: &Request) -> Result<Seen> {
    let mut seen = find(inbox, inbox.caller(), label).await?;
    if seen.block.owner != inbox.caller() {
        return Err(Error::Forbidden(
            "only a block's owner can pin, archive, share or scroll it".into(),
        ));
    }
    let settings = &mut seen.settings;
    let with = || {
        rewrite::needed(request.with.clone(), "with")
            .and_then(|name| check_name(&name).map(|()| name))
            .map_err(Error::Invalid)
    };
    match request.op {
        Op::Viewport => {
            settings.viewport = request.limit.map(|count| [request.offset.unwrap_or(1), count])
        }
        Op::Share => {
            let permission = request.permission.unwrap_or(Permission::Append);
            // Else an agent could have a friend make the edits that it may not.
            if !within(permission, settings.permission) {
                return Err(Error::Forbidden(format!(
                    "it is {}, so it cannot be shared as {permission}",
                    settings.permission
                )));
            }
            settings.shared.insert(with()?, permission);
        }
        Op::Unshare => drop(settings.shared.remove(&with()?)),
        op => (settings.pinned, settings.archived) = (op == Op::Pin, op == Op::Archive),
    }
    save(inbox, &seen).await?;
    Ok(seen)
}

/// Whether one level allows nothing that the other does not. They are declared lowest first.
fn within(level: Permission, bound: Permission) -> bool {
    level as u8 <= bound as u8
}

async fn save(inbox: &Inbox, seen: &Seen) -> Result<()> {
    let settings = json!(seen.settings).to_string();
    if settings.len() > SETTINGS_BYTES {
        return Err(Error::Invalid(format!(
            "a block's description, schema and shares take at most {} KiB",
            SETTINGS_BYTES >> 10
        )));
    }
    Ok(archive(inbox)?.set_block_settings(Block { settings, ..seen.block.clone() }).await?)
}

async fn edit(
    editor: &Editor,
    opened: &mut Opened<'_>,
    shape: &Shape,
    request: &Request,
) -> Result<Edited> {
    let note = format!("{:?}", request.op).to_lowercase();
    let earlier = match request.op {
        Op::Rollback => Some(rewrite::needed(request.version, "version").map_err(Error::Invalid)?),
        Op::Undo | Op::Redo => Some(
            undo_target(editor, request.op)
                .await?
                .ok_or_else(|| Error::Invalid(format!("there is nothing to {note}")))?,
        ),
        _ => None,
    };
    if let Some(version) = earlier {
        return editor.roll_back(opened, version, note, Step::Submit).await;
    }
    if request.op == Op::Write && request.base_version.is_none() {
        return Err(Error::Invalid("write needs base_version: load the block first".into()));
    }
    let base = request.base_version.unwrap_or(opened.version);
    let original =
        editor.document.text_at(base).await?.ok_or_else(|| no_block(&editor.document.key.path))?;
    let text = (request.op != Op::Delete)
        .then(|| rewrite::apply(shape, &original, request))
        .transpose()
        .map_err(Error::Invalid)?;
    editor.submit(opened, Proposal { base, text, note }, Step::Submit).await
}

/// Replays the history's undos and redos, so that no stack has to be stored.
async fn undo_target(editor: &Editor, op: Op) -> Result<Option<i64>> {
    let document = &editor.document;
    let (mut done, mut undone) = (Vec::new(), Vec::new());
    for version in
        document.store.versions(document.key.clone(), i64::MAX, usize::MAX).await?.into_iter().rev()
    {
        match version.note.split(',').next() {
            Some(LOST | STANDS) => {}
            Some("undo") => undone.extend(done.pop()),
            Some("redo") => done.extend(undone.pop()),
            _ => {
                done.push(version.version);
                undone.clear();
            }
        }
    }
    Ok(if op == Op::Undo { done.into_iter().nth_back(1) } else { undone.pop() })
}

impl fmt::Display for BlockReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Edited(edited) => edited.fmt(f),
            Self::Window(window) => window.fmt(f),
            Self::History(history) => history.fmt(f),
            Self::Diff(diff) => diff.fmt(f),
            Self::Info(info) => write!(f, "{WARNING}\n{}", Quoted(&json!(info).to_string())),
            Self::List { blocks, remaining } => {
                writeln!(f, "{WARNING}")?;
                for Info { label, chars, access, settings, snippet, .. } in blocks {
                    let state = if settings.pinned {
                        ", pinned"
                    } else if settings.archived {
                        ", archived"
                    } else {
                        ""
                    };
                    Quoted(
                        format!(
                            "{label} ({chars} characters, {access}{state}) {}\n{}",
                            settings.description,
                            snippet.as_deref().unwrap_or_default()
                        )
                        .trim_end(),
                    )
                    .fmt(f)?;
                }
                writeln!(f, "{} shown, remaining={remaining}", blocks.len())
            }
        }
    }
}
