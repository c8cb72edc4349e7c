//! Small parts that several pages share.

use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use tidings_core::{
    text::{self, size},
    time,
};
use tidings_engine::{select::SYSTEM_SOURCE, storage::archive::BLOCKS};

use super::visit::Visit;

/// The most rows on a page.
pub(super) const PAGE: usize = 50;
/// The most of any one text on a page that lists several.
pub(super) const EXCERPT_BYTES: usize = 20_000;

impl Visit {
    /// "5m ago" or "in 2h", with the date for whoever points at it.
    pub(super) fn when(&self, at: impl Into<Option<Timestamp>>) -> Markup {
        let Some(at) = at.into() else { return html! { span.dim { "never" } } };
        let now = self.inbox.clock().now();
        let words = match (time::between(at, now), time::between(now, at)) {
            (past, ahead) if past.max(ahead).as_secs() < 120 && at <= now => "just now".into(),
            (past, _) if at < now => format!("{} ago", time::rough(past)),
            (_, ahead) => format!("in {}", time::rough(ahead)),
        };
        html! { time datetime=(format!("{at:.0}")) title=(self.date(at)) { (words) } }
    }

    pub(super) fn date(&self, at: Timestamp) -> String {
        at.to_zoned_datetime(self.inbox.zone().clone())
            .strftime("%-d %b %Y, %H:%M:%S %Z")
            .to_string()
    }

    /// This page's address with some of its query changed. An empty value removes its key.
    pub(super) fn here_with(&self, changes: &[(&str, &str)]) -> String {
        let (path, query) = self.address.split_once('?').unwrap_or((&self.address, ""));
        let kept: Vec<_> = form_urlencoded::parse(query.as_bytes())
            .filter(|(key, _)| changes.iter().all(|(changed, _)| key != changed))
            .collect();
        let kept = kept.iter().map(|(key, value)| (&**key, &**value));
        address(path, &kept.chain(changes.iter().copied()).collect::<Vec<_>>())
    }

    /// Links that narrow a page to one source. `kept` is the rest of their query.
    pub(super) fn source_filter(
        &self,
        path: &str,
        current: Option<&str>,
        kept: &[(&str, &str)],
    ) -> Markup {
        let mut names: Vec<&str> =
            self.inbox.visible().map(|source| source.name.as_str()).collect();
        names.sort_by_key(|&name| name == SYSTEM_SOURCE);
        html! {
            nav.chips aria-label="Sources" {
                (chip(&address(path, kept), "All", current.is_none()))
                @for name in names {
                    (chip(&address(path, &[&[("source", name)], kept].concat()), name, current == Some(name)))
                }
            }
        }
    }

    /// Cuts a list, of which one more than a page was fetched, to the page, and gives its pager.
    pub(super) fn page_back<T>(
        &self,
        items: &mut Vec<T>,
        before: Option<i64>,
        id: fn(&T) -> i64,
    ) -> Markup {
        let has_more = items.len() > PAGE;
        items.truncate(PAGE);
        let last = items.last().map(|item| id(item).to_string()).unwrap_or_default();
        self.pager(before.is_none(), &[("before", last)], has_more)
    }

    /// Links to the first page and to the next. `place` is the part of the query that turns pages.
    pub(super) fn pager(&self, is_first: bool, place: &[(&str, String)], has_more: bool) -> Markup {
        let first: Vec<_> = place.iter().map(|(key, _)| (*key, "")).collect();
        let next: Vec<_> = place.iter().map(|(key, value)| (*key, value.as_str())).collect();
        html! {
            @if has_more || !is_first {
                nav.pager aria-label="Pages" {
                    @if !is_first { a.button href=(self.here_with(&first)) { "First page" } }
                    @if has_more { a.button rel="next" href=(self.here_with(&next)) { "Next page" } }
                }
            }
        }
    }
}

