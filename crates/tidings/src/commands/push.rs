//! Stores files of any size: one thread reads and prepares batches while another commits them.

use std::{
    cell::RefCell,
    fs::File,
    io::{self, Read},
};

use anyhow::Result;
use jiff::Timestamp;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tidings_core::{Record, text::count};
use tidings_engine::{
    Engine, SourceSpec,
    intake::{Prepared, RunReport, Tally},
};
use tidings_store::RunKey;
use tokio::sync::mpsc;

use crate::{input::Input, output::progress_bar};

const BATCH_BYTES: usize = 16 << 20;
/// A file that is all wrong should not fill the terminal with saying so.
const PROBLEMS_LOGGED: u64 = 1000;
const PROBLEMS_IN_RESULT: usize = 5;

pub(super) async fn run(
    engine: &Engine,
    source: &SourceSpec,
    inputs: Vec<Input>,
) -> Result<RunReport> {
    source.check_takes_pushes()?;
    let started_at = engine.clock().now();
    let (send, mut batches) = mpsc::channel(1);
    let batcher = Batcher {
        engine: engine.clone(),
        source: source.clone(),
        started_at,
        send,
        records: Vec::new(),
        bytes: 0,
    };
    let reading = tokio::task::spawn_blocking(move || read_all(&inputs, batcher));

    let mut tally = Tally::default();
    while let Some(batch) = batches.recv().await {
        match engine.commit(batch).await {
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
    let error = reading.await?;
    engine
        .store()
        .end_run(RunKey { source: source.name.clone(), started_at }, error.clone())
        .await?;
    Ok(RunReport { tally, error, skipped: None })
}

/// Returns a summary of what could not be read, if anything.
fn read_all(inputs: &[Input], batcher: Batcher) -> Option<String> {
    let bar = progress_bar(&batcher.source.name, "{bytes}/{total_bytes}");
    bar.set_length(inputs.iter().filter_map(Input::size).sum());
    let (source, zone) = (batcher.source.clone(), batcher.engine.settings().zone.clone());
    let batcher = RefCell::new(batcher);
    let (mut problems, mut first_problems) = (0, Vec::new());
    for input in inputs {
        let items = match input.open() {
            Ok(file) => input.records(
                bar.wrap_read(FlushWhenIdle { file, batcher: &batcher }),
                &source,
                &zone,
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
    engine: Engine,
    source: SourceSpec,
    started_at: Timestamp,
    send: mpsc::Sender<Prepared>,
    records: Vec<Record>,
    bytes: usize,
}

impl Batcher {
    fn add(&mut self, record: Record) {
        self.bytes += record.content.len() + record.raw.as_ref().map_or(0, Vec::len);
        self.records.push(record);
        if self.records.len() >= self.source.batch_size || self.bytes >= BATCH_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.bytes = 0;
        if !self.records.is_empty() {
            let batch = self.engine.prepare(
                &self.source,
                std::mem::take(&mut self.records),
                self.started_at,
            );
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
