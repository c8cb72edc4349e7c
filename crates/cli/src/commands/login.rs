//! `tidings login SOURCE`. The source leads; this is the terminal that it talks through.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context, Result};
use async_trait::async_trait;
use console::Term;
use tidings_core::{Person, Secret, SourceError};
use tidings_engine::{Error, inbox::Inbox};
use tidings_ops::{
    entries::{intake, sources::Selected},
    outcome::Reply,
};
use tokio::task::spawn_blocking;

use crate::{browser, output::Output};

const ANSWER_BYTES: u64 = 64 << 10;

pub(super) async fn run(inbox: Inbox, source: &str, no_browser: bool, out: Output) -> Result<()> {
    let source = inbox.select_one(source)?;
    let name = &source.name;
    let login = source.adapter.login.as_ref().ok_or_else(|| {
        Error::Invalid(match &source.switched_off {
            Some(why) => format!("source {name} is switched off: {why}"),
            None => format!("source {name} is not set up to use a login that Tidings keeps"),
        })
    })?;
    let terminal = Terminal { no_browser };
    login.log_in(&terminal).await.with_context(|| format!("{name} was not logged in"))?;
    terminal.tell(&format!("Logged {name} in."));
    // A run that succeeds also ends the backoff of a daemon that was failing for want of the login.
    let runs = intake::sync(inbox.clone(), Selected { source: Some(name.clone()) }).await?;
    out.reply(Reply::new(runs, inbox.zone())).await
}

/// Speaks on standard error, which leaves standard output to the result.
pub(super) struct Terminal {
    pub(super) no_browser: bool,
}

#[async_trait]
impl Person for Terminal {
    fn tell(&self, text: &str) {
        eprintln!("{text}");
    }

    fn send_to(&self, url: &str) {
        self.tell(&format!("\n  {url}\n"));
        if !self.no_browser {
            browser::show(url);
        }
    }

    async fn ask(&self, question: &str) -> Result<Option<String>, SourceError> {
        self.tell(question);
        answer(false).await
    }

    async fn ask_secret(&self, question: &str) -> Result<Option<Secret>, SourceError> {
        self.tell(question);
        Ok(answer(true).await?.map(Secret::new))
    }
}

async fn answer(is_secret: bool) -> Result<Option<String>, SourceError> {
    let read = spawn_blocking(move || read_line(is_secret)).await;
    read.map_err(io::Error::other).flatten().map_err(|error| SourceError::Fix {
        cause: format!("cannot read the answer: {error}"),
        remedy: "try again from a terminal".into(),
    })
}

/// A line that is typed or piped in, or `None` at the end of the input.
pub(super) fn read_line(is_secret: bool) -> io::Result<Option<String>> {
    if is_secret && io::stdin().is_terminal() {
        return Term::stderr().read_secure_line().map(Some);
    }
    io::stdin().lock().take(ANSWER_BYTES).lines().next().transpose()
}
