//! A chat message under the ones that led up to it.

use maud::{Markup, html};
use tidings_core::chat::SENDER_KEY;

use super::pieces::{Original, fact, turn};

pub(super) fn render(&Original { visit, message, earlier, .. }: &Original) -> Markup {
    html! {
        h4 { bdi { (fact(message, "conversation_title")) } }
        @for said in earlier.iter().chain([message]) {
            (turn(
                said.seq != message.seq,
                html! { bdi { (fact(said, SENDER_KEY)) } " " span.dim { (visit.when(said.timestamp)) @if said.revision > 1 { ", edited" } } },
                html! { p.lines { (said.content) } },
            ))
        }
    }
}
