//! What the store is told of a config, and the slips in a config that only the store can show.

use tidings_core::text::count;
use tidings_store::{LeftBehind, Policy, SourcePolicy};

use crate::{Engine, Result, Settings, SourceSpec, select::SYSTEM_SOURCE};

impl Settings {
    pub(crate) fn policy(&self) -> Policy {
        let names: Vec<&str> = self.sources.iter().map(|source| source.name.as_str()).collect();
        Policy {
            config: self.origin.clone(),
            sources: self.sources.iter().map(SourceSpec::policy).collect(),
            idle_consumers: self.idle_consumers,
            claims: self.routes.claims(&names),
        }
    }
}

impl SourceSpec {
    pub(crate) fn policy(&self) -> SourcePolicy {
        let rules = || {
            blake3::hash(
                String::from_iter(self.all_rules().map(|rule| format!("{rule}\n"))).as_bytes(),
            )
        };
        SourcePolicy {
            name: self.name.clone(),
            keep: self.keep,
            rules: self.switched_off.is_none().then(|| rules().to_string()),
            is_for_all: self.name != SYSTEM_SOURCE && !self.name.starts_with('@'),
        }
    }
}

impl Engine {
    /// A sentence for each way in which messages wait for a reader that the config no longer has, or never had.
    pub async fn slips(&self) -> Result<Vec<String>> {
        let describe = |LeftBehind { consumer, unread, first_seq }| {
            format!(
                "{consumer} has left the config with {} unread. To hand those on, run `tidings seek --consumer NEW --to {first_seq}`; \
                to be rid of this warning, `tidings seek --consumer {consumer} --to end`",
                count(unread, "message")
            )
        };
        let mut slips: Vec<String> =
            self.store.left_behind().await?.into_iter().map(describe).collect();
        if !self.settings.idle_targets.is_empty() {
            let consumers = self.store.consumers().await?;
            let has_read =
                |name: &str| consumers.iter().any(|it| it.name == name && it.last_reader.is_some());
            let idle = self.settings.idle_targets.iter().filter(|(target, _)| !has_read(target));
            slips.extend(idle.map(|(_, warning)| warning.clone()));
        }
        Ok(slips)
    }
}
