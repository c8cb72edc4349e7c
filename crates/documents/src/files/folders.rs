//! The `file` source: folders on this machine.

mod config;
mod disk;
mod patterns;
mod watch;

use std::os::unix::fs::MetadataExt;
use std::{
    any::Any,
    fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use tidings_core::{block::Permission, text};

pub use self::config::FileConfig;
use self::patterns::{Patterns, Visibility};
use crate::source::{
    DocumentError, DocumentPolicy, DocumentSource, Listed, Located, OnChange, OnDisk,
};

const PATH_BYTES: usize = 1000;
const NAME_BYTES: usize = 255;

struct Folders {
    roots: Vec<Root>,
    visibility: Arc<Visibility>,
    rules: Vec<Rule>,
    default_permission: Permission,
    policy: DocumentPolicy,
}

struct Rule {
    written: String,
    /// As it is written, and in any letter case.
    patterns: [Patterns; 2],
    permission: Permission,
}

struct Root {
    /// What the paths of its documents start with.
    name: String,
    folder: PathBuf,
}

impl Root {
    /// Resolved at each use, since a folder may be mounted after the config is loaded.
    fn real(&self) -> Result<PathBuf, DocumentError> {
        self.folder.canonicalize().map_err(|error| {
            DocumentError::Unavailable(format!("the folder {} cannot be read: {error}", self.name))
        })
    }

    /// The document path of a real path, if it is inside.
    fn path_of(name: &str, real_root: &Path, real: &Path) -> Option<String> {
        let inside = real.strip_prefix(real_root).ok()?.to_str()?;
        (!inside.is_empty()).then(|| format!("{name}/{inside}"))
    }
}

impl Folders {
    /// The root that a document path starts with, and the rest of it.
    fn split<'a>(&self, path: &'a str) -> Option<(&Root, &'a str)> {
        let (name, rest) = path.split_once('/')?;
        Some((
            self.roots.iter().find(|root| text::composed(&root.name) == text::composed(name))?,
            rest,
        ))
    }

    fn place<'a>(&self, path: &'a str) -> Result<(PathBuf, &'a str), DocumentError> {
        let (root, rest) = self.split(path).ok_or_else(|| not_found(path))?;
        Ok((root.real()?, rest))
    }

    /// An agent's spelling of a path as a document path. With one root, its name may be left out.
    fn spell(&self, asked: &str) -> Result<String, DocumentError> {
        let path = Path::new(asked);
        if path.components().any(|part| part == Component::ParentDir) {
            return Err(outside(asked));
        }
        if path.is_absolute() {
            let within = |root: &Root| {
                Root::path_of(&root.name, &root.folder, path)
                    .or_else(|| Root::path_of(&root.name, &root.real().ok()?, path))
            };
            return self.roots.iter().find_map(within).ok_or_else(|| outside(asked));
        }
        let tidy = asked
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect::<Vec<_>>()
            .join("/");
        match (self.split(&tidy), self.roots.as_slice()) {
            (Some(_), _) => Ok(tidy),
            (None, [only]) if !tidy.is_empty() && tidy != only.name => {
                Ok(format!("{}/{tidy}", only.name))
            }
            (None, roots) => {
                let names: Vec<String> =
                    roots.iter().map(|root| format!("{}/", root.name)).collect();
                Err(DocumentError::NotFound(format!(
                    "{asked:?} is not a file; a file's path starts with {}",
                    names.join(" or ")
                )))
            }
        }
    }

    /// Follows the links in the part of the path that exists.
    fn resolve(&self, path: &str) -> Result<String, DocumentError> {
        let (root, rest) = self.place(path)?;
        let written = rest.split('/').fold(root.clone(), |folder, name| entry_of(&folder, name));
        let existing = written
            .ancestors()
            .find(|ancestor| ancestor.symlink_metadata().is_ok())
            .unwrap_or(&root);
        let mut real = existing.canonicalize().map_err(|_| outside(path))?;
        real.extend(written.components().skip(existing.components().count()));
        self.roots
            .iter()
            .find_map(|root| Root::path_of(&root.name, &root.real().ok()?, &real))
            .ok_or_else(|| outside(path))
    }

    fn walk(&self, folder: &Path, path: &str, found: &mut Vec<Listed>) -> std::io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let Some(path) = entry.file_name().to_str().map(|name| format!("{path}/{name}")) else {
                continue;
            };
            let kind = entry.file_type()?;
            let outcome = match () {
                () if kind.is_dir() && self.visibility.shows_entry(&path, true) => {
                    self.walk(&entry.path(), &path, found)
                }
                () if kind.is_file() && self.visibility.shows_entry(&path, false) => {
                    entry.metadata().map(|metadata| {
                        found.push(Listed {
                            path,
                            bytes: metadata.len(),
                            stamp: disk::stamp(&metadata),
                        })
                    })
                }
                () => Ok(()),
            };
            // What vanishes during the walk, or is closed to us, is not there for agents either.
            if let Err(error) = outcome
                && !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied)
            {
                return Err(error);
            }
        }
        Ok(())
    }
}

