//! Keeps the login in a private file, for one process at a time.
//!
//! Telegram destroys a login that it sees on two connections, so whoever uses it holds a lock.
//! A new login has a new key, and replaces the file without one.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use grammers_crypto::hex::{opt_from_hex, to_hex};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tidings_core::SourceError;
use tokio::time::{Instant, sleep};

use crate::network::AuthKey;

const LOCK_DEADLINE: Duration = Duration::from_secs(30);
const LOCK_RETRY: Duration = Duration::from_millis(100);

pub(crate) struct SessionFile {
    folder: PathBuf,
    path: PathBuf,
}

/// The sole right to use the login. It ends when dropped, or with its process.
pub(crate) struct Session {
    pub user: i64,
    pub key: AuthKey,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    user: i64,
    data_centre: i32,
    key: String,
}

impl SessionFile {
    pub(crate) fn new(folder: &Path, source: &str) -> Self {
        let name: String = form_urlencoded::byte_serialize(source.as_bytes()).collect();
        Self { folder: folder.to_owned(), path: folder.join(format!("{name}.telegram.json")) }
    }

    /// `None` if there is no login, or none that can be read as one.
    pub(crate) async fn take(&self) -> Result<Option<Session>, SourceError> {
        let json = match tokio::fs::read(&self.path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| self.cannot("read", &error))?,
        };
        let Some((user, key)) = parse(&json) else { return Ok(None) };
        Ok(Some(Session { user, key, _lock: self.lock().await? }))
    }

    pub(crate) fn replace(&self, user: i64, key: AuthKey) -> Result<(), SourceError> {
        let saved = Saved { user, data_centre: key.data_centre, key: to_hex(&key.bytes) };
        let write = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            // Temporary files are made with mode 0600.
            let mut draft = NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&serde_json::to_vec(&saved)?)?;
            draft.as_file().sync_all()?;
            draft.persist(&self.path)?;
            File::open(&self.folder)?.sync_all()
        };
        write().map_err(|error| self.cannot("write", &error))
    }

    async fn lock(&self) -> Result<File, SourceError> {
        let mut options = fs::OpenOptions::new();
        let lock = options.create(true).append(true).mode(0o600);
        let lock = lock.open(self.path.with_extension("lock"));
        let lock = lock.map_err(|error| self.cannot("lock", &error))?;
        let deadline = Instant::now() + LOCK_DEADLINE;
        while Instant::now() < deadline {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::WouldBlock) => sleep(LOCK_RETRY).await,
                Err(TryLockError::Error(error)) => return Err(self.cannot("lock", &error)),
            }
        }
        Err(SourceError::Retry("another process is using the Telegram login".into()))
    }

    fn cannot(&self, verb: &str, error: &io::Error) -> SourceError {
        SourceError::Fix {
            cause: format!("cannot {verb} {}: {error}", self.path.display()),
            remedy: "check who owns it and its folder, and that the disk has room".into(),
        }
    }
}

fn parse(json: &[u8]) -> Option<(i64, AuthKey)> {
    let Saved { user, data_centre, key } = serde_json::from_slice(json).ok()?;
    Some((user, AuthKey { data_centre, bytes: opt_from_hex(&key)?.try_into().ok()? }))
}
