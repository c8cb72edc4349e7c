//! Where each reader has got to.

use axum::response::Response;
use maud::{Markup, html};
use tidings_core::text::count;
use tidings_engine::inbox::ConsumerRow;
use tidings_ops::op::Nothing;

use super::{
    frame::Tab,
    job_runs,
    visit::Visit,
    widgets::{PAGE, count_cell, message_address, nothing},
};
use crate::http::error::Result;

const RUNS_SHOWN: usize = 3;

pub(super) async fn show(visit: Visit, _: Nothing) -> Result<Response> {
    let (rows, mut sections) = (visit.inbox.consumers(None).await?, Vec::new());
    for lanes in rows.chunk_by(|a, b| a.consumer == b.consumer) {
        sections.push(consumer(&visit, lanes).await?);
    }
    let body = html! {
        div id="consumers" data-live {
            @for section in sections { (section) }
            @if rows.iter().all(|lane| lane.session_id.is_none()) {
                section { (nothing("No agent has read anything yet", html! {
                    "Connect one with " code { "tidings connect claude-code" } ", or try " code { "tidings poll" } "."
                })) }
            }
        }
    };
    visit.page(Tab::Consumers, body).await
}

async fn consumer(visit: &Visit, lanes: &[ConsumerRow]) -> Result<Markup> {
    let [ConsumerRow { consumer: name, session_id: reader, updated_at, expires_at, .. }, ..] =
        lanes
    else {
        return Ok(html! {});
    };
    let mut jobs = Vec::new();
    for job in visit.inbox.engine().settings().jobs.iter().filter(|job| job.consumer == *name) {
        jobs.push((
            &job.id,
            visit.inbox.job_runs(Some(&job.id), None, i64::MAX, RUNS_SHOWN).await?,
        ));
    }
    let dead: u64 = lanes.iter().map(|lane| lane.dead_letters).sum();
    let letters = if dead > 0 { visit.inbox.dead_letters(Some(name)).await? } else { Vec::new() };
    let named = ("consumer", name.as_str());
    Ok(html! {
        section id={ "consumer-" (name) } data-consumer=(name) {
            header {
                h2 { (name) }
                p.facts {
                    @if let Some(reader) = reader { span { "last read " (visit.when(*updated_at)) " by " (reader) } }
                    span { @if let Some(at) = expires_at { "expires " (visit.when(*at)) " unless used" } @else { "never expires" } }
                }
                (visit.form("/sources/do/seek", &[named, ("may_skip", "0")], html! {
                    select id={ "seek-in-" (name) } name="source" aria-label="The source to seek in" {
                        option value="" { "All sources" }
                        @for lane in lanes { option { (lane.source) } }
                    }
                    input id={ "seek-to-" (name) } name="to" size="14" required placeholder="start, end or a seq" aria-label="Where the next poll begins";
                    button { "Seek" }
                }))
            }
            @for (job, runs) in jobs {
                p.facts.inset {
                    span { "job " strong { (job) } }
                    @for run in &runs { span { (job_runs::link(visit, run)) } }
                    @if runs.is_empty() { span { "has not run yet" } }
                }
            }
            table.even {
                thead { tr { th { "Source" } th.number { "Unread" } th.number { "Leased" } th.number { "Dead letters" } th.number { "At seq" } } }
                @for lane in lanes { tbody { tr {
                    th scope="row" { (lane.source) }
                    (count_cell("Unread", lane.unread)) (count_cell("Leased", lane.leased)) (count_cell("Dead letters", lane.dead_letters))
                    td.number.zero data-label="At seq" { (lane.cursor_seq) }
                } } }
            }
            @if dead > 0 {
                div id={ "dead-" (name) } data-stays="Unread again" {
                    div.entry {
                        h3 { (count(dead, "dead letter")) }
                        (visit.form("/sources/do/retry_dead_letters", &[named], html! { button { "Retry all" } }))
                    }
                    @for letter in letters.iter().take(PAGE) {
                        div.entry id={ "dead-" (name) "-" (letter.seq) } data-stays="Unread again" {
                            p {
                                a href=(message_address(letter.seq)) { bdi { (letter.summary) } } " "
                                span.dim { (letter.source) ", handed out " (count(letter.deliveries.into(), "time")) }
                            }
                            (visit.form("/sources/do/retry_dead_letters", &[named, ("seq", &letter.seq.to_string())], html! { button { "Retry" } }))
                        }
                    }
                }
            }
        }
    })
}
