//! How each source stands, and the controls for it.

use std::{collections::BTreeMap, time::Duration};

use axum::response::Response;
use futures::future::try_join_all;
use maud::{Markup, html};
use serde::Deserialize;
use tidings_core::{hosting::Hosting, text::count, time};
use tidings_engine::{
    SourceSpec,
    health::{Report, State},
    inbox::{Action, Control},
    intake::Tally,
};
use tidings_store::{Hold, RunTotals, SourceState};

use super::{
    Result,
    frame::Tab,
    visit::{Done, NoFields, Visit},
    widgets::{address, count_cell, nothing, number, pill, size},
};

const HOURS: u64 = 24;
/// How long a browser is kept waiting for a sync, which goes on without it.
const SYNC_WAIT: Duration = Duration::from_secs(10);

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

fn can_sync(source: &SourceSpec) -> bool {
    source.dials_out() && source.pull.is_some()
}

pub(super) async fn show(visit: Visit, _: NoFields) -> Result<Response> {
    let engine = visit.engine();
    // A little under a day, so that a run of this very moment falls in the last hour.
    let since =
        time::before(engine.clock().now(), Duration::from_hours(HOURS) - Duration::from_secs(1));
    let (mut health, mut rows) = (engine.health().await?, Vec::new());
    for source in visit.inbox.select(None)? {
        let (report, state) = health.remove(&source.name).unwrap_or_default();
        rows.push(Row {
            source,
            report,
            state,
            hours: engine.store().hourly_totals(&source.name, since).await?,
        });
    }
    let sum = |of: fn(&Row) -> u64| rows.iter().map(of).sum::<u64>();
    let unread = visit.inbox.consumers(Some(tidings_engine::DEFAULT_CONSUMER)).await?;
    let figures = [
        ("Came in, last day", number(sum(|row| row.total(|hour| hour.ingested))), "/sources/inbox"),
        ("Kept out, last day", number(sum(|row| row.total(|hour| hour.dropped))), "/sources/runs"),
        (
            "Unread by inbox",
            number(unread.iter().map(|lane| lane.unread).sum()),
            "/sources/consumers",
        ),
        (
            "Edits to approve",
            number(engine.store().count_holds(&Hold::APPROVALS).await?),
            "/sources/approvals",
        ),
        ("Stored", size(sum(|row| row.state.bytes)), "/sources/inbox"),
    ];
    let is_unused = rows.iter().all(|row| !row.source.collects() && row.state.messages() == 0);
    let body = html! {
        div id="overview" data-live {
            div.figures {
                @for (label, figure, path) in figures { a href=(path) { span { (label) } strong { (figure) } } }
            }
            section {
                header {
                    h2 { "Sources" }
                    @if rows.iter().any(|row| can_sync(row.source)) {
                        (visit.form("/sources/sync", &[], html! { button id="sync-all" { "Sync all" } }))
                    }
                }
                @if !rows.is_empty() { (table(&visit, &rows)) }
                @if is_unused {
                    (nothing("Nothing is being collected yet", html! {
                        "Run " code { "tidings add imap" } " to connect a mailbox, or try "
                        code { "echo hello | tidings push local" } "."
                    }))
                }
            }
        }
    };
    visit.page(Tab::Overview, body).await
}

fn table(visit: &Visit, rows: &[Row]) -> Markup {
    html! {
        table.sources {
            thead { tr {
                th { "Source" } th { "Health" } th { "Last contact" } th { "Last day" }
                th.number { "In" } th.number { "Kept out" } th.number { "Stored" } th.number { "Size" }
                th { span.unseen { "Controls" } }
            } }
            @for row in rows { tbody data-source=(row.source.name) { (source_rows(visit, row)) } }
        }
    }
}

