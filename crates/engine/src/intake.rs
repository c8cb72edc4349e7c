//! The one way into the inbox: clean, guardrail, commit.
//!
//! Syncs, streams, pushes and Tidings' own announcements all end in [`Engine::prepare`], the only
//! maker of a [`Prepared`] batch, and [`Engine::commit`], which takes nothing else.

pub(crate) mod clean;

mod sink;
mod sync;

use std::ops::AddAssign;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
pub use tidings_core::PushedRecord;
use tidings_core::{Adapter, Dropped, Priority, Record, guardrail, text};
use tidings_store::{Attachment, Commit, DropNotice, NewMessage, RunKey};

pub(crate) use self::sink::StoreSink;
pub use self::sync::{Progress, RunReport};
use crate::{Engine, Error, Result, SourceSpec, attached, select::SYSTEM_SOURCE, tasks};

/// A batch that has passed the guardrail and is ready to commit.
pub struct Prepared(Commit);

/// What became of some records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Tally {
    pub records_ingested: u64,
    /// Kept out by a rule.
    pub records_dropped: u64,
    /// Already stored, and skipped.
    pub records_unchanged: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.records_ingested += more.records_ingested;
        self.records_dropped += more.records_dropped;
        self.records_unchanged += more.records_unchanged;
    }
}

/// What the rules would do to one record.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Explanation {
    pub id: String,
    pub summary: String,
    pub kept: bool,
    /// The field of the first rule that drops it.
    pub dropped_on: Option<String>,
    pub rules: Vec<RuleOutcome>,
    /// What the rules saw, and what an agent would get.
    pub metadata: tidings_core::Metadata,
    pub content: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RuleOutcome {
    pub field: String,
    pub passed: bool,
    pub reason: String,
}

/// A record after the guardrail.
pub enum Screened {
    Kept(Record),
    Dropped(Dropped),
}

impl SourceSpec {
    /// Cleans a record and applies the rules. One that is dropped loses its content, and a summary
    /// that was only the content's first line.
    pub fn screen(&self, mut record: Record) -> Screened {
        clean::make_visible(&mut record);
        let Some(verdict) = guardrail::first_drop(self.all_rules(), &self.name, &record) else {
            return Screened::Kept(record);
        };
        let (id, summary) = (text::shorten(&record.id, 80), text::shorten(&record.summary, 120));
        tracing::info!("{}: dropped {id:?} because {verdict}: {summary:?}", self.name);
        let field = verdict.field.to_owned();
        if record.summary == clean::summary_of(&record.content) {
            record.summary.clear();
        }
        let record = Record {
            content: String::new(),
            raw: None,
            blocks: Vec::new(),
            parts: Vec::new(),
            ..record
        };
        Screened::Dropped(Dropped { record, field })
    }

    /// Fails unless records may be pushed to it.
    pub fn check_takes_pushes(&self) -> Result<()> {
        let Self { name, kind, .. } = self;
        match &self.switched_off {
            Some(why) => Err(Error::Invalid(format!("source {name} takes nothing: {why}"))),
            None if self.adapter.takes_pushes => Ok(()),
            None => Err(Error::Invalid(format!(
                "source {name} has type {kind}; only a source of type push takes pushed records"
            ))),
        }
    }
}

impl Engine {
    /// Cleans records and passes them through the source's guardrail. It is all computing, so
    /// the next batch can be prepared while this one is committed.
    pub fn prepare(
        &self,
        source: &SourceSpec,
        records: Vec<Record>,
        run_started_at: Timestamp,
    ) -> Prepared {
        let now = self.clock.now();
        let mut commit =
            Commit::new(RunKey { source: source.name.clone(), started_at: run_started_at });
        commit.messages.reserve(records.len());
        for record in records {
            match source.screen(record) {
                Screened::Kept(record) => {
                    commit.messages.push(to_message(record, source, now, &mut commit.blocks))
                }
                Screened::Dropped(dropped) => note_drop(&mut commit, source, dropped, now),
            }
        }
        Prepared(commit)
    }

    /// Returns once the batch is durable.
    pub async fn commit(&self, batch: Prepared) -> Result<Tally> {
        self.commit_all(vec![batch]).await
    }

