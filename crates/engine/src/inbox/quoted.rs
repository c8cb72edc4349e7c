use std::fmt;

use tidings_core::text;

/// Outside text as a reply shows it: every line starts with `>`.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // This makes every kind of line break a plain one, so none can end the quote.
        text::visible(self.0).0.lines().try_for_each(|line| match line {
            "" => writeln!(f, ">"),
            line => writeln!(f, "> {line}"),
        })
    }
}
