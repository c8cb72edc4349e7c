//! Looking after the store.

use std::{
    io::{self, ErrorKind},
    path::{self, Path, PathBuf},
};

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tidings_core::text::{count, size};
use tidings_engine::{
    Error, Result,
    inbox::Operator,
    storage::{Cleanup, Removed},
};

use crate::{
    op::{Method::Post, Nothing, Op, Secrets},
    outcome::Outcome,
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::operators("cleanup", "Remove what has expired, now", clean_up)
            .route(Post, "/api/cleanup")
            .command("cleanup")
            .secrets(Secrets::Unneeded),
        Op::operators(
            "backup",
            "Copy the SQLite store to a new file, safely while it is in use",
            back_up,
        )
        .route(Post, "/api/backup")
        .command("backup [file]")
        .secrets(Secrets::Unneeded),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Cleaned {
    messages_removed: u64,
    consumers_removed: u64,
    /// The clock has leapt by over 180 days, so nothing is removed for a day.
    clock_in_doubt: bool,
}

async fn clean_up(operator: Operator, _: Nothing) -> Result<Cleaned> {
    let Removed { messages, consumers, doubts_the_clock, .. } =
        operator.engine().clean_up(Cleanup::Asked).await?;
    Ok(Cleaned {
        messages_removed: messages,
        consumers_removed: consumers,
        clock_in_doubt: doubts_the_clock,
    })
}

impl Outcome for Cleaned {
    fn text(&self, _: &TimeZone) -> String {
        if self.clock_in_doubt {
            return "Removed nothing: the clock has leapt by over 180 days. If it is right, cleanup goes on in a day.".into();
        }
        format!(
            "Removed {} and {}.",
            count(self.messages_removed, "expired message"),
            count(self.consumers_removed, "idle consumer")
        )
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Backup {
    /// Default tidings-DATE.db in the current folder, which over HTTP is the daemon's.
    file: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
struct Copied {
    path: String,
    bytes: u64,
}

/// The copy gets its name only once it is whole, and is as private as the home.
async fn back_up(operator: Operator, Backup { file }: Backup) -> Result<Copied> {
    let now = operator.zone().to_datetime(operator.clock().now());
    let file = file.unwrap_or_else(|| now.strftime("tidings-%Y%m%d-%H%M%S.db").to_string().into());
    let cannot_write = |error: io::Error| {
        let text = format!("cannot write {}: {error}", file.display());
        match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::InvalidFilename => Error::Invalid(text),
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NotFound(text),
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Error::Forbidden(text),
            _ => Error::Unavailable(text),
        }
    };
    let path = path::absolute(&file).map_err(cannot_write)?;
    if path.exists() {
        return Err(Error::Busy(format!("{} already exists; name a new file", path.display())));
    }
    let copy =
        NamedTempFile::new_in(path.parent().unwrap_or(Path::new("."))).map_err(cannot_write)?;
    operator.backup(copy.path()).await?;
    let target = path.clone();
    let keep = move || {
        copy.as_file().sync_all()?;
        copy.persist_noclobber(target)?.metadata()
    };
    let bytes = tokio::task::spawn_blocking(keep).await?.map_err(cannot_write)?.len();
    Ok(Copied { path: path.display().to_string(), bytes })
}

impl Outcome for Copied {
    fn text(&self, _: &TimeZone) -> String {
        format!("Wrote {} ({}).", self.path, size(self.bytes))
    }
}