fn source_rows(visit: &Visit, row: &Row) -> Markup {
    let Row { source, report, state, hours } = row;
    let named = [("source", source.name.as_str())];
    let (tone, word) = standing(source, report);
    let last_contact = report.last_success_at.or(hours
        .values()
        .filter(|hour| hour.fetched > 0)
        .filter_map(|hour| hour.last_run_at)
        .max());
    // An error that needs a person ends with its remedy, which gets a line of its own.
    let remedy = report.remedy.as_deref();
    let cause = report.last_error.as_deref().map(|error| {
        remedy.and_then(|remedy| error.strip_suffix(remedy)?.strip_suffix("; ")).unwrap_or(error)
    });
    html! {
        tr {
            th scope="row" { a href=(address("/sources/inbox", &named)) { (source.name) } @if source.name != source.kind { " " span.dim { (source.kind) } } }
            td.health { (pill(tone, word)) }
            td.contact data-label="Last contact" {
                @if last_contact.is_some() || source.dials_out() { (visit.when(last_contact)) } @else { span.dim { "–" } }
            }
            td.wide { (chart(hours)) }
            (count_cell("In", row.total(|hour| hour.ingested)))
            (count_cell("Kept out", row.total(|hour| hour.dropped)))
            (count_cell("Stored", state.messages()))
            td.number.zero[state.bytes == 0] data-label="Size" { (size(state.bytes)) }
            td.controls {
                @if can_sync(source) {
                    (visit.form("/sources/sync", &named, html! {
                        button id={ "sync-" (source.name) } aria-label={ "Sync " (source.name) } disabled[report.paused] { "Sync" }
                    }))
                }
                @if source.is_hosted { span.dim { "Managed by the gateway" } } @else if source.collects() {
                    (visit.form("/sources/switch", &named, html! {
                        button.switch id={ "switch-" (source.name) } role="switch" aria-checked=(!report.paused)
                            name="action" value=(if report.paused { "resume" } else { "pause" })
                            aria-label={ "Collect from " (source.name) } title=(if report.paused { "Resume" } else { "Pause" }) {}
                    }))
                }
            }
        }
        @for (job, _) in visit.engine().settings().jobs_gated_on_hosted().filter(|(_, hosted)| *hosted == source.name) {
            tr.trouble { td.dim colspan="9" {
                "Job " (job) " relies on the " code { "github_pr_activity" } " gate, which opens only while the gateway watches pull requests."
            } }
        }
        @if cause.or(remedy).or(source.switched_off.as_deref()).is_some() {
            tr.trouble { td colspan="9" {
                @if let Some(why) = &source.switched_off { p.dim { "Off, because " (why) "." } }
                @if let Some(cause) = cause { p.error { (cause) } }
                @if let Some(remedy) = remedy { p { strong { "To fix it: " } (remedy) } }
                @if let Some(at) = report.backoff_until { p.dim { "Next try " (visit.when(at)) } }
            } }
        }
    }
}

fn standing(source: &SourceSpec, report: &Report) -> (&'static str, &'static str) {
    match report {
        _ if source.switched_off.is_some() => ("calm", "Off"),
        Report { paused: true, .. } => ("calm", "Paused"),
        Report { gateway: Some(Hosting::Waiting), .. } => ("warn", "Waiting for the gateway"),
        Report { gateway: Some(Hosting::NoCredential), .. } => ("calm", "No credential connected"),
        Report { gateway: Some(Hosting::Connected), consecutive_failures: 0, .. } => {
            ("good", "Connected")
        }
        Report { state: State::Open, .. } => ("bad", "Failing"),
        Report { overdue: true, .. } => ("warn", "Overdue"),
        Report { state: State::Degraded, .. } => ("warn", "Degraded"),
        Report { consecutive_failures: 1.., .. } => ("warn", "Retrying"),
        Report { last_success_at: Some(_), .. } => ("good", "Healthy"),
        _ if source.dials_out() => ("calm", "No contact yet"),
        _ => ("good", "Ready"),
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

#[derive(Deserialize)]
pub(super) struct Sync {
    /// Default all.
    source: Option<String>,
}

pub(super) async fn sync(visit: Visit, Sync { source }: Sync) -> Result<Done> {
    let mut sources = visit.inbox.select(source.as_deref())?;
    sources.retain(|source| can_sync(source));
    let runs = try_join_all(sources.iter().map(|source| visit.app.sync(visit.engine(), source)));
    let Ok(reports) = tokio::time::timeout(SYNC_WAIT, runs).await else {
        return Ok(Done::Good("Still syncing. This page follows along.".into()));
    };
    let (mut tally, mut notes, mut has_failed) = (Tally::default(), String::new(), false);
    for (SourceSpec { name, .. }, report) in sources.iter().zip(reports?) {
        tally += report.tally;
        has_failed |= report.error.is_some();
        notes.extend(report.error.map(|error| format!(" {name} failed: {error}.")));
        notes.extend(report.skipped.map(|why| format!(" {name} was skipped, because {why}.")));
    }
    let line = format!(
        "{} came in, {} kept out.{notes}",
        count(tally.records_ingested, "message"),
        tally.records_dropped
    );
    Ok(if has_failed { Done::Bad(line) } else { Done::Good(line) })
}

#[derive(Deserialize)]
pub(super) struct Switch {
    source: String,
    action: Action,
}

pub(super) async fn switch(visit: Visit, Switch { source, action }: Switch) -> Result<Done> {
    let now = if action == Action::Pause { "is paused" } else { "collects again" };
    let line = format!("{source} {now}.");
    visit.inbox.control(Control { source, action }).await?;
    Ok(Done::Good(line))
}
