//! The run log: what each sync, push or minute of a stream brought in.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    Commit, Result, Store, Usage,
    backend::sql::{AnyOf, Tx, columns, values},
};

/// Names a run. Its counts grow with each commit that carries the key, so they survive a crash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunKey {
    pub source: String,
    pub started_at: Timestamp,
}
columns!(RunKey: source, started_at);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    pub key: RunKey,
    pub fetched: u64,
    pub ingested: u64,
    /// How many records each rule dropped, by the rule's field.
    pub dropped: BTreeMap<String, u64>,
    pub error: Option<String>,
    pub usage: Usage,
}

/// The sums over a source's runs in some period.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RunTotals {
    pub runs: u64,
    pub fetched: u64,
    pub ingested: u64,
    pub dropped: u64,
    pub errors: u64,
    pub last_run_at: Option<Timestamp>,
}
columns!(RunTotals: runs, fetched, ingested, dropped, errors, last_run_at);

/// The query for each group's key and totals since `$2`.
fn totals_by(group: &str, condition: &str) -> String {
    format!(
        "SELECT grouped, {} FROM (
            SELECT {group} AS grouped, count(*) AS runs, count(error) AS errors, max(started_at) AS last_run_at,
                CAST(sum(fetched) AS BIGINT) AS fetched, CAST(sum(ingested) AS BIGINT) AS ingested,
                CAST(sum(dropped) AS BIGINT) AS dropped
            FROM runs WHERE {condition} AND started_at >= $2 GROUP BY 1) totals",
        RunTotals::COLUMNS
    )
}

impl Store {
    /// Records how a run ended, which also logs one that committed nothing.
    pub async fn end_run(&self, run: RunKey, error: Option<String>) -> Result<()> {
        let sql = "INSERT INTO runs (source, started_at, error) VALUES ($1, $2, $3)
            ON CONFLICT (source, started_at) DO UPDATE SET error = excluded.error";
        self.write(&[], move |tx| {
            tx.execute(sql, &values![run.source, run.started_at, error]).map(drop)
        })
        .await
    }

    /// The newest `limit` runs of the sources that come after `before` in that order.
    pub async fn runs(
        &self,
        sources: Vec<String>,
        before: Option<RunKey>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        self.runs_where("TRUE", sources, before, limit).await
    }

    /// As [`Store::runs`], without those that stored nothing, dropped nothing and did not fail.
    pub async fn eventful_runs(
        &self,
        sources: Vec<String>,
        before: Option<RunKey>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        self.runs_where("(ingested + dropped > 0 OR error IS NOT NULL)", sources, before, limit)
            .await
    }

    async fn runs_where(
        &self,
        condition: &'static str,
        sources: Vec<String>,
        before: Option<RunKey>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        self.read(move |tx| {
            let sql = format!(
                "SELECT {}, fetched, ingested, error, input_tokens, output_tokens FROM runs
                 WHERE source = $1 AND started_at < $2 AND {condition} ORDER BY started_at DESC LIMIT $3",
                RunKey::COLUMNS
            );
            let mut runs = Vec::new();
            for source in &sources {
                // Of runs that started together, those of earlier sources are listed later.
                let before = before.as_ref().map_or(i64::MAX, |key| {
                    key.started_at.as_microsecond() + i64::from(*source < key.source)
                });
                for (key, (fetched, ingested), error, usage) in
                    tx.all(&sql, &values![source, before, limit])?
                {
                    runs.push(Run {
                        key,
                        fetched,
                        ingested,
                        dropped: BTreeMap::new(),
                        error,
                        usage,
                    });
                }
            }
            runs.sort_by(|a, b| {
                (b.key.started_at, &b.key.source).cmp(&(a.key.started_at, &a.key.source))
            });
            runs.truncate(limit);
            for Run { key, dropped, .. } in &mut runs {
                let sql =
                    "SELECT rule, dropped FROM run_drops WHERE source = $1 AND started_at = $2";
                dropped.extend(tx.all::<(String, u64)>(sql, &values![key.source, key.started_at])?);
            }
            Ok(runs)
        })
        .await
    }

    /// The totals since a time, for each of the sources that has run since.
    pub async fn run_totals(
        &self,
        sources: Vec<String>,
        since: Timestamp,
    ) -> Result<BTreeMap<String, RunTotals>> {
        self.read(move |tx| {
            let sql = totals_by("source", "source = ANY($1)");
            Ok(tx.all(&sql, &values![AnyOf(&sources), since])?.into_iter().collect())
        })
        .await
    }

    /// A source's totals in each hour in which it ran, by the hour's number from `since`.
    pub async fn hourly_totals(
        &self,
        source: &str,
        since: Timestamp,
    ) -> Result<BTreeMap<u64, RunTotals>> {
        let source = source.to_owned();
        let sql = totals_by("(started_at - $2) / 3600000000", "source = $1");
        self.read(move |tx| Ok(tx.all(&sql, &values![source, since])?.into_iter().collect())).await
    }
}

pub(crate) fn count(tx: &mut Tx, run: &RunKey, commits: &[Commit], ingested: u64) -> Result<()> {
    let RunKey { source, started_at } = run;
    let dropped_on = commits.iter().flat_map(|commit| &commit.drops).map(|dropped| &dropped.field);
    let dropped = dropped_on.clone().count();
    let fetched = commits.iter().map(|commit| commit.messages.len()).sum::<usize>() + dropped;
    if fetched == 0 {
        return Ok(());
    }
    let sql = "INSERT INTO runs (source, started_at, fetched, ingested, dropped) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (source, started_at) DO UPDATE SET fetched = runs.fetched + $3,
            ingested = runs.ingested + $4, dropped = runs.dropped + $5";
    tx.post(sql, &values![source, started_at, fetched, ingested, dropped])?;

    let mut by_rule: BTreeMap<&str, u64> = BTreeMap::new();
    for rule in dropped_on {
        *by_rule.entry(rule).or_default() += 1;
    }
    let sql = "INSERT INTO run_drops (source, started_at, rule, dropped) VALUES ($1, $2, $3, $4)
        ON CONFLICT (source, started_at, rule) DO UPDATE SET dropped = run_drops.dropped + $4";
    for (rule, dropped) in by_rule {
        tx.post(sql, &values![source, started_at, rule, dropped])?;
    }
    Ok(())
}
