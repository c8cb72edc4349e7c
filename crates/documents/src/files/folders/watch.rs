//! Watches the folders that agents may see, as they are when it starts.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use notify::{Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::{Root, patterns::Visibility};
use crate::source::OnChange;

/// Each root is its name and its real path.
pub(super) fn start(
    roots: Vec<(String, PathBuf)>,
    visibility: Arc<Visibility>,
    changed: OnChange,
) -> notify::Result<RecommendedWatcher> {
    let (listed, seen) = (roots.clone(), visibility.clone());
    let list = || {
        let mut folders = HashSet::new();
        listed.iter().for_each(|(name, root)| gather(root, name, &seen, &mut folders));
        folders
    };
    let (folders, changed) = (list(), Arc::new(changed));
    let (first, missed) = (folders.clone(), changed.clone());
    // On Linux each folder costs a watch of its own anyway. Elsewhere one covers a tree.
    let (watched, depth) = match cfg!(target_os = "linux") {
        true => (Vec::from_iter(folders.clone()), RecursiveMode::NonRecursive),
        false => (roots.iter().map(|(_, root)| root.clone()).collect(), RecursiveMode::Recursive),
    };
    let handle = move |event: notify::Result<Event>| {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            return changed(None);
        };
        for real in &event.paths {
            match roots.iter().find_map(|(name, root)| Root::path_of(name, root, real)) {
                // A folder's files come and go with it.
                _ if folders.contains(real) => changed(None),
                Some(path) if real.is_dir() && visibility.shows_as(&path, true) => changed(None),
                Some(path) if !real.is_dir() && visibility.shows(&path) => changed(Some(path)),
                _ => {}
            }
        }
    };
    let config =
        Config::default().with_follow_symlinks(false).with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(handle, config)?;
    for folder in watched {
        match watcher.watch(&folder, depth) {
            Err(error) if folder.is_dir() && !matches!(error.kind, ErrorKind::PathNotFound) => {
                return Err(error);
            }
            _ => {}
        }
    }
    // A folder that was made before its parent was watched has raised no event.
    if list() != first {
        missed(None);
    }
    Ok(watcher)
}

/// What vanishes meanwhile, or is closed to us, is not there for agents either.
fn gather(folder: &Path, path: &str, visibility: &Visibility, found: &mut HashSet<PathBuf>) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    found.insert(folder.to_owned());
    for entry in entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
    {
        let path = format!("{path}/{}", entry.file_name().to_string_lossy());
        if visibility.shows_entry(&path, true) {
            gather(&entry.path(), &path, visibility, found);
        }
    }
}
