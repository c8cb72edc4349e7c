//! The file tools.

mod browse;
mod change;
pub(crate) mod folders;
mod reconcile;

use tidings_core::block::OUTSIDE;
use tidings_engine::{Error, Result, SourceSpec, inbox::Inbox};

pub use self::{
    browse::{
        Compare, FileList, List, Look, Matches, ReadFile, Search, diff, history, list, read, search,
    },
    change::{Delete, Replace, Rollback, Save, Write, delete, replace, rollback, save, write},
    reconcile::{Reconcile, Reconciled, Verdict, reconcile},
};
use crate::{
    blocking,
    document::{Document, Shelf, archive},
    edit::Editor,
    source::{Located, documents_of},
};

/// The sources of files that a selector picks. With none, all that are on this host.
fn shelves(inbox: &Inbox, selector: Option<&str>) -> Result<Vec<Shelf>> {
    let store = archive(inbox)?;
    let sources: Vec<&SourceSpec> = inbox
        .select(selector)?
        .into_iter()
        .filter(|source| documents_of(source).is_some())
        .collect();
    let shelf = |source: &&SourceSpec| {
        let files = documents_of(source).cloned().filter(|_| source.switched_off.is_none())?;
        Some(Shelf {
            store: store.clone(),
            clock: inbox.clock().clone(),
            source: source.name.clone(),
            files,
            hides: source.hides.clone(),
        })
    };
    match (sources.iter().filter_map(shelf).collect::<Vec<_>>(), sources.first()) {
        (shelves, _) if !shelves.is_empty() => Ok(shelves),
        (_, Some(SourceSpec { name, switched_off: Some(why), .. })) => {
            Err(Error::Unavailable(format!("source {name}: {why}")))
        }
        _ => Err(Error::NotFound(format!(
            "{} has no files; that takes a source of type file",
            selector.unwrap_or("this inbox")
        ))),
    }
}

/// The name of the source that has, or would have, the file at a path.
pub async fn source_of(inbox: &Inbox, path: &str) -> Result<String> {
    Ok(editor(inbox, None, path).await?.document.key.source)
}

/// A file's version and all its text. It is for a program, which has no budget.
pub async fn whole(inbox: &Inbox, path: &str) -> Result<(i64, String)> {
    let (version, text) = editor(inbox, None, path).await?.document.current().await?;
    Ok((version, crate::text::view(&text.ok_or_else(|| crate::files::folders::not_found(path))?).0))
}

/// The same as [`editor`], for reaching earlier versions. Its owner may have deleted or moved a file to hide
/// it, so those before that are the owner's alone.
async fn historian(
    inbox: &Inbox,
    source: Option<&str>,
    path: &str,
    versions: &[Option<i64>],
) -> Result<Editor> {
    let editor = editor(inbox, source, path).await?;
    if inbox.scope().is_owner() {
        return Ok(editor);
    }
    let Document { store, key, .. } = &editor.document;
    let (newest, text) = editor.document.current().await?;
    let taken_away = store.last_taken_away(key.clone()).await?;
    let is_closed =
        |version: &Option<i64>| version.is_some_and(|version| (1..taken_away).contains(&version));
    if versions.iter().any(is_closed) || text.is_none() && taken_away == newest && newest > 0 {
        return Err(folders::not_found(&key.path).into());
    }
    Ok(editor)
}

/// The caller's standing with the file at a path, in the source that is named or that has it.
pub(crate) async fn editor(inbox: &Inbox, source: Option<&str>, path: &str) -> Result<Editor> {
    if inbox.caller() == OUTSIDE {
        return Err(Error::Invalid(format!(
            "the name {OUTSIDE} is kept for changes made by hand; pick another"
        )));
    }
    let (mut shelves, asked) = (shelves(inbox, source)?, path.to_owned());
    // What the path's own source refuses must not become a new file in another.
    if shelves.iter().any(|shelf| shelf.files.claims(path)) {
        shelves.retain(|shelf| shelf.files.claims(path));
    }
    let attempts = blocking(move || {
        shelves.into_iter().map(|shelf| (shelf.files.locate(&asked), shelf)).collect::<Vec<_>>()
    })
    .await?;
    let (mut found, mut refusal) = (Vec::new(), None);
    for (attempt, shelf) in attempts {
        match attempt {
            Ok(located) if shelf.hides(&located.path) => {
                refusal = refusal.or(Some(folders::not_found(&located.path)))
            }
            Ok(located) => found.push((located, shelf)),
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }

    let Ok([(Located { path, permission, rule }, shelf)]) = <[_; 1]>::try_from(found) else {
        return Err(refusal.map_or_else(
            || Error::Invalid("several sources could hold that path; name the source".into()),
            Error::from,
        ));
    };
    // It fails where a disk is not mounted, in whose place nothing must be written or taken for deleted.
    if shelf.files.has_an_empty_root() {
        shelf.list_beside_history().await?;
    }
    Ok(Editor {
        inbox: inbox.clone(),
        document: shelf.document(&path),
        author: inbox.caller().to_owned(),
        permission,
        rule,
        shape: None,
        owner: None,
    })
}
