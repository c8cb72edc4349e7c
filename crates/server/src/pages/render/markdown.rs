//! Markdown in which HTML stays text, and an image is only a link to it.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::pieces::is_web;

/// Longer text is shown as it is. It is more likely a log than prose.
const MOST_BYTES: usize = 256 << 10;

pub(super) fn render(text: &str) -> Markup {
    if text.len() > MOST_BYTES {
        return html! { pre.text tabindex="0" { (text) } };
    }
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).map(
        |event| match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            // Most records are plain text, whose lines were meant as lines.
            Event::SoftBreak => Event::HardBreak,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                if is_web(&dest_url) =>
            {
                Event::Start(Tag::Link {
                    link_type: LinkType::Inline,
                    title: dest_url.clone(),
                    dest_url,
                    id: "".into(),
                })
            }
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => Event::InlineHtml("<a>".into()),
            Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
            // Alignment would be written as a style, which the pages' policy refuses.
            Event::Start(Tag::Table(_)) => Event::Start(Tag::Table(Vec::new())),
            other => other,
        },
    );
    let mut markup = String::new();
    pulldown_cmark::html::push_html(&mut markup, events);
    html! { div.prose { (PreEscaped(markup)) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_its_limit_it_is_plain_text() {
        let is_plain = |bytes| render(&"a".repeat(bytes)).into_string().starts_with("<pre");
        assert_eq!([256 << 10, (256 << 10) + 1].map(is_plain), [false, true]);
    }

    #[test]
    fn only_links_to_the_web_survive() {
        let text =
            "<b>x</b> [a](javascript:alert(1)) ![b](https://example.net/b.png) [c](/sources)";
        assert_eq!(
            render(text).into_string(),
            "<div class=\"prose\"><p>&lt;b&gt;x&lt;/b&gt; <a>a</a> \
             <a href=\"https://example.net/b.png\" title=\"https://example.net/b.png\">b</a> <a>c</a></p>\n</div>"
        );
    }
}
