//! Prometheus metrics. They are read from the store at each scrape, so every node gives the same.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use tidings_engine::{
    Result,
    access::Can,
    health::Report,
    inbox::{ConsumerRow, Inbox},
    storage::SourceState,
};

use super::jobs::statuses;
use crate::{
    op::{Answer, Method::Get, Nothing, Op, Route},
    outcome::Outcome,
};

pub(crate) fn ops() -> Vec<Op> {
    let answer = Answer::Text("text/plain; version=0.0.4; charset=utf-8");
    vec![
        Op::scoped("metrics", Can::Read, "Show the metrics, as Prometheus reads them", metrics)
            .special_route(Route { method: Get, path: "/metrics", body: None, answer })
            .command("metrics"),
    ]
}

#[derive(Default, Serialize, JsonSchema)]
struct Metrics {
    metrics: String,
}

impl Outcome for Metrics {
    fn text(&self, _: &TimeZone) -> String {
        self.metrics.clone()
    }
}

impl Metrics {
    /// Adds one metric, with a sample for each of the labelled items.
    fn add<T>(&mut self, name: &str, help: &str, items: &[(String, T)], value: impl Fn(&T) -> u64) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.metrics += &format!("# HELP tidings_{name} {help}\n# TYPE tidings_{name} {kind}\n");
        self.metrics.extend(
            items
                .iter()
                .map(|(labels, item)| format!("tidings_{name}{{{labels}}} {}\n", value(item))),
        );
    }
}

/// Names are one line, so JSON's quoting is the same as Prometheus's.
fn label(name: &str, value: &str) -> String {
    format!("{name}={}", json!(value))
}

async fn metrics(inbox: Inbox, _: Nothing) -> Result<Metrics> {
    let mut out = Metrics::default();

    let names = inbox.select_names(None)?;
    let visible = inbox.health().await?.into_iter().filter(|(name, _)| names.contains(name));
    let sources: Vec<(String, (Report, SourceState))> =
        visible.map(|(name, source)| (label("source", &name), source)).collect();
    out.add("messages", "Messages stored.", &sources, |(_, state)| state.messages());
    out.add("stored_bytes", "Size of the messages stored.", &sources, |(_, state)| state.bytes);
    out.add("ingested_total", "Messages ever stored.", &sources, |(_, state)| state.ingested());
    out.add("dropped_total", "Records ever dropped by a rule.", &sources, |(_, state)| {
        state.dropped
    });
    out.add("source_state", "0 healthy, 1 degraded, 2 open.", &sources, |(report, _)| {
        report.state as u64
    });
    out.add("source_paused", "1 if paused.", &sources, |(report, _)| report.paused.into());
    out.add("source_failures", "Failures in a row.", &sources, |(report, _)| {
        report.consecutive_failures.into()
    });
    out.add(
        "source_last_contact_seconds",
        "Unix time of the last success, or 0.",
        &sources,
        |(report, _)| report.last_success_at.map_or(0, |time| time.as_second().unsigned_abs()),
    );

    let labelled = |row: ConsumerRow| {
        (format!("{},{}", label("consumer", &row.consumer), label("source", &row.source)), row)
    };
    let consumers: Vec<_> = inbox.consumers(None).await?.into_iter().map(labelled).collect();
    out.add("unread", "Messages that a poll would get.", &consumers, |row| row.unread);
    out.add("leased", "Messages handed out and not yet acknowledged.", &consumers, |row| {
        row.leased
    });
    out.add("dead_letters", "Messages set aside.", &consumers, |row| row.dead_letters);

    let (mut jobs, mut model, mut store) = (Vec::new(), Vec::new(), Vec::new());
    if let Ok(operator) = inbox.operator() {
        store.push((String::new(), operator.engine().check_store().await.is_ok()));
        jobs.extend(
            statuses(&operator).await?.into_iter().map(|job| (label("job_id", &job.id), job)),
        );
        model.extend(operator.model_use().await?.map(|used| (String::new(), used)));
    }
    out.add("store_writable", "1 if this node can store messages.", &store, |&is| is.into());
    out.add("job_failures", "Failed runs in a row.", &jobs, |job| job.consecutive_failures.into());
    out.add(
        "job_last_run_seconds",
        "Unix time at which the last run started, or 0.",
        &jobs,
        |job| job.last_run.as_ref().map_or(0, |run| run.started_at.as_second().unsigned_abs()),
    );

    out.add("model_questions_total", "Questions put to the model.", &model, |used| used.questions);
    out.add("model_failures_total", "Questions that got no usable answer.", &model, |used| {
        used.failures
    });
    out.add("model_input_tokens_total", "Tokens sent to the model.", &model, |used| {
        used.usage.input_tokens
    });
    out.add("model_output_tokens_total", "Tokens that it wrote.", &model, |used| {
        used.usage.output_tokens
    });
    Ok(out)
}
