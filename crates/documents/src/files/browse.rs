//! The file tools that change nothing.

use std::{
    fmt,
    time::{Duration, Instant},
};

use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{
    Glob,
    block::Permission,
    text::{composed, shorten},
};
use tidings_engine::{
    Error, Result,
    inbox::{self, Inbox, Quoted, cost_in_reply},
    storage::archive::Awaits,
};

use super::{editor, historian, shelves};
use crate::{
    blocking,
    document::{Document, Shelf},
    files::folders::not_found,
    reply::{Diff, History, Lines, WARNING, Window, room},
    source::Listed,
    text,
};

const SEARCH_TIME_LIMIT: Duration = Duration::from_secs(20);
const ROW_TOKENS: usize = 45;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct List {
    pub source: Option<String>,
    /// A folder or a glob.
    pub path: Option<String>,
    /// How many to skip.
    pub offset: Option<usize>,
    pub max_tokens: Option<i64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FileList {
    pub files: Vec<FileRow>,
    pub remaining: usize,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FileRow {
    pub source: String,
    pub path: String,
    pub bytes: u64,
    pub permission: Permission,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Search {
    /// Text to find in a line, in any letter case.
    pub query: String,
    pub source: Option<String>,
    /// A folder or a glob.
    pub path: Option<String>,
    /// Default 50.
    pub limit: Option<i64>,
    pub max_tokens: Option<i64>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Matches {
    pub matches: Vec<Match>,
    /// It stopped at its limit, budget or deadline.
    pub truncated: bool,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Match {
    pub source: String,
    pub path: String,
    pub line: usize,
    pub text: String,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct ReadFile {
    pub source: Option<String>,
    pub path: String,
    /// The first line, from 1.
    pub offset: Option<usize>,
    /// How many lines.
    pub limit: Option<usize>,
    /// An earlier one.
    pub version: Option<i64>,
    pub max_tokens: Option<i64>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Look {
    pub source: Option<String>,
    pub path: String,
    pub before_version: Option<i64>,
    /// Default 50.
    pub limit: Option<i64>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Compare {
    pub source: Option<String>,
    pub path: String,
    /// Default the one before `to`.
    pub from: Option<i64>,
    /// Default the newest.
    pub to: Option<i64>,
    pub max_tokens: Option<i64>,
}

/// The files in a folder or matching a glob, with or without the root's name, in order.
fn select(shelves: Vec<Shelf>, within: Option<String>) -> Result<Vec<(Shelf, Listed)>> {
    let within = within.unwrap_or_default();
    let within = within.trim_start_matches("./").trim_end_matches('/');
    let within = if matches!(within, "" | ".") { "*" } else { within };
    let globs = [within.to_owned(), format!("{within}/*"), within.replace("**/", "")]
        .map(|pattern| Glob::new(&pattern));
    let globs = globs
        .into_iter()
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| Error::Invalid(error.to_string()))?;
    let is_within = |file: &Listed| {
        let inside = file.path.split_once('/').map_or("", |(_, inside)| inside);
        globs.iter().any(|glob| glob.matches(&file.path) || glob.matches(inside))
    };
    let mut found = Vec::new();
    for shelf in shelves {
        let mut files: Vec<Listed> = shelf
            .files
            .list()?
            .into_iter()
            .filter(|file| is_within(file) && !shelf.hides(&file.path))
            .collect();
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        found.extend(files.into_iter().map(|file| (shelf.clone(), file)));
    }
    Ok(found)
}

pub async fn list(inbox: &Inbox, list: List) -> Result<FileList> {
    let (shelves, room) = (shelves(inbox, list.source.as_deref())?, room(list.max_tokens)?);
    blocking(move || {
        let (mut found, mut files, mut spent) =
            (select(shelves, list.path)?.into_iter().skip(list.offset.unwrap_or(0)), Vec::new(), 0);
        while let Some((shelf, Listed { path, bytes, .. })) = found.next() {
            spent += cost_in_reply(&path) + cost_in_reply(&shelf.source) + ROW_TOKENS;
            if spent > room && !files.is_empty() {
                return Ok(FileList { files, remaining: found.len() + 1 });
            }
            // One that cannot be located has gone since the walk.
            let permission = shelf.files.locate(&path).map(|located| located.permission).ok();
            files.extend(permission.map(|permission| FileRow {
                source: shelf.source,
                path,
                bytes,
                permission,
            }));
        }
        Ok(FileList { files, remaining: 0 })
    })
    .await?
}

pub async fn search(inbox: &Inbox, search: Search) -> Result<Matches> {
    let (shelves, room, limit) = (
        shelves(inbox, search.source.as_deref())?,
        room(search.max_tokens)?,
        inbox::limit(search.limit, 50)?,
    );
    let query =
        RegexBuilder::new(&regex::escape(&composed(&search.query))).case_insensitive(true).build();
    let query = query.map_err(|_| Error::Invalid("the query is too long".into()))?;
    let (inbox, runtime) = (inbox.clone(), tokio::runtime::Handle::current());
    blocking(move || {
        let (started, mut matches, mut spent) = (Instant::now(), Vec::new(), 0);
        for (shelf, Listed { path, .. }) in select(shelves, search.path)? {
            if started.elapsed() > SEARCH_TIME_LIMIT {
                return Ok(Matches { matches, truncated: true });
            }
            let whole = match shelf.files.read(&path) {
                Ok(Some(whole)) => whole,
                Err(_) if let Ok(Some(bytes)) = shelf.files.read_packed(&path) => {
                    runtime.block_on(inbox.read_document(&bytes)).0
                }
                // What cannot be read as text has no lines to match.
                _ => continue,
            };
            for (line, text) in (1..).zip(composed(&text::view(&whole).0).lines()) {
                let Some(found) = query.find(text) else { continue };
                let text = shorten(
                    &text[text.floor_char_boundary(found.start().saturating_sub(120))..],
                    300,
                )
                .into_owned();
                spent += cost_in_reply(&path)
                    + cost_in_reply(&shelf.source)
                    + cost_in_reply(&text)
                    + ROW_TOKENS;
                if matches.len() == limit || spent > room {
                    return Ok(Matches { matches, truncated: true });
                }
                matches.push(Match {
                    source: shelf.source.clone(),
                    path: path.clone(),
                    line,
                    text,
                });
            }
        }
        Ok(Matches { matches, truncated: false })
    })
    .await?
}

/// Shows the caller's staged edit if it has one, so that reading again loses nothing.
pub async fn read(inbox: &Inbox, read: ReadFile) -> Result<Window> {
    let lines = Lines {
        offset: read.offset,
        limit: read.limit.filter(|&limit| limit > 0),
        room: room(read.max_tokens)?,
    };
    let editor = match read.version {
        Some(_) => historian(inbox, read.source.as_deref(), &read.path, &[read.version]).await?,
        None => editor(inbox, read.source.as_deref(), &read.path).await?,
    };
    if let Some(window) =
        read_packed(inbox, &editor.document, lines).await?.filter(|_| read.version.is_none())
    {
        return Ok(window);
    }
    let draft = editor.draft(Awaits::Saving).await?.filter(|_| read.version.is_none());
    let (staged, (version, text)) = match (draft, read.version) {
        (Some((_, draft)), _) => (true, (draft.base, draft.text)),
        (None, Some(version)) => (false, (version, editor.document.text_at(version).await?)),
        (None, None) => (false, editor.document.current().await?),
    };
    let path = &editor.document.key.path;
    Ok(Window {
        staged,
        ..Window::new(
            path,
            &text.ok_or_else(|| not_found(path))?,
            version,
            editor.permission,
            lines,
        )
    })
}

/// `None` unless it is a PDF or an Office file. Those have no versions.
async fn read_packed(inbox: &Inbox, document: &Document, lines: Lines) -> Result<Option<Window>> {
    let (Some(files), path) = (document.files.clone(), &document.key.path) else { return Ok(None) };
    let located = path.clone();
    let Some(bytes) = blocking(move || files.read_packed(&located)).await?? else {
        return Ok(None);
    };
    let text = match inbox.read_document(&bytes).await {
        (text, None) => text,
        (text, Some(problem)) if text.is_empty() => {
            return Err(Error::Invalid(format!("{path} cannot be read: {problem}")));
        }
        (text, Some(problem)) => format!("[Incomplete: {problem}]\n{text}"),
    };
    Ok(Some(Window::new(path, &text, 0, Permission::ReadOnly, lines)))
}

pub async fn history(inbox: &Inbox, look: Look) -> Result<History> {
    historian(inbox, look.source.as_deref(), &look.path, &[])
        .await?
        .document
        .history(look.before_version, look.limit)
        .await
}

pub async fn diff(inbox: &Inbox, compare: Compare) -> Result<Diff> {
    let versions = [compare.from.or(compare.to.map(|to| to.saturating_sub(1))), compare.to];
    let editor = historian(inbox, compare.source.as_deref(), &compare.path, &versions).await?;
    editor.document.diff(compare.from, compare.to, room(compare.max_tokens)?).await
}

impl fmt::Display for FileList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{WARNING}")?;
        for FileRow { source, path, bytes, permission } in &self.files {
            Quoted(&format!("{path} ({source}, {bytes} bytes, {permission})")).fmt(f)?;
        }
        writeln!(f, "{} shown, remaining={}", self.files.len(), self.remaining)
    }
}

impl fmt::Display for Matches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{WARNING}")?;
        self.matches.iter().try_for_each(|Match { path, line, text, .. }| {
            Quoted(&format!("{path}:{line}: {text}")).fmt(f)
        })?;
        writeln!(
            f,
            "{} found{}",
            self.matches.len(),
            if self.truncated { ", and there may be more" } else { "" }
        )
    }
}
