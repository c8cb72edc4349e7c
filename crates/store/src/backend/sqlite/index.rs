//! The search index, in a file of its own with a writer of its own.
//!
//! FTS5 cannot pause a merge within one word, which for a common word in a million messages takes
//! seconds. In the log's file, every other write would wait for that. The index holds nothing that
//! the log does not, so it is not backed up, and one that does not fit the log is built again.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Database, io_error};
use crate::{
    Result, StoreError,
    backend::{Connection, sql::values},
};

/// `BEGIN IMMEDIATE` would lock the log's file too.
pub(super) const BEGIN: &str = "BEGIN; DELETE FROM finder.counters WHERE false";

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS finder.counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT;
    CREATE VIRTUAL TABLE IF NOT EXISTS finder.search
        USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'ascii')";
const START_OVER: &str = "
    INSERT INTO search (search) VALUES ('delete-all');
    REPLACE INTO finder.counters VALUES ('indexed', 0), ('key', (SELECT value FROM search_key))";

/// Leaves a log with no index that fits it.
pub(super) const DISOWN: &str = "UPDATE search_key SET value = random()";

fn folder_of(log: &Path) -> PathBuf {
    log.with_extension("search")
}

/// A connection to the log that sees the index too.
pub(super) fn connect(log: &Path) -> Result<Database> {
    let mut database = Database::open(log)?;
    let file = folder_of(log).join("index.db").into_os_string().into_encoded_bytes();
    database.execute("ATTACH CAST($1 AS TEXT) AS finder", &values![file])?;
    // The log forgets a mend once it is made here, so a loss of power must not undo that.
    database.run_script(
        "PRAGMA finder.synchronous = FULL; PRAGMA finder.journal_size_limit = 33554432",
    )?;
    Ok(database)
}

/// The same, once the index exists and is this log's.
pub(super) fn prepare(log: &Path) -> Result<Database> {
    let folder = folder_of(log);
    fs::create_dir_all(&folder).map_err(|error| io_error(&folder, &error))?;
    let prepare = || {
        let mut database = connect(log)?;
        database.run_script(&format!("PRAGMA finder.journal_mode = WAL; {SCHEMA}"))?;
        if !fits(&mut database)? {
            // With a new key, the same backup restored once more does not pass for this log.
            database.run_script(&format!("{DISOWN}; {BEGIN}; {START_OVER}; COMMIT"))?;
        }
        Ok(database)
    };
    prepare().map_err(|error| match error {
        StoreError::Failed(_) => StoreError::Failed(format!(
            "the search index is damaged; delete {}, and it is built again",
            folder.display()
        )),
        error => error,
    })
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
