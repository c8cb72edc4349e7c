//! A job's `run_if`.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_core::{OneOrMany, SourceConfig};
use tidings_engine::{Routes, check_name, jobs::Filter};
use tidings_github::{GithubConfig, PrActivityGate};
use tidings_hosted::Mode;

use crate::{
    error::ConfigError,
    routes::{ConsumerConfig, selected},
    tree::Node,
};

const PR_ACTIVITY_KEYS: [&str; 3] = ["author", "ignore_actors", "force_run_after_hours"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct GateConfig {
    #[serde(rename = "type")]
    kind: GateKind,
    /// The consumer that the job reads as: the job's `id` unless set.
    consumer: Option<String>,
    /// Where a message must be unread. Unless set, the consumer's sources, or for pull requests all with `pr_watch`.
    #[serde(default)]
    sources: OneOrMany<String>,
    /// For pull requests: only this login's.
    author: Option<String>,
    /// For pull requests: logins whose changes do not open the gate. CI results always do.
    #[serde(default)]
    ignore_actors: OneOrMany<String>,
    /// For pull requests: starts the job whenever it has not run for this long, whatever its gates say. 0 is never.
    #[serde(default)]
    force_run_after_hours: f64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum GateKind {
    Messages,
    GithubPrActivity,
}

#[derive(Default)]
pub(super) struct RunIf {
    pub(super) consumer: String,
    /// The sources of each gate.
    pub(super) gates: Vec<Vec<String>>,
    pub(super) filters: Vec<Filter>,
    pub(super) force_after: Option<Duration>,
}

impl RunIf {
    pub(super) fn read(
        root: &Node,
        job: &Node,
        id: &str,
        sources: &[&str],
        consumers: &BTreeMap<String, ConsumerConfig>,
        routes: &mut Routes,
    ) -> Result<Self, ConfigError> {
        let list = job.get("run_if");
        let written: Vec<GateConfig> = list.map(Node::read).transpose()?.unwrap_or_default();
        let mut named = written.iter().filter_map(|gate| gate.consumer.as_deref());
        let consumer = &*named.next().unwrap_or(id).to_owned();
        check_name(consumer).map_err(|problem| job.error_at("run_if", problem))?;
        if named.any(|other| other != consumer) {
            return Err(job.error_at("run_if", "a job reads as one consumer; make a job for each"));
        }

        // A `target` adds to what a job reads.
        if consumers.get(consumer).is_none_or(|named| named.sources.0.is_empty()) {
            routes.subscribe_to_all(consumer);
        }
        let is_aimed_at_it = |name: &String| consumer == id && routes.is_target_of(id, name);

        let mut run_if = Self { consumer: consumer.to_owned(), ..Self::default() };
        for (gate, node) in written.into_iter().zip(list.map_or(&[][..], Node::items)) {
            let picked = match gate.sources.0.as_slice() {
                [] => None,
                selectors => Some(selected(job.toward(&["run_if"]), selectors, sources)?),
            };
            let all = sources.iter().map(|&name| name.to_owned());
            match gate.kind {
                GateKind::Messages => {
                    if let Some(key) = PR_ACTIVITY_KEYS.iter().find(|key| node.get(key).is_some()) {
                        return Err(node.error_at(key, "only a github_pr_activity gate takes this"));
                    }
                    let reads = |name: &String| match &picked {
                        Some(picked) => picked.contains(name) || is_aimed_at_it(name),
                        None => routes.is_subscribed(consumer, name),
                    };
                    run_if.gates.push(all.filter(reads).collect());
                }
                GateKind::GithubPrActivity => {
                    let mut sources = picked.unwrap_or_else(|| all.collect());
                    sources.retain(|name| watches_pulls(root, name));
                    run_if.add_pr_activity(gate, node, sources)?;
                }
            }
        }
        Ok(run_if)
    }

    fn add_pr_activity(
        &mut self,
        gate: GateConfig,
        node: &Node,
        sources: Vec<String>,
    ) -> Result<(), ConfigError> {
        if sources.is_empty() {
            return Err(node.error("this gate needs a github source with `pr_watch: true`"));
        }
        let patience = Duration::try_from_secs_f64(gate.force_run_after_hours * 3600.0)
            .map_err(|_| node.error_at("force_run_after_hours", "it must be 0 hours or more"))?;
        let gate = PrActivityGate::new(gate.author, &gate.ignore_actors.0)
            .map_err(|error| node.error_at("ignore_actors", error))?;
        self.force_after = Some(patience).filter(|wait| !wait.is_zero()).or(self.force_after);
        self.gates.push(sources.clone());
        self.filters.push(Filter {
            sources,
            record_type: PrActivityGate::RECORD_TYPE,
            opens_for: Arc::new(move |metadata| gate.opens_for(metadata)),
        });
        Ok(())
    }
}

/// Goes by what is written, so that a source that is switched off does not break the job. A
/// `pr_watch` that cannot be read is the source's own error to report.
fn watches_pulls(root: &Node, source: &str) -> bool {
    let key = |key| root.get("sources")?.get(source)?.get(key);
    let is_hosted =
        || key("mode").is_some_and(|mode| mode.read().is_ok_and(|mode: Mode| mode == Mode::Hosted));
    let kind = key("type").and_then(|kind| kind.read::<String>().ok());
    kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case(GithubConfig::TYPE))
        && key("pr_watch").map_or_else(is_hosted, |flag| flag.read().unwrap_or(true))
}
