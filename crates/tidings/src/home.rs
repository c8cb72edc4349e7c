//! The home folder, and opening what is in it.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use tidings_core::{Clock, Secret};
use tidings_engine::{Engine, SystemClock};
use tidings_server::access;
use tidings_store::Store;

use crate::config::{self, Additions, Config, Purpose, StoreChoice};

pub(crate) const LOGINS: &str = "logins";
const DATABASE: &str = "tidings.db";
const TOKEN: &str = "operator.token";
/// Where the daemon last listened, which the config may not say.
const URL: &str = "serve.url";

#[derive(Clone)]
pub(crate) struct Home {
    pub(crate) folder: PathBuf,
    pub(crate) config: PathBuf,
    /// A config that was named must exist; the default one need not.
    pub(crate) config_was_named: bool,
    pub(crate) additions: Arc<Additions>,
}

impl Home {
    pub(crate) fn locate(folder: Option<PathBuf>, config: Option<PathBuf>) -> Result<Self> {
        let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".tidings")));
        let folder = path::absolute(folder.context("there is no home directory; pass --home")?)?;
        let config_was_named = config.is_some();
        let config = config.map_or_else(|| Ok(folder.join("tidings.yaml")), path::absolute)?;
        Ok(Self { folder, config, config_was_named, additions: Arc::default() })
    }

    pub(crate) fn create(&self) -> Result<()> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        made.with_context(|| format!("cannot create {}", self.folder.display()))
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.folder.join(DATABASE)
    }

    /// The layer of the config that `tidings import` writes.
    pub(crate) fn imported_jobs(&self) -> PathBuf {
        self.folder.join("imported.yaml")
    }

    /// This program's path, and the flags that bring it to this home from anywhere.
    pub(crate) fn command_line(&self) -> Result<Vec<String>> {
        let text = |path: &Path| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("{} is not UTF-8", path.display()))
        };
        let mut words =
            vec![text(&std::env::current_exe()?)?, "--home".into(), text(&self.folder)?];
        if self.config_was_named {
            words.extend(["--config".into(), text(&self.config)?]);
        }
        Ok(words)
    }

    pub(crate) fn private_paths(&self) -> Vec<PathBuf> {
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
            .chain([self.imported_jobs(), self.config.clone(), config::local_path(&self.config)])
            .collect()
    }

    /// Loads the config, and logs its warnings.
    pub(crate) fn load(&self, purpose: Purpose) -> Result<Config> {
        let config = config::load(self, purpose)?;
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(config)
    }

    pub(crate) async fn open(&self, config: &Config) -> Result<Engine> {
        self.create()?;
        let clock = Arc::new(SystemClock);
        let store = match &config.store {
            StoreChoice::Sqlite => Store::sqlite(&self.database(), clock.clone()).await?,
            StoreChoice::Postgres(url) => Store::postgres(url, None).await?,
        };
        config.start(store, clock).await
    }

    pub(crate) fn note_served_at(&self, url: &str) -> Result<()> {
        replace_file(&self.folder.join(URL), url)
    }

    pub(crate) fn served_at(&self) -> Result<Option<String>> {
        Ok(config::read(&self.folder.join(URL))?.map(|file| file.text))
    }

    /// Reads `operator.token`, making it first if there is none.
    pub(crate) fn operator_token(&self) -> Result<Secret> {
        let path = self.folder.join(TOKEN);
        if !path.exists() {
            let token = format!("{}\n", access::generate()?.expose());
            // If another process has just made one, that is the token.
            tidings_io::private::create(&path, token.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let token =
            config::read_text(&path).with_context(|| format!("cannot read {}", path.display()))?;
        if token.trim().len() < 16 {
            bail!("{} is too short to be safe; delete it, and a new one is made", path.display());
        }
        Ok(Secret::new(token.trim()))
    }
}

impl Config {
    /// Makes the engine that runs this config on an open store.
    pub(crate) async fn start(&self, store: Store, clock: Arc<dyn Clock>) -> Result<Engine> {
        // A SQLite store is on one machine, whatever that machine is called today.
        let host = (self.store != StoreChoice::Sqlite).then(tidings_documents::this_host);
        let mut settings = self.settings.clone();
        tidings_documents::attach(&mut settings, &store, &clock, host.as_deref()).await?;
        Ok(Engine::new(store, clock, settings).await?)
    }
}

/// Replaces a file whole or not at all, with one that only its owner can read.
pub(crate) fn replace_file(path: &Path, text: &str) -> Result<()> {
    // A config kept among dotfiles is often a link, which should stay one.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    tidings_io::private::replace(&path, text.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}