    async fn commit_all(&self, batches: Vec<Prepared>) -> Result<Tally> {
        let commits: Vec<Commit> = batches.into_iter().map(|Prepared(commit)| commit).collect();
        let kept: u64 = commits.iter().map(|commit| commit.messages.len() as u64).sum();
        let records_dropped = commits.iter().map(|commit| commit.dropped_on.len() as u64).sum();
        let records_ingested = self.store.commit_all(commits).await?;
        Ok(Tally { records_ingested, records_dropped, records_unchanged: kept - records_ingested })
    }

    /// Stores records that were pushed outside any run, all of them or none.
    pub async fn push(&self, source: &SourceSpec, records: Vec<Record>) -> Result<Tally> {
        source.check_takes_pushes()?;
        self.commit(self.prepare(source, records, self.this_minute())).await
    }

    /// Says what each rule makes of a record, and stores nothing.
    pub fn explain(source: &SourceSpec, mut record: Record) -> Explanation {
        clean::make_visible(&mut record);
        let verdicts = source.all_rules().map(|rule| rule.judge(&source.name, &record));
        let rules: Vec<RuleOutcome> = verdicts
            .map(|verdict| RuleOutcome {
                field: verdict.field.to_owned(),
                passed: !verdict.drops(),
                reason: verdict.to_string(),
            })
            .collect();
        let dropped_on = rules.iter().find(|rule| !rule.passed).map(|rule| rule.field.clone());
        clean::fit_limits(&mut record);
        let Record { id, summary, metadata, content, .. } = record;
        Explanation {
            id,
            summary,
            kept: dropped_on.is_none(),
            dropped_on,
            rules,
            metadata,
            content,
        }
    }

    /// Adds a message to the built-in source. Its first line is the summary.
    pub(crate) async fn announce(
        &self,
        record_type: &str,
        (what, name): (&str, &str),
        priority: Priority,
        news: String,
    ) -> Result<()> {
        // What follows a blank line, such as a diff, is for the inbox and not for the log.
        tracing::warn!("{}", text::one_line(news.split("\n\n").next().unwrap_or_default()));
        let record = Record {
            record_type: record_type.to_owned(),
            content: news,
            metadata: [(what.to_owned(), name.into())].into_iter().collect(),
            priority: Some(priority),
            ..Record::default()
        };
        self.post(SYSTEM_SOURCE, record).await
    }

    /// Adds a message of Tidings' own to a source. The source's rules are for outsiders, not for it.
    pub(crate) async fn post(&self, source: &str, record: Record) -> Result<()> {
        self.commit(self.prepare(
            &SourceSpec::new(source, "", Adapter::default()),
            vec![record],
            self.this_minute(),
        ))
        .await
        .map(drop)
    }

    /// What arrives outside any run is logged as one run a minute, so a busy stream does not
    /// flood the run log.
    pub(crate) fn this_minute(&self) -> Timestamp {
        let now = self.clock.now();
        Timestamp::from_second(now.as_second() / 60 * 60).unwrap_or(now)
    }
}

fn to_message(
    mut record: Record,
    source: &SourceSpec,
    now: Timestamp,
    blocks: &mut Vec<Attachment>,
) -> NewMessage {
    let hash = clean::fingerprint(&record);
    clean::fit_limits(&mut record);
    blocks.extend(attached::take_from(&mut record, &source.name));
    NewMessage {
        hash,
        task: tasks::for_record(source, &record),
        thread: record.thread,
        handle: record.handle,
        parts: record.parts,
        id: record.id,
        record_type: record.record_type,
        summary: record.summary,
        content: record.content,
        raw: record.raw,
        timestamp: record.timestamp.unwrap_or(now),
        metadata: serde_json::Value::Object(record.metadata).to_string(),
        priority: record.priority.unwrap_or(source.priority),
        quiet: record.quiet,
        version: record.version,
    }
}

fn note_drop(
    commit: &mut Commit,
    source: &SourceSpec,
    Dropped { mut record, field }: Dropped,
    now: Timestamp,
) {
    if source.drop_hook.is_some() {
        clean::fit_limits(&mut record);
        let Record { id, record_type, summary, timestamp, metadata, .. } = record;
        let key = format!("{id} {}", timestamp.map(|time| time.to_string()).unwrap_or_default());
        let line = json!({
            "source": source.name, "id": id, "record_type": record_type, "summary": summary,
            "timestamp": timestamp.unwrap_or(now), "metadata": metadata, "dropped_on": field,
        });
        commit.drop_notices.push(DropNotice { key, line: line.to_string() });
    }
    commit.dropped_on.push(field);
}
