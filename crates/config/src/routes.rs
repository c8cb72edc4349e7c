//! The `consumers:` and `groups:` sections, and each source's `target`.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::OneOrMany;
use tidings_engine::{DEFAULT_CONSUMER, Routes, check_name, select};

use crate::{
    error::{ConfigError, suggest},
    home::Additions,
    sources::Target,
    tree::Node,
};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ConsumerConfig {
    #[serde(default)]
    pub(crate) sources: OneOrMany<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct GroupConfig {
    members: OneOrMany<String>,
    /// Whether each message goes to every member or to one: broadcast unless set.
    #[serde(default)]
    deliver: Deliver,
}

#[derive(Default, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Deliver {
    #[default]
    Broadcast,
    Shared,
}

pub(crate) fn build(
    root: &Node,
    consumers: &BTreeMap<String, ConsumerConfig>,
    groups: &BTreeMap<String, GroupConfig>,
    sources: &[&str],
    targets: &[Target],
) -> Result<Routes, ConfigError> {
    let mut routes = Routes::default();
    let named = |name: &str, keys: &[&str]| {
        check_name(name).map_err(|problem| root.toward(keys).error(problem))
    };

    // `inbox` gets every source unless its own entry says otherwise, whatever is aimed at it.
    if consumers.get(DEFAULT_CONSUMER).is_none_or(|inbox| inbox.sources.0.is_empty()) {
        let all = sources.iter().filter(|&&source| source != select::SYSTEM_SOURCE);
        all.for_each(|source| routes.subscribe(DEFAULT_CONSUMER, source));
    }
    for (name, consumer) in consumers {
        named(name, &["consumers", name])?;
        routes.declare(name);
        for source in
            selected(root.toward(&["consumers", name, "sources"]), &consumer.sources.0, sources)?
        {
            routes.subscribe(name, &source);
        }
    }
    for (name, group) in groups {
        named(name, &["groups", name])?;
        if group.members.0.is_empty() {
            return Err(root
                .toward(&["groups", name, "members"])
                .error("a group needs at least one member"));
        }
        for member in &group.members.0 {
            named(member, &["groups", name, "members"])?;
            routes.declare(member);
        }
    }
    for (source, target) in targets {
        named(target, &["sources", source, "target"])?;
        match groups.get(target).filter(|_| !consumers.contains_key(target)) {
            Some(GroupConfig { members, deliver }) => {
                members.0.iter().for_each(|member| match deliver {
                    Deliver::Broadcast => routes.subscribe(member, source),
                    Deliver::Shared => routes.share(member, source, target),
                })
            }
            None => routes.aim(source, target),
        }
    }
    Ok(routes)
}

/// Each `target` that is named nowhere else, with a warning. An agent may read as it, or it may be misspelt.
pub(crate) fn idle_targets(
    root: &Node,
    consumers: &BTreeMap<String, ConsumerConfig>,
    groups: &BTreeMap<String, GroupConfig>,
    routes: &Routes,
    targets: &[Target],
    additions: &Additions,
) -> Vec<(String, String)> {
    let members = groups.values().flat_map(|group| &group.members.0);
    let named = consumers.keys().chain(groups.keys()).chain(members).map(String::as_str);
    let known: BTreeSet<&str> =
        named.chain(routes.consumers_of_jobs()).chain([DEFAULT_CONSUMER]).collect();
    // The program that registers a source also reads as its owner.
    let is_idle = |(source, target): &&Target| {
        !known.contains(target.as_str()) && !additions.adapters.contains_key(source)
    };
    let warn = |(source, target): &Target| {
        let others = suggest(target, known.iter().copied());
        let warning = format!(
            "nothing in the config reads as {target}. If an agent does, name it under `consumers`; if not, {others}"
        );
        (target.clone(), root.toward(&["sources", source, "target"]).error(warning).brief())
    };
    targets.iter().filter(is_idle).map(warn).collect()
}

/// The sources that selectors written at `node` pick.
pub(crate) fn selected(
    node: &Node,
    selectors: &[String],
    sources: &[&str],
) -> Result<Vec<String>, ConfigError> {
    let picked = select::many(selectors, sources).map_err(|error| node.error(error))?;
    Ok(picked.into_iter().map(str::to_owned).collect())
}
