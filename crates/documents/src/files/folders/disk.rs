//! Reads and replaces files without following any link below the root.
//!
//! Paths arrive with their links already resolved and their rules checked. Opening them one part at
//! a time, refusing links, means that a link made since then cannot lead anywhere else.

use std::{
    fs::{File, Metadata},
    io::{self, Read, Write},
    os::unix::fs::{FileExt, MetadataExt, fchown},
    path::Path,
    time::{Duration, SystemTime},
};

use rustix::{
    fs::{
        AtFlags, Mode, OFlags, XattrFlags, fgetxattr, flistxattr, fsetxattr, mkdirat, openat,
        renameat, unlinkat,
    },
    io::Errno,
};
use tidings_content::part;
use tidings_core::limits::{FILE_BYTES, INPUT_BYTES};

use crate::source::DocumentError;

/// The coarsest clock of any file system in use. A file can change twice in this time unseen.
const CLOCK_TICK: Duration = Duration::from_secs(2);
const ATTRIBUTE_BYTES: usize = 64 << 10;
const SAFELY: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);

pub(super) enum Fault {
    Unfit(String),
    Changed,
    Io(io::Error),
}

impl<E: Into<io::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Io(error.into())
    }
}

impl Fault {
    pub(super) fn about(self, path: &str) -> DocumentError {
        match self {
            Self::Unfit(why) => DocumentError::Unfit(format!("{path} {why}; it is left untouched")),
            Self::Changed => DocumentError::Changed,
            Self::Io(error) => match Errno::from_io_error(&error) {
                Some(
                    Errno::ACCESS
                    | Errno::PERM
                    | Errno::LOOP
                    | Errno::NOTDIR
                    | Errno::NAMETOOLONG
                    | Errno::NXIO,
                ) => DocumentError::Denied(format!("{path}: {error}")),
                _ => DocumentError::Unavailable(format!("{path}: {error}")),
            },
        }
    }
}

/// Unlike the time of modification, the time of change cannot be set back.
pub(super) fn stamp(metadata: &Metadata) -> Option<i64> {
    let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(metadata.ctime().unsigned_abs() + 1);
    let parts = [
        metadata.ctime(),
        metadata.ctime_nsec(),
        metadata.mtime(),
        metadata.size() as i64,
        metadata.ino() as i64,
    ];
    let mixed = parts
        .into_iter()
        .fold(0_i64, |mixed, part| mixed.wrapping_mul(0x2545_F491_4F6C_DD1D).wrapping_add(part));
    changed.elapsed().is_ok_and(|age| age >= CLOCK_TICK).then_some(mixed)
}

