//! What needs the owner, with which the overview opens.

use maud::{Markup, html};
use tidings_core::text::count;
use tidings_documents::owner;
use tidings_engine::inbox::ConsumerRow;

use super::{
    visit::Visit,
    widgets::{message_address, pill, prose},
};
use crate::http::error::Result;

const TROUBLES_SHOWN: usize = 20;

pub(super) async fn needed(
    visit: &Visit,
    failing: &[&str],
    lanes: &[ConsumerRow],
) -> Result<Markup> {
    let inbox = &visit.inbox;
    let (slips, mut troubles) = (inbox.engine().slips().await?, inbox.engine().troubles().await?);
    // An outage stands in its source's own row.
    troubles.retain(|it| it.record_type != "source_outage");
    let dead = lanes.iter().map(|lane| lane.dead_letters).sum();
    let counted = [
        (
            "bad",
            failing.len() as u64,
            "source",
            format!("in trouble: {}", failing.join(", ")),
            "#sources",
        ),
        (
            "warn",
            inbox.count_approvals().await?,
            "request",
            "to approve or deny".into(),
            "/sources/approvals",
        ),
        (
            "warn",
            owner::count_conflicts(inbox).await?,
            "conflict",
            "to settle".into(),
            "/sources/documents",
        ),
        ("warn", dead, "dead letter", "that no agent has got through".into(), "/sources/consumers"),
    ];
    let counted = Vec::from_iter(counted.into_iter().filter(|(_, number, ..)| *number > 0));
    Ok(html! {
        section id="news" {
            header {
                h2 { "Needs you" }
                @if counted.is_empty() && slips.is_empty() && troubles.is_empty() { (pill("good", "nothing")) }
            }
            @for (tone, number, noun, rest, address) in counted {
                div.entry { a href=(address) { (pill(tone, &count(number, noun))) " " (rest) } }
            }
            @for slip in &slips { div.entry { p { (prose(slip)) } } }
            @for trouble in troubles.iter().take(TROUBLES_SHOWN) {
                div.entry {
                    p { bdi { (prose(&tidings_core::text::shorten(&trouble.content.replacen('\n', ": ", 1), 400))) } }
                    a href=(message_address(trouble.seq)) { (visit.when(trouble.created_at)) }
                }
            }
        }
    })
}
