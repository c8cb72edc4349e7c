//! An author's name.

use tidings_core::text::one_line;

const BRACKETS: [(char, char); 6] =
    [('(', ')'), ('<', '>'), ('[', ']'), ('（', '）'), ('＜', '＞'), ('【', '】')];

/// The name in `ada@example.net (Ada)` or `Ada <ada@example.net>`, or the address if that is all.
pub(super) fn name_in(person: &str) -> String {
    let name = without_address(person).unwrap_or_else(|| person.to_owned());
    one_line(&name)
}

fn without_address(person: &str) -> Option<String> {
    let is_address = |c: char| c.is_ascii_alphanumeric() || "._%+-".contains(c);
    let (left, right) = person.split_once('@')?;
    let (before, after) = (left.trim_end_matches(is_address), right.trim_start_matches(is_address));
    let (user, host) = (&left[before.len()..], &right[..right.len() - after.len()]);
    // A handle, such as `@ada` or `@ada@example.net`, is a name.
    if user.is_empty() || !host.contains('.') {
        return None;
    }
    let (before, after) = (before.trim_end_matches("mailto:").trim(), after.trim());
    let around = |&(open, close): &(char, char)| {
        Some(format!("{} {}", before.strip_suffix(open)?, after.strip_prefix(close)?))
    };
    let rest = BRACKETS.iter().find_map(around).unwrap_or_else(|| format!("{before} {after}"));
    let within =
        |&(open, close): &(char, char)| rest.trim().strip_prefix(open)?.strip_suffix(close);
    let name = BRACKETS.iter().find_map(within).unwrap_or(&rest).trim();
    Some(if name.is_empty() { format!("{user}@{host}") } else { name.to_owned() })
}