pub(super) fn read(root: &Path, path: &str) -> Result<Option<String>, Fault> {
    match open_folder(root, path, false) {
        Ok((folder, name)) => Ok(read_in(&folder, name)?.map(|(text, _)| text)),
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// `None` unless it is a PDF or an Office file.
pub(super) fn read_packed(root: &Path, path: &str) -> Result<Option<Vec<u8>>, Fault> {
    let (folder, name) = match open_folder(root, path, false) {
        Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
        opened => opened?,
    };
    match open_in(&folder, name)? {
        Some((file, metadata)) if is_packed(&file)? => {
            read_all(file, &metadata, INPUT_BYTES).map(Some)
        }
        _ => Ok(None),
    }
}

pub(super) fn write(
    root: &Path,
    path: &str,
    expected: Option<&str>,
    text: Option<&str>,
) -> Result<(), Fault> {
    let (folder, name) = open_folder(root, path, true)?;
    if let Some((before, added)) =
        expected.zip(text).and_then(|(before, text)| Some((before, text.strip_prefix(before)?)))
    {
        return append(&folder, name, before, added);
    }
    let as_expected = || match read_in(&folder, name)? {
        found if found.as_ref().map(|(text, _)| text.as_str()) == expected => {
            Ok(found.map(|(_, metadata)| metadata))
        }
        _ => Err(Fault::Changed),
    };
    let old = as_expected()?;
    let Some(text) = text else {
        unlinkat(&folder, name, AtFlags::empty())?;
        return Ok(folder.sync_all()?);
    };

    // Named after the file, so that one left by a crash is cleared by the next write.
    let scratch = format!(".tidings-{}.tmp", &blake3::hash(name.as_bytes()).to_hex()[..16]);
    let clear = || {
        unlinkat(&folder, &scratch, AtFlags::empty())
            .or_else(|error| if error == Errno::NOENT { Ok(()) } else { Err(error) })
    };
    clear()?;
    let replace = || {
        let mode = Mode::from_raw_mode(if old.is_some() { 0o600 } else { 0o666 });
        let mut file = File::from(openat(
            &folder,
            &scratch,
            SAFELY | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL,
            mode,
        )?);
        file.write_all(text.as_bytes())?;
        if let Some(old) = &old {
            if let Err(error) = fchown(&file, Some(old.uid()), Some(old.gid())) {
                tracing::debug!(
                    "{path} changes owner, since only root may give a file away: {error}"
                );
            }
            file.set_permissions(old.permissions())?;
            copy_attributes(&folder, name, &file)?;
        }
        file.sync_all()?;
        // Syncing is slow, so the last look comes after it, as near to the rename as can be.
        as_expected()?;
        // A rename would leave its other names behind.
        if old.as_ref().is_some_and(|old| old.nlink() > 1) {
            return overwrite(&folder, name, text.as_bytes());
        }
        renameat(&folder, &scratch, &folder, name)?;
        Ok(folder.sync_all()?)
    };
    let outcome = replace();
    clear()?;
    outcome
}

/// To the file itself, which another program may hold open, and after whatever that has added meanwhile.
fn append(folder: &File, name: &str, before: &str, added: &str) -> Result<(), Fault> {
    if read_in(folder, name)?.is_none_or(|(found, _)| !found.starts_with(before)) {
        return Err(Fault::Changed);
    }
    let mut file =
        File::from(openat(folder, name, SAFELY | OFlags::WRONLY | OFlags::APPEND, Mode::empty())?);
    let length = file.metadata()?.len();
    if let Err(error) = file.write_all(added.as_bytes()) {
        file.set_len(length)?;
        return Err(error.into());
    }
    Ok(file.sync_all()?)
}

/// It grows first, so that a full disk leaves it as it was. After a crash the scratch file has the text.
fn overwrite(folder: &File, name: &str, bytes: &[u8]) -> Result<(), Fault> {
    let file = File::from(openat(folder, name, SAFELY | OFlags::WRONLY, Mode::empty())?);
    let length = file.metadata()?.len();
    let (over, beyond) = bytes.split_at(bytes.len().min(length as usize));
    if let Err(error) = file.write_all_at(beyond, length) {
        file.set_len(length)?;
        return Err(error.into());
    }
    file.write_all_at(over, 0)?;
    file.set_len(bytes.len() as u64)?;
    Ok(file.sync_all()?)
}

/// Those that the system keeps to itself, or that the disk has no place for, are passed over.
fn copy_attributes(folder: &File, name: &str, to: &File) -> Result<(), Fault> {
    let Some((from, _)) = open_in(folder, name)? else { return Ok(()) };
    let (mut names, mut value) = (vec![0_u8; ATTRIBUTE_BYTES], vec![0_u8; ATTRIBUTE_BYTES]);
    let length = flistxattr(&from, &mut names[..]).unwrap_or(0);
    for attribute in names[..length].split(|&byte| byte == 0).filter(|it| !it.is_empty()) {
        let copied = fgetxattr(&from, attribute, &mut value[..])
            .and_then(|length| fsetxattr(to, attribute, &value[..length], XattrFlags::empty()));
        if let Err(error) = copied {
            tracing::debug!("{name} loses an extended attribute: {error}");
        }
    }
    Ok(())
}

/// The folder that a path's file is in, and that file's name.
fn open_folder<'a>(root: &Path, path: &'a str, create: bool) -> Result<(File, &'a str), Errno> {
    let flags = SAFELY | OFlags::RDONLY | OFlags::DIRECTORY;
    let mut folder = rustix::fs::open(root, flags, Mode::empty())?;
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    for part in folders.split('/').filter(|part| !part.is_empty()) {
        folder = match openat(&folder, part, flags, Mode::empty()) {
            Err(Errno::NOENT) if create => {
                mkdirat(&folder, part, Mode::from_raw_mode(0o777))?;
                rustix::fs::fsync(&folder)?;
                openat(&folder, part, flags, Mode::empty())?
            }
            opened => opened?,
        };
    }
    Ok((folder.into(), name))
}

fn read_in(folder: &File, name: &str) -> Result<Option<(String, Metadata)>, Fault> {
    let Some((file, metadata)) = open_in(folder, name)? else { return Ok(None) };
    if is_packed(&file)? {
        return Err(Fault::Unfit("is a PDF or an Office file, which can only be read".into()));
    }
    let text = String::from_utf8(read_all(file, &metadata, FILE_BYTES)?);
    Ok(Some((text.map_err(|_| Fault::Unfit("is not UTF-8 text".into()))?, metadata)))
}

fn open_in(folder: &File, name: &str) -> Result<Option<(File, Metadata)>, Fault> {
    let file = match openat(folder, name, SAFELY | OFlags::RDONLY, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(None),
        opened => File::from(opened?),
    };
    match file.metadata()? {
        metadata if metadata.is_file() => Ok(Some((file, metadata))),
        _ => Err(Fault::Unfit("is not a plain file".into())),
    }
}

fn is_packed(file: &File) -> io::Result<bool> {
    let mut start = [0; 8];
    let length = file.read_at(&mut start, 0)?;
    Ok(part::is_a_document(&start[..length]))
}

fn read_all(file: File, metadata: &Metadata, most: usize) -> Result<Vec<u8>, Fault> {
    let too_large = || Fault::Unfit(format!("is over {} MiB", most >> 20));
    let size =
        usize::try_from(metadata.len()).ok().filter(|&size| size <= most).ok_or_else(too_large)?;
    let mut bytes = Vec::with_capacity(size + 1);
    if file.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
        return Err(too_large());
    }
    Ok(bytes)
}
