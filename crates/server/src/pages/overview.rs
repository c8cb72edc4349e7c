//! How each source stands, and the controls for it.

use std::{collections::BTreeMap, time::Duration};

use axum::response::Response;
use maud::{Markup, html};
use tidings_core::{
    text::{count, size},
    time,
};
use tidings_engine::{
    SourceSpec,
    health::{Report, Standing},
    storage::{RunTotals, SourceState},
};
use tidings_ops::op::Nothing;

use super::{
    attention,
    frame::Tab,
    visit::Visit,
    widgets::{address, count_cell, nothing, number, pill, prose},
};
use crate::http::error::Result;

const HOURS: u64 = 24;

struct Row<'a> {
    source: &'a SourceSpec,
    report: Report,
    state: SourceState,
    hours: BTreeMap<u64, RunTotals>,
}

impl Row<'_> {
    fn total(&self, of: fn(&RunTotals) -> u64) -> u64 {
        self.hours.values().map(of).sum()
    }
}

pub(super) async fn show(visit: Visit, _: Nothing) -> Result<Response> {
    // A little under a day, so that a run of this very moment falls in the last hour.
    let since = time::before(
        visit.inbox.clock().now(),
        Duration::from_hours(HOURS) - Duration::from_secs(1),
    );
    let (mut health, mut rows) = (visit.inbox.health().await?, Vec::new());
    for source in visit.inbox.select(None)? {
        let (report, state) = health.remove(&source.name).unwrap_or_default();
        rows.push(Row {
            source,
            report,
            state,
            hours: visit.inbox.hourly_totals(&source.name, since).await?,
        });
    }
    rows.sort_by_key(|row| !is_in_trouble(row.report.standing));
    let sum = |of: fn(&Row) -> u64| rows.iter().map(of).sum::<u64>();
    let lanes = visit.inbox.consumers(None).await?;
    let unread = lanes.iter().filter(|lane| lane.consumer == tidings_engine::DEFAULT_CONSUMER);
    let failing = Vec::from_iter(
        rows.iter().filter(|row| is_in_trouble(row.report.standing)).map(|row| &*row.source.name),
    );
    let figures = [
        ("Came in, last day", number(sum(|row| row.total(|hour| hour.ingested))), "/sources/inbox"),
        (
            "Kept out, last day",
            number(sum(|row| row.total(|hour| hour.dropped))),
            "/sources/dropped",
        ),
        ("Unread by inbox", number(unread.map(|lane| lane.unread).sum()), "/sources/consumers"),
        ("To approve", number(visit.inbox.count_approvals().await?), "/sources/approvals"),
        ("Stored", size(sum(|row| row.state.bytes)), "/sources/inbox"),
    ];

    let is_unused = rows.iter().all(|row| !row.source.collects() && row.state.messages() == 0);
    let body = html! {
        div id="attention" data-live { (attention::needed(&visit, &failing, &lanes).await?) }
        div.figures id="figures" data-live {
            @for (label, figure, path) in figures { a href=(path) { span { (label) } strong { (figure) } } }
        }
        section id="sources" data-live {
            header {
                h2 { "Sources" }
                @if rows.iter().any(|row| row.source.is_pulled()) {
                    (visit.form("/sources/do/sync", &[], html! { button id="sync-all" { "Sync all" } }))
                }
            }
            @if !rows.is_empty() { (table(&visit, &rows)) }
            @if is_unused {
                (nothing("Nothing is being collected yet", html! {
                    "Run " code { "tidings add imap" } " to connect a mailbox, or try " code { "echo hello | tidings push local" } "."
                }))
            }
        }
    };
    visit.page(Tab::Overview, body).await
}

fn table(visit: &Visit, rows: &[Row]) -> Markup {
    html! {
        table.sources data-keeps-order {
            thead { tr {
                th { "Source" } th { "Health" } th { "Last contact" } th { "Last day" }
                th.number { "In" } th.number { "Kept out" } th.number { "Stored" } th.number { "Size" }
                th { span.unseen { "Controls" } }
            } }
            @for row in rows { tbody id={ "source-" (row.source.name) } data-source=(row.source.name) data-state=(row.report.standing) { (source_rows(visit, row)) } }
        }
    }
}

