//! Keeps a grant in a private file, which is replaced whole and only under a lock.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidings_content::mail;
use tidings_core::SourceError;
use tidings_io::private;

use super::tokens;
use crate::off_thread;

/// Longer than a holder may wait for the token service.
const LOCK_DEADLINE: Duration = tokens::LIMITS.deadline.saturating_mul(2);

/// It has no `Debug`, since it is all secrets.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub refresh_token: String,
    pub access_token: String,
    pub expires_at: Timestamp,
}

#[derive(Clone)]
pub(super) struct GrantFile {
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
        let hash = mail::id(format!("{account:?} {bound_to:?}").as_bytes());
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "@.-_".contains(*c);
        let plain: String = account.chars().filter(is_plain).take(100).collect();
        Self { path: folder.join(format!("{plain}-{hash:.16}.json")) }
    }

    pub(super) async fn read(&self) -> Result<Option<Grant>, SourceError> {
        let json = self.access("read", |path| match fs::read(path) {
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
        match private::lock(&self.path, LOCK_DEADLINE).await {
            Ok(Some(held)) => Ok(Lock { file: self.clone(), _held: held }),
            Ok(None) => Err(SourceError::Retry(format!(
                "another process keeps {} locked",
                self.path.display()
            ))),
            Err(error) => Err(private::cannot("lock", &self.path, &error)),
        }
    }

    async fn access<T: Send + 'static>(
        &self,
        verb: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, SourceError> {
        let path = self.path.clone();
        off_thread(move || work(&path))
            .await?
            .map_err(|error| private::cannot(verb, &self.path, &error))
    }
}

impl Lock {
    pub(super) async fn replace(self, grant: &Grant) -> Result<(), SourceError> {
        let grant = grant.clone();
        let write = move |path: &Path| private::replace(path, &serde_json::to_vec(&grant)?);
        self.file.access("write", write).await
    }
}
