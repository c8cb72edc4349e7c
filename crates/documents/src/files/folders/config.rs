use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{
    Adapter, Extras, Fields, InvalidSetting, OneOrMany, Setup, SourceConfig, block::Permission,
};

use super::{
    Folders, Root, Rule,
    patterns::{Case, NEVER_SHOWN, Patterns, Visibility},
};
use crate::source::{DocumentPolicy, DocumentSource, Resolution};

/// Folders whose files agents may read and, where a rule allows, edit.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileConfig {
    /// The folders. A file's path starts with its folder's name.
    paths: OneOrMany<PathBuf>,
    /// Whether subfolders count: true unless set.
    recursive: Option<bool>,
    /// Whether names that start with a dot count.
    #[serde(default)]
    include_hidden: bool,
    /// Only the files that match one of these: all unless set.
    #[serde(default)]
    include_patterns: OneOrMany<String>,
    /// Files that match one of these do not exist for agents.
    #[serde(default)]
    exclude_patterns: OneOrMany<String>,
    /// The first that matches a file decides what agents may do to it.
    #[serde(default)]
    permission_rules: Vec<PermissionRule>,
    /// For files that no rule matches.
    #[serde(default)]
    default_permission: Permission,
    /// What `file_reconcile` does unless it is told.
    #[serde(default)]
    resolution: Resolution,
    /// How many versions of each file are kept at least: 1,000 unless set.
    keep_versions: Option<NonZeroU32>,
    /// How long changes must have stopped before they enter the inbox: 2 unless set.
    settle_seconds: Option<f64>,
    /// With several machines, the name of the one that has the folders.
    host: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PermissionRule {
    pattern: String,
    permission: Permission,
}

impl SourceConfig for FileConfig {
    const TYPE: &'static str = "file";

    fn build(self, setup: &Setup) -> Result<Adapter, InvalidSetting> {
        let roots = roots(&self.paths.0, setup)?;
        let absent = roots.iter().filter(|root| !root.folder.is_dir() && self.host.is_none());
        let warnings =
            absent.map(|root| format!("{} is not a folder", root.folder.display())).collect();
        let invalid = |key| move |problem| InvalidSetting::new(key, problem);

        let included = Some(self.include_patterns.0).filter(|patterns| !patterns.is_empty());
        // Ours come last, so that no `!pattern` brings them back.

        let excluded = self.exclude_patterns.0.into_iter().chain(NEVER_SHOWN.map(String::from));
        let visibility = Visibility {
            recursive: self.recursive.unwrap_or(true),
            hidden: self.include_hidden,
            private: private_paths(&roots, &setup.private),
            include: included
                .map(|patterns| Patterns::new(patterns, Case::Exact))
                .transpose()
                .map_err(invalid("include_patterns"))?,
            exclude: Patterns::new(excluded, Case::Any).map_err(invalid("exclude_patterns"))?,
        };
        let rule = |PermissionRule { pattern, permission }| {
            if pattern.starts_with('!') {
                return Err(format!(
                    "{pattern:?} would match nothing; put a rule for the exception first"
                ));
            }
            let patterns =
                [Patterns::new([&pattern], Case::Exact)?, Patterns::new([&pattern], Case::Any)?];
            Ok(Rule { written: pattern, patterns, permission })
        };
        let rules = self
            .permission_rules
            .into_iter()
            .map(rule)
            .collect::<Result<_, _>>()
            .map_err(invalid("permission_rules"))?;

        let settle = Duration::try_from_secs_f64(self.settle_seconds.unwrap_or(2.0))
            .ok()
            .filter(|&settle| settle <= Duration::from_hours(1));
        let policy = DocumentPolicy {
            keep_versions: self.keep_versions.map_or(1000, u32::from),
            settle: settle.ok_or_else(|| {
                InvalidSetting::new("settle_seconds", "it must be from 0 to 3600")
            })?,
            resolution: self.resolution,
            host: self.host,
        };
        let folders = Folders {
            roots,
            visibility: Arc::new(visibility),
            rules,
            default_permission: self.default_permission,
            policy,
        };
        Ok(Adapter {
            extras: Extras::of::<dyn DocumentSource>(Arc::new(folders)),
            fields: Fields::only(&["path", "change", "from_version", "version"]),
            warnings,
            ..Adapter::default()
        })
    }
}

/// Each is hidden both where it is named and, if it is a link, where that leads.
fn private_paths(roots: &[Root], private: &[PathBuf]) -> Vec<String> {
    let spellings = private.iter().flat_map(|path| {
        [real(path), real(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default())]
    });
    spellings
        .filter_map(|path| {
            roots.iter().find_map(|root| Root::path_of(&root.name, &real(&root.folder), &path))
        })
        .collect()
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn roots(paths: &[PathBuf], setup: &Setup) -> Result<Vec<Root>, InvalidSetting> {
    let invalid = |problem: String| InvalidSetting::new("paths", problem);
    let mut roots: Vec<Root> = Vec::new();
    for written in paths {
        let folder: PathBuf = setup.path(written).components().collect();

        let name = folder
            .file_name()
            .map(ToOwned::to_owned)
            .or_else(|| Some(real(&folder).file_name()?.to_owned()));
        let name = name
            .and_then(|name| name.into_string().ok())
            .ok_or_else(|| invalid(format!("{} has no name", written.display())))?;
        let overlaps = |root: &&Root| {
            real(&root.folder).starts_with(real(&folder))
                || real(&folder).starts_with(real(&root.folder))
        };
        if let Some(other) = roots.iter().find(|root| root.name == name || overlaps(root)) {
            let (one, other) = (folder.display(), other.folder.display());
            return Err(invalid(format!(
                "{one} and {other} have one name, or one is inside the other; make them two sources"
            )));
        }
        roots.push(Root { name, folder });
    }
    if roots.is_empty() { Err(invalid("name at least one folder".into())) } else { Ok(roots) }
}