fn source_rows(visit: &Visit, row: &Row) -> Markup {
    let Row { source, report, state, hours } = row;
    let named = [("source", source.name.as_str())];

    let last_contact = report.last_success_at.or(hours
        .values()
        .filter(|hour| hour.fetched > 0)
        .filter_map(|hour| hour.last_run_at)
        .max());
    let (cause, remedy) = (report.cause.as_deref(), report.remedy.as_deref());
    html! {
        tr {
            th scope="row" { a href=(address("/sources/inbox", &named)) { (source.name) } @if source.name != source.kind { " " span.dim { (source.kind) } } }
            td.health { (pill(tone(report.standing), &report.standing.to_string())) }
            td.contact data-label="Last contact" {
                @if last_contact.is_some() || source.dials_out() { (visit.when(last_contact)) } @else { span.dim { "–" } }
            }
            td.wide { (chart(hours)) }
            (count_cell("In", row.total(|hour| hour.ingested)))
            (count_cell("Kept out", row.total(|hour| hour.dropped)))
            (count_cell("Stored", state.messages()))
            td.number.zero[state.bytes == 0] data-label="Size" { (size(state.bytes)) }
            td.controls {
                @if source.is_pulled() {
                    (visit.form("/sources/do/sync", &named, html! {
                        button id={ "sync-" (source.name) } aria-label={ "Sync " (source.name) } disabled[report.paused] { "Sync" }
                    }))
                }
                @if source.adapter.is_relayed { span.dim { "Managed by the gateway" } } @else if source.collects() {
                    (visit.form(if report.paused { "/sources/do/resume" } else { "/sources/do/pause" }, &named, html! {
                        button.switch id={ "switch-" (source.name) } role="switch" aria-checked=(!report.paused)
                            aria-label={ "Collect from " (source.name) } title=(if report.paused { "Resume" } else { "Pause" }) {}
                    }))
                }
            }
        }
        @for (job, _) in visit.inbox.engine().settings().jobs_gated_on_hosted().filter(|(_, hosted)| *hosted == source.name) {
            tr.trouble { td.dim colspan="9" {
                "Job " (job) " relies on the " code { "github_pr_activity" } " gate, which opens only while the gateway watches pull requests."
            } }
        }
        // The switch beside it is the remedy for a pause.
        @if cause.or(remedy.filter(|_| !report.paused)).is_some() {
            tr.trouble { td colspan="9" {
                @if let Some(cause) = cause {
                    @if report.standing == Standing::Off { p.dim { "Off, because " (prose(cause)) "." } } @else { p.error { (cause) } }
                }
                @if let Some(remedy) = remedy { p { strong { "To fix it: " } (prose(remedy)) } }
                @if let Some(at) = report.backoff_until.filter(|&at| !report.paused && at > visit.inbox.clock().now()) { p.dim { "Next try " (visit.when(at)) } }
            } }
        }
    }
}

fn is_in_trouble(standing: Standing) -> bool {
    matches!(tone(standing), "warn" | "bad")
}

fn tone(standing: Standing) -> &'static str {
    match standing {
        Standing::Healthy | Standing::Connected => "good",
        Standing::NeverSynced | Standing::NoCredential | Standing::Paused | Standing::Off => "calm",
        Standing::Retrying
        | Standing::Overdue
        | Standing::Deaf
        | Standing::DroppingEverything
        | Standing::WaitingForGateway => "warn",
        Standing::Failing => "bad",
    }
}

/// A bar an hour: what came in, and above it what was kept out. An hour with a failure is underlined.
fn chart(hours: &BTreeMap<u64, RunTotals>) -> Markup {
    const HEIGHT: u64 = 20;
    let most = hours.values().map(|hour| hour.ingested + hour.dropped).max().unwrap_or(0).max(1);
    let height = |records: u64| (records * (HEIGHT - 1)).div_ceil(most);
    let quiet = RunTotals::default();
    html! {
        svg.chart viewBox={ "0 0 " (HOURS * 6) " " (HEIGHT + 2) } role="img" aria-label="Records in each of the last 24 hours" {
            @for index in 0..HOURS {
                @let hour = hours.get(&index).unwrap_or(&quiet);
                @let (kept, dropped) = (height(hour.ingested), height(hour.dropped));
                g {
                    title { (HOURS - 1 - index) "h ago: " (hour.ingested) " in, " (hour.dropped) " kept out, " (count(hour.errors, "error")) }
                    rect class=(if hour.errors > 0 { "failed" } else { "base" }) x=(index * 6) y=(HEIGHT) width="5" height="2" {}
                    @if kept > 0 { rect.kept x=(index * 6) y=(HEIGHT - kept) width="5" height=(kept) {} }
                    @if dropped > 0 { rect.dropped x=(index * 6) y=(HEIGHT - kept - dropped) width="5" height=(dropped) {} }
                }
            }
        }
    }
}
