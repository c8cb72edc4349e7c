//! Shell-style patterns over text that is not a path.
//!
//! The glob crates are built for paths: they give `/`, `**` and `{` meanings that a subject line
//! does not have, and fold case in ASCII only.

use regex::{Regex, RegexBuilder};

use crate::text::composed;

/// A pattern with `*` and `?`, matched against a whole value in any letter case and Unicode form.
///
/// Brackets are a set only with a range or `!`, as in `[0-9]` and `[!a]`, so `[SPAM]*` and `*[bot]` are
/// those words. A set also matches itself. `[[]`, `[*]` and `[?]` are that character alone.
#[derive(Debug, Clone)]
pub struct Glob {
    written: String,
    /// A plain name needs none, and a list may have thousands of those.
    matcher: Option<Regex>,
}

/// A pattern that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the pattern {0:?} is too long; split it into several")]
pub struct GlobError(String);

impl Glob {
    pub fn new(written: &str) -> Result<Self, GlobError> {
        let is_plain = written.is_ascii() && !written.contains(['*', '?', '[']);
        let regex = || {
            RegexBuilder::new(&format!("^(?s:{})$", translate(&composed(written))))
                .case_insensitive(true)
                .build()
        };
        let matcher = (!is_plain)
            .then(regex)
            .transpose()
            .map_err(|_| GlobError(crate::text::shorten(written, 40).into_owned()))?;
        Ok(Self { written: written.to_owned(), matcher })
    }

    pub fn matches(&self, value: &str) -> bool {
        let value = composed(value);
        match &self.matcher {
            Some(matcher) => matcher.is_match(&value),
            None => self.written.eq_ignore_ascii_case(&value),
        }
    }

    /// Whether it has neither `*` nor `?`, nor brackets.
    pub fn is_literal(&self) -> bool {
        !self.written.contains(['*', '?', '['])
    }

    /// A shell's pattern, in which any brackets are a set, as one of these. `None` if they are the same.
    pub fn spelling_of_shells(pattern: &str) -> Option<String> {
        let (mut ours, mut rest) = (String::new(), pattern);
        while let Some((before, bracketed)) = rest.split_once('[')
            && let Some((inside, after)) = bracketed.split_once(']')
        {
            let members = members(inside).filter(|_| class(inside).is_none());
            let ranges =
                members.map(|all| all.iter().map(|(low, high)| format!("{low}-{high}")).collect());
            ours += &format!("{before}[{}]", ranges.unwrap_or_else(|| inside.to_owned()));
            rest = after;
        }
        Some(ours + rest).filter(|ours| ours != pattern)
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }
}

fn translate(pattern: &str) -> String {
    let mut regex = String::new();
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match (first, rest.split_once(']')) {
            ('*', _) => regex.push_str(".*"),
            ('?', _) => regex.push('.'),
            ('[', Some((inside, after))) => {
                let class = class(inside).map(|class| class + "|").unwrap_or_default();
                regex.push_str(&format!(r"(?:{class}\[{}\])", translate(inside)));
                rest = after;
            }
            _ => regex.push_str(&escape(first)),
        }
    }
    regex
}

/// The regex for a bracket's inside, or `None` if it is no set.
fn class(inside: &str) -> Option<String> {
    let negated = inside.strip_prefix('!');
    let members = members(negated.unwrap_or(inside))?;
    let ranges = (negated.unwrap_or(inside).chars().count() - members.len()) / 2;
    // In `[ci-skip]` and `[k8s-users]`, the hyphen joins two words. `[a-zäöü]` adds to an alphabet.
    let is_ascii = members.iter().any(|(low, high)| low != high && low.is_ascii());
    let letters = members.iter().filter(|(low, high)| low == high && low.is_alphanumeric());
    let is_spelt_out = ranges == members.len();
    let is_words = !is_spelt_out && letters.filter(|(it, _)| it.is_ascii() == is_ascii).count() > 1;
    if negated.is_none() && !matches!(inside, "[" | "*" | "?") && (ranges == 0 || is_words) {
        return None;
    }
    let members = members.iter().map(|&(low, high)| format!("{}-{}", escape(low), escape(high)));
    Some(format!("[{}{}]", if negated.is_some() { "^" } else { "" }, String::from_iter(members)))
}

/// The two ends of each member of a set, unless it has none or a range that runs backwards.
fn members(inside: &str) -> Option<Vec<(char, char)>> {
    let characters: Vec<char> = inside.chars().collect();
    let (mut members, mut rest) = (Vec::new(), characters.as_slice());
    while let [low, '-', high, after @ ..] | [low @ high, after @ ..] = rest {
        members.push((low <= high).then_some((*low, *high))?);
        rest = after;
    }
    Some(members).filter(|members| !members.is_empty())
}

fn escape(character: char) -> String {
    regex::escape(character.encode_utf8(&mut [0; 4]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_a_user_reads_them() {
        for (pattern, value, expected) in [
            ("acme/*", "ACME/tools/x", true),
            ("*@example.net", "a@example.net.evil.test", false),
            ("*@example.net", "a@exampleXnet", false),
            ("*ÉTÉ*", "soldes d'été", true),
            ("Ada", "aDA", true),
            ("ada", "adam", false),
            ("Zoë", "ZOË", true),
            ("caf?", "café", true),
            ("*sale*", "line one\nbig sale\n", true),
            ("v[0-9]", "v7", true),
            ("v[!0-9]", "v7", false),
            ("dependabot[bot]", "dependabot[bot]", true),
            ("[my-list]*", "[my-list] hello", true),
            ("[[]SPAM]*", "[spam] offer", true),
            ("[[]SPAM]*", "Meeting at 3", false),
            ("[SPAM]*", "[spam] offer", true),
            ("[SPAM]*", "Meeting at 3", false),
            ("*[bot]", "robert", false),
            ("[ci-skip]*", "just a note", false),
            ("[acme/api-server]*", "Meeting at 3", false),
            ("[k8s-users]*", "Urgent: call me", false),
            ("[почта-список]*", "совет", false),
            ("[a-zäöü]x", "öx", true),
            ("[a-z0-9_]x", "_x", true),
            ("[!ab]", "c", true),
            ("a[*]", "ab", false),
            ("*café*", "le cafe\u{301}", true),
            ("cafe\u{301}", "CAFÉ", true),
            ("caf?", "cafe\u{301}", true),
            ("{a,b}", "a", false),
            ("open[", "open[", true),
            ("[]", "[]", true),
            ("", "", true),
            ("", "x", false),
        ] {
            assert_eq!(Glob::new(pattern).unwrap().matches(value), expected, "{pattern} {value}");
        }
    }

    #[test]
    fn a_shells_sets_can_be_spelt() {
        let ours = Glob::spelling_of_shells("v[12].[0-9][ci-kp]").unwrap();
        assert_eq!(ours, "v[1-12-2].[0-9][c-ci-kp-p]");
        assert!(Glob::new(&ours).unwrap().matches("v2.7j"));
        assert_eq!(Glob::spelling_of_shells("[my-list] [!a] [[]x"), None);
    }
}
