//! What the rules have kept out lately, and the button that lets one in.

use axum::response::Response;
use maud::{Markup, html};
use tidings_engine::storage::DropRow;

use super::{
    frame::Tab,
    visit::Visit,
    widgets::{Latest, PAGE, nothing},
};
use crate::http::error::Result;

pub(super) async fn show(visit: Visit, Latest { source, before }: Latest) -> Result<Response> {
    let mut shown = visit.inbox.dropped(source.as_deref(), before, PAGE + 1).await?;
    let pager = visit.page_back(&mut shown, before, |dropped| dropped.number);
    let body = html! {
        div.toolbar { (visit.source_filter("/sources/dropped", source.as_deref(), &[])) }
        section id="dropped" data-live {
            header { h2 { "Kept out by a rule" } }
            @if shown.is_empty() {
                (nothing("No rule has dropped anything lately", html! { "A source's " code { "allow" } " and " code { "deny" } " decide what agents never see." }))
            }
            @for dropped in &shown { (row(&visit, dropped)) }
            (pager)
        }
    };
    visit.page(Tab::Dropped, body).await
}

fn row(
    visit: &Visit,
    DropRow { number, source, dropped_at, record_id, rule, summary, .. }: &DropRow,
) -> Markup {
    html! {
        div.entry id={ "drop-" (number) } data-drop=(number) data-stays="Off this list" {
            div {
                strong { bdi { (if summary.is_empty() { record_id } else { summary }) } }
                p.dim { bdi { (rule) } }
                p.facts { span { (source) } span { (visit.when(*dropped_at)) } }
            }
            (visit.form("/sources/do/release", &[("ids", &number.to_string())], html! { button { "Release" } }))
        }
    }
}
