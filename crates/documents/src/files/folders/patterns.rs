//! Which files exist for agents. Paths here start with their root's name.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tidings_core::text;

/// Editors' scratch files, and ours.
pub(super) const NEVER_SHOWN: [&str; 9] =
    ["*~", "*.swp", "*.swx", "*.tmp", "*.tmp.*", ".#*", r"\#*#", "4913", ".goutputstream-*"];

/// Globs with gitignore's habits, each tried with and without the root's name.
pub(super) struct Patterns {
    globs: Gitignore,
    case: Case,
}

/// What keeps an agent out ignores letter case, and what lets it in does not.
#[derive(Clone, Copy)]
pub(super) enum Case {
    Exact,
    Any,
}

impl Case {
    fn spell(self, text: &str) -> String {
        match self {
            Self::Exact => text::composed(text).into_owned(),
            Self::Any => text::composed(text).to_lowercase(),
        }
    }
}

impl Patterns {
    pub(super) fn new(
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
        case: Case,
    ) -> Result<Self, String> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        for pattern in patterns {
            let pattern = pattern.as_ref();
            if pattern.trim().is_empty() || pattern.starts_with('#') {
                return Err(format!("{pattern:?} would match nothing"));
            }
            builder
                .add_line(None, &case.spell(pattern.trim_start_matches("./")))
                .map_err(|error| error.to_string())?;
        }
        builder.build().map(|globs| Self { globs, case }).map_err(|error| error.to_string())
    }

    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let path = &self.case.spell(path);
        let Some((_, inside)) = path.split_once('/') else {
            return self.globs.matched(path, true).is_ignore();
        };
        self.globs.matched(inside, is_folder).or(self.globs.matched(path, is_folder)).is_ignore()
    }

    /// Whether it matches the file, or any folder that the file is in.
    pub(super) fn covers(&self, path: &str) -> bool {
        self.matches(path, false) || folders_of(path).any(|folder| self.matches(folder, true))
    }
}

fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

pub(super) struct Visibility {
    pub(super) recursive: bool,
    pub(super) hidden: bool,
    /// `None` includes everything.
    pub(super) include: Option<Patterns>,
    pub(super) exclude: Patterns,
    /// Tidings' own files and folders, where they lie inside a root.
    pub(super) private: Vec<String>,
}

impl Visibility {
    pub(super) fn shows(&self, path: &str) -> bool {
        self.shows_as(path, false)
    }

    pub(super) fn shows_as(&self, path: &str, is_folder: bool) -> bool {
        folders_of(path).skip(1).all(|folder| self.shows_entry(folder, true))
            && self.shows_entry(path, is_folder)
    }

    /// Whether an entry is shown, given that the folder it is in is.
    pub(super) fn shows_entry(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_plain = !name.contains(['\n', '\t']) && text::visible(name).0 == name;
        let is_wanted = if is_folder {
            self.recursive
        } else {
            self.include.as_ref().is_none_or(|include| include.covers(path))
        };
        is_plain && is_wanted && !self.keeps_out(path, is_folder)
    }

    /// Whether the owner has left it out, or a folder that it is in, rather than not asked for it.
    pub(super) fn excludes(&self, path: &str, is_folder: bool) -> bool {
        folders_of(path).skip(1).any(|folder| self.keeps_out(folder, true))
            || self.keeps_out(path, is_folder)
    }

    fn keeps_out(&self, path: &str, is_folder: bool) -> bool {
        let is_hidden = path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
        is_hidden && !self.hidden
            || self.exclude.matches(path, is_folder)
            || self.private.iter().any(|private| private.eq_ignore_ascii_case(path))
    }
}
