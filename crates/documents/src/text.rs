//! What an agent sees of a text, and how its changes are carried back to the real one.

use std::borrow::Cow;
use std::time::Duration;

use similar::{DiffOp, TextDiff, TextDiffConfig};
use tidings_core::{limits::FILE_BYTES, text::visible};
use tidings_engine::Error;

const BOM: &str = "\u{FEFF}";

/// Past its time limit a diff is still right, but not the smallest.
pub(crate) fn differ() -> TextDiffConfig {
    let mut config = TextDiff::configure();
    config.timeout(Duration::from_secs(2));
    config
}

fn split_end(line: &str) -> (&str, &str) {
    let body = line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')).unwrap_or(line);
    line.split_at(body.len())
}

/// The text without what a person would not see, line for line, and how much that was.
pub(crate) fn view(text: &str) -> (String, usize) {
    let (mut seen, mut hidden) = (String::with_capacity(text.len()), 0);
    for (body, end) in
        with_line_feeds(text.strip_prefix(BOM).unwrap_or(text)).split_inclusive('\n').map(split_end)
    {
        let (body, removed) = visible(body);
        seen.extend([&body.replace('\n', " "), end]);
        hidden += removed;
    }
    (seen, hidden)
}

/// The view with plain line ends, in which an agent's words are looked for.
fn plain(text: &str) -> String {
    view(text).0.replace("\r\n", "\n")
}

/// Makes `original` read as `wanted` does. Lines that look the same keep their very bytes, new
/// lines end as most old ones do, and a byte order mark stays.
pub(crate) fn restyle(original: &str, wanted: &str) -> String {
    if original.is_empty() {
        return wanted.to_owned();
    }
    if ends_lines_in_cr(original) {
        return restyle(&with_line_feeds(original), wanted).replace('\n', "\r");
    }
    let (body, wanted) = (
        original.strip_prefix(BOM).unwrap_or(original),
        wanted.strip_prefix(BOM).unwrap_or(wanted),
    );
    let line_end = line_end(body);
    let (old, new) = (lines(body), lines(wanted));
    let looks = |lines: &[&str]| lines.iter().map(|line| plain(line)).collect::<Vec<_>>();
    let (old_looks, new_looks) = (looks(&old), looks(&new));
    let [old_looks, new_looks] =
        [&old_looks, &new_looks].map(|looks| looks.iter().map(String::as_str).collect::<Vec<_>>());

    let mut restyled = original[..original.len() - body.len()].to_owned();
    for op in differ().diff_slices(&old_looks, &new_looks).ops() {
        match op {
            DiffOp::Equal { .. } => restyled.extend(old[op.old_range()].iter().copied()),
            _ => {
                for (body, end) in new[op.new_range()].iter().map(|line| split_end(line)) {
                    restyled.extend([body, if end.is_empty() { "" } else { line_end }]);
                }
            }
        }
    }
    restyled
}

/// Replaces `old` where an agent sees it, or appends if it is empty. No other byte changes, unless
/// `old` spans invisible characters or mixed line ends: then the lines that it touches are rewritten.
pub(crate) fn replace(original: &str, old: &str, new: &str, all: bool) -> Result<String, Error> {
    let styled = |text: &str| text.replace("\r\n", "\n").replace('\n', line_end(original));
    if old.is_empty() {
        return Ok(original.to_owned() + &styled(new));
    }
    let (seen, old_seen) = (plain(original), plain(old));
    let count = if old_seen.is_empty() { 0 } else { seen.matches(&old_seen).count() };
    let refuse = |problem: String| Err(Error::Invalid(problem));
    match count {
        0 => refuse("`old` does not occur in the file; read it again".into()),
        2.. if !all => refuse(format!(
            "`old` occurs {count} times; give more of the text around it, or set `all`"
        )),
        _ if count.saturating_mul(new.len()) > FILE_BYTES => {
            refuse(format!("the result would be over {} MiB", FILE_BYTES >> 20))
        }
        _ if original.matches(&styled(old)).count() == count
            && (!old.contains('\n') || is_uniform(original)) =>
        {
            Ok(original.replace(&styled(old), &styled(new)))
        }
        _ => Ok(restyle(original, &seen.replace(&old_seen, new))),
    }
}

/// How most of its lines end.
fn line_end(text: &str) -> &'static str {
    if ends_lines_in_cr(text) {
        return "\r";
    }
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" }
}

fn is_uniform(text: &str) -> bool {
    [0, text.matches('\n').count()].contains(&text.matches("\r\n").count())
}

pub(crate) fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive(if ends_lines_in_cr(text) { '\r' } else { '\n' }).collect()
}

fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if ends_lines_in_cr(text) { text.replace('\r', "\n").into() } else { text.into() }
}

fn ends_lines_in_cr(text: &str) -> bool {
    !text.contains('\n') && text.contains('\r')
}

/// A unified diff, in which invisible characters are spelt out so that no change can hide.
pub(crate) fn diff(path: &str, from: Option<&str>, to: Option<&str>) -> String {
    let name = |text: Option<&str>| if text.is_some() { path } else { "/dev/null" };
    let [from_text, to_text] = [from, to].map(|text| with_line_feeds(text.unwrap_or_default()));
    let (old, new) = (lines(&from_text), lines(&to_text));
    let diff = differ().newline_terminated(true).diff_slices(&old, &new);
    let unified = diff.unified_diff().header(name(from), name(to)).to_string();
    let spelt_out = |(body, _): (&str, &str)| match visible(body).0 == body {
        true => format!("{body}\n"),
        false => body.chars().map(spell).chain(["\n".into()]).collect(),
    };
    unified.split_inclusive('\n').map(split_end).map(spelt_out).collect()
}

fn spell(character: char) -> String {
    let alone = character.to_string();
    if visible(&alone).0 == alone { alone } else { character.escape_unicode().to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::merge::{self, Clash};

    fn merge(
        base: Option<&str>,
        ours: Option<&str>,
        theirs: Option<&str>,
    ) -> Option<Option<String>> {
        merge::merge(base, ours, theirs, Clash::Fails)
    }

    #[test]
    fn untouched_lines_keep_their_bytes() {
        for (original, wanted, expected) in [
            ("\u{FEFF}a\r\nb\r\n", "a\nB\nc\n", "\u{FEFF}a\r\nB\r\nc\r\n"),
            ("a\nb\r\nc\n", "A\r\nb\r\nc\r\n", "A\nb\r\nc\n"),
            ("zero\u{200B}width\nb", "zerowidth\nb\nc", "zero\u{200B}width\nb\nc"),
            ("form\u{C}feed\nb\n\u{200B}", "form feed\nB\n", "form\u{C}feed\nB\n"),
            ("", "as\r\ngiven\n", "as\r\ngiven\n"),
        ] {
            assert_eq!(restyle(original, wanted), expected);
        }
    }

    #[test]
    fn a_replacement_changes_nothing_around_it() {
        for (original, old, new, expected) in [
            ("one\rtwo\rthree\r", "two", "2", "one\r2\rthree\r"),
            ("teh so\u{AD}ft\u{C}\n", "teh", "the", "the so\u{AD}ft\u{C}\n"),
            ("a\r\nb\nc\n", "a", "A", "A\r\nb\nc\n"),
            ("a\r\nb\r\n", "a\nb", "1\n2", "1\r\n2\r\n"),
            ("end\u{200B}", "", "\nmore", "end\u{200B}\nmore"),
            ("so\u{AD}ft\nkept\u{AD}\n", "soft", "hard", "hard\nkept\u{AD}\n"),
        ] {
            assert_eq!(replace(original, old, new, false).unwrap(), expected);
        }
    }

    #[test]
    fn a_merge_never_invents_text() {
        let merged = |base, ours, theirs| merge(Some(base), Some(ours), Some(theirs)).flatten();
        assert_eq!(merged("timeout = 30\n", "timeout = 60\n", "timeout = 45\n"), None);
        assert_eq!(
            merged("retries = 3\n", "retries = 5\n", "retries = 5\n").unwrap(),
            "retries = 5\n"
        );
        assert_eq!(merged("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n").unwrap(), "A\nb\nC\n");
        assert_eq!(merge(Some("a\n"), None, Some("b\n")), None);
    }

    #[test]
    fn a_diff_shows_what_is_invisible() {
        assert_eq!(
            diff("n", Some("ok\r\n"), Some("o\u{202E}k\r\n")),
            "--- n\n+++ n\n@@ -1 +1 @@\n-ok\n+o\\u{202e}k\n"
        );
    }

    #[test]
    fn any_text_survives_being_saved_as_it_was_seen() {
        let sample = "\u{FEFF}one\r\ntwo\u{200B}\r\n\r\nthree\nfour";
        tidings_testkit::fuzz_text(&[sample], 1000, |text| {
            let (seen, _) = view(text);
            assert_eq!(view(&restyle(text, &seen)).0, seen);
            drop(replace(text, "two", "2\n", true));
            merge(Some(sample), Some(text), Some(&seen));
            diff("a", Some(sample), Some(text));
        });
    }
}
