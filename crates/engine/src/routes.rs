//! Which consumer reads which sources, and whose position it moves when it does.

use std::collections::{BTreeMap, BTreeSet};

use tidings_core::text;
use tidings_store::Lane;

use crate::select::SYSTEM_SOURCE;

/// The consumer of a poll that names none. It is always declared.
pub const DEFAULT_CONSUMER: &str = "inbox";

/// The consumer as which a gateway's agents read, each from sources of its own.
pub const GATEWAY_CONSUMER: &str = "@gateway";

/// The declared consumers and their subscriptions.
#[derive(Debug, Clone, Default)]
pub struct Routes {
    /// For each consumer, its sources and the owner of its position in each. One with no
    /// subscriptions reads every source.
    subscriptions: BTreeMap<String, BTreeMap<String, String>>,
}

impl Routes {
    pub fn declare(&mut self, consumer: &str) {
        self.subscriptions.entry(consumer.to_owned()).or_default();
    }

    pub fn subscribe(&mut self, consumer: &str, source: &str) {
        let sources = self.subscriptions.entry(consumer.to_owned()).or_default();
        sources.entry(source.to_owned()).or_insert_with(|| consumer.to_owned());
    }

    /// Subscribes a member of a shared group. The members compete because they move one position.
    pub fn share(&mut self, member: &str, source: &str, group: &str) {
        let sources = self.subscriptions.entry(member.to_owned()).or_default();
        sources.insert(source.to_owned(), format!("@group:{group}"));
    }

    pub fn lane(&self, consumer: &str, source: &str) -> Lane {
        let owner = self.subscriptions.get(consumer).and_then(|sources| sources.get(source));
        Lane {
            consumer: owner.map_or(consumer, String::as_str).to_owned(),
            source: source.to_owned(),
        }
    }

    /// Whether the consumer gets the source without asking for it by name.
    pub fn is_subscribed(&self, consumer: &str, source: &str) -> bool {
        match self.subscriptions.get(consumer).filter(|sources| !sources.is_empty()) {
            Some(sources) => sources.contains_key(source),
            None => source != SYSTEM_SOURCE,
        }
    }

    /// Every name whose positions must never expire.
    pub(crate) fn declared(&self) -> Vec<String> {
        let owners = self.subscriptions.values().flat_map(BTreeMap::values);
        let names = self.subscriptions.keys().chain(owners).map(String::as_str);
        names
            .chain([DEFAULT_CONSUMER])
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(str::to_owned)
            .collect()
    }
}

/// Checks the name of a source, consumer, group, job or token.
///
/// Names appear outside the quoted part of a reply, so they are one line of visible text.
/// A leading `@` is kept for the consumers that Tidings makes for itself.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.len() > 200 || name.starts_with('@') || text::one_line(name) != name
    {
        let name = text::shorten(name, 40);
        return Err(format!(
            "{name:?} cannot be a name: use one line of 1 to 200 bytes that does not start with @"
        ));
    }
    Ok(())
}
