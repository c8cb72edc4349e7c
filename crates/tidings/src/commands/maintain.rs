//! Commands that look after the store itself.

use std::{
    path::{self, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use serde_json::json;
use tempfile::NamedTempFile;
use tidings_core::text::count;
use tidings_engine::{Engine, Error, SystemClock};
use tidings_store::{PostgresUrl, Removed, Store};

use crate::{
    cli::Maintain,
    config::Purpose,
    home::Home,
    output::{Output, progress_bar},
};

pub(super) async fn run(command: Maintain, home: &Home, out: Output) -> Result<()> {
    let open = async || home.open(&home.load(Purpose::Agent)?).await;
    match command {
        Maintain::Cleanup => {
            let Removed { messages, consumers } = open().await?.clean_up().await?;
            let text = format!(
                "Removed {} and {}.",
                count(messages, "expired message"),
                count(consumers, "idle consumer")
            );
            out.print(json!({"messages_removed": messages, "consumers_removed": consumers}), text)
        }
        Maintain::Backup { file } => backup(&open().await?, file, out).await,
        Maintain::Migrate { to } => migrate(home, &to, out).await,
    }
}

/// The copy gets its name only once it is whole, and is as private as the home.
async fn backup(engine: &Engine, file: Option<PathBuf>, out: Output) -> Result<()> {
    let now = engine.settings().zone.to_datetime(engine.clock().now());
    let path = path::absolute(
        file.unwrap_or_else(|| now.strftime("tidings-%Y%m%d-%H%M%S.db").to_string().into()),
    )?;
    if path.exists() {
        bail!("{} already exists; name a new file", path.display());
    }
    let cannot_write = || format!("cannot write {}", path.display());
    let copy = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))
        .with_context(cannot_write)?;
    engine.store().backup(copy.path()).await?;
    copy.as_file().sync_all().with_context(cannot_write)?;
    let bytes = copy.persist_noclobber(&path).with_context(cannot_write)?.metadata()?.len();
    out.print(
        json!({"path": path, "bytes": bytes}),
        format!("Wrote {} ({}).", path.display(), indicatif::HumanBytes(bytes)),
    )
}

/// Reads the home's SQLite file whatever the config says, so the config may be changed first.
async fn migrate(home: &Home, to: &str, out: Output) -> Result<()> {
    let url = PostgresUrl::parse(to, Path::new(""))
        .map_err(|problem| Error::Invalid(format!("--to: {problem}")))?;
    if !home.database().exists() {
        bail!("there is no {} to copy", home.database().display());
    }
    let from = Store::sqlite(&home.database(), Arc::new(SystemClock)).await?;
    let target = Store::postgres(&url, None).await?;

    let bar = progress_bar("copying", "{pos}/{len} rows");
    bar.set_length(from.row_counts().await?.values().sum());
    let copied = from.copy_to(&target, move |rows| bar.inc(rows)).await?;
    let bar = progress_bar("indexing", "{pos}/{len} messages");
    while let waiting @ 1.. = target.index_some().await? {
        let total = bar.length().unwrap_or(waiting).max(waiting);
        bar.set_length(total);
        bar.set_position(total - waiting);
    }
    drop(bar);
    if from.head().await? != target.head().await? {
        bail!(
            "messages arrived during the copy, so it is incomplete; stop Tidings, empty {url}, and run this again"
        );
    }

    let text = format!(
        "Copied {} to {url}, and the counts agree.\nNow set `store:` in the config to that database. {} is left as it was.",
        count(copied.values().sum(), "row"),
        home.database().display()
    );
    out.print(json!({"rows": copied}), text)
}
