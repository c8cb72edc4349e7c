//! Files that only their owner can read, such as logins. A crash leaves each whole, old or new.

use std::{
    fs::{DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

use tempfile::NamedTempFile;
use tidings_core::SourceError;
use tokio::time::{Instant, sleep};

const LOCK_RETRY: Duration = Duration::from_millis(20);

pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    draft(path, bytes)?.persist(path)?;
    File::open(folder_of(path)?)?.sync_all()
}

/// Leaves a file that is already there as it is.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match draft(path, bytes)?.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != io::ErrorKind::AlreadyExists => Err(refused.error),
        _ => Ok(()),
    }
}

/// Locks a file until the result is dropped, or gives `None` if another holder outlasts `patience`.
///
/// The lock is on a file beside it, since a replaced file would take its lock with it.
pub async fn lock(path: &Path, patience: Duration) -> io::Result<Option<File>> {
    folder_of(path)?;
    let beside = path.with_extension("lock");
    let lock = File::options().create(true).append(true).mode(0o600).open(beside)?;
    let deadline = Instant::now() + patience;
    while Instant::now() < deadline {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => sleep(LOCK_RETRY).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(None)
}

/// Temporary files are made with mode 0600.
fn draft(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder_of(path)?)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Makes it, if it is missing.
fn folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(folder)
}

/// How a source tells that something could not be done to its login.
pub fn cannot(verb: &str, path: &Path, error: &io::Error) -> SourceError {
    SourceError::Fix {
        cause: format!("cannot {verb} {}: {error}", path.display()),
        remedy: "check who owns it and its folder, and that the disk has room".into(),
    }
}
