//! `tidings push` and `tidings explain`, which read files.
//!
//! A push is of any size: one thread reads and prepares batches while another commits them.

use std::{
    cell::RefCell,
    fs::File,
    io::{self, Read},
};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tidings_core::{Record, text::count};
use tidings_engine::{
    inbox::{Inbox, Pushing},
    intake::{Prepared, RunReport, Tally},
};
use tidings_ops::{
    entries::intake::{Explained, Runs},
    outcome::Reply,
};
use tokio::sync::mpsc;

use crate::{
    input::Input,
    output::{Output, progress_bar},
};

const BATCH_BYTES: usize = 16 << 20;
/// A file that is all wrong should not fill the terminal with saying so.
const PROBLEMS_LOGGED: u64 = 1000;
const PROBLEMS_IN_RESULT: usize = 5;

pub(super) async fn run(
    inbox: &Inbox,
    source: &str,
    inputs: Vec<Input>,
    out: Output,
) -> Result<()> {
    let pushing = inbox.begin_push(source).await?;
    let source = pushing.source().name.clone();
    let results = [(source, store(pushing, inputs, inbox.zone().clone()).await?)].into();
    out.reply(Reply::new(Runs { results }, inbox.zone())).await
}

pub(super) async fn explain(inbox: &Inbox, source: &str, input: &Input, out: Output) -> Result<()> {
    let source = inbox.select_one(source)?;
    let file = input.open().with_context(|| format!("cannot read {}", input.name()))?;
    let items = input.records(file, source, inbox.zone());
    let items = items.map(|item| item.map_err(|problem| format!("{}: {problem}", input.name())));
    let explained = Explained::of(source, items)?;
    out.reply(Reply::new(explained, inbox.zone())).await
}

async fn store(pushing: Pushing, inputs: Vec<Input>, zone: TimeZone) -> Result<RunReport> {
    let (send, mut batches) = mpsc::channel(1);
    let batcher = Batcher { pushing: pushing.clone(), send, records: Vec::new(), bytes: 0 };
    let reading = tokio::task::spawn_blocking(move || read_all(&inputs, batcher, &zone));

    let mut tally = Tally::default();
    while let Some(batch) = batches.recv().await {
        match pushing.commit(batch).await {
            Ok(more) => tally += more,
            Err(error) => {
                return Ok(RunReport {
                    tally,
                    error: Some(format!("{error}; the rest was not stored")),
                    skipped: None,
                });
            }
        }
    }
    let report = RunReport { tally, error: reading.await?, skipped: None };
    pushing.finish(&report).await?;
    Ok(report)
}

/// Returns a summary of what could not be read, if anything.
fn read_all(inputs: &[Input], batcher: Batcher, zone: &TimeZone) -> Option<String> {
    let source = batcher.pushing.source().clone();
    let bar = progress_bar(&source.name, "{bytes}/{total_bytes}");
    bar.set_length(inputs.iter().filter_map(Input::size).sum());

    let batcher = RefCell::new(batcher);
    let (mut problems, mut first_problems) = (0, Vec::new());
    for input in inputs {
        let items = match input.open() {
            Ok(file) => input.records(
                bar.wrap_read(FlushWhenIdle { file, batcher: &batcher }),
                &source,
                zone,
            ),
            Err(error) => Box::new(std::iter::once(Err(error.to_string()))),
        };
        for item in items.take_while(|_| !batcher.borrow().send.is_closed()) {
            match item.map_err(|problem| format!("{}: {problem}", input.name())) {
                Ok(record) => batcher.borrow_mut().add(record),
                Err(problem) => {
                    problems += 1;
                    if problems <= PROBLEMS_LOGGED {
                        tracing::error!("{problem}");
                    }
                    if first_problems.len() < PROBLEMS_IN_RESULT {
                        first_problems.push(problem);
                    }
                }
            }
        }
    }
    batcher.borrow_mut().flush();
    (problems > 0).then(|| {
        format!("{} not stored: {}", count(problems, "record"), first_problems.join(" | "))
    })
}

struct Batcher {
    pushing: Pushing,
    send: mpsc::Sender<Prepared>,
    records: Vec<Record>,
    bytes: usize,
}

impl Batcher {
    fn add(&mut self, record: Record) {
        self.bytes += record.content.len() + record.raw.as_ref().map_or(0, Vec::len);
        self.records.push(record);
        if self.records.len() >= self.pushing.source().batch_size || self.bytes >= BATCH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.bytes = 0;
        if !self.records.is_empty() {
            let batch = self.pushing.prepare(std::mem::take(&mut self.records));
            // The other side has stopped only if the store failed, and it reports that.
            self.send.blocking_send(batch).ok();
        }
    }
}

/// Commits what has been read when a pipe falls silent, so `tail -f log | tidings push` works.
struct FlushWhenIdle<'a> {
    file: File,
    batcher: &'a RefCell<Batcher>,
}

impl Read for FlushWhenIdle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let patience = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
        if poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&patience))? == 0 {
            self.batcher.borrow_mut().flush();
        }
        self.file.read(buffer)
    }
}
