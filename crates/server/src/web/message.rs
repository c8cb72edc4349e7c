//! One message: the original beside what an agent gets, and who has had it.

use axum::{
    http::header,
    response::{Html, IntoResponse, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use tidings_core::{HIDDEN_KEY, MailBodies, chat::PLACE_KEY, text::count, time};
use tidings_engine::{
    Error,
    inbox::{GetMessage, estimate_tokens},
};
use tidings_store::{Message, Standing, StoreError, Window};

use super::{
    Result,
    render::{self, Original, mail},
    visit::Visit,
    widgets::{nothing, number, pill, size},
};

/// How far back a conversation's earlier messages are looked for, and how many are shown.
const LOOKED_AT: usize = 100;
const EARLIER: usize = 6;

#[derive(Deserialize)]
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
            @for (consumer, standing) in visit.inbox.readers(&message).await? { span { (consumer) " " (standing_pill(standing)) } }
        }
    };
    // Nothing else of it changes, and a large mail is too much to open twice a second.
    if visit.is_refresh {
        return Ok(readers);
    }
    let raw = visit.engine().store().raw(seq).await?;
    let original_bytes = raw.as_ref().map_or(message.content.len(), Vec::len) as u64;
    let has_raw = raw.is_some();
    let (mail, earlier) = (bodies(visit, &message, raw).await?, earlier(visit, &message).await?);
    let original =
        render::original(&Original { visit, message: &message, mail: &mail, earlier: &earlier });
    let for_agent =
        visit.inbox.get_message(GetMessage { seq, ..GetMessage::default() }).await?.to_string();
    let hidden = message.metadata.get(HIDDEN_KEY).and_then(|hidden| hidden.as_u64());
    let expiry = time::after(message.created_at, visit.engine().settings().retention.messages);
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

fn standing_pill(standing: Standing) -> Markup {
    match standing {
        Standing::Unread => pill("calm", "unread"),
        Standing::Leased => pill("warn", "leased"),
        Standing::Dead => pill("bad", "dead letter"),
        Standing::Done => {
            html! { span title="Acknowledged, or this consumer began or was moved beyond it" { (pill("good", "read")) } }
        }
    }
}

/// A mail that was too much for the reader is not opened here either.
async fn bodies(visit: &Visit, message: &Message, raw: Option<Vec<u8>>) -> Result<MailBodies> {
    let is_readable =
        mail::is_mail(&message.record_type) && !message.metadata.contains_key("placeholder");
    let Some(raw) = raw.filter(|_| is_readable) else { return Ok(MailBodies::default()) };
    let open = visit.site.mail_bodies;
    Ok(tokio::task::spawn_blocking(move || open(&raw)).await.map_err(StoreError::from)?)
}

/// What was said before it in the same place, oldest first.
async fn earlier(visit: &Visit, message: &Message) -> Result<Vec<Message>> {
    let place = |message: &Message| {
        [PLACE_KEY, "chat_id"].iter().find_map(|&key| message.metadata.get(key).cloned())
    };
    let Some(here) = place(message) else { return Ok(Vec::new()) };
    let window = Window {
        before_seq: message.seq,
        ..Window::newest(vec![message.source.clone()], LOOKED_AT)
    };
    let mut earlier: Vec<Message> = Vec::new();
    for other in visit.engine().store().browse(window, |_| true).await?.messages {
        let is_superseded = earlier.iter().chain([message]).any(|newer| newer.id == other.id);
        if earlier.len() < EARLIER && !is_superseded && place(&other).as_ref() == Some(&here) {
            earlier.insert(0, other);
        }
    }
    Ok(earlier)
}

pub(super) async fn mail_frame(visit: Visit, One { seq }: One) -> Result<Response> {
    let message = visit.inbox.message(seq).await?;
    let MailBodies { html, .. } =
        bodies(&visit, &message, visit.engine().store().raw(seq).await?).await?;
    let html =
        html.ok_or_else(|| Error::NotFound(format!("message {seq} is not a mail in HTML")))?;
    let page =
        tokio::task::spawn_blocking(move || mail::inert(&html)).await.map_err(StoreError::from)?;
    Ok(([(header::CONTENT_SECURITY_POLICY, mail::FRAME_POLICY)], Html(page)).into_response())
}

pub(super) async fn raw(visit: Visit, One { seq }: One) -> Result<Response> {
    let message = visit.inbox.message(seq).await?;
    let ending = if mail::is_mail(&message.record_type) { "eml" } else { "txt" };
    let bytes = visit.engine().store().raw(seq).await?.unwrap_or(message.content.into_bytes());
    Ok((
        [(header::CONTENT_DISPOSITION, format!("attachment; filename=message-{seq}.{ending}"))],
        bytes,
    )
        .into_response())
}
