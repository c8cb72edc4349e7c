//! Whose words an agent may read, and whose doings are worth waking it for.

use tidings_core::Glob;

/// The logins of `allow_actors` and `deny_actors`.
#[derive(Debug, Default)]
pub(crate) struct Authors {
    /// Empty if only denied logins' text is withheld.
    pub(crate) allowed: Vec<Glob>,
    pub(crate) denied: Vec<Glob>,
}

/// The lists as one account sees them.
#[derive(Clone, Copy)]
pub(crate) struct Audience<'a> {
    pub(crate) account: &'a str,
    pub(crate) authors: &'a Authors,
}

impl Audience<'_> {
    pub(crate) fn is_own(&self, login: &str) -> bool {
        login.eq_ignore_ascii_case(self.account)
    }

    pub(crate) fn is_denied(&self, login: &str) -> bool {
        self.authors.denied.iter().any(|pattern| pattern.matches(login))
    }

    pub(crate) fn is_allowed(&self, login: &str) -> bool {
        self.authors.allowed.iter().any(|pattern| pattern.matches(login)) && !self.is_denied(login)
    }

    pub(crate) fn may_read(&self, author: &str) -> bool {
        let is_open_to_all = self.authors.allowed.is_empty();
        self.is_own(author)
            || self.is_allowed(author)
            || (is_open_to_all && !self.is_denied(author))
    }

    /// Whether what this login writes is news: someone else's, and not withheld.
    pub(crate) fn hears(&self, author: &str) -> bool {
        self.may_read(author) && !self.is_own(author)
    }
}

pub(crate) fn is_bot(login: &str) -> bool {
    login.ends_with("[bot]") || login.ends_with("-bot")
}

/// Each login once, in the order of first appearance.
pub(crate) fn distinct<'a>(logins: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    logins.into_iter().filter(|&login| seen.insert(login)).collect()
}
