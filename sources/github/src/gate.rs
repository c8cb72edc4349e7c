//! Which records open a job's `github_pr_activity` gate.

use tidings_core::{Glob, GlobError, Metadata};

use crate::pulls;

pub struct PrActivityGate {
    author: Option<String>,
    ignored: Vec<Glob>,
}

impl PrActivityGate {
    /// The type of the records to ask it about.
    pub const RECORD_TYPE: &str = pulls::RECORD_TYPE;

    pub fn new(author: Option<String>, ignore_actors: &[String]) -> Result<Self, GlobError> {
        let ignored = ignore_actors.iter().map(|pattern| Glob::new(pattern));
        Ok(Self { author, ignored: ignored.collect::<Result<_, _>>()? })
    }

    /// Whether the pull request is the author's, and someone who is not ignored has changed it.
    pub fn opens_for(&self, metadata: &Metadata) -> bool {
        let author = metadata.get("author").and_then(|login| login.as_str()).unwrap_or_default();
        let changed_by = metadata.get("changed_by").and_then(|logins| logins.as_array());
        let mut changed_by = changed_by.into_iter().flatten().filter_map(|login| login.as_str());
        self.author.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(author))
            && changed_by.any(|login| !self.ignored.iter().any(|pattern| pattern.matches(login)))
    }
}
