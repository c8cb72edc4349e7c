//! The edits that wait for the owner.

use axum::response::Response;
use maud::html;
use tidings_ops::op::Nothing;

use super::{
    frame::Tab,
    visit::Visit,
    widgets::{diff, document_link, nothing, pill},
};
use crate::http::error::Result;

/// Each is shown whole, and may be long.
const AT_ONCE: usize = 20;

pub(super) async fn show(visit: Visit, _: Nothing) -> Result<Response> {
    let waiting = visit.inbox.approvals().await?;
    let body = html! {
        div id="approvals" data-live {
            @if waiting.is_empty() {
                section { (nothing("No edit is waiting", html! {
                    "An agent's edit waits here when its file or block has the permission " code { "human" } " or " code { "partner" }
                    ". Set that in a file source's " code { "permission_rules" } "."
                })) }
            }
            @for edit in waiting.iter().take(AT_ONCE) {
                @let id = edit.id.to_string();
                section data-approval=(id) {
                    header {
                        h2 { (document_link(&edit.request.source, &edit.request.path)) }
                        p.facts { span { "edit " (id) " by " strong { (edit.request.author) } } span { (visit.when(edit.created_at)) } (pill("warn", edit.needs)) }
                    }
                    (diff(&edit.request.diff))
                    footer {
                        (visit.form("/sources/do/approve", &[("id", &id)], html! { button.primary id={ "approve-" (id) } { "Approve" } }))
                        (visit.form("/sources/do/deny", &[("id", &id)], html! {
                            input id={ "reason-" (id) } name="reason" maxlength="500" placeholder="Why not? (optional)" aria-label="What to tell its author";
                            button id={ "deny-" (id) } { "Deny" }
                        }))
                    }
                }
            }
            @if waiting.len() > AT_ONCE { p.notice { (waiting.len() - AT_ONCE) " more follow as you answer these." } }
        }
    };
    visit.page(Tab::Approvals, body).await
}
