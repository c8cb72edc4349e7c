//! The SQLite back end: a writing thread for each of two files, a few readers, and file locks.

mod connection;
mod index;
mod readers;
mod room;
mod writer;

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use tidings_core::Clock;
use tokio::task::spawn_blocking;

use self::{connection::Database, index::Index, readers::Readers, writer::Writer};
use crate::{
    Fence, Lock, Result, StoreError,
    backend::{
        Access, Backend, Connection, Scrub, Work, check_format,
        lock::Grip,
        sql::{Tx, values},
    },
};

const MIGRATIONS: &[&str] = &[
    include_str!("sqlite/migrations/0001_inbox.sql"),
    include_str!("sqlite/migrations/0002_documents.sql"),
    include_str!("sqlite/migrations/0003_notes.sql"),
    include_str!("sqlite/migrations/0004_models.sql"),
    include_str!("sqlite/migrations/0005_recent_edits.sql"),
    include_str!("sqlite/migrations/0006_index_apart.sql"),
    include_str!("sqlite/migrations/0007_tasks_and_threads.sql"),
    include_str!("sqlite/migrations/0008_retention.sql"),
    include_str!("sqlite/migrations/0009_conversations.sql"),
    include_str!("sqlite/migrations/0010_outbox.sql"),
    include_str!("sqlite/migrations/0011_readers.sql"),
];
const READERS: usize = 4;
/// How often to ask whether another process has committed. Asking takes microseconds.
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(crate) struct Sqlite {
    path: PathBuf,
    readers: Readers,
    /// A connection that never writes, and the `data_version` that it last saw.
    lookout: Mutex<(Database, i64)>,
    writer: Writer,
    index: Arc<Index>,
}

impl Sqlite {
    pub(crate) async fn open(path: &Path, clock: Arc<dyn Clock>) -> Result<Self> {
        let path = path.to_owned();
        let sqlite = spawn_blocking(move || {
            room::release_if_needed(&path);
            // Switching to WAL does not wait its turn as other statements do.
            let _opening = hold_opening(&path)?;
            let mut database = Database::open(&path)?;
            migrate(&mut database, &path)?;
            Ok::<_, StoreError>(Self {
                lookout: Mutex::new((Database::open(&path)?, 0)),
                writer: Writer::start(database, "BEGIN IMMEDIATE", clock.clone())
                    .map_err(|error| io_error(&path, &error))?,
                readers: Readers::new(&path, Database::open, READERS, clock.clone()),
                index: Arc::new(Index::new(&path, clock)),
                path,
            })
        })
        .await??;
        // Now, while an index that is ahead of its log can still be told by that.
        if let Err(error) = sqlite.index.open().await {
            tracing::warn!("search is out of order for now: {error}");
        }
        Ok(sqlite)
    }

    fn has_changed(&self) -> bool {
        let (database, seen) = &mut *self.lookout.lock().unwrap_or_else(PoisonError::into_inner);
        // An error counts as a change: the read that follows will report it.
        database
            .number("PRAGMA data_version")
            .map_or(true, |now| std::mem::replace(seen, now) != now)
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn run(&self, access: Access, work: Work) -> Result<()> {
        match access {
            Access::Read => self.readers.read(work).await,
            Access::Search | Access::Index => self.index.run(access, work).await,
            Access::Write(_) | Access::Deliver(_) | Access::Exclusive => {
                room::release_if_needed(&self.path);
                self.writer.write(work).await
            }
        }
    }

    async fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let file = lock_file(&self.path, name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock {
                fence: Fence { name: name.to_owned(), turn: 0 },
                grip: Box::new(FileLock(file)),
            })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(io_error(&self.path, &error)),
        }
    }

    async fn is_locked(&self, name: &str) -> Result<bool> {
        let file = lock_file(&self.path, name)?;
        match file.try_lock_shared() {
            Ok(()) => {
                drop(FileLock(file));
                Ok(false)
            }
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(io_error(&self.path, &error)),
        }
    }

    async fn stirred(&self) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            if self.has_changed() {
                return;
            }
        }
    }

    async fn scrub(&self, scrub: Scrub) -> Result<()> {
        // The words of a deleted message stay in the index until its pieces are merged.
        let merge = |tx: &mut Tx| {
            tx.execute("INSERT INTO search (search) VALUES ('optimize')", &[]).map(drop)
        };
        let merged = self.index.run(Access::Index, Box::new(merge)).await;
        let path = self.path.clone();
        spawn_blocking(move || {
            room::give_back(&path, scrub)?;
            merged.and_then(|()| room::give_back(&index::file_of(&path), scrub))
        })
        .await?
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        room::check(&self.path, bytes)
    }

    fn keep_a_reserve(&self) -> Option<String> {
        room::keep_a_reserve(&self.path)
    }

    async fn backup(&self, to: &Path) -> Result<()> {
        let (path, to) = (self.path.clone(), to.to_string_lossy().into_owned());
        spawn_blocking(move || {
            Database::open(&path)?.execute("VACUUM INTO $1", &values![to])?;
            let mut copy = Database::open(Path::new(&to))?;
            refuse_writes(&mut copy, None)?;
            copy.run(index::DISOWN)
        })
        .await?
    }
}

