//! Reading and replacing the files that a person edits.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{error::ConfigError, place::ConfigFile};

const FILE_BYTES: u64 = 4 << 20;

/// `<stem>.local.<ending>` beside the config.
pub fn local_path(config: &Path) -> PathBuf {
    config.with_extension(format!(
        "local.{}",
        config.extension().unwrap_or_default().to_string_lossy()
    ))
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<ConfigFile>, ConfigError> {
    match read_text(path) {
        Ok(text) => Ok(Some(ConfigFile { path: path.to_owned(), text })),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(ConfigError::of_file(path, error)),
    }
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(decoded(File::open(path)?).take(FILE_BYTES + 1))?;
    if text.len() as u64 > FILE_BYTES {
        return Err(io::Error::other(format!("it is over {} MiB", FILE_BYTES >> 20)));
    }
    Ok(text)
}

/// Honours and drops a byte order mark.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Replaces a file whole or not at all, with one that only its owner can read.
pub fn replace_file(path: &Path, text: &str) -> anyhow::Result<()> {
    // A config kept among dotfiles is often a link, which should stay one.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    tidings_io::private::replace(&path, text.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}
