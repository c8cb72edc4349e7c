//! Keeps the login in a private file, for one process at a time.
//!
//! Telegram destroys a login that it sees on two connections, so whoever uses it holds a lock.
//! A new login has a new key, and replaces the file without one.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use grammers_crypto::hex::{opt_from_hex, to_hex};
use serde::{Deserialize, Serialize};
use tidings_core::SourceError;
use tidings_io::private;

use crate::network::AuthKey;

const LOCK_DEADLINE: Duration = Duration::from_secs(30);

pub(crate) struct SessionFile {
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
        Self { path: folder.join(format!("{name}.telegram.json")) }
    }

    /// `None` if there is no login, or none that can be read as one.
    pub(crate) async fn take(&self) -> Result<Option<Session>, SourceError> {
        let json = match tokio::fs::read(&self.path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| private::cannot("read", &self.path, &error))?,
        };
        let Some((user, key)) = parse(&json) else { return Ok(None) };
        Ok(Some(Session { user, key, _lock: self.lock().await? }))
    }

    pub(crate) fn replace(&self, user: i64, key: AuthKey) -> Result<(), SourceError> {
        let saved = Saved { user, data_centre: key.data_centre, key: to_hex(&key.bytes) };
        let write = || private::replace(&self.path, &serde_json::to_vec(&saved)?);
        write().map_err(|error| private::cannot("write", &self.path, &error))
    }

    async fn lock(&self) -> Result<File, SourceError> {
        let lock = private::lock(&self.path, LOCK_DEADLINE).await;
        lock.map_err(|error| private::cannot("lock", &self.path, &error))?
            .ok_or_else(|| SourceError::Retry("another process is using the Telegram login".into()))
    }
}

fn parse(json: &[u8]) -> Option<(i64, AuthKey)> {
    let Saved { user, data_centre, key } = serde_json::from_slice(json).ok()?;
    Some((user, AuthKey { data_centre, bytes: opt_from_hex(&key)?.try_into().ok()? }))
}
