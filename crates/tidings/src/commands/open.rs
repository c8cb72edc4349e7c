//! `tidings open`: the way into the pages.

use std::{
    env,
    io::{self, IsTerminal},
};

use anyhow::{Context, Result};
use serde_json::json;
use tidings_engine::Engine;
use tidings_server::web;

use crate::{home::Home, output::Output};

pub(super) async fn run(home: &Home, engine: &Engine, no_browser: bool, out: Output) -> Result<()> {
    let url = if engine.is_served().await? { home.served_at()? } else { None };
    let url = url.context("the daemon is not running in this home; start `tidings serve`")?;
    let link = link(home, engine, &url).await?;
    out.print(json!({"url": link}), &link)?;
    if !no_browser {
        in_browser(&link);
    }
    Ok(())
}

pub(crate) async fn link(home: &Home, engine: &Engine, url: &str) -> Result<String> {
    Ok(web::sign_in_link(engine.store(), &home.operator_token()?, url).await?)
}

/// Opens an address if a person sits at a desktop.
pub(crate) fn in_browser(url: &str) {
    let has_desktop = cfg!(target_os = "macos")
        || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some());
    if has_desktop
        && io::stdin().is_terminal()
        && let Err(error) = open::that_detached(url)
    {
        tracing::warn!("cannot open a browser: {error}");
    }
}
