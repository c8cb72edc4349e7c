//! Keeps a grant in a private file, which is replaced whole and only under a lock.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tidings_core::SourceError;
use tokio::time::{Instant, sleep};

use super::tokens;
use crate::{off_thread, reader};

/// Longer than a holder may wait for the token service.
const LOCK_DEADLINE: Duration = tokens::LIMITS.deadline.saturating_mul(2);
const LOCK_RETRY: Duration = Duration::from_millis(20);

/// It has no `Debug`, since it is all secrets.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub refresh_token: String,
    pub access_token: String,
    pub expires_at: Timestamp,
}

#[derive(Clone)]
pub(super) struct GrantFile {
    folder: PathBuf,
    path: PathBuf,
}

/// The sole right to replace the file. It ends when dropped, or with its process.
pub(super) struct Lock {
    file: GrantFile,
    _held: File,
}

impl GrantFile {
    /// The name stands for the account and all that the grant is `bound_to`, not for the source.
    /// So a renamed source stays logged in, and a changed address is never sent an old token.
    pub(super) fn new(folder: &Path, account: &str, bound_to: &[&str]) -> Self {
        let account = account.to_lowercase();
        let hash = reader::id(format!("{account:?} {bound_to:?}").as_bytes());
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "@.-_".contains(*c);
        let plain: String = account.chars().filter(is_plain).take(100).collect();
        Self { folder: folder.to_owned(), path: folder.join(format!("{plain}-{hash:.16}.json")) }
    }

    pub(super) async fn read(&self) -> Result<Option<Grant>, SourceError> {
        let json = self.access("read", |file| match fs::read(&file.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        });
        let damaged = |_| SourceError::Fix {
            cause: format!("{} is damaged", self.path.display()),
            remedy: "replace it with `tidings login`".into(),
        };
        json.await?.map(|json| serde_json::from_slice(&json).map_err(damaged)).transpose()
    }

    pub(super) async fn lock(&self) -> Result<Lock, SourceError> {
        let deadline = Instant::now() + LOCK_DEADLINE;
        while Instant::now() < deadline {
            if let Some(lock) = self.access("lock", Self::try_lock).await? {
                return Ok(lock);
            }
            sleep(LOCK_RETRY).await;
        }
        Err(SourceError::Retry(format!("another process keeps {} locked", self.path.display())))
    }

    /// The lock is on a file beside it, since a replaced file would take its lock with it.
    fn try_lock(self) -> io::Result<Option<Lock>> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let beside = self.path.with_extension("lock");
        let held = File::options().create(true).append(true).mode(0o600).open(beside)?;
        match held.try_lock() {
            Ok(()) => Ok(Some(Lock { file: self, _held: held })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    async fn access<T: Send + 'static>(
        &self,
        verb: &str,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, SourceError> {
        let file = self.clone();
        off_thread(move || work(file)).await?.map_err(|error| SourceError::Fix {
            cause: format!("cannot {verb} {}: {error}", self.path.display()),
            remedy: "check the folder's owner and permissions, and the free space".into(),
        })
    }
}

impl Lock {
    pub(super) async fn replace(self, grant: &Grant) -> Result<(), SourceError> {
        let grant = grant.clone();
        let write = move |GrantFile { folder, path }| {
            // Temporary files are made with mode 0600.
            let mut draft = NamedTempFile::new_in(&folder)?;
            draft.write_all(&serde_json::to_vec(&grant)?)?;
            draft.as_file().sync_all()?;
            draft.persist(path)?;
            File::open(folder)?.sync_all()
        };
        self.file.access("write", write).await
    }
}
