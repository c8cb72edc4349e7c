//! A Bluesky thread. In the record, only headings start a line; what authors wrote is indented.

use maud::{Markup, html};

use super::pieces::{Original, fact, link, turn};

pub(super) fn render(Original { message, .. }: &Original) -> Markup {
    html! {
        @for post in message.content.split("\n\n") {
            @let (heading, rest) = post.split_once('\n').unwrap_or((post, ""));
            (turn(heading.starts_with("Earlier"), html! { (without_address(heading)) }, html! {
                @for line in rest.lines() {
                    @match line.strip_prefix("  ") {
                        Some(words) => p.lines { (words) },
                        None => p.dim { (without_address(line)) },
                    }
                }
            }))
        }
        p { (link(&fact(message, "url"), html! { "Open on Bluesky" })) }
    }
}

fn without_address(heading: &str) -> &str {
    heading.split_once(": at://").map_or(heading, |(words, _)| words)
}
