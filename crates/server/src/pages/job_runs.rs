//! The runs of jobs, with what each printed.

use maud::{Markup, html};
use tidings_core::text::count;
use tidings_engine::{
    storage::{JobRun, RunStatus},
    without_colours,
};

use super::{
    visit::Visit,
    widgets::{address, chip, excerpt, nothing, pill},
};
use crate::http::error::Result;

const AT_ONCE: usize = 10;

pub(super) fn link(visit: &Visit, run: &JobRun) -> Markup {
    let address = address("/sources/runs", &[("job", &run.job), ("run", &run.id.to_string())]);
    html! {
        a href={ (address) "#jobs" } { "run " (run.id) } " " (status_pill(run))
        " " span.dim { (visit.when(run.started_at)) }
    }
}

/// The runs from `newest` back, of which the first is shown open.
pub(super) async fn list(
    visit: &Visit,
    job: Option<&str>,
    status: Option<&str>,
    newest: Option<i64>,
) -> Result<Markup> {
    let wanted = RunStatus::ALL.into_iter().find(|it| Some(it.as_str()) == status);
    let below = newest.map_or(i64::MAX, |id| id.saturating_add(1));
    let runs = visit.inbox.job_runs(job, wanted, below, AT_ONCE + 1).await?;
    let next = runs.get(AT_ONCE).map(|run| run.id.to_string());
    let jobs = Vec::from_iter(visit.inbox.engine().settings().jobs.iter().map(|job| &*job.id));
    let filter = |key: &str, all: &str, current: Option<&str>, values: &[&str]| {
        html! {
            nav.chips aria-label={ "By " (key) } {
                (chip(&visit.here_with(&[(key, ""), ("run", "")]), all, current.is_none()))
                @for &value in values { (chip(&visit.here_with(&[(key, value), ("run", "")]), value, current == Some(value))) }
            }
        }
    };
    Ok(html! {
        section id="jobs" {
            header {
                h2 { "Job runs" }
                @if !jobs.is_empty() {
                    (filter("job", "All jobs", job, &jobs))
                    (filter("status", "Any status", status, &RunStatus::ALL.map(RunStatus::as_str)))
                }
            }
            @if runs.is_empty() {
                (nothing("No such run", html! { "An entry under " code { "jobs:" } " in the config starts an agent when there is something to read." }))
            }
            @for (index, run) in runs.iter().take(AT_ONCE).enumerate() {
                details.run id={ "run-" (run.id) } open[index == 0] {
                    summary {
                        strong { (run.job) } " " (status_pill(run)) " "
                        span.dim { "run " (run.id) " · " (count(run.messages, "message")) " · by " (run.cause) " · " (visit.when(run.started_at)) }
                    }
                    @if let Some(error) = &run.error { div.error { (excerpt(error)) } }
                    @if run.output.trim().is_empty() { p.dim { "No output." } } @else { (excerpt(&without_colours(&run.output))) }
                }
            }
            (visit.pager(newest.is_none(), &[("run", next.clone().unwrap_or_default())], next.is_some()))
        }
    })
}

fn status_pill(JobRun { status, error, .. }: &JobRun) -> Markup {
    match status {
        RunStatus::Succeeded if error.is_some() => pill("warn", "succeeded, with a problem"),
        RunStatus::Succeeded => pill("good", status.as_str()),
        RunStatus::Running => pill("calm", status.as_str()),
        RunStatus::Interrupted => pill("warn", status.as_str()),
        RunStatus::Failed => pill("bad", status.as_str()),
    }
}
