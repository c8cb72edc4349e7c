//! Patterns for mail addresses.

use crate::Glob;

/// What is in the last angle brackets, or else all of it.
pub(super) fn bare(written: &str) -> &str {
    let bracketed = written.rsplit_once('<').and_then(|(_, rest)| rest.split_once('>'));
    bracketed.map_or(written, |(address, _)| address).trim()
}

/// Whether it speaks of an address alone, which a sender's name must then not stand in for.
pub(super) fn is_pattern(glob: &Glob) -> bool {
    !has_name(glob) && (glob.as_str().contains('@') || is_domain(glob))
}

pub(super) fn has_name(glob: &Glob) -> bool {
    glob.as_str().contains([' ', '<', '>'])
}

/// Whether it is one of the senders that a machine writes with no domain.
pub(super) fn is_local(glob: &Glob) -> bool {
    ["mailer-daemon", "postmaster", "root"]
        .iter()
        .any(|name| glob.as_str().eq_ignore_ascii_case(name))
}

/// Such as `example.net`, `@example.net` or `*.example.net`.
pub(super) fn is_domain(glob: &Glob) -> bool {
    let written = glob.as_str();
    let ending = written.rsplit_once('.').map(|(_, ending)| ending);
    written.starts_with('@')
        || !written.contains('@')
            && ending.is_some_and(|it| !it.is_empty() && it.chars().all(char::is_alphanumeric))
}

pub(super) fn matches(glob: &Glob, address: &str) -> bool {
    let at = address.rfind('@').filter(|_| is_domain(glob));
    glob.matches(address)
        || at.is_some_and(|at| glob.matches(&address[at..]) || glob.matches(&address[at + 1..]))
}
