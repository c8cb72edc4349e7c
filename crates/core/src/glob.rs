//! Shell-style patterns over text that is not a path.
//!
//! The glob crates are built for paths: they give `/`, `**` and `{` meanings that a subject line
//! does not have, and fold case in ASCII only.

use regex::{Regex, RegexBuilder};

/// A pattern with `*`, `?`, `[abc]` and `[!abc]`, matched against a whole value in any letter case.
///
/// Brackets also match themselves, so `dependabot[bot]` matches that login. They are still a set,
/// so it matches `dependabott` too; `[[]` is a bracket and nothing else.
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
            RegexBuilder::new(&format!("^(?s:{})$", translate(written)))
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
        match &self.matcher {
            Some(matcher) => matcher.is_match(value),
            None => self.written.eq_ignore_ascii_case(value),
        }
    }

    /// A word in brackets, such as the `SPAM` of `[SPAM]*`, which was hardly meant as a set of letters.
    pub fn bracketed_word(&self) -> Option<&str> {
        let rest = self.written.split("[[]").flat_map(|part| part.split('[').skip(1));
        let mut insides = rest.filter_map(|after| Some(after.split_once(']')?.0));
        insides.find(|inside| inside.len() > 2 && inside.chars().all(char::is_alphabetic))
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

/// The regex for a bracket's inside, or `None` if it is no valid set, as in `[my-list]`.
fn class(inside: &str) -> Option<String> {
    let (mut regex, members) = match inside.strip_prefix('!') {
        Some(members) => (String::from("[^"), members),
        None => (String::from("["), inside),
    };
    let members: Vec<char> = members.chars().collect();
    let mut rest = members.as_slice();
    loop {
        rest = match rest {
            [] => return (!members.is_empty()).then(|| regex + "]"),
            [low, '-', high, ..] if low > high => return None,
            [low, '-', high, rest @ ..] => {
                regex.push_str(&format!("{}-{}", escape(*low), escape(*high)));
                rest
            }
            [member, rest @ ..] => {
                regex.push_str(&escape(*member));
                rest
            }
        };
    }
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
            ("{a,b}", "a", false),
            ("open[", "open[", true),
            ("[]", "[]", true),
            ("", "", true),
            ("", "x", false),
        ] {
            assert_eq!(Glob::new(pattern).unwrap().matches(value), expected, "{pattern} {value}");
        }
    }
}
