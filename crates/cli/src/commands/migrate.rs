//! `tidings migrate`.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail};
use serde_json::json;
use tidings_config::Home;
use tidings_core::text::count;
use tidings_engine::{
    Error, SystemClock,
    storage::{PostgresUrl, Storage},
};

use crate::output::{Output, progress_bar};

/// Reads the home's SQLite file whatever the config says, so the config may be changed first.
pub(super) async fn run(home: &Home, to: &str, out: Output) -> Result<()> {
    let url = PostgresUrl::parse(to, Path::new(""))
        .map_err(|problem| Error::Invalid(format!("--to: {problem}")))?;
    if !home.database().exists() {
        bail!("there is no {} to copy", home.database().display());
    }
    let from = Storage::sqlite(&home.database(), Arc::new(SystemClock)).await?;
    let target = Storage::postgres(&url).await?;

    let bar = progress_bar("copying", "{pos}/{len} rows");
    bar.set_length(from.rows().await?);
    let copied = from.copy_to(&target, move |rows| bar.inc(rows)).await?;
    let bar = progress_bar("indexing", "{pos}/{len} messages");
    while let waiting @ 1.. = target.index_some().await? {
        let total = bar.length().unwrap_or(waiting).max(waiting);
        bar.set_length(total);
        bar.set_position(total - waiting);
    }
    drop(bar);
    let moved = format!("it has moved to {url}; set `store:` in the config to that database");
    from.refuse_writes(Some(moved)).await?;
    if from.head().await? != target.head().await? {
        from.refuse_writes(None).await?;
        bail!(
            "messages arrived during the copy, so it is incomplete; stop Tidings, empty {url}, and run this again"
        );
    }

    let text = format!(
        "Copied {} to {url}, and the counts agree.\nNow set `store:` in the config to that database. {} can still be read, and takes no more writes.",
        count(copied.values().sum(), "row"),
        home.database().display()
    );
    out.print(json!({"rows": copied}), text)
}
