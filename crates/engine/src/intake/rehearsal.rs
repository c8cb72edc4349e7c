//! What a source's rules would make of the records that a rehearsal has found.

use tidings_core::{
    Rehearsal,
    conversation::{OWN_KEY, is_set},
    text::count,
};

use crate::{Engine, SourceSpec};

impl SourceSpec {
    /// Adds how many the rules would keep: as a warning if that is none.
    pub fn try_rules(&self, mut rehearsal: Rehearsal) -> Rehearsal {
        let outside =
            rehearsal.records.drain(..).filter(|record| !is_set(&record.metadata, OWN_KEY));
        let tried = Vec::from_iter(outside.map(|record| Engine::explain(self, record)));
        let Some(last) = tried.last().filter(|_| self.all_rules().next().is_some()) else {
            return rehearsal;
        };
        let (kept, all) = (
            tried.iter().filter(|it| it.kept).count(),
            count(tried.len() as u64, "recent message"),
        );
        match last.dropped_on.as_ref().filter(|_| kept == 0) {
            None => rehearsal.hints.insert(0, format!("its rules would keep {kept} of {all}")),
            Some(field) => {
                let why =
                    last.metadata.get("unverified_reason").filter(|_| field == "sender_verified");
                let why =
                    why.map(|why| format!(" ({why}; see `trusted_receivers`)")).unwrap_or_default();
                rehearsal.warnings.push(format!(
                    "its rules would keep none of {all}; check the one on {field}{why}, which drops the last"
                ));
            }
        }
        rehearsal
    }
}
