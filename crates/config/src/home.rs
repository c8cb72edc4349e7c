//! The home folder, and the files in it.

use std::{
    collections::BTreeMap,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use tidings_core::{Adapter, Secret};
use tidings_engine::access;

use crate::file::{local_path, read, read_text, replace_file};

pub(crate) const LOGINS: &str = "logins";
const DATABASE: &str = "tidings.db";
const TOKEN: &str = "operator.token";
/// Where the daemon last listened, which the config may not say.
const URL: &str = "serve.url";

/// What a program that embeds Tidings adds to the config's files.
#[derive(Default)]
pub struct Additions {
    /// YAML that the files are laid over, and YAML that is laid over them.
    pub beneath: Vec<String>,
    pub above: Vec<String>,
    /// By the name of their source.
    pub adapters: BTreeMap<String, Adapter>,
}

#[derive(Clone)]
pub struct Home {
    pub folder: PathBuf,
    pub config: PathBuf,
    /// A config that was named must exist; the default one need not.
    pub config_was_named: bool,
    pub additions: Arc<Additions>,
}

impl Home {
    pub fn locate(folder: Option<PathBuf>, config: Option<PathBuf>) -> Result<Self> {
        let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".tidings")));
        let folder = path::absolute(folder.context("there is no home directory; pass --home")?)?;
        let config_was_named = config.is_some();
        let config = config.map_or_else(|| Ok(folder.join("tidings.yaml")), path::absolute)?;
        Ok(Self { folder, config, config_was_named, additions: Arc::default() })
    }

    pub fn create(&self) -> Result<()> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        made.with_context(|| format!("cannot create {}", self.folder.display()))
    }

    pub fn database(&self) -> PathBuf {
        self.folder.join(DATABASE)
    }

    /// Names the config among those that share a store. One in the home keeps its name if that is moved.
    pub(crate) fn origin(&self) -> String {
        let path = self.config.strip_prefix(&self.folder).unwrap_or(&self.config).display();
        let Additions { beneath, above, .. } = &*self.additions;
        if beneath.is_empty() && above.is_empty() {
            path.to_string()
        } else {
            format!("{path}, with a program's settings")
        }
    }

    /// The layer of the config that `tidings import` writes.
    pub fn imported_jobs(&self) -> PathBuf {
        self.folder.join("imported.yaml")
    }

    /// This program's path, and the flags that bring it to this home from anywhere.
    pub fn command_line(&self) -> Result<Vec<String>> {
        let text = |path: &Path| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("{} is not UTF-8", path.display()))
        };
        let mut words = vec![text(&binary())?, "--home".into(), text(&self.folder)?];
        if self.config_was_named {
            words.extend(["--config".into(), text(&self.config)?]);
        }
        Ok(words)
    }

    pub fn private_paths(&self) -> Vec<PathBuf> {
        let own = [
            TOKEN,
            URL,
            LOGINS,
            DATABASE,
            "tidings.db-journal",
            "tidings.db-wal",
            "tidings.db-shm",
            "tidings.locks",
            "tidings.search",
        ]
        .map(|name| self.folder.join(name));
        own.into_iter()
            .chain([self.imported_jobs(), self.config.clone(), local_path(&self.config)])
            .collect()
    }

    pub fn note_served_at(&self, url: &str) -> Result<()> {
        replace_file(&self.folder.join(URL), url)
    }

    pub fn served_at(&self) -> Result<Option<String>> {
        Ok(read(&self.folder.join(URL))?.map(|file| file.text))
    }

    /// Reads `operator.token`, making it first if there is none.
    pub fn operator_token(&self) -> Result<Secret> {
        let path = self.folder.join(TOKEN);
        if !path.exists() {
            let token = format!("{}\n", access::generate()?.expose());
            // If another process has just made one, that is the token.
            tidings_io::private::create(&path, token.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let token = read_text(&path).with_context(|| format!("cannot read {}", path.display()))?;
        if token.trim().len() < 16 {
            bail!("{} is too short to be safe; delete it, and a new one is made", path.display());
        }
        Ok(Secret::new(token.trim()))
    }
}

/// A program that embeds the library is not `tidings`, and a binary that was replaced has no path.
pub(crate) fn binary() -> PathBuf {
    let is_ours = |own: &PathBuf| {
        own.is_file()
            && own.file_name().is_some_and(|name| name.to_string_lossy().starts_with("tidings"))
    };
    std::env::current_exe().ok().filter(is_ours).unwrap_or_else(|| "tidings".into())
}
