//! A command from the config that is kept running, and whose lines become records.
//!
//! A stream can be dropped at any moment. So lines that wait for their batch are parked in a note
//! each second, with the number of lines read as the cursor. The daemon does the restarting.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use regex::RegexSet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tidings_core::{Batch, Clock, Note, Secret, Sink, SourceError, Stream, text, time};
use tidings_io::{program::Program, shell::CommandState};
use tokio::sync::Mutex;

use crate::{
    batcher::Batcher,
    program::{CURSOR_VARIABLE, check_runnable, name_of, unrunnable},
    records::Subject,
    running::Running,
};

const PARKED: &str = "parked";
const PARKED_FOR: Duration = Duration::from_hours(365 * 24);
const REPORT_EVERY: Duration = Duration::from_secs(1);
/// A report counts as health and resets the backoff, which a command that dies at once must not.
const FIRST_REPORT: Duration = Duration::from_secs(5);
const SUCCESS: CommandState = CommandState::Exited { exit_code: 0 };

/// When a watched command is started again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Restart {
    #[default]
    Always,
    OnFailure,
    Never,
}

pub(crate) struct Watch {
    pub(crate) program: Program,
    pub(crate) include: RegexSet,
    pub(crate) exclude: RegexSet,
    pub(crate) restart: Restart,
    pub(crate) idle: Option<Duration>,
    pub(crate) clock: Arc<dyn Clock>,
    /// Outlives a run, so that a restart brings no new allowance.
    pub(crate) batcher: Mutex<Batcher>,
    /// How it ended, once it is not to be started again.
    pub(crate) finished: OnceLock<Result<(), SourceError>>,
}

/// What one run has heard.
struct Log<'a> {
    watch: &'a Watch,
    subject: Subject,
    batcher: &'a mut Batcher,
    /// Over all runs, whether or not they passed the filter.
    lines_read: u64,
    lines_saved: u64,
    /// Most likely the reason, if it fails.
    last_line: String,
}

#[async_trait]
impl Stream for Watch {
    async fn run(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        match self.finished.get() {
            None => self.run_once(cursor, sink).await,
            Some(Err(failure)) => Err(failure.clone()),
            Some(Ok(())) => loop {
                sink.alive().await?;
                self.clock.sleep_until(time::after(self.clock.now(), REPORT_EVERY)).await;
            },
        }
    }

    async fn check(&self) -> Result<Vec<String>, SourceError> {
        check_runnable(&self.program).map(|()| Vec::new())
    }
}

impl Watch {
    async fn run_once(&self, cursor: Option<&str>, sink: &dyn Sink) -> Result<(), SourceError> {
        let lines_read = cursor.map_or(Ok(0), str::parse).map_err(|_| SourceError::Fix {
            cause: "its cursor is not a number of lines".into(),
            remedy: "reset the cursor".into(),
        })?;
        let mut batcher = self.batcher.lock().await;
        let parked = sink.recall(vec![PARKED.into()]).await?.remove(PARKED);
        batcher.waiting =
            serde_json::from_str(parked.as_deref().unwrap_or("null")).map_err(|error| {
                SourceError::Retry(format!("its parked lines are damaged: {error}"))
            })?;
        let name = name_of(&self.program);
        let mut log = Log {
            watch: self,
            subject: Subject::new(&name),
            batcher: &mut batcher,
            lines_read,
            lines_saved: lines_read,
            last_line: String::new(),
        };

        let mut program = self.program.clone();
        program.env.push((CURSOR_VARIABLE.into(), Secret::new(lines_read.to_string())));
        let mut running = Running::start(&program, None).map_err(unrunnable)?;
        let started_at = self.clock.now();
        let status = self.follow(&mut running, &mut log, sink).await?;
        running.end(|line| log.add(line)).await;

        let mut batch = log.take();
        batch.records.push(log.subject.exit(status, time::between(started_at, self.clock.now())));
        let cause = format!("{name} {status}");
        // To the owner's log alone, since the line may be one that the filter keeps from agents.
        if status != SUCCESS && !log.last_line.is_empty() {
            let line = text::excerpt(&log.last_line, 500);
            tracing::warn!("{cause}; its last line was: {line}");
        }
        batch.failure = self.failure(status, cause);
        let outcome = batch.failure.clone().map_or(Ok(()), Err);
        let committed = sink.commit(batch).await;
        // Any other answer is the store's. Then it runs again, or its last lines would be lost unseen.
        if committed == outcome && !matches!(outcome, Err(SourceError::Retry(_))) {
            self.finished.get_or_init(|| outcome);
        }
        committed
    }

    /// Commits what it prints, until it exits or has been silent for too long.
    async fn follow(
        &self,
        running: &mut Running,
        log: &mut Log<'_>,
        sink: &dyn Sink,
    ) -> Result<CommandState, SourceError> {
        let mut heard_at = self.clock.now();
        let mut report_at = time::after(heard_at, FIRST_REPORT);
        loop {
            let stalls_at = self.idle.map(|idle| time::after(heard_at, idle));
            let wake_at = log.batcher.due().min(report_at).min(stalls_at.unwrap_or(report_at));
            tokio::select! {
                status = running.hear(|line| log.add(line)) => match status {
                    CommandState::Running => heard_at = self.clock.now(),
                    ended => return Ok(ended),
                },
                () = self.clock.sleep_until(wake_at) => if stalls_at == Some(wake_at) {
                    return Ok(CommandState::TimedOut);
                },
            }
            let now = self.clock.now();
            if now >= log.batcher.due() {
                sink.commit(log.take()).await?;
            } else if now >= report_at {
                match log.park() {
                    Some(batch) => sink.commit(batch).await?,
                    None => sink.alive().await?,
                }
                report_at = time::after(now, REPORT_EVERY);
            }
        }
    }

    /// What its end means for the source. Only `Retry` has it started again.
    fn failure(&self, status: CommandState, cause: String) -> Option<SourceError> {
        match (self.restart, status) {
            (Restart::OnFailure | Restart::Never, SUCCESS) => None,
            (Restart::Always | Restart::OnFailure, _) => Some(SourceError::Retry(cause)),
            (Restart::Never, _) => {
                Some(SourceError::Fix { cause, remedy: "reload Tidings to start it again".into() })
            }
        }
    }

    fn passes(&self, line: &str) -> bool {
        (self.include.is_empty() || self.include.is_match(line)) && !self.exclude.is_match(line)
    }
}

impl Log<'_> {
    fn add(&mut self, line: &str) {
        let whole = line.strip_suffix('\n');
        self.lines_read += u64::from(whole.is_some());
        if self.watch.passes(whole.unwrap_or(line)) {
            self.batcher.add(line, self.watch.clock.now());
        }
        if !line.trim().is_empty() {
            line.clone_into(&mut self.last_line);
        }
    }

    /// The waiting lines as a record.
    fn take(&mut self) -> Batch {
        let records = Vec::from_iter(self.batcher.take().map(|lines| self.subject.output(lines)));
        Batch { records, ..self.save(Note::forget(PARKED)) }
    }

    /// The waiting lines as a note, if any line has come since they were last saved.
    fn park(&mut self) -> Option<Batch> {
        (self.lines_saved != self.lines_read).then(|| {
            self.save(Note::new(PARKED, json!(self.batcher.waiting).to_string(), PARKED_FOR))
        })
    }

    fn save(&mut self, parked: Note) -> Batch {
        self.lines_saved = self.lines_read;
        Batch { notes: vec![parked], cursor: Some(self.lines_read.to_string()), ..Batch::default() }
    }
}
