//! What the sources have been doing, and what the rules have kept out.

use std::time::Duration;

use axum::response::Response;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use tidings_core::time;
use tidings_engine::storage::{Run, RunKey};

use super::{
    frame::Tab,
    job_runs,
    visit::Visit,
    widgets::{PAGE, address, chip, count_cell, nothing, prose},
};
use crate::http::error::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct View {
    source: Option<String>,
    #[serde(default)]
    empty: bool,
    before: Option<Timestamp>,
    before_source: Option<String>,
    job: Option<String>,
    status: Option<String>,
    /// The newest job run to show, which is shown open.
    run: Option<i64>,
}

pub(super) async fn show(visit: Visit, view: View) -> Result<Response> {
    let (inbox, sources) = (&visit.inbox, visit.sources(view.source.as_deref())?);
    let day_ago = time::before(visit.inbox.clock().now(), Duration::from_hours(24));
    let drops = inbox.drop_totals(&sources, day_ago).await?;
    let before = view.before.map(|started_at| RunKey {
        started_at,
        source: view.before_source.clone().unwrap_or_default(),
    });
    let runs = match view.empty {
        true => inbox.runs(&sources, before, PAGE + 1).await?,
        false => inbox.eventful_runs(&sources, before, PAGE + 1).await?,
    };
    let jobs =
        job_runs::list(&visit, view.job.as_deref(), view.status.as_deref(), view.run).await?;
    let body = html! {
        div.toolbar { (visit.source_filter("/sources/runs", view.source.as_deref(), &[("empty", if view.empty { "true" } else { "" })])) }
        div.columns id="runs" data-live {
            (history(&visit, &view, &runs))
            div { (kept_out(&drops)) (jobs) }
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
                div.chips { (chip(&visit.here_with(&[("empty", if view.empty { "" } else { "true" })]), "Show empty runs", view.empty)) }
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
                        @if let Some(error) = &run.error { tr.trouble { td colspan="5" { p.error { (prose(error)) } } } }
                    } }
                }
            }
            (visit.pager(view.before.is_none(), &[("before", at), ("before_source", source)], runs.len() > PAGE))
        }
    }
}

fn kept_out(drops: &[(String, String, u64)]) -> Markup {
    html! {
        section id="kept-out" {
            header { h2 { "Kept out, last day" } }
            @if drops.is_empty() {
                (nothing("No rule has dropped anything", html! { "A source's " code { "allow" } " and " code { "deny" } " decide what agents never see." }))
            } @else {
                table {
                    thead { tr { th { "Source" } th { "Rule" } th.number { "Dropped" } } }
                    @for (name, cause, dropped) in drops { tbody { tr {
                        th scope="row" { (name) }
                        td.wide { a href=(address("/sources/dropped", &[("source", name)])) { (cause) } }
                        (count_cell("Dropped", *dropped))
                    } } }
                }
            }
        }
    }
}