/// The query of a list that runs from the newest id back.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Latest {
    pub(super) source: Option<String>,
    pub(super) before: Option<i64>,
}

/// Empty values are left out.
pub(super) fn address(path: &str, query: &[(&str, &str)]) -> String {
    let pairs = query.iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

pub(super) fn chip(address: &str, name: &str, is_current: bool) -> Markup {
    html! { a href=(address) aria-current=[is_current.then_some("true")] { (name) } }
}

/// `tone` is good, warn, bad or calm.
pub(super) fn pill(tone: &str, word: &str) -> Markup {
    html! { span class={ "pill " (tone) } { (word) } }
}

/// What stands in for an empty list: what would be here, and how to get it.
pub(super) fn nothing(what: &str, next_step: Markup) -> Markup {
    html! { div.nothing { strong { (what) } p { (next_step) } } }
}

pub(super) fn document_link(source: &str, path: &str) -> Markup {
    html! {
        a href=(address("/sources/document", &[("source", source), ("path", path)])) { (text::one_line(path)) }
        " " span.dim { @if source == BLOCKS { "block" } @else { "in " (source) } }
    }
}

pub(super) fn message_address(seq: i64) -> String {
    format!("/sources/inbox?seq={seq}")
}

pub(super) fn number(value: u64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A cell for a count, which fades when it is 0.
pub(super) fn count_cell(label: &str, value: u64) -> Markup {
    html! { td.number.zero[value == 0] data-label=(label) { (number(value)) } }
}

/// Of a long text, the start and the end.
pub(super) fn excerpt(whole: &str) -> Markup {
    let (start, end) = (
        whole.floor_char_boundary(EXCERPT_BYTES / 2),
        whole.ceil_char_boundary(whole.len().saturating_sub(EXCERPT_BYTES / 2)),
    );
    match whole.get(start..end).filter(|left_out| !left_out.is_empty()) {
        Some(left_out) => as_it_is(&format!(
            "{}\n[{} left out]\n{}",
            &whole[..start],
            size(left_out.len() as u64),
            &whole[end..]
        )),
        None => as_it_is(whole),
    }
}

pub(super) fn as_it_is(text: &str) -> Markup {
    // A browser drops the first line break of a `pre`.
    html! { pre.text tabindex="0" { "\n" (text) } }
}

/// A unified diff, whole: nobody should approve what they were not shown.
pub(super) fn diff(unified: &str) -> Markup {
    html! {
        @if unified.starts_with("--- /dev/null\n") { p.notice { (pill("good", "new")) " It did not exist before." } }
        @if unified.lines().nth(1) == Some("+++ /dev/null") { p.notice { (pill("bad", "deletion")) " This deletes it." } }
        pre.diff tabindex="0" {
            @for line in unified.lines().skip_while(|line| !line.starts_with("@@")) {
                @match line.split_at_checked(1) {
                    Some(("+", added)) => ins { (added) "\n" },
                    Some(("-", removed)) => del { (removed) "\n" },
                    Some((" ", kept)) => span { (kept) "\n" },
                    _ => span.dim { (line) "\n" },
                }
            }
            @if unified.is_empty() { span.dim { "No line differs." } }
        }
    }
}

/// Our own words, in which a command stands between backticks.
pub(super) fn prose(words: &str) -> Markup {
    html! {
        @for (index, piece) in words.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_a_person_writes_them() {
        assert_eq!([0, 999, 1000, 12_345_678].map(number), ["0", "999", "1,000", "12,345,678"]);
        assert_eq!([999, 1_250_000].map(size), ["999 B", "1.2 MB"]);
    }

    #[test]
    fn a_removed_line_of_dashes_is_not_taken_for_a_header() {
        let shown = diff("--- a\n+++ a\n@@ -1 +1 @@\n--- <b>\n+++ b\n").into_string();
        assert!(shown.contains("<del>-- &lt;b&gt;\n</del><ins>++ b\n</ins>"), "{shown}");
    }
}
