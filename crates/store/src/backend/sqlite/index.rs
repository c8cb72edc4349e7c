//! The search index, in a file of its own with a writer of its own.
//!
//! FTS5 cannot pause a merge within one word, which for a common word in a million messages takes
//! seconds. In the log's file, every other write would wait for that. The index holds nothing that
//! the log does not, so it is not backed up, and one that is damaged, gone or does not fit the log is built again.
//! Only searches have it attached, and they have connections of their own.

use std::{
    fs,
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use tidings_core::Clock;
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{Database, Readers, Writer, connection::DAMAGED, hold_opening, io_error};
use crate::{
    Result, StoreError,
    backend::{Access, Connection, Work, sql::values},
};

const SEARCHES_AT_ONCE: usize = 3;
/// What SQLite says of a file that has been emptied or overwritten.
const SIGNS_OF_DAMAGE: [&str; 4] =
    [DAMAGED, "no such table", "vtable constructor failed", "invalid fts5 file format"];

/// `BEGIN IMMEDIATE` would lock the log's file too.
const BEGIN: &str = "BEGIN; DELETE FROM finder.counters WHERE false";

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS finder.counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT;
    CREATE VIRTUAL TABLE IF NOT EXISTS finder.search
        USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'ascii')";
const START_OVER: &str = "
    INSERT INTO search (search) VALUES ('delete-all');
    REPLACE INTO finder.counters VALUES ('indexed', 0), ('key', (SELECT value FROM search_key))";

/// Leaves a log with no index that fits it.
pub(super) const DISOWN: &str = "UPDATE search_key SET value = random()";

pub(super) struct Index {
    log: PathBuf,
    clock: Arc<dyn Clock>,
    opened: Mutex<Option<Arc<Opened>>>,
}

pub(super) struct Opened {
    /// Tells this file from one that has taken its place.
    inode: Option<u64>,
    readers: Readers,
    writer: Writer,
}

impl Index {
    pub(super) fn new(log: &Path, clock: Arc<dyn Clock>) -> Self {
        Self { log: log.to_owned(), clock, opened: Mutex::default() }
    }

    pub(super) async fn open(&self) -> Result<Arc<Opened>> {
        let mut opened = self.opened.lock().await;
        if let Some(opened) = opened.as_ref().filter(|it| it.inode == inode(&self.log)) {
            return Ok(opened.clone());
        }
        let (log, clock) = (self.log.clone(), self.clock.clone());
        let open = spawn_blocking(move || {
            let _opening = hold_opening(&log)?;
            let database = match prepare(&log) {
                Err(error) if is_damage(&error) => discard(&log).and_then(|()| prepare(&log)),
                prepared => prepared,
            };
            let writer = Writer::start(database?, BEGIN, clock.clone())
                .map_err(|error| io_error(&log, &error))?;
            Ok::<_, StoreError>(Opened {
                inode: inode(&log),
                readers: Readers::new(&log, connect, SEARCHES_AT_ONCE, clock),
                writer,
            })
        });
        Ok(opened.insert(Arc::new(open.await??)).clone())
    }

    /// If it meets damage, the next call finds a new and empty index.
    pub(super) async fn run(&self, access: Access, work: Work) -> Result<()> {
        let opened = self.open().await?;
        let outcome = match access {
            Access::Search => opened.readers.read(work).await,
            _ => opened.writer.write(work).await,
        };
        if !outcome.as_ref().is_err_and(is_damage) {
            return outcome;
        }
        let log = self.log.clone();
        spawn_blocking(move || {
            let _opening = hold_opening(&log)?;
            // Another process may have replaced it already.
            if opened.inode == inode(&log) {
                tracing::warn!("the search index is damaged, and is being built again");
                discard(&log)?;
            }
            Err(StoreError::IndexLost)
        })
        .await?
    }
}

fn is_damage(error: &StoreError) -> bool {
    matches!(error, StoreError::Failed(text) if SIGNS_OF_DAMAGE.iter().any(|sign| text.contains(sign)))
}

fn folder_of(log: &Path) -> PathBuf {
    log.with_extension("search")
}

pub(super) fn file_of(log: &Path) -> PathBuf {
    folder_of(log).join("index.db")
}

fn inode(log: &Path) -> Option<u64> {
    fs::metadata(file_of(log)).ok().filter(|file| file.len() > 0).map(|file| file.ino())
}

fn discard(log: &Path) -> Result<()> {
    match fs::remove_dir_all(folder_of(log)) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(io_error(&folder_of(log), &error)),
        _ => Ok(()),
    }
}

/// A connection to the log that sees the index too.
fn connect(log: &Path) -> Result<Database> {
    let mut database = Database::open(log)?;
    let file = file_of(log).into_os_string().into_encoded_bytes();
    database.execute("ATTACH CAST($1 AS TEXT) AS finder", &values![file])?;
    // The log forgets a mend once it is made here, so a loss of power must not undo that.
    database.run_script(
        "PRAGMA finder.synchronous = FULL; PRAGMA finder.journal_size_limit = 33554432",
    )?;
    Ok(database)
}

/// The same, once the index exists and is this log's.
fn prepare(log: &Path) -> Result<Database> {
    let (folder, is_new) = (folder_of(log), inode(log).is_none());
    if is_new {
        // The journal of a file that has gone must not pass for the new one's.
        discard(log)?;
        fs::create_dir_all(&folder).map_err(|error| io_error(&folder, &error))?;
    }
    let mut database = connect(log)?;
    let shrinking = if is_new { "PRAGMA finder.auto_vacuum = INCREMENTAL;" } else { "" };
    database.run_script(&format!("{shrinking} PRAGMA finder.journal_mode = WAL; {SCHEMA}"))?;
    if !fits(&mut database)? {
        // With a new key, the same backup restored once more does not pass for this log.
        database.run_script(&format!("{DISOWN}; {BEGIN}; {START_OVER}; COMMIT"))?;
    }
    Ok(database)
}

/// An index that is ahead of its log was left behind when an older log was put back.
fn fits(database: &mut Database) -> Result<bool> {
    let indexed = database.number(
        "SELECT coalesce(max(value), -1) FROM finder.counters WHERE name = 'indexed'
            AND (SELECT value FROM finder.counters WHERE name = 'key') IN search_key",
    )?;
    let head = database.number("SELECT value FROM main.counters WHERE name = 'seq'")?;
    Ok((0..=head).contains(&indexed))
}