/// By triggers, which cost other stores nothing and bind the processes that have it open already.
pub(crate) fn refuse_writes(database: &mut dyn Connection, reason: Option<&str>) -> Result<()> {
    for (table, _) in database.tables()? {
        for change in ["INSERT", "UPDATE", "DELETE"] {
            let trigger = format!("refuse_{change}_{table}");
            database.execute(&format!("DROP TRIGGER IF EXISTS {trigger}"), &[])?;
            if let Some(reason) = reason.map(|reason| reason.replace('\'', "''")) {
                let refusal = format!("BEGIN SELECT RAISE(ABORT, '{reason}'); END");
                database.execute(
                    &format!("CREATE TRIGGER {trigger} BEFORE {change} ON {table} {refusal}"),
                    &[],
                )?;
            }
        }
    }
    Ok(())
}

fn migrate(database: &mut Database, path: &Path) -> Result<()> {
    let found = database.number("PRAGMA user_version")?;
    check_format(path.display(), found, MIGRATIONS.len())?;
    // Messages of a kilobyte or two leave much of a smaller page empty. A file keeps its first size.
    if found == 0 {
        database.run_script("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    database.run_script("PRAGMA journal_mode = WAL")?;
    for (version, sql) in (1..).zip(MIGRATIONS).filter(|&(version, _)| version > found) {
        database.run_script(&format!(
            "BEGIN IMMEDIATE; {sql}; PRAGMA user_version = {version}; COMMIT"
        ))?;
    }
    Ok(())
}

/// The kernel frees a file lock when its process dies, so it cannot be lost or outlive its holder.
struct FileLock(File);

#[async_trait]
impl Grip for FileLock {
    async fn lost(&self) {
        std::future::pending().await
    }

    async fn release(self: Box<Self>) {}
}

impl Drop for FileLock {
    /// Closing is not enough while a child that is being started still shares the descriptor.
    fn drop(&mut self) {
        if let Err(error) = self.0.unlock() {
            tracing::warn!("cannot free a file lock: {error}");
        }
    }
}

/// Waits until no other process is opening the store or its index.
fn hold_opening(database: &Path) -> Result<FileLock> {
    let file = lock_file(database, "open")?;
    file.lock().map_err(|error| io_error(database, &error))?;
    Ok(FileLock(file))
}

fn lock_file(database: &Path, name: &str) -> Result<File> {
    let folder = database.with_extension("locks");
    let file = folder.join(&blake3::hash(name.as_bytes()).to_hex()[..32]);
    fs::create_dir_all(&folder)
        .and_then(|()| File::create(file))
        .map_err(|error| io_error(&folder, &error))
}

fn io_error(path: &Path, error: &io::Error) -> StoreError {
    StoreError::Unavailable(format!("{}: {error}", path.display()))
}
