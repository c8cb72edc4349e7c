//! One message: the original beside what an agent gets, and who has had it.

use maud::{Markup, html};
use tidings_content::codes::WITHHELD;
use tidings_core::{
    HIDDEN_KEY,
    text::{count, size},
};
use tidings_engine::{
    Error,
    inbox::{GetMessage, MAX_TOKENS, estimate_tokens},
    storage::{DeliveryState, Message},
};

use super::{
    conversation, files,
    render::{self, pieces::Original},
    visit::Visit,
    widgets::{EXCERPT_BYTES, excerpt, message_address, nothing, number, pill},
};
use crate::http::error::Result;

pub(super) async fn detail(visit: &Visit, seq: i64) -> Result<Markup> {
    let back = html! { a.back href=(visit.here_with(&[("seq", "")])) { "← All messages" } };
    let message = match visit.inbox.message(seq).await {
        Err(Error::NotFound(_)) => {
            let gone = nothing("That message is gone", html! { "It has expired, or was erased." });
            return Ok(html! { article.detail id="detail" data-live { (back) (gone) } });
        }
        found => found?,
    };
    let standing = standing(visit, &message).await?;
    // Nothing else of it changes, and a large mail is too much to open twice a second.
    if visit.is_scripted {
        return Ok(standing);
    }
    let expiry = visit.inbox.expiry(&message).await?;
    Ok(html! {
        article.detail id="detail" {
            (back)
            header.title {
                h2 { bdi { (message.summary) } }
                (visit.form("/sources/do/forget", &[("seqs", &seq.to_string())], html! { button id="forget" { "Forget" } }))
            }
            p.facts {
                span { (message.source) }
                span { (message.record_type) }
                span { "seq " (seq) }
                @if message.revision > 1 { span { "revision " (message.revision) } }
                span { (visit.date(message.timestamp)) }
                span { "expires " (visit.when(expiry)) }
                @if message.quiet { span { "wakes nobody" } }
            }
            (standing)
            div.sides { (original(visit, &message).await?) (for_agent(visit, &message).await?) }
            (attachments(visit, &message).await?)
            (conversation::around(visit, &message).await?)
            details { summary { "Id and metadata" } (render::facts(&message)) }
        }
    })
}

async fn standing(visit: &Visit, message: &Message) -> Result<Markup> {
    let newest = visit.inbox.latest(&message.source, &message.id).await?;
    Ok(html! {
        p.readers id="readers" data-live {
            span { "Consumers:" }
            @for (consumer, state) in visit.inbox.readers(message).await? {
                span { (consumer) " " (delivery_pill(state)) }
            }
            @if newest.seq != message.seq { a href=(message_address(newest.seq)) { "There is a newer revision" } }
        }
    })
}

fn delivery_pill(state: DeliveryState) -> Markup {
    match state {
        DeliveryState::Unread => pill("calm", "unread"),
        DeliveryState::Leased => pill("warn", "leased"),
        DeliveryState::Dead => pill("bad", "dead letter"),
        DeliveryState::Acknowledged => pill("good", "read"),
        DeliveryState::Skipped => pill("calm", "skipped"),
    }
}

async fn original(visit: &Visit, message: &Message) -> Result<Markup> {
    let raw = visit.inbox.raw(message.seq).await?;
    let (has_raw, bytes) = (raw.is_some(), raw.as_ref().map_or(message.content.len(), Vec::len));
    let mail = files::bodies(message, raw).await?;
    Ok(html! {
        section id="original" {
            header {
                h3 { "Original" }
                span.dim {
                    (size(bytes as u64))
                    @if has_raw { " · " a href={ "/sources/inbox/" (message.seq) "/raw" } { "download" } }
                }
            }
            div.rendered { (render::original(&Original { message, mail: &mail })) }
        }
    })
}

/// All of it, though an agent gets a long one page by page.
async fn for_agent(visit: &Visit, message: &Message) -> Result<Markup> {
    let get = async |original| {
        let (mut text, mut offset) = (String::new(), Some(0));
        while offset.is_some() {
            let get = GetMessage {
                seq: vec![message.seq],
                original,
                offset,
                max_tokens: Some(MAX_TOKENS as i64),
                ..GetMessage::default()
            };
            let page = visit.inbox.get_message(get).await?;
            (text, offset) =
                (text + &page.to_string(), page.messages.first().and_then(|it| it.next_offset));
        }
        Ok::<_, Error>(text)
    };
    let text = get(None).await?;
    let hidden = message.metadata.get(HIDDEN_KEY).and_then(|hidden| hidden.as_u64());
    Ok(html! {
        section id="for-agent" {
            header {
                h3 { "What the agent gets" }
                span.dim { (size(text.len() as u64)) " · up to " (number(estimate_tokens(&text) as u64)) " tokens" }
            }
            @if let Some(hidden) = hidden {
                p.notice.warn { "Removed, since a person would not see it: " (count(hidden, "character")) " of hidden text." }
            }
            (with_withheld_marked(&text))
            @if message.text() != message.content {
                details.run { summary { "If it asks for the original" } (with_withheld_marked(&get(Some(true)).await?)) }
            }
        }
    })
}

fn with_withheld_marked(text: &str) -> Markup {
    let mut marks = WITHHELD.find_iter(text);
    html! {
        pre.text tabindex="0" {
            @for between in WITHHELD.split(text) {
                (between)
                @if let Some(mark) = marks.next() { mark { (mark.as_str()) } }
            }
        }
    }
}

async fn attachments(visit: &Visit, Message { seq, parts, .. }: &Message) -> Result<Markup> {
    Ok(html! {
        @if !parts.is_empty() {
            section id="attachments" {
                header { h3 { (count(parts.len() as u64, "attachment")) } }
                @for part in parts {
                    @let address = format!("/sources/inbox/{seq}/parts/{}", part.part);
                    div.entry {
                        div {
                            p { strong { bdi { (part.name) } } " " span.dim { (part.media_type) " · " (size(part.bytes)) } }
                            @if let Some(problem) = &part.problem { p.dim { (problem) } }
                            @if part.characters > 0 {
                                @let text = files::text_of(visit, *seq, part.part).await?;
                                details {
                                    summary { "Its text, as the agent gets it" }
                                    (excerpt(&text))
                                    @if text.len() > EXCERPT_BYTES { a href={ (address) "/text" } { "All of its text" } }
                                }
                            }
                        }
                        a.button href=(address) { "Download" }
                    }
                }
            }
        }
    })
}
