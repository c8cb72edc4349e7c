//! What the rules have kept out lately, and the button that lets one in.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use tidings_engine::storage::DropRow;

use super::{
    frame::Tab,
    visit::Visit,
    widgets::{PAGE, nothing},
};
use crate::http::error::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct View {
    source: Option<String>,
    before: Option<i64>,
}

pub(super) async fn show(visit: Visit, View { source, before }: View) -> Result<Response> {
    let drops = visit.inbox.dropped(source.as_deref(), before, PAGE + 1).await?;
    let shown = &drops[..drops.len().min(PAGE)];
    let last = shown.last().map(|dropped| dropped.number.to_string()).unwrap_or_default();
    let body = html! {
        div.toolbar { (visit.source_filter("/sources/dropped", source.as_deref(), &[])) }
        section id="dropped" data-live {
            header { h2 { "Kept out by a rule" } }
            @if shown.is_empty() {
                (nothing("No rule has dropped anything lately", html! { "A source's " code { "allow" } " and " code { "deny" } " decide what agents never see." }))
            }
            @for dropped in shown { (row(&visit, dropped)) }
            (visit.pager(before.is_none(), &[("before", last)], drops.len() > PAGE))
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
