//! Someone else's words in a message: what it answers, and what it passes on.

use std::fmt;

use tidings_core::text::shorten;

use crate::Party;

/// A forward is given whole.
const PARENT_CHARS: usize = 4000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Citation {
    pub is_forward: bool,
    /// Its id is blank if the service does not tell.
    pub author: Party,
    /// Who wrote the words, if its author only forwarded them.
    pub origin: Option<Party>,
    /// Where it was written, if that is known and is elsewhere.
    pub conversation: Option<Party>,
    /// `None` if it could not be had.
    pub text: Option<String>,
    /// Set by the router, from the deny lists.
    pub is_denied: bool,
}

impl Citation {
    pub fn parent(author: Party, text: Option<String>) -> Self {
        Self { author, text, ..Self::default() }
    }

    pub fn forward(author: Party, text: String) -> Self {
        Self { is_forward: true, author, text: Some(text), ..Self::default() }
    }
}

/// Each line of the words is marked, so that none can pass for the sender's own.
impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (relation, most) = if self.is_forward {
            ("Forwarded from", usize::MAX)
        } else {
            ("In reply to", PARENT_CHARS)
        };
        let text = match &self.text {
            _ if self.is_denied => {
                return write!(f, "[{relation} someone whom the deny lists keep out]");
            }
            None => return write!(f, "[{relation} a message that could not be fetched]"),
            Some(text) => shorten(text.trim(), most),
        };
        let name = |party: &Party| {
            Some(party.shown().replace(['[', ']'], ""))
                .filter(|it| !it.is_empty())
                .unwrap_or("someone".into())
        };
        let origin =
            self.origin.as_ref().map(|origin| format!(", who forwarded it from {}", name(origin)));
        write!(f, "[{relation} {}{}]", name(&self.author), origin.unwrap_or_default())?;
        let breaks = ['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];
        text.lines()
            .flat_map(|line| line.split(breaks))
            .try_for_each(|line| write!(f, "\n> {line}"))
    }
}
