//! The one way into the inbox: clean, guardrail, commit.
//!
//! Syncs, streams, pushes and Tidings' own announcements all end in [`Engine::prepare`], which makes a
//! [`Prepared`] batch, and [`Engine::commit`], which takes nothing else. Only the operator's release passes a rule by.

pub(crate) mod clean;

mod drops;
pub(crate) mod echo;
mod rehearsal;
mod sink;
mod sync;

use std::ops::AddAssign;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_content::{calendar, codes, mail};
pub use tidings_core::PushedRecord;
use tidings_core::{Adapter, Dropped, Record, conversation::Turn, guardrail, text, time};
use tidings_store::{Commit, NewMessage, Revises, RunKey};

pub(crate) use self::sink::StoreSink;
pub use self::sync::{Progress, RunReport};
use crate::{Engine, Error, Result, SourceSpec, attached, outbox, tasks};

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
    /// Cleans a record and applies the rules. One that is dropped loses its content.
    pub fn screen(&self, mut record: Record) -> Screened {
        match self.judge(&mut record) {
            None => Screened::Kept(record),
            Some(field) => {
                Screened::Dropped(Dropped { record: drops::without_content(record), field })
            }
        }
    }

    /// Takes out what no agent, rule or log is to see.
    pub(crate) fn clean(&self, record: &mut Record) {
        let is_mail = mail::RECORD_TYPES.contains(&&*record.record_type);
        if is_mail {
            calendar::spell_out(record, &self.zone);
        }
        clean::make_visible(record);
        if is_mail && !self.reveals_codes {
            codes::withhold(record);
        }
    }

    /// Cleans a record, and returns the field of the rule that drops it.
    fn judge(&self, record: &mut Record) -> Option<String> {
        self.clean(record);
        let is_known = |key: &String| self.adapter.fields.get(key).is_some();
        debug_assert!(
            record.metadata.keys().all(is_known),
            "{} has fields that it does not list: {:?}",
            self.kind,
            record.metadata
        );
        let verdict = guardrail::first_drop(self.all_rules(), &self.name, record)?;
        let (id, summary) = (text::shorten(&record.id, 80), text::shorten(&record.summary, 120));
        tracing::info!("{}: dropped {id:?} because {verdict}: {summary:?}", self.name);
        Some(verdict.field.to_owned())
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
        records: impl IntoIterator<Item = Record>,
        run_started_at: Timestamp,
    ) -> Prepared {
        let now = self.clock.now();
        let mut commit =
            Commit::new(RunKey { source: source.name.clone(), started_at: run_started_at });
        let records = records.into_iter();
        commit.messages.reserve(records.size_hint().0);
        for mut record in records {
            let verdict = source.judge(&mut record);
            commit.notes.extend(outbox::notes_on(&record));
            match verdict {
                None => commit.messages.push(to_message(record, source, now)),
                Some(field) => commit.drops.push(drops::note(
                    source,
                    Dropped { record, field },
                    source.holds_dropped,
                    now,
                )),
            }
        }
        Prepared(commit)
    }

    /// Returns once the batch is durable.
    pub async fn commit(&self, batch: Prepared) -> Result<Tally> {
        self.commit_all(vec![batch]).await
    }

    async fn commit_all(&self, batches: Vec<Prepared>) -> Result<Tally> {
        let mut commits: Vec<Commit> = batches.into_iter().map(|Prepared(commit)| commit).collect();
        self.quieten_echoes(&mut commits).await?;
        let kept: u64 = commits.iter().map(|commit| commit.messages.len() as u64).sum();
        let records_dropped = commits.iter().map(|commit| commit.drops.len() as u64).sum();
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
        source.clean(&mut record);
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

    /// Adds a message of Tidings' own to a source. The source's rules are for outsiders, not for it.
    pub(crate) async fn post(&self, source: &str, record: Record) -> Result<Tally> {
        let Prepared(commit) = self.prepare(
            &SourceSpec::new(source, "", Adapter::default()),
            vec![record],
            self.this_minute(),
        );
        self.commit(Prepared(Commit { is_own: true, ..commit })).await
    }

    /// What arrives outside any run is logged as one run a minute, so a busy stream does not
    /// flood the run log.
    pub(crate) fn this_minute(&self) -> Timestamp {
        time::minute_of(self.clock.now())
    }
}

fn to_message(mut record: Record, source: &SourceSpec, now: Timestamp) -> NewMessage {
    let hash = clean::fingerprint(&record);
    let by_rule = source
        .priorities
        .iter()
        .find(|(rules, _)| guardrail::first_drop(rules, &source.name, &record).is_none());
    clean::fit_limits(&mut record);
    let blocks = attached::take_from(&mut record, &source.name);
    let timestamp = record.timestamp.unwrap_or(now);
    let arrived_at = record.arrived_at.unwrap_or(timestamp).min(now);
    NewMessage {
        hash,
        revises: match (&record.gist, record.immutable) {
            (None, _) => Revises::ByHash,
            (Some(_), false) => Revises::ByGist,
            (Some(_), true) => Revises::Never,
        },
        arrived_at: Some(arrived_at).filter(|&at| at != timestamp),
        // No id has a line break in it.
        essence: record.essence.as_ref().map(|essence| format!("\n{essence}")),
        task: tasks::for_record(source, &record),
        turn: Turn::after(&record).filter(|&turn| !is_passed_on(&record, turn)),
        sender: record
            .metadata
            .get("from_address")
            .and_then(|it| it.as_str())
            .filter(|_| mail::RECORD_TYPES.contains(&&*record.record_type))
            .map(|it| text::shorten(it, 255).into()),
        known_as: record.known_as,
        follows: record.follows,
        thread: record.thread,
        handle: record.handle,
        parts: record.parts,
        blocks,
        id: record.id,
        record_type: record.record_type,
        summary: record.summary,
        content: record.content,
        raw: record.raw,
        timestamp,
        metadata: serde_json::Value::Object(record.metadata).to_string(),
        priority: by_rule
            .map(|&(_, priority)| priority)
            .or(record.priority)
            .unwrap_or(source.priority),
        quiet: record.quiet,
        version: record.version,
    }
}

/// The owner's forward answers nobody, and leaves its thread's turn as it was.
fn is_passed_on(record: &Record, turn: Turn) -> bool {
    let subject = record.metadata.get("subject").and_then(|it| it.as_str()).unwrap_or_default();
    turn == Turn::Theirs && !record.follows.is_empty() && mail::Subject::of(subject).is_forward
}
