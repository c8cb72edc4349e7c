//! How the sources and consumers stand, and running sources by hand.

use std::{collections::BTreeMap, time::Duration};

use axum::Json;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::time;
use tidings_engine::{
    health::Report,
    inbox::ConsumerRow,
    intake::{RunReport, RunRow},
};
use tidings_store::{RunKey, RunTotals};

use super::{
    ApiError, Call, NoParams, Result,
    messages::{OneSource, page_size, time_param},
};

#[derive(Serialize, JsonSchema)]
pub(super) struct Overview {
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

impl From<Option<RunTotals>> for Totals {
    fn from(totals: Option<RunTotals>) -> Self {
        let RunTotals { runs, fetched, ingested, dropped, errors, last_run_at } =
            totals.unwrap_or_default();
        Self { runs, fetched, processed: ingested, dropped, errors, last_run_at }
    }
}

pub(super) async fn totals(call: &Call, hours: u64) -> Result<BTreeMap<String, RunTotals>> {
    let since = time::before(call.engine().clock().now(), Duration::from_hours(hours));
    Ok(call.engine().store().run_totals(call.inbox.select_names(None)?, since).await?)
}

pub(super) async fn overview(call: Call, _: NoParams) -> Result<Json<Overview>> {
    let (mut hour, mut day) = (totals(&call, 1).await?, totals(&call, 24).await?);
    let mut health = call.engine().health().await?;
    let mut sources = BTreeMap::new();
    for name in call.inbox.select_names(None)? {
        let (report, state) = health.remove(&name).unwrap_or_default();
        let last_run = call.engine().store().runs(vec![name.clone()], None, 1).await?.pop();
        let overview = SourceOverview {
            message_count: state.messages(),
            storage_bytes: state.bytes,
            cursor: state.cursor,
            last_run_at: last_run.map(|run| run.key.started_at),
            last_error: report.last_error,
            stats_1h: hour.remove(&name).into(),
            stats_24h: day.remove(&name).into(),
        };
        sources.insert(name, overview);
    }
    let total_messages = sources.values().map(|source| source.message_count).sum();
    let total_storage_bytes = sources.values().map(|source| source.storage_bytes).sum();
    Ok(Json(Overview { sources, total_messages, total_storage_bytes }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListRuns {
    /// A name, family or glob. Default all.
    source: Option<String>,
    /// Default 50. More than 200 is taken as 200.
    limit: Option<usize>,
    /// Only runs with an earlier ran_at.
    before: Option<String>,
    /// The source of the last run of the page before. With it, none that share its ran_at are skipped.
    before_source: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Runs {
    runs: Vec<RunRow>,
}

pub(super) async fn runs(call: Call, list: ListRuns) -> Result<Json<Runs>> {
    let before = list.before.map_or(Ok(Timestamp::MAX), |before| time_param(&call, &before))?;
    let before = RunKey { started_at: before, source: list.before_source.unwrap_or_default() };
    let sources = call.inbox.select_names(list.source.as_deref())?;
    Ok(Json(Runs {
        runs: call.engine().run_log(sources, Some(before), page_size(list.limit)?).await?,
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Period {
    /// Default 24. More than 168 is taken as 168.
    hours: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Stats {
    stats: BTreeMap<String, Totals>,
    hours: u64,
}

pub(super) async fn stats(call: Call, period: Period) -> Result<Json<Stats>> {
    let hours = period.hours.unwrap_or(24).min(168);
    let stats =
        totals(&call, hours).await?.into_iter().map(|(name, totals)| (name, Some(totals).into()));
    Ok(Json(Stats { stats: stats.collect(), hours }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct OneConsumer {
    /// Default all.
    consumer: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Consumers {
    consumers: Vec<ConsumerRow>,
}

pub(super) async fn consumers(
    call: Call,
    OneConsumer { consumer }: OneConsumer,
) -> Result<Json<Consumers>> {
    Ok(Json(Consumers { consumers: call.inbox.consumers(consumer.as_deref()).await? }))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Health {
    health: BTreeMap<String, Report>,
}

pub(super) async fn health(call: Call, _: NoParams) -> Result<Json<Health>> {
    let names = call.inbox.select_names(None)?;
    let visible =
        call.engine().health().await?.into_iter().filter(|(name, _)| names.contains(name));
    Ok(Json(Health { health: visible.map(|(name, (report, _))| (name, report)).collect() }))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Synced {
    source: String,
    #[serde(flatten)]
    report: RunReport,
}

pub(super) async fn sync(call: Call, OneSource { source }: OneSource) -> Result<Json<Synced>> {
    let source = call.inbox.select_one(&source)?;
    source.check_is_ours()?;
    Ok(Json(Synced {
        source: source.name.clone(),
        report: call.app.sync(call.engine(), source).await?,
    }))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct AllSynced {
    results: BTreeMap<String, RunReport>,
}

pub(super) async fn sync_all(call: Call, _: NoParams) -> Result<Json<AllSynced>> {
    let sources = call.inbox.visible().filter(|source| source.dials_out() && source.pull.is_some());
    let runs: Vec<_> = sources
        .map(async |source| {
            Ok::<_, ApiError>((source.name.clone(), call.app.sync(call.engine(), source).await?))
        })
        .collect();
    Ok(Json(AllSynced {
        results: futures::future::try_join_all(runs).await?.into_iter().collect(),
    }))
}
