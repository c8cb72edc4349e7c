//! The run log, and its totals.

use std::{collections::BTreeMap, time::Duration};

use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::time;
use tidings_engine::{
    Result,
    access::Can,
    inbox::Inbox,
    model::Usage,
    storage::{Run, RunKey, RunTotals},
};

use super::messages::{page_size, time_given};
use crate::{
    op::{Method::Get, Nothing, Op},
    outcome::Outcome,
    words::{table, when},
};

const MOST_RUNS: usize = 10_000;

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::scoped("runs", Can::Read, "Show the run log, newest first", runs)
            .route(Get, "/api/sources/runs")
            .command("runs [source]"),
        Op::scoped("stats", Can::Read, "Show the totals of recent runs", stats)
            .route(Get, "/api/sources/stats")
            .command("stats"),
        Op::scoped(
            "overview",
            Can::Read,
            "Show the size and the recent runs of each source",
            overview,
        )
        .route(Get, "/api/sources/overview")
        .command("overview"),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListRuns {
    /// A name, family or glob. Default all.
    source: Option<String>,
    /// Default 50. More than 10,000 is taken as that.
    limit: Option<usize>,
    /// Only runs with an earlier ran_at.
    before: Option<String>,
    /// The source of the last run of the page before. With it, none that share its ran_at are skipped.
    before_source: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct RunLog {
    runs: Vec<RunRow>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
struct RunRow {
    /// Unique within its source.
    id: i64,
    source: String,
    #[schemars(with = "String")]
    ran_at: Timestamp,
    records_fetched: u64,
    /// Stored as new or changed.
    records_processed: u64,
    records_dropped: u64,
    /// By the field of the rule.
    dropped_on: BTreeMap<String, u64>,
    error: Option<String>,
    /// What a model has used on its records.
    #[serde(flatten)]
    usage: Usage,
    /// Always null.
    session_id: Option<String>,
}

async fn runs(inbox: Inbox, list: ListRuns) -> Result<RunLog> {
    let before = list.before.map_or(Ok(Timestamp::MAX), |before| time_given(&inbox, &before))?;
    let before = RunKey { started_at: before, source: list.before_source.unwrap_or_default() };
    let sources = inbox.select(list.source.as_deref())?;
    let row = |Run { key, fetched, ingested, dropped, error, usage }| RunRow {
        id: key.started_at.as_microsecond(),
        source: key.source,
        ran_at: key.started_at,
        records_fetched: fetched,
        records_processed: ingested,
        records_dropped: dropped.values().sum(),
        dropped_on: dropped,
        error,
        usage,
        session_id: None,
    };
    let runs = inbox.runs(&sources, Some(before), page_size(list.limit, MOST_RUNS)?).await?;
    Ok(RunLog { runs: runs.into_iter().map(row).collect() })
}

impl Outcome for RunLog {
    fn text(&self, zone: &TimeZone) -> String {
        let rows = self.runs.iter().map(|run| {
            let drops: Vec<String> = run
                .dropped_on
                .iter()
                .map(|(field, dropped)| format!("{dropped} on {field}"))
                .collect();
            [
                when(run.ran_at, zone),
                run.source.clone(),
                run.records_fetched.to_string(),
                run.records_processed.to_string(),
                if drops.is_empty() { "0".into() } else { drops.join(", ") },
                (run.usage.input_tokens + run.usage.output_tokens).to_string(),
                run.error.clone().unwrap_or_default(),
            ]
        });
        table(
            ["TIME", "SOURCE", "FETCHED", "INGESTED", "DROPPED", "TOKENS", "ERROR"],
            rows,
            "Nothing has run yet.",
        )
    }
}

#[derive(Serialize, JsonSchema)]
struct Totals {
    runs: u64,
    fetched: u64,
    /// Stored as new or changed.
    processed: u64,
    dropped: u64,
    errors: u64,
    #[schemars(with = "Option<String>")]
    last_run_at: Option<Timestamp>,
}

impl From<RunTotals> for Totals {
    fn from(
        RunTotals { runs, fetched, ingested, dropped, errors, last_run_at }: RunTotals,
    ) -> Self {
        Self { runs, fetched, processed: ingested, dropped, errors, last_run_at }
    }
}

async fn totals(inbox: &Inbox, hours: u64) -> Result<BTreeMap<String, RunTotals>> {
    inbox.run_totals(time::before(inbox.clock().now(), Duration::from_hours(hours))).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Period {
    /// Default 24. More than 168 is taken as 168.
    hours: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Stats {
    stats: BTreeMap<String, Totals>,
    hours: u64,
}

async fn stats(inbox: Inbox, period: Period) -> Result<Stats> {
    let hours = period.hours.unwrap_or(24).min(168);
    let stats =
        totals(&inbox, hours).await?.into_iter().map(|(name, totals)| (name, totals.into()));
    Ok(Stats { stats: stats.collect(), hours })
}

impl Outcome for Stats {
    fn text(&self, _: &TimeZone) -> String {
        let rows = self.stats.iter().map(|(name, totals)| {
            let Totals { runs, fetched, processed, dropped, errors, .. } = totals;
            [name as &dyn ToString, runs, fetched, processed, dropped, errors]
                .map(ToString::to_string)
        });
        table(
            ["SOURCE", "RUNS", "FETCHED", "INGESTED", "DROPPED", "ERRORS"],
            rows,
            "Nothing has run in that time.",
        )
    }
}

#[derive(Serialize, JsonSchema)]
struct Overview {
    sources: BTreeMap<String, SourceOverview>,
    total_messages: u64,
    total_storage_bytes: u64,
}

#[derive(Serialize, JsonSchema)]
struct SourceOverview {
    message_count: u64,
    storage_bytes: u64,
    cursor: Option<String>,
    #[schemars(with = "Option<String>")]
    last_run_at: Option<Timestamp>,
    last_error: Option<String>,
    stats_1h: Totals,
    stats_24h: Totals,
}

async fn overview(inbox: Inbox, _: Nothing) -> Result<Overview> {
    let (mut hour, mut day) = (totals(&inbox, 1).await?, totals(&inbox, 24).await?);
    let (mut health, mut sources) = (inbox.health().await?, BTreeMap::new());
    for source in inbox.select(None)? {
        let (report, state) = health.remove(&source.name).unwrap_or_default();
        let overview = SourceOverview {
            message_count: state.messages(),
            storage_bytes: state.bytes,
            cursor: state.cursor,
            last_run_at: inbox.runs(&[source], None, 1).await?.pop().map(|run| run.key.started_at),
            last_error: report.last_error,
            stats_1h: hour.remove(&source.name).unwrap_or_default().into(),
            stats_24h: day.remove(&source.name).unwrap_or_default().into(),
        };
        sources.insert(source.name.clone(), overview);
    }
    let total_messages = sources.values().map(|source| source.message_count).sum();
    let total_storage_bytes = sources.values().map(|source| source.storage_bytes).sum();
    Ok(Overview { sources, total_messages, total_storage_bytes })
}

impl Outcome for Overview {
    fn text(&self, zone: &TimeZone) -> String {
        let rows = self.sources.iter().map(|(name, source)| {
            let counts = [source.message_count, source.storage_bytes, source.stats_24h.processed];
            let [messages, bytes, last_day] = counts.map(|count| count.to_string());
            [name.clone(), messages, bytes, last_day, when(source.last_run_at, zone)]
        });
        table(
            ["SOURCE", "MESSAGES", "BYTES", "LAST DAY", "LAST RUN"],
            rows,
            "There are no sources.",
        )
    }
}
