//! Which consumer reads which sources, and whose position it moves when it does.

use std::collections::{BTreeMap, BTreeSet};

use tidings_core::text;
use tidings_store::{Claim, Lane};

use crate::select::SYSTEM_SOURCE;

/// The consumer of a poll that names none. It is always declared.
pub const DEFAULT_CONSUMER: &str = "inbox";

/// The consumer as which a gateway's agents read, each from sources of its own.
pub const GATEWAY_CONSUMER: &str = "@gateway";
/// Begins the name under which a shared group has its position.
pub(crate) const GROUP: &str = "@group:";

/// The declared consumers and their subscriptions.
#[derive(Debug, Clone, Default)]
pub struct Routes {
    readers: BTreeMap<String, Reader>,
}

#[derive(Debug, Clone, Default)]
struct Reader {
    /// Its subscriptions, each with the owner of its position there. With none it reads every source.
    sources: BTreeMap<String, String>,
    /// Those of them that name it as their `target`.
    target_of: BTreeSet<String>,
    /// Whether it reads every source besides.
    reads_all: bool,
    /// What jobs read as it, if any do.
    job_sources: Option<BTreeSet<String>>,
    /// Whether one of those jobs is switched on.
    is_a_running_jobs: bool,
}

impl Routes {
    pub fn declare(&mut self, consumer: &str) {
        self.reader(consumer);
    }

    fn reader(&mut self, consumer: &str) -> &mut Reader {
        self.readers.entry(consumer.to_owned()).or_default()
    }

    /// Whatever it is subscribed to then adds to every source, rather than take their place.
    pub fn subscribe_to_all(&mut self, consumer: &str) {
        self.reader(consumer).reads_all = true;
    }

    pub fn add_job(
        &mut self,
        consumer: &str,
        sources: impl IntoIterator<Item = String>,
        is_enabled: bool,
    ) {
        let reader = self.reader(consumer);
        reader.job_sources.get_or_insert_default().extend(sources);
        reader.is_a_running_jobs |= is_enabled;
    }

    pub fn consumers_of_jobs(&self) -> impl Iterator<Item = &str> {
        self.readers
            .iter()
            .filter(|(_, reader)| reader.job_sources.is_some())
            .map(|(name, _)| name.as_str())
    }

    pub(crate) fn is_a_jobs(&self, consumer: &str) -> bool {
        self.readers.get(consumer).is_some_and(|reader| reader.is_a_running_jobs)
    }

    pub fn subscribe(&mut self, consumer: &str, source: &str) {
        self.reader(consumer)
            .sources
            .entry(source.to_owned())
            .or_insert_with(|| consumer.to_owned());
    }

    /// Subscribes a member of a shared group. The members compete because they move one position.
    pub fn share(&mut self, member: &str, source: &str, group: &str) {
        self.reader(member).sources.insert(source.to_owned(), format!("{GROUP}{group}"));
    }

    pub fn lane(&self, consumer: &str, source: &str) -> Lane {
        let owner = self.readers.get(consumer).and_then(|reader| reader.sources.get(source));
        Lane {
            consumer: owner.map_or(consumer, String::as_str).to_owned(),
            source: source.to_owned(),
        }
    }

    /// Whether the consumer gets the source without asking for it by name.
    pub fn is_subscribed(&self, consumer: &str, source: &str) -> bool {
        let reader = self.readers.get(consumer);
        let reads_all = reader.is_none_or(|reader| reader.reads_all || reader.sources.is_empty());
        (reads_all && source != SYSTEM_SOURCE)
            || reader.is_some_and(|reader| reader.sources.contains_key(source))
    }

    /// Whether its jobs read the source or, if it is not theirs alone, it is subscribed to it.
    pub(crate) fn reads(&self, consumer: &str, source: &str) -> bool {
        let of_jobs = self.job_sources(consumer);
        of_jobs.is_some_and(|sources| sources.contains(source))
            || (of_jobs.is_none() || consumer == DEFAULT_CONSUMER)
                && self.is_subscribed(consumer, source)
    }

    fn job_sources(&self, consumer: &str) -> Option<&BTreeSet<String>> {
        self.readers.get(consumer)?.job_sources.as_ref()
    }

    pub fn aim(&mut self, source: &str, target: &str) {
        self.subscribe(target, source);
        self.reader(target).target_of.insert(source.to_owned());
    }

    pub fn is_target_of(&self, consumer: &str, source: &str) -> bool {
        self.readers.get(consumer).is_some_and(|reader| reader.target_of.contains(source))
    }

    /// Every declared consumer, and each lane that it reads.
    pub(crate) fn claims(&self, sources: &[&str]) -> Vec<Claim> {
        let mut claims = BTreeMap::<Lane, bool>::new();
        for consumer in self.readers.keys().map(String::as_str).chain([DEFAULT_CONSUMER]) {
            claims.insert(self.lane(consumer, ""), false);
            for &source in sources.iter().filter(|source| self.reads(consumer, source)) {
                let is_job = self.job_sources(consumer).is_some_and(|it| it.contains(source));
                *claims.entry(self.lane(consumer, source)).or_default() |= is_job;
            }
        }
        claims.into_iter().map(|(lane, is_job)| Claim { lane, is_job }).collect()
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
