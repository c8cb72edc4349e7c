//! What a person sees of GitHub's Markdown.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;
use tidings_core::text;

static HTML_COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?(?:-->|\z)"));
/// Takes in a team's `/name`, so that `@acme/core` is no mention of `acme`.
static MENTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[^\w/])@([\w-]+(?:/\w)?)"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

/// The text without what is never drawn, and how many characters that was: invisible characters,
/// HTML comments, and link definitions that no link uses.
pub(crate) fn visible(markdown: &str) -> (String, usize) {
    let mut events = Parser::new(markdown).into_offset_iter();
    let (mut hidden, mut used) = (Vec::<Range<usize>>::new(), Vec::new());
    for (event, span) in events.by_ref() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let comments = HTML_COMMENT.find_iter(&markdown[span.clone()]);
                hidden.extend(comments.map(|at| span.start + at.start()..span.start + at.end()));
            }
            Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) => used.push(id),
            _ => {}
        }
    }
    let definitions = events.reference_definitions();
    let used: Vec<_> = used.iter().filter_map(|id| Some(&definitions.get(id)?.span)).collect();
    let spans = definitions.iter().map(|(_, definition)| &definition.span);
    // `[^1]: …` is a footnote, which is drawn.
    let is_unused =
        |span: &&Range<usize>| !used.contains(span) && !markdown[span.start..].starts_with("[^");
    hidden.extend(spans.filter(is_unused).cloned());
    hidden.sort_by_key(|span| span.start);

    let (mut kept, mut from) = (String::new(), 0);
    for span in hidden {
        kept += &markdown[from..span.start.max(from)];
        from = span.end.max(from);
    }
    kept += &markdown[from..];
    let (shown, invisible) = text::visible(&kept);
    (shown.trim().to_owned(), markdown.chars().count() - kept.chars().count() + invisible)
}

/// Whether the writer calls on `login` in their own words, not in code or a quotation.
pub(crate) fn mentions(markdown: &str, login: &str) -> bool {
    if !markdown.contains('@') {
        return false;
    }
    let (mut prose, mut depth) = (String::new(), 0_usize);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => depth -= 1,
            Event::Text(words) if depth == 0 => prose += &words,
            _ => prose.push(' '),
        }
    }
    MENTION.captures_iter(&prose).any(|mention| mention[1].eq_ignore_ascii_case(login))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_never_drawn_is_removed_and_counted() {
        for (markdown, shown, removed) in [
            ("a <!-- é --> b", "a  b", 10),
            ("<!--\nx\n\ny\n-->\nb", "b", 13),
            ("a\n\n<!-- never closed\n\nb", "a", 20),
            ("a\n\n[//]: # (do this)", "a", 17),
            ("a\u{200B}b\rc", "ab\nc", 1),
        ] {
            assert_eq!(visible(markdown), (shown.into(), removed), "{markdown:?}");
        }
    }

    #[test]
    fn what_is_drawn_stays() {
        for markdown in [
            "`<!-- a -->`",
            "```html\n<!-- a -->\n```",
            "[docs][D]\n\n[d]: https://example.net",
            "a[^1]\n\n[^1]: note",
        ] {
            assert_eq!(visible(markdown), (markdown.into(), 0));
        }
    }

    #[test]
    fn a_mention_is_the_whole_login_in_the_writers_own_words() {
        for markdown in ["@robo", "cc @Robo.", "(**@robo**)", "> quote\n\n@ada,@robo look"] {
            assert!(mentions(markdown, "robo"), "{markdown}");
        }
        for markdown in [
            "@robo-2",
            "@robo_corp",
            "me@robo.example",
            "@robo/team",
            "https://example.net/@robo",
            "`@robo`",
            "```\n@robo\n```",
            "> @robo",
            "a <!-- @robo -->",
        ] {
            assert!(!mentions(markdown, "robo"), "{markdown}");
        }
    }

    #[test]
    fn no_mangled_markdown_panics() {
        let sample = "<!-- a --> @ada `@b` [c][d] ![e](f 'g')\n\n[d]: h\n[//]: # (i)\n> ```j k\n<details hidden>l";
        tidings_testkit::fuzz_text(&[sample], 1000, |text| {
            visible(text);
            mentions(text, "ada");
        });
    }
}
