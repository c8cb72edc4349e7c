//! Results on standard output; logs and progress on standard error.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::LazyLock,
    time::Duration,
};

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use tidings_core::text;
use tidings_server::tools::Reply;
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
        let mut stdout = io::stdout().lock();
        writeln!(stdout, "{}", printed.trim_end_matches('\n'))?;
        Ok(stdout.flush()?)
    }

    /// Prints a tool's reply. A plain poll counts as read only if that worked.
    pub(crate) async fn reply(self, Reply { text, data, unconfirmed }: Reply) -> Result<()> {
        let printed = self.print(data, text);
        if let Some(poll) = unconfirmed {
            poll.settle(printed.is_ok()).await;
        }
        printed
    }
}

/// Lines up rows under their headings, or says `empty` if there are none.
pub(crate) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    empty: &str,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| text::one_line(&cell)));
    let rows: Vec<[String; N]> = std::iter::once(headings.map(str::to_owned)).chain(rows).collect();
    if rows.len() == 1 {
        return format!("{empty}\n");
    }
    let width =
        |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None))
            .collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A time for a table, or a dash.
pub(crate) fn when(time: impl Into<Option<Timestamp>>, zone: &TimeZone) -> String {
    time.into().map_or_else(
        || "-".into(),
        |time| zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string(),
    )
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
