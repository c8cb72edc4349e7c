//! A message among the others of its thread, each without what it only quotes.

use maud::{Markup, html};
use tidings_core::{conversation::speaker, text::count};
use tidings_engine::{
    inbox::body,
    storage::{Conversation, Message},
};

use super::{
    render::pieces::turn,
    visit::Visit,
    widgets::{excerpt, message_address},
};
use crate::http::error::Result;

const MOST_TURNS: usize = 20;

/// Nothing, for a message that stands alone.
pub(super) async fn around(visit: &Visit, message: &Message) -> Result<Markup> {
    let Conversation { messages, earlier, later } =
        visit.inbox.conversation(message, MOST_TURNS).await?;
    let more = |seqs: &[i64], side: &str| {
        html! {
            @if let Some(&last) = seqs.last() {
                a href=(message_address(last)) { (count(seqs.len() as u64, &format!("{side} message"))) }
            }
        }
    };
    Ok(html! {
        @if messages.len() > 1 {
            section id="conversation" {
                header { h3 { "Conversation" } }
                div.rendered {
                    (more(&earlier, "earlier"))
                    @for said in &messages { (said_by(visit, said, said.id != message.id)) }
                    (more(&later, "later"))
                }
            }
        }
    })
}

fn said_by(visit: &Visit, said: &Message, is_another: bool) -> Markup {
    let words = |content| excerpt(body(&said.record_type, content, &said.metadata).trim());
    let heading = html! {
        a href=(message_address(said.seq)) { bdi { (speaker(&said.metadata).unwrap_or(&said.summary)) } }
        " " span.dim { (visit.when(said.timestamp)) @if said.revision > 1 { ", edited" } }
    };
    turn(
        is_another,
        heading,
        html! {
            (words(said.folded.as_deref().unwrap_or(&said.content)))
            @if said.folded.is_some() { details { summary { "With its quotes and footers" } (words(&said.content)) } }
        },
    )
}
