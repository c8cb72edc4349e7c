//! Bringing records in, and trying the rules on them.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use tidings_core::{PushedRecord, Record, limits, text::count};
use tidings_engine::{
    Engine, Error, Result, SourceSpec,
    access::Can,
    inbox::{Inbox, Operator},
    intake::{Explanation, RunReport, Tally},
};

use super::sources::Selected;
use crate::{
    op::{Answer, Method::Post, Op, Route},
    outcome::Outcome,
    schema,
};

const MOST_IN_A_PUSH: usize = 10_000;

pub(crate) fn ops() -> Vec<Op> {
    let taking_records = |path| Route {
        method: Post,
        path,
        body: Some(("records", limits::INPUT_BYTES)),
        answer: Answer::Json,
    };
    let of_one = Answer::Reshaped(of_one_source, schema::of_output::<OneRun>);
    vec![
        Op::scoped("sync", Can::Control, "Run pull sources until they have no more", sync)
            .route(Post, "/api/sources/sync-all")
            .special_route(Route {
                method: Post,
                path: "/api/sources/{source}/sync",
                body: None,
                answer: of_one,
            })
            .command("sync [source]")
            .going_on_alone()
            .form(),
        Op::scoped("push", Can::Push, "Store a record, or an array of them", push)
            .special_route(taking_records("/api/sources/{source}/messages"))
            .own_command("push"),
        Op::operators(
            "explain",
            "Say what a source's rules would do to some records, storing nothing",
            explain,
        )
        .special_route(taking_records("/api/sources/{source}/explain"))
        .own_command("explain"),
    ]
}

#[derive(Serialize, JsonSchema)]
pub struct Runs {
    pub results: BTreeMap<String, RunReport>,
}

#[derive(Serialize, JsonSchema)]
struct OneRun {
    source: String,
    #[serde(flatten)]
    report: RunReport,
}

pub async fn sync(inbox: Inbox, Selected { source }: Selected) -> Result<Runs> {
    Ok(Runs { results: inbox.sync(source.as_deref()).await? })
}

/// As a [`OneRun`].
fn of_one_source(runs: Value) -> Value {
    let results = runs["results"].as_object().into_iter().flatten();
    let fields = results.flat_map(|(source, report)| {
        [("source".to_owned(), json!(source))]
            .into_iter()
            .chain(report.as_object().cloned().unwrap_or_default())
    });
    fields.collect()
}

impl Outcome for Runs {
    fn text(&self, _: &TimeZone) -> String {
        if self.results.is_empty() {
            return "There is no pull source to sync. `tidings add imap` adds one.".into();
        }
        let line = |(name, RunReport { tally, error, skipped }): (&String, &RunReport)| match (
            skipped, error,
        ) {
            (Some(why), _) => format!("{name}: not run, because {why}\n"),
            (None, Some(error)) => format!("{name}: {}; FAILED: {error}\n", counts(tally)),
            (None, None) => format!("{name}: {}\n", counts(tally)),
        };
        self.results.iter().map(line).collect()
    }

    fn has_failed(&self) -> bool {
        self.results.values().any(|report| report.error.is_some())
    }
}

fn counts(Tally { records_ingested, records_dropped, records_unchanged }: &Tally) -> String {
    format!("{records_ingested} ingested, {records_dropped} dropped, {records_unchanged} unchanged")
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Records {
    source: String,
    // As text, since a tree of values can take thirty times its room.
    #[schemars(schema_with = "one_or_many")]
    records: String,
}

fn one_or_many(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let record = generator.subschema_for::<PushedRecord>();
    schemars::json_schema!({"oneOf": [record, {"type": "array", "items": record, "maxItems": MOST_IN_A_PUSH}]})
}

/// Each as a record, or as what is wrong with it.
fn read(json: &str, zone: &TimeZone) -> Result<impl Iterator<Item = Result<Record, String>>> {
    let json = json.trim_start_matches('\u{FEFF}').trim_start();
    let values: serde_json::Result<Vec<&RawValue>> = match json.starts_with('[') {
        true => serde_json::from_str(json),
        false => serde_json::from_str(json).map(|one| vec![one]),
    };
    let values = values.map_err(|error| {
        Error::Invalid(format!("the body is not the JSON that this route takes: {error}"))
    })?;
    if values.len() > MOST_IN_A_PUSH {
        return Err(Error::Invalid(format!(
            "a push holds at most {MOST_IN_A_PUSH} records; send fewer at a time"
        )));
    }
    let record = |(number, value): (usize, &RawValue)| {
        PushedRecord::read_line(value.get(), zone)
            .map_err(|problem| format!("record {number}: {problem}"))
    };
    Ok((1..).zip(values).map(record))
}

#[derive(Serialize, JsonSchema)]
struct Stored {
    source: String,
    #[serde(flatten)]
    tally: Tally,
}

/// Answers once the records are durable. If one is bad none is stored, so a retry doubles nothing.
async fn push(inbox: Inbox, Records { source, records }: Records) -> Result<Stored> {
    let source = inbox.select_one(&source)?;
    source.check_takes_pushes()?;
    let refused = |problem| Error::Invalid(format!("{problem}; nothing was stored"));
    let records = read(&records, inbox.zone())?.map(move |record| record.map_err(refused));
    Ok(Stored { source: source.name.clone(), tally: inbox.push_each(&source.name, records).await? })
}

impl Outcome for Stored {
    fn text(&self, _: &TimeZone) -> String {
        format!("{}: {}", self.source, counts(&self.tally))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Explained {
    source: String,
    records: Vec<Explanation>,
    errors: Vec<String>,
}

async fn explain(operator: Operator, Records { source, records }: Records) -> Result<Explained> {
    Explained::of(operator.select_one(&source)?, read(&records, operator.zone())?)
}

impl Explained {
    pub fn of(
        source: &SourceSpec,
        items: impl Iterator<Item = Result<Record, String>>,
    ) -> Result<Self> {
        if let Some(why) = &source.switched_off {
            return Err(Error::Invalid(format!("source {} is switched off: {why}", source.name)));
        }
        let mut explained =
            Self { source: source.name.clone(), records: Vec::new(), errors: Vec::new() };
        for item in items {
            match item {
                Ok(record) => explained.records.push(Engine::explain(source, record)),
                Err(problem) => explained.errors.push(problem),
            }
        }
        Ok(explained)
    }
}

impl Outcome for Explained {
    fn text(&self, _: &TimeZone) -> String {
        let Self { records, errors, .. } = self;
        let dropped = records.iter().filter(|record| !record.kept).count();
        let mut text: String =
            records.iter().map(|record| describe_verdicts(record, records.len() == 1)).collect();
        text.extend(errors.iter().map(|error| format!("BAD   {error}\n")));
        text + &format!(
            "Of {}, {dropped} would be dropped. Nothing was stored.",
            count(records.len() as u64, "record")
        )
    }

    fn has_failed(&self) -> bool {
        !self.errors.is_empty()
    }
}

fn describe_verdicts(record: &Explanation, with_fields: bool) -> String {
    let mut text = format!("{}  {}\n", if record.kept { "KEEP" } else { "DROP" }, record.summary);
    text.extend(record.rules.iter().map(|rule| {
        format!("      {}: {}\n", if rule.passed { "passes" } else { "fails" }, rule.reason)
    }));
    if record.rules.is_empty() {
        text += "      the source has no rules\n";
    }
    if with_fields && !record.metadata.is_empty() {
        text += "      The fields that rules can match:\n";
        text.extend(
            record.metadata.iter().map(|(key, value)| format!("        {key:?}: {value}\n")),
        );
    }
    text
}
