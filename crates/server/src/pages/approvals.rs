//! The edits and actions that wait for the owner.

use axum::response::Response;
use maud::{Markup, html};
use tidings_core::actions::Action;
use tidings_documents::owner::{self, Outlook};
use tidings_engine::{
    Error,
    approvals::Approval,
    outbox::{Outgoing, State},
};
use tidings_ops::op::Nothing;

use super::{
    frame::Tab,
    outbox,
    visit::Visit,
    widgets::{diff, document_link, excerpt, nothing, pill},
};
use crate::http::error::Result;

/// Each is shown whole, and may be long.
const AT_ONCE: usize = 20;

pub(super) async fn show(visit: Visit, _: Nothing) -> Result<Response> {
    let (waiting, mut cards) = (visit.inbox.approvals().await?, Vec::new());
    for approval in waiting.iter().take(AT_ONCE) {
        cards.push(match &approval.action {
            Some(action) => action_card(&visit, action).await?,
            None => edit_card(&visit, approval).await,
        });
    }
    let body = html! {
        div id="approvals" data-live {
            @if waiting.is_empty() {
                section { (nothing("Nothing is waiting", html! {
                    "An agent's edit waits here when its file or block has the permission "
                    code { "human" } " or " code { "partner" } " in its source's " code { "permission_rules" } ", and a reply when its source has "
                    code { "actions: {reply: ask}" } "."
                })) }
            }
            @for card in cards { (card) }
            @if waiting.len() > AT_ONCE { p.notice { (waiting.len() - AT_ONCE) " more follow as you answer these." } }
        }
    };
    visit.page(Tab::Approvals, body).await
}

async fn edit_card(visit: &Visit, edit: &Approval) -> Markup {
    let outlook = owner::outlook(&visit.inbox, edit).await;
    html! {
        section id={ "approval-" (edit.id) } data-approval=(edit.id) data-stays="No longer waiting" {
            header {
                h2 { (document_link(&edit.request.source, &edit.request.path)) }
                p.facts {
                    span { "edit " (edit.id) " by " strong { (edit.request.author) } }
                    span { (visit.when(edit.created_at)) }
                    (pill("warn", edit.needs))
                }
            }
            @match &outlook {
                Ok(Outlook::Unchanged) => {},
                Ok(Outlook::Merges(_)) => p.notice { "It has changed since the agent asked. This is what approving does to it now." },
                Ok(Outlook::Conflicts) => p.notice.warn { "The same lines have changed since the agent asked. Approving writes nothing, and lets you choose a side under Documents." },
                Err(error) => p.notice.warn { "It cannot be written as things are: " (error) "." },
            }
            (diff(if let Ok(Outlook::Merges(stakes)) = &outlook { &stakes.diff } else { &edit.request.diff }))
            (answers(visit, edit.id, "Approve"))
        }
    }
}

async fn action_card(visit: &Visit, action: &Outgoing) -> Result<Markup> {
    let about = match action.seq {
        Some(seq) => match visit.inbox.message(seq).await {
            Err(Error::NotFound(_)) => None,
            found => Some(found?),
        },
        None => None,
    };
    let (id, is_in_doubt) = (action.id, action.state == State::Unknown);
    let yes = match action.action {
        _ if is_in_doubt => "Do it again",
        Action::Reply | Action::Send => "Approve and send",
        Action::Draft | Action::Mark => "Approve",
    };
    Ok(html! {
        section id={ "approval-" (id) } data-approval=(id) data-stays="No longer waiting" {
            header {
                h2 { (action.via) " asks to " (outbox::what(action)) }
                p.facts { span { "action " (id) } span { (visit.when(action.time)) } (outbox::state_pill(action.state)) }
            }
            @if let Some(why) = &action.reason { p.notice.warn[is_in_doubt] { "It waits since " (why) "." } }
            div.rendered {
                (outbox::envelope(action))
                @if let Some(text) = &action.text {
                    textarea id={ "text-" (id) } name="text" form={ "approving-" (id) } required readonly[is_in_doubt]
                        rows=(text.lines().count() + 2) aria-label="The text, which you may change" { (text) }
                }
                @if let Some(quote) = &action.quote {
                    details id={ "quote-" (id) } open {
                        summary { "The message that it answers, as it is quoted below the text" }
                        pre.text tabindex="0" { (quote) }
                    }
                } @else if let Some(message) = &about {
                    details id={ "about-" (id) } open {
                        summary { bdi { (message.summary) } }
                        (excerpt(message.text()))
                    }
                }
            }
            (answers(visit, id, yes))
        }
    })
}

fn answers(visit: &Visit, id: i64, yes: &str) -> Markup {
    let id = id.to_string();
    let fields = [("id", id.as_str())];
    html! {
        footer {
            (visit.named_form(Some(format!("approving-{id}")), "/sources/do/approve", &fields, html! {
                button.primary id={ "approve-" (id) } { (yes) }
            }))
            (visit.form("/sources/do/deny", &fields, html! {
                input id={ "reason-" (id) } name="reason" maxlength="500" placeholder="Why not? (optional)"
                    aria-label="What to tell its author";
                button id={ "deny-" (id) } { "Deny" }
            }))
        }
    }
}
