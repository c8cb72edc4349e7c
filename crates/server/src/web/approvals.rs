//! The edits that wait for the owner.

use axum::response::Response;
use maud::html;
use serde::Deserialize;
use tidings_documents::approvals::Approver;

use super::{
    Result,
    frame::Tab,
    visit::{Done, NoFields, Visit},
    widgets::{diff, document_link, nothing, pill},
};

/// Each is shown whole, and may be long.
const AT_ONCE: usize = 20;

fn approver(visit: &Visit) -> Approver<'_> {
    Approver { inbox: &visit.inbox, is_operator: true }
}

pub(super) async fn show(visit: Visit, _: NoFields) -> Result<Response> {
    let waiting = approver(&visit).list().await?;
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
                        h2 { (document_link(&edit.source, &edit.path)) }
                        p.facts { span { "edit " (id) " by " strong { (edit.author) } } span { (visit.when(edit.created_at)) } (pill("warn", edit.needs)) }
                    }
                    (diff(&edit.diff))
                    footer {
                        (visit.form("/sources/approvals/approve", &[("id", &id)], html! { button.primary id={ "approve-" (id) } { "Approve" } }))
                        (visit.form("/sources/approvals/deny", &[("id", &id)], html! {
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

#[derive(Deserialize)]
pub(super) struct Answer {
    id: i64,
    #[serde(default)]
    reason: String,
}

pub(super) async fn approve(visit: Visit, Answer { id, .. }: Answer) -> Result<Done> {
    Ok(Done::of_edit(&approver(&visit).approve(id).await?, &format!("Edit {id} is applied.")))
}

pub(super) async fn deny(visit: Visit, Answer { id, reason }: Answer) -> Result<Done> {
    approver(&visit).deny(id, Some(reason.trim()).filter(|reason| !reason.is_empty())).await?;
    Ok(Done::Good(format!("Edit {id} is denied, and its author has been told.")))
}