impl DocumentSource for Folders {
    fn policy(&self) -> &DocumentPolicy {
        &self.policy
    }

    fn is_here(&self) -> bool {
        self.roots.iter().all(|root| root.folder.is_dir())
    }

    fn claims(&self, path: &str) -> bool {
        self.split(path.trim_start_matches("./")).is_some()
    }

    fn shows(&self, path: &str) -> bool {
        self.split(path).is_some() && self.visibility.shows(path)
    }

    fn on_disk(&self, real: &Path) -> Option<OnDisk> {
        let path = self
            .roots
            .iter()
            .find_map(|root| Root::path_of(&root.name, &root.real().ok()?, real))?;
        Some(OnDisk { is_excluded: self.visibility.excludes(&path, real.is_dir()), path })
    }

    /// Rules apply to where a path really leads, so no link is a way around one.
    fn locate(&self, asked: &str) -> Result<Located, DocumentError> {
        if asked.len() > PATH_BYTES || asked.split('/').any(|name| name.len() > NAME_BYTES) {
            return Err(DocumentError::Denied(format!(
                "a path is at most {PATH_BYTES} bytes, and each name in it {NAME_BYTES}"
            )));
        }
        let spelt = self.spell(asked)?;
        let visible = |path: String| {
            if self.visibility.shows(&path) { Ok(path) } else { Err(not_found(&spelt)) }
        };
        let path = visible(self.resolve(&visible(spelt.clone())?)?)?;
        let first =
            |case: usize| match self.rules.iter().find(|rule| rule.patterns[case].covers(&path)) {
                Some(Rule { written, permission, .. }) => {
                    (*permission, format!("the rule {written:?}"))
                }
                None => {
                    (self.default_permission, "default_permission, since no rule matches".into())
                }
            };
        let (permission, rule) =
            std::cmp::min_by_key(first(0), first(1), |&(permission, _)| permission);
        Ok(Located { path, permission, rule })
    }

    fn list(&self) -> Result<Vec<Listed>, DocumentError> {
        let mut found = Vec::new();
        for root in &self.roots {
            let walked = self.walk(&root.real()?, &root.name, &mut found);
            walked.map_err(|error| {
                DocumentError::Unavailable(format!(
                    "the folder {} cannot be read: {error}",
                    root.name
                ))
            })?;
        }
        Ok(found)
    }

    fn read(&self, path: &str) -> Result<Option<String>, DocumentError> {
        let (root, rest) = self.place(path)?;
        disk::read(&root, rest).map_err(|fault| fault.about(path))
    }

    fn read_packed(&self, path: &str) -> Result<Option<Vec<u8>>, DocumentError> {
        let (root, rest) = self.place(path)?;
        disk::read_packed(&root, rest).map_err(|fault| fault.about(path))
    }

    fn write(
        &self,
        path: &str,
        expected: Option<&str>,
        text: Option<&str>,
    ) -> Result<(), DocumentError> {
        let (root, rest) = self.place(path)?;
        disk::write(&root, rest, expected, text).map_err(|fault| fault.about(path))
    }

    fn watch(&self, changed: OnChange) -> Result<Box<dyn Any + Send>, DocumentError> {
        let roots = self.roots.iter().map(|root| Ok((root.name.clone(), root.real()?)));
        let watcher = watch::start(
            roots.collect::<Result<_, DocumentError>>()?,
            self.visibility.clone(),
            changed,
        );
        Ok(Box::new(watcher.map_err(|error| {
            DocumentError::Unavailable(format!("the folders cannot be watched: {error}"))
        })?))
    }

    fn has_an_empty_root(&self) -> bool {
        self.roots
            .iter()
            .any(|root| fs::read_dir(&root.folder).is_ok_and(|mut it| it.next().is_none()))
    }

    fn whereabouts(&self) -> Vec<u64> {
        self.roots
            .iter()
            .filter_map(|root| root.folder.metadata().ok())
            .flat_map(|it| [it.dev(), it.ino()])
            .collect()
    }
}

/// The entry of that name or, if there is none, one whose name looks the same.
fn entry_of(folder: &Path, name: &str) -> PathBuf {
    let (exact, wanted) = (folder.join(name), text::composed(name));
    if exact.symlink_metadata().is_ok() || name.is_ascii() && !name.contains(' ') {
        return exact;
    }
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .find(|entry| text::composed(&entry.file_name().to_string_lossy()) == wanted)
        .map_or(exact, |entry| entry.path())
}

pub(crate) fn not_found(path: &str) -> DocumentError {
    DocumentError::NotFound(format!("there is no file {:?}", text::shorten(path, 200)))
}

fn outside(path: &str) -> DocumentError {
    DocumentError::Denied(format!(
        "{:?} is not allowed: a path must stay inside the source's folders, and have no `..`",
        text::shorten(path, 200)
    ))
}
