//! What the sources and the jobs have been doing, and what the rules have kept out.

use std::time::Duration;

use axum::response::Response;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use tidings_core::{Glob, text::count, time};
use tidings_engine::storage::{JobRun, Run, RunKey, RunStatus};

use super::{
    frame::Tab,
    visit::Visit,
    widgets::{PAGE, address, chip, count_cell, excerpt, nothing, pill},
};
use crate::http::error::Result;

const JOB_RUNS: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct View {
    source: Option<String>,
    #[serde(default)]
    empty: bool,
    before: Option<Timestamp>,
    before_source: Option<String>,
    job: Option<String>,
    /// The newest job run to show, which is shown open.
    run: Option<i64>,
}

pub(super) fn job_run_link(visit: &Visit, run: &JobRun) -> Markup {
    let address = address("/sources/runs", &[("job", &run.job), ("run", &run.id.to_string())]);
    html! { a href={ (address) "#jobs" } { "run " (run.id) } " " (status_pill(run.status)) " " span.dim { (visit.when(run.started_at)) } }
}

pub(super) async fn show(visit: Visit, view: View) -> Result<Response> {
    let (inbox, sources) = (&visit.inbox, visit.sources(view.source.as_deref())?);
    let day_ago = time::before(visit.inbox.clock().now(), Duration::from_hours(24));
    let mut drops = inbox.drop_totals(&sources, day_ago).await?;
    drops.sort_by_key(|(.., dropped)| std::cmp::Reverse(*dropped));
    let before = view.before.map(|started_at| RunKey {
        started_at,
        source: view.before_source.clone().unwrap_or_default(),
    });
    let runs = match view.empty {
        true => inbox.runs(&sources, before, PAGE + 1).await?,
        false => inbox.eventful_runs(&sources, before, PAGE + 1).await?,
    };
    let below = view.run.map_or(i64::MAX, |id| id.saturating_add(1));
    let job_runs = inbox.job_runs(view.job.as_deref(), below, JOB_RUNS + 1).await?;
    let body = html! {
        div.toolbar { (visit.source_filter("/sources/runs", view.source.as_deref(), &[("empty", if view.empty { "true" } else { "" })])) }
        div.columns id="runs" data-live {
            (history(&visit, &view, &runs))
            div { (kept_out(&visit, &drops)) (jobs(&visit, &view, &job_runs)) }
        }
    };
    visit.page(Tab::Runs, body).await
}

fn history(visit: &Visit, view: &View, runs: &[Run]) -> Markup {
    let shown = &runs[..runs.len().min(PAGE)];
    let (at, source) = shown
        .last()
        .map(|run| (run.key.started_at.to_string(), run.key.source.clone()))
        .unwrap_or_default();
    html! {
        section id="history" {
            header {
                h2 { "Source runs" }
                nav.chips { (chip(&visit.here_with(&[("empty", if view.empty { "" } else { "true" })]), "Show empty runs", view.empty)) }
            }
            @if shown.is_empty() {
                (nothing("No run has brought anything in", html! { "Press Sync on the " a href="/sources" { "overview" } ", or connect a source with " code { "tidings add" } "." }))
            } @else {
                table {
                    thead { tr { th { "Source" } th { "When" } th.number { "Fetched" } th.number { "In" } th.number { "Kept out" } } }
                    @for run in shown { tbody {
                        tr {
                            th scope="row" {
                                (run.key.source)
                                @if !run.dropped.is_empty() { " " span.dim { "dropped on " (run.dropped.iter().map(|(field, count)| format!("{field} ({count})")).collect::<Vec<_>>().join(", ")) } }
                            }
                            td data-label="When" { (visit.when(run.key.started_at)) }
                            (count_cell("Fetched", run.fetched)) (count_cell("In", run.ingested))
                            (count_cell("Kept out", run.dropped.values().sum()))
                        }
                        @if let Some(error) = &run.error { tr.trouble { td colspan="5" { p.error { (error) } } } }
                    } }
                }
            }
            (visit.pager(view.before.is_none(), &[("before", at), ("before_source", source)], runs.len() > PAGE))
        }
    }
}

fn kept_out(visit: &Visit, drops: &[(String, String, u64)]) -> Markup {
    let patterns = |word: &str, globs: &[Glob]| {
        html! {
            @if !globs.is_empty() { " " span.dim { (word) } @for glob in globs { " " code { (glob.as_str()) } } }
        }
    };
    html! {
        section id="kept-out" {
            header { h2 { "Kept out, last day" } }
            @if drops.is_empty() {
                (nothing("No rule has dropped anything", html! { "A source's " code { "allow" } " and " code { "deny" } " decide what agents never see." }))
            } @else {
                table {
                    thead { tr { th { "Source" } th { "Rule" } th.number { "Dropped" } } }
                    @for (name, field, dropped) in drops { tbody { tr {
                        th scope="row" { (name) }
                        td.wide {
                            (field)
                            @let rules = visit.inbox.visible().filter(|source| source.name == *name).flat_map(|source| source.all_rules());
                            @for rule in rules.filter(|rule| rule.field() == field) { (patterns("allows", rule.allowed())) (patterns("denies", rule.denied())) }
                        }
                        (count_cell("Dropped", *dropped))
                    } } }
                }
            }
        }
    }
}

fn jobs(visit: &Visit, view: &View, runs: &[JobRun]) -> Markup {
    let newest = runs.first().map(|run| run.id);
    let next = runs.get(JOB_RUNS).map(|run| run.id.to_string());
    html! {
        section id="jobs" {
            header {
                h2 { "Job runs" @if let Some(job) = &view.job { " of " (job) } }
                @if view.job.is_some() { a href=(visit.here_with(&[("job", ""), ("run", "")])) { "All jobs" } }
            }
            @if runs.is_empty() {
                (nothing("No agent has been woken", html! { "An entry under " code { "jobs:" } " in the config starts one when there is something to read." }))
            }
            @for run in runs.iter().take(JOB_RUNS) {
                details.run id={ "run-" (run.id) } open[Some(run.id) == newest] {
                    summary {
                        strong { (run.job) } " " (status_pill(run.status)) " "
                        span.dim { "run " (run.id) " · " (count(run.messages, "message")) " · by " (run.cause) " · " (visit.when(run.started_at)) }
                    }
                    @if let Some(error) = &run.error { p.error { (error) } }
                    @if run.output.trim().is_empty() { p.dim { "No output." } } @else { (excerpt(&run.output)) }
                }
            }
            (visit.pager(view.run.is_none(), &[("run", next.clone().unwrap_or_default())], next.is_some()))
        }
    }
}

fn status_pill(status: RunStatus) -> Markup {
    let tone = match status {
        RunStatus::Succeeded => "good",
        RunStatus::Running => "calm",
        RunStatus::Interrupted => "warn",
        RunStatus::Failed => "bad",
    };
    pill(tone, status.as_str())
}
