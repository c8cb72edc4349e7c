//! What the programs that the config names have in common.

use std::{
    io,
    path::{Path, PathBuf},
};

use tidings_core::{Setup, SourceError};
use tidings_io::program::Program;

/// The variable that tells a program where its last run got to.
pub(crate) const CURSOR_VARIABLE: &str = "TIDINGS_CURSOR";

/// A program named with a slash is a path like any other. A bare name is looked up on `PATH`.
pub(crate) fn locate(written: &str, setup: &Setup) -> PathBuf {
    if written.contains('/') { setup.path(Path::new(written)) } else { written.into() }
}

/// What records and errors call it. Its arguments are left out, since they may hold secrets.
pub(crate) fn name_of(program: &Program) -> String {
    program.path.file_name().unwrap_or_default().display().to_string()
}

pub(crate) fn check_runnable(program: &Program) -> Result<(), SourceError> {
    if program.is_executable() && program.cwd.as_ref().is_none_or(|cwd| cwd.is_dir()) {
        return Ok(());
    }
    Err(unrunnable(program.cannot_run(&io::Error::other("there is no such executable program"))))
}

pub(crate) fn unrunnable(cause: String) -> SourceError {
    let remedy = "install it, make it executable, or correct the config".into();
    SourceError::Fix { cause, remedy }
}
