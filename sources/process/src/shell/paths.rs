//! Which paths a command below full access may name.

use std::{
    path::{Component, Path, PathBuf},
    sync::Mutex,
};

use tidings_core::text::shorten;
use tidings_io::shell::{Excluded, ShellError};

const MOST_LOOKED_AT: usize = 100_000;

pub(crate) struct Paths {
    pub(crate) allowed: Vec<PathBuf>,
    /// Tidings' own config, store and secrets.
    pub(crate) private: Vec<PathBuf>,
    /// What the sources of files keep from agents.
    pub(crate) excluded: Mutex<Option<Excluded>>,
}

/// How far a command may reach from a path that it is given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// It reads that file, or the names in that folder.
    Itself,
    /// It may read or change anything under it.
    Beneath,
}

impl Paths {
    /// Takes a word for a path, whatever the program will make of it, and returns where it leads.
    pub(super) fn check(
        &self,
        word: &str,
        cwd: &Path,
        reach: Reach,
    ) -> Result<PathBuf, ShellError> {
        let refusal = |why: &str| ShellError::Denied(format!("{:?} {why}", shorten(word, 200)));
        let path = resolve(&cwd.join(word)).filter(|path| {
            self.allowed.iter().filter_map(|root| resolve(root)).any(|root| path.starts_with(root))
        });
        let path = path.ok_or_else(|| refusal(&format!("is not within {}", self.describe())))?;
        for private in self.private.iter().filter_map(|private| resolve(private)) {
            if path.starts_with(&private) || (reach == Reach::Beneath && private.starts_with(&path))
            {
                return Err(refusal("is or holds Tidings' own files; name something else"));
            }
        }
        if let Some(excluded) = super::lock(&self.excluded).clone() {
            // A word that names nothing may be a pattern for grep.
            let is_excluded = match reach {
                Reach::Itself => path.exists() && excluded(&path),
                Reach::Beneath => holds(&path, &excluded),
            };
            if is_excluded {
                return Err(refusal(
                    "is or holds what a file source excludes; name something else",
                ));
            }
        }
        Ok(path)
    }

    pub(super) fn describe(&self) -> String {
        let roots: Vec<_> = self.allowed.iter().map(|root| root.display().to_string()).collect();
        roots.join(", ")
    }
}

/// Whether anything at or under a path is excluded. A folder that is too large to look through may be.
fn holds(path: &Path, excluded: &Excluded) -> bool {
    let mut waiting = vec![path.to_owned()];
    for _ in 0..MOST_LOOKED_AT {
        let Some(path) = waiting.pop() else { return false };
        if excluded(&path) {
            return true;
        }
        if !path.is_symlink() {
            waiting
                .extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    true
}

/// Follows every link in the part that exists. `None` if the rest could lead anywhere: through a
/// link that dangles, or up from a folder that is yet to be made.
fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let only_descends = rest.components().all(|part| matches!(part, Component::Normal(_)));
    let mut resolved = existing.canonicalize().ok().filter(|_| only_descends)?;
    resolved.extend(rest);
    Some(resolved)
}
