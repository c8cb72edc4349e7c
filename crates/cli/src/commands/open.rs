//! `tidings open`: the way into the pages.

use anyhow::Result;
use serde_json::json;
use tidings_config::Home;
use tidings_engine::Engine;
use tidings_server::pages;

use crate::{browser, output::Output, steward::daemon_url};

pub(super) async fn run(home: &Home, engine: &Engine, no_browser: bool, out: Output) -> Result<()> {
    let link = link(home, engine, &daemon_url(home, engine).await?).await?;
    out.print(json!({"url": link}), &link)?;
    if !no_browser {
        browser::show(&link);
    }
    Ok(())
}

pub(crate) async fn link(home: &Home, engine: &Engine, url: &str) -> Result<String> {
    Ok(pages::sign_in_link(engine, &home.operator_token()?, url).await?)
}
