//! The room on the store's disk.
//!
//! Even removing messages takes room. So intake stops before the disk is full, and in case another program
//! fills it, a file of no use is kept to be deleted then.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use super::Database;
use crate::{
    Result, StoreError,
    backend::{Connection, Scrub},
};

const RESERVE: u64 = 16 << 20;
/// More than deleting the reserve can free, so that intake never has that.
const KEPT_FREE: u64 = 2 * RESERVE;
/// The owner is warned below this, if that is also under a tenth of the disk.
const LOW: u64 = 1 << 30;
/// Writing such a file again holds other writers up for a few seconds at most.
const QUICKLY_REWRITTEN: u64 = 256 << 20;
const PAGES_AT_ONCE: u32 = 256;

/// The bytes that are free, and all. A disk that does not say is taken to have room.
fn measure(file: &Path) -> (u64, u64) {
    let folder = file.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let disk = statvfs(folder).ok().filter(|disk| disk.f_blocks > 0);
    disk.map_or((u64::MAX, u64::MAX), |it| {
        (it.f_bavail.saturating_mul(it.f_frsize), it.f_blocks.saturating_mul(it.f_frsize))
    })
}

fn reserve_of(log: &Path) -> PathBuf {
    log.with_extension("reserve")
}

pub(super) fn check(log: &Path, bytes: u64) -> Result<()> {
    // They are written twice: to the journal, and then to their place.
    if measure(log).0 >= KEPT_FREE + 2 * bytes {
        return Ok(());
    }
    Err(StoreError::Unavailable(format!(
        "the disk of {} is full, so nothing is taken in; free some space, or lower message_ttl_days and run `tidings cleanup`",
        log.display()
    )))
}

pub(super) fn release_if_needed(log: &Path) {
    if measure(log).0 < RESERVE / 2
        && let Err(error) = fs::remove_file(reserve_of(log))
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!("cannot delete {}: {error}", reserve_of(log).display());
    }
}

pub(super) fn keep_a_reserve(log: &Path) -> Option<String> {
    let ((free, all), reserve) = (measure(log), reserve_of(log));
    let fill = || -> io::Result<()> {
        Ok(fallocate(File::create(&reserve)?, FallocateFlags::empty(), 0, RESERVE)?)
    };
    if free >= KEPT_FREE + 2 * RESERVE
        && !reserve.metadata().is_ok_and(|it| it.len() == RESERVE)
        && let Err(error) = fill()
    {
        tracing::debug!("no room is kept in {}: {error}", reserve.display());
    }
    (free < LOW.min(all / 10).max(2 * KEPT_FREE)).then(|| {
        format!("the store's disk has {} MiB left, and intake stops at {} MiB; free some space, or lower message_ttl_days", free >> 20, KEPT_FREE >> 20)
    })
}

/// Gives a file's free pages back to the disk, and leaves nothing of removed rows in it or its journal.
pub(super) fn give_back(file: &Path, scrub: Scrub) -> Result<()> {
    let mut database = Database::open(file)?;
    // A store from before format 11 learns to shrink by being written again.
    let can_shrink = database.number("PRAGMA auto_vacuum")? != 0;
    while can_shrink && database.number("PRAGMA freelist_count")? > 0 {
        database.query(&format!("PRAGMA incremental_vacuum({PAGES_AT_ONCE})"), &[])?;
    }
    empty_journal(&mut database, file)?;

    let (pages, unused) =
        (database.number("PRAGMA page_count")?, database.number("PRAGMA freelist_count")?);
    let bytes = ((pages - unused) * database.number("PRAGMA page_size")?).unsigned_abs();
    match (scrub, check(file, bytes)) {
        (Scrub::Thorough, has_room) => has_room?,
        (Scrub::Usual, Ok(())) if bytes <= QUICKLY_REWRITTEN || unused > pages / 4 => {}
        (Scrub::Usual, _) => return Ok(()),
    }
    database.run_script("PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
    empty_journal(&mut database, file)
}

fn empty_journal(database: &mut Database, file: &Path) -> Result<()> {
    if database.number("PRAGMA wal_checkpoint(TRUNCATE)")? == 0 {
        return Ok(());
    }
    let why = "a long read, such as a backup, keeps what was removed in the files; run `tidings cleanup` after it";
    Err(StoreError::Unavailable(format!("{}: {why}", file.display())))
}
