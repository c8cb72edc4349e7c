//! `tidings demo`: the real daemon in a temporary home, fed samples.
//!
//! Nothing is staged but the outside world. The adapters, the rules and the job are the real ones,
//! and all that the tour says is read back from the store.

mod services;
mod tour;

use std::{
    fs,
    io::{self, IsTerminal},
};

use anyhow::{Context, Result, ensure};
use tidings_config::Home;
use tokio::signal::unix::{SignalKind, signal};

use self::{services::Services, tour::Tour};
use crate::{
    commands::serve::{self, Ready},
    output::Output,
};

pub(crate) async fn run(no_browser: bool, out: Output) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("tidings-demo-").tempdir();
    let folder = folder.context("cannot make a temporary home")?;
    let home = Home::locate(Some(folder.path().to_owned()), None)?;
    let services = Services::start().await?;
    fs::write(
        &home.config,
        include_str!("demo/samples/tidings.yaml").replace("SERVICES", &services.url),
    )?;
    fs::create_dir(home.folder.join("notes"))?;
    fs::write(home.folder.join("notes/plan.md"), include_str!("demo/samples/plan.md"))?;
    fs::write(home.folder.join("notes/todo.md"), include_str!("demo/samples/todo.md"))?;

    let tour = async |Ready { engine, url, .. }| {
        let tour = Tour { home: &home, engine, url, out };
        tokio::try_join!(watch_terminal(), tour.give(no_browser)).map(drop)
    };
    serve::serve(&home, None, tour).await
}

/// Fails once the terminal has closed. The daemon takes that signal for a reload, and would run on.
async fn watch_terminal() -> Result<()> {
    let (mut hangups, had_terminal) = (signal(SignalKind::hangup())?, io::stdout().is_terminal());
    while had_terminal && hangups.recv().await.is_some() {
        ensure!(io::stdout().is_terminal(), "the demo's terminal has closed");
    }
    Ok(())
}
