//! A card for GitHub's records: labelled lines, then headings over quoted text.

use maud::{Markup, html};

use super::pieces::{Original, fields, link, turn};
use crate::pages::widgets::pill;

/// The lines that the head of the card shows in its own way.
const IN_THE_HEAD: [&str; 4] = ["Repository", "Title", "State", "URL"];

pub(super) fn render(Original { message, .. }: &Original) -> Markup {
    let mut sections = message.content.split("\n--- ");
    let lines = sections
        .next()
        .unwrap_or_default()
        .lines()
        .map(|line| line.split_once(": ").unwrap_or(("", line)));
    let lines: Vec<(&str, &str)> = lines.collect();
    let value = |wanted| lines.iter().find(|(label, _)| *label == wanted).map(|(_, value)| *value);
    let [repository, title, state, url] = IN_THE_HEAD.map(value);
    let rest = lines.iter().filter(|(label, _)| !IN_THE_HEAD.contains(label));
    html! {
        div.card {
            p.dim { (repository.unwrap_or_default()) }
            h4 {
                (link(url.unwrap_or_default(), html! { bdi { (title.unwrap_or(&message.summary)) } }))
                @if let Some(state) = state { " " (pill(if state == "open" { "good" } else { "calm" }, state)) }
            }
            (fields(rest.map(|(label, value)| (*label, (*value).to_owned()))))
        }
        @for section in sections { (remark(section)) }
    }
}

fn remark(section: &str) -> Markup {
    let (heading, quoted) = section.split_once('\n').unwrap_or((section, ""));
    let heading = heading.trim_end_matches(" ---");
    let (words, url) = heading
        .rsplit_once(' ')
        .filter(|(_, last)| super::pieces::is_web(last))
        .unwrap_or((heading, ""));
    let body: Vec<&str> = quoted
        .lines()
        .map(|line| line.strip_prefix("> ").or(line.strip_prefix('>')).unwrap_or(line))
        .collect();
    turn(
        heading.starts_with("Earlier: "),
        link(url, html! { (words) }),
        html! { p.lines { (body.join("\n")) } },
    )
}
