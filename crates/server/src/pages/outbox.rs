//! What agents have done in the owner's name, and the button that undoes a mark.

use axum::response::Response;
use maud::{Markup, html};
use tidings_engine::outbox::{Outgoing, State};

use super::{
    frame::Tab,
    visit::Visit,
    widgets::{Latest, PAGE, message_address, nothing, pill, prose},
};
use crate::http::error::Result;

pub(super) async fn show(visit: Visit, Latest { source, before }: Latest) -> Result<Response> {
    let mut shown = visit.inbox.outbox(source.as_deref(), before, PAGE + 1).await?;
    let pager = visit.page_back(&mut shown, before, |action| action.id);
    let body = html! {
        div.toolbar { (visit.source_filter("/sources/outbox", source.as_deref(), &[])) }
        section id="outbox" data-live {
            header { h2 { "Done in your name" } }
            @if shown.is_empty() {
                (nothing("No agent has asked to act", html! {
                    "Drafts, replies and filing are off until a source has "
                    code { "actions: {draft: allow, reply: ask}" } " or the like."
                }))
            }
            @for action in &shown { (entry(&visit, action)) }
            (pager)
        }
    };
    visit.page(Tab::Outbox, body).await
}

fn entry(visit: &Visit, action: &Outgoing) -> Markup {
    let id = action.id.to_string();
    html! {
        div.entry id={ "action-" (id) } {
            div {
                p { (state_pill(action.state)) " " strong { (action.via) } " asked to " (what(action)) }
                p.facts {
                    span { "action " (id) }
                    span { (visit.when(action.time)) }
                    @if let Some(person) = &action.decided_by { span { "answered by " (person) } }
                    @if action.state.needs_a_person() { a href={ "/sources/approvals#approval-" (id) } { "Answer it" } }
                }
                @if let Some(reason) = &action.reason { p.dim { (prose(reason)) } }
                @if let Some(text) = &action.text {
                    details id={ "text-" (id) } {
                        summary { "To " bdi { (action.recipients.join(", ")) } }
                        (envelope(action))
                        pre.text tabindex="0" { (text) }
                    }
                }
            }
            @if action.can_be_undone {
                (visit.form("/sources/do/undo", &[("id", &id)], html! { button id={ "undo-" (id) } { "Undo" } }))
            }
        }
    }
}

/// With a link to its message.
pub(super) fn what(action: &Outgoing) -> Markup {
    html! {
        @match action.seq {
            Some(seq) => a href=(message_address(seq)) { (action.what()) },
            None => (action.what()),
        }
    }
}

pub(super) fn envelope(Outgoing { from, recipients, strangers, subject, .. }: &Outgoing) -> Markup {
    html! {
        dl.fields {
            @if let Some(from) = from { dt { "From" } dd { (from) } }
            @if !recipients.is_empty() { dt { "To" } }
            @for recipient in recipients {
                dd { bdi { (recipient) } @if strangers.contains(recipient) { " " (pill("bad", "stranger")) } }
            }
            @if let Some(subject) = subject { dt { "Subject" } dd { bdi { (subject) } } }
        }
    }
}

pub(super) fn state_pill(state: State) -> Markup {
    let tone = match state {
        State::Done => "good",
        State::Waiting | State::Unknown => "warn",
        State::Failed | State::Refused => "bad",
        State::Asked | State::Queued | State::Trying | State::Denied | State::Lapsed => "calm",
    };
    pill(tone, &state.to_string())
}
