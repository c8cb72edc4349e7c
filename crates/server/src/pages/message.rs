//! One message: the original beside what an agent gets, and who has had it.

use axum::{
    http::header,
    response::{Html, IntoResponse, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use tidings_content::mail::MailBodies;
use tidings_core::{HIDDEN_KEY, text::count};
use tidings_engine::{
    Error,
    inbox::{GetMessage, estimate_tokens},
    storage::{DeliveryState, Message},
};

use super::{
    render::{self, mail, pieces::Original},
    visit::Visit,
    widgets::{nothing, number, pill, size},
};
use crate::http::error::Result;

/// How many of a conversation's earlier messages are shown.
const EARLIER: usize = 6;
/// Leaves room for revisions, of which only the newest is shown.
const READ_FOR_EARLIER: usize = 3 * EARLIER;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct One {
    seq: i64,
}

pub(super) async fn detail(visit: &Visit, seq: i64) -> Result<Markup> {
    let back = html! { a.back href=(visit.here_with(&[("seq", "")])) { "← All messages" } };
    let message = match visit.inbox.message(seq).await {
        Err(Error::NotFound(_)) => {
            let gone = nothing("That message is gone", html! { "It has expired, or was deleted." });
            return Ok(html! { article.detail { (back) (gone) } });
        }
        found => found?,
    };
    let readers = html! {
        p.readers id="readers" data-live {
            span { "Consumers:" }
            @for (consumer, state) in visit.inbox.readers(&message).await? { span { (consumer) " " (delivery_pill(state)) } }
        }
    };
    // Nothing else of it changes, and a large mail is too much to open twice a second.
    if visit.is_refresh {
        return Ok(readers);
    }
    let raw = visit.inbox.raw(seq).await?;
    let original_bytes = raw.as_ref().map_or(message.content.len(), Vec::len) as u64;
    let has_raw = raw.is_some();
    let (mail, earlier) = (bodies(&message, raw).await?, earlier(visit, &message).await?);
    let original =
        render::original(&Original { visit, message: &message, mail: &mail, earlier: &earlier });
    let for_agent = visit
        .inbox
        .get_message(GetMessage { seq: vec![seq], ..GetMessage::default() })
        .await?
        .to_string();
    let hidden = message.metadata.get(HIDDEN_KEY).and_then(|hidden| hidden.as_u64());
    let expiry = visit.inbox.expiry(&message).await?;
    Ok(html! {
        article.detail {
            (back)
            h2 { bdi { (message.summary) } }
            p.facts {
                span { (message.source) } span { (message.record_type) } span { "seq " (seq) }
                @if message.revision > 1 { span { "revision " (message.revision) } }
                span { (visit.date(message.timestamp)) } span { "expires " (visit.when(expiry)) }
                @if message.quiet { span { "wakes nobody" } }
            }
            (readers)
            div.sides {
                section id="original" {
                    header {
                        h3 { "Original" }
                        span.dim { (size(original_bytes)) @if has_raw { " · " a href={ "/sources/inbox/" (seq) "/raw" } { "download" } } }
                    }
                    div.rendered { (original) }
                }
                section id="for-agent" {
                    header {
                        h3 { "What the agent gets" }
                        span.dim { (size(for_agent.len() as u64)) " · up to " (number(estimate_tokens(&for_agent) as u64)) " tokens" }
                    }
                    @if let Some(hidden) = hidden { p.notice.warn { "Removed, since a person would not see it: " (count(hidden, "character")) " of hidden text." } }
                    pre.text tabindex="0" { (for_agent) }
                }
            }
            details { summary { "Id and metadata" } (render::facts(&message)) }
        }
    })
}

fn delivery_pill(state: DeliveryState) -> Markup {
    match state {
        DeliveryState::Unread => pill("calm", "unread"),
        DeliveryState::Leased => pill("warn", "leased"),
        DeliveryState::Dead => pill("bad", "dead letter"),
        DeliveryState::Done => {
            html! { span title="Acknowledged, or this consumer began or was moved beyond it" { (pill("good", "read")) } }
        }
    }
}

/// A mail that was too much for the reader is not opened here either.
async fn bodies(message: &Message, raw: Option<Vec<u8>>) -> Result<MailBodies> {
    let is_readable =
        mail::is_mail(&message.record_type) && !message.metadata.contains_key("placeholder");
    let Some(raw) = raw.filter(|_| is_readable) else { return Ok(MailBodies::default()) };

    Ok(tokio::task::spawn_blocking(move || tidings_content::mail::bodies(&raw))
        .await
        .map_err(Error::from)?)
}

/// What was said before it in its conversation, oldest first.
async fn earlier(visit: &Visit, message: &Message) -> Result<Vec<Message>> {
    let mut earlier: Vec<Message> = Vec::new();
    for other in visit.inbox.earlier(message, READ_FOR_EARLIER).await?.into_iter().rev() {
        let is_superseded = earlier.iter().chain([message]).any(|newer| newer.id == other.id);
        if earlier.len() < EARLIER && !is_superseded {
            earlier.insert(0, other);
        }
    }
    Ok(earlier)
}

pub(super) async fn mail_frame(visit: Visit, One { seq }: One) -> Result<Response> {
    let message = visit.inbox.message(seq).await?;
    let MailBodies { html, .. } = bodies(&message, visit.inbox.raw(seq).await?).await?;
    let html =
        html.ok_or_else(|| Error::NotFound(format!("message {seq} is not a mail in HTML")))?;
    let page =
        tokio::task::spawn_blocking(move || mail::inert(&html)).await.map_err(Error::from)?;
    Ok(([(header::CONTENT_SECURITY_POLICY, mail::FRAME_POLICY)], Html(page)).into_response())
}

pub(super) async fn raw(visit: Visit, One { seq }: One) -> Result<Response> {
    let message = visit.inbox.message(seq).await?;
    let ending = if mail::is_mail(&message.record_type) { "eml" } else { "txt" };
    let bytes = visit.inbox.raw(seq).await?.unwrap_or(message.content.into_bytes());
    Ok((
        [(header::CONTENT_DISPOSITION, format!("attachment; filename=message-{seq}.{ending}"))],
        bytes,
    )
        .into_response())
}
