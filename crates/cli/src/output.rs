//! Results on standard output; logs and progress on standard error.

mod pipe;

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::LazyLock,
    time::Duration,
};

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde::Serialize;
use tidings_ops::outcome::Reply;
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

/// Draws only on a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A failure that the printed result has already described.
#[derive(Debug)]
pub(crate) struct AlreadyReported;

impl Display for AlreadyReported {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it failed")
    }
}

impl std::error::Error for AlreadyReported {}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    /// Prints a result as one line of JSON, or as text for a person.
    pub(crate) fn print(self, data: impl Serialize, text: impl Display) -> Result<()> {
        let printed = if self.json { serde_json::to_string(&data)? } else { text.to_string() };
        Ok(write(&line(&printed))?)
    }

    /// Prints an operation's result, and fails if it tells of a failure.
    pub(crate) async fn reply(self, reply: Reply) -> Result<()> {
        let has_failed = reply.has_failed();
        self.reply_in(reply, Reply::text).await?;
        if has_failed { Err(AlreadyReported.into()) } else { Ok(()) }
    }

    /// A plain poll counts as read only if it could be printed.
    pub(crate) async fn reply_in(
        self,
        mut reply: Reply,
        words: fn(&Reply) -> String,
    ) -> Result<()> {
        let printed = match reply.bytes() {
            _ if self.json => Cow::from(line(&reply.data().to_string())),
            Some(bytes) => bytes.into(),
            None => line(&words(&reply)).into(),
        };
        let printed = match reply.unconfirmed {
            Some(_) => tokio::task::block_in_place(|| pipe::write_to_be_read(&printed)),
            None => write(&printed),
        };
        if let Some(poll) = reply.unconfirmed.take() {
            poll.settle(printed.is_ok()).await;
        }
        Ok(printed?)
    }
}

fn line(text: &str) -> Vec<u8> {
    format!("{}\n", text.trim_end_matches('\n')).into_bytes()
}

fn write(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush())
}

/// A bar that clears itself when dropped. `counts` is its template for how far it has come.
pub(crate) fn progress_bar(label: &str, counts: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(&format!("{{spinner}} {{prefix}} {{wide_bar}} {counts}"));
    let bar = BARS.add(ProgressBar::no_length().with_prefix(label.to_owned()));
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

/// `TIDINGS_LOG` sets the level of Tidings' own lines. Libraries never log below warnings, since
/// their traces hold passwords and mail.
pub(crate) fn start_logging(with_times: bool, usual: Level) {
    let level =
        std::env::var("TIDINGS_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(usual);
    let filter = Targets::new().with_default(level.min(Level::WARN)).with_target("tidings", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_ansi(io::stderr().is_terminal())
        .with_writer(|| AboveBars);
    let lines = if with_times { lines.boxed() } else { lines.without_time().boxed() };
    tracing_subscriber::registry().with(lines).with(filter).init();
}

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // With nowhere to report that standard error has closed, the work goes on without it.
        BARS.suspend(|| io::stderr().write_all(line)).ok();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
