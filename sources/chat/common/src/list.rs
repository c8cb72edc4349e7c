//! One list of senders or conversations.
//!
//! Ids and names are kept apart, so that nobody gets in by taking an allowed id as a name, and a
//! pattern for names such as `c*` does not match every id.

use tidings_core::{Glob, GlobError, guardrail::Rule};

use crate::{Names, Party, Service};

#[derive(Debug, Clone, Default)]
pub(crate) struct List {
    ids: Vec<Glob>,
    names: Vec<Glob>,
    /// Whether one of the names is an email address.
    pub(crate) has_address: bool,
}

/// The answer hangs on names that were not looked up.
pub(crate) struct NeedsNames;

impl List {
    pub(crate) fn new(patterns: &[String], service: &Service) -> Result<Self, GlobError> {
        let (mut list, is_id) = (Self::default(), service.is_id);
        for written in patterns {
            let written = written.trim();
            let pattern = written.strip_prefix(['#', '@']).unwrap_or(written);
            let glob = Glob::new(pattern)?;
            if pattern == "*" || is_id(written) {
                list.ids.push(glob);
            } else {
                // An id behind a sigil or in the wrong letter case could equally be a name.
                if is_id(&pattern.to_uppercase()) {
                    list.ids.push(glob.clone());
                }
                list.has_address |= service.assigns_names && pattern.contains('@');
                list.names.push(glob);
            }
        }
        Ok(list)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.names.is_empty()
    }

    pub(crate) fn first_name(&self) -> Option<&str> {
        self.names.first().map(Glob::as_str)
    }

    pub(crate) fn grants(&self, party: &Party) -> Result<bool, NeedsNames> {
        match &party.names {
            _ if self.has_id_of(party) => Ok(true),
            Names::NotLookedUp if !self.names.is_empty() => Err(NeedsNames),
            Names::NotLookedUp | Names::Withheld => Ok(false),
            Names::Known { assigned, .. } => Ok(matches(&self.names, assigned)),
        }
    }

    pub(crate) fn denies(&self, party: &Party) -> Result<bool, NeedsNames> {
        match &party.names {
            _ if self.has_id_of(party) => Ok(true),
            _ if self.names.is_empty() => Ok(false),
            Names::NotLookedUp => Err(NeedsNames),
            Names::Withheld => Ok(true),
            Names::Known { assigned, chosen } => {
                // An address takes a permission of its own, so it can be withheld by itself.
                let surest = if assigned.is_empty() { chosen } else { assigned };
                let could_be_listed = self.has_address && !surest.iter().any(|it| it.contains('@'));
                Ok(could_be_listed
                    || matches(&self.names, assigned)
                    || matches(&self.names, chosen))
            }
        }
    }

    /// Drops the records that have one of its ids in `field`.
    pub(crate) fn as_deny_rule(&self, field: &str) -> Rule {
        Rule::of(field, Vec::new(), self.ids.clone())
    }

    pub(crate) fn has_id_of(&self, party: &Party) -> bool {
        self.ids.iter().any(|glob| glob.matches(&party.id)) || matches(&self.ids, &party.other_ids)
    }
}

fn matches(globs: &[Glob], values: &[String]) -> bool {
    globs.iter().any(|glob| values.iter().any(|value| glob.matches(value)))
}
