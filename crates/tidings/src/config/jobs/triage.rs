//! A job's `triage`, which stands in place of `run`.

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_documents::triage::Triage;
use tidings_engine::{
    Schedule, check_name,
    jobs::{Action, Job},
};

use super::JobConfig;
use crate::{
    cli::DEFAULT_AGENT,
    config::{ConfigError, Loading, Node},
};

const EVERY: Duration = Duration::from_mins(15);
/// The model has to name every message of a batch, so a batch is kept smaller than an agent's.
const BATCH_TOKENS: usize = 20_000;

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct TriageConfig {
    /// The agent whose blocks get the tasks and the facts. Default agent.
    #[serde(rename = "as")]
    owner: Option<String>,
    /// What matters to you, added to the built-in instructions.
    prompt: Option<String>,
    /// In place of the configured model's name.
    model: Option<String>,
}

/// `None` if the job has no such key. With no value, or `true`, it has the defaults.
pub(super) fn action(job: &Node, loading: &Loading) -> Result<Option<Action>, ConfigError> {
    let Some((_, node)) = job.entries().iter().find(|(key, _)| key == "triage") else {
        return Ok(None);
    };
    let TriageConfig { owner, prompt, model } = match node.read::<bool>() {
        Ok(false) => return Ok(None),
        Ok(true) => TriageConfig::default(),
        Err(_) => node.read()?,
    };
    if let Some(key) =
        ["run", "webhook", "chat", "input", "reply"].iter().find(|key| job.get(key).is_some())
    {
        return Err(
            job.error_at(key, "a job with `triage` does not take this; remove one of the two")
        );
    }
    loading.need_model(job, "triage")?;
    let owner = owner.unwrap_or_else(|| DEFAULT_AGENT.into());
    check_name(&owner).map_err(|problem| node.error_at("as", problem))?;
    Ok(Some(Action::Call(Arc::new(Triage { owner, guidance: prompt, model }))))
}

pub(super) fn defaults(job: Job, config: &JobConfig) -> Job {
    let schedule = (config.on_delivery != Some(true)).then_some(Schedule::Every(EVERY));
    Job { schedule, max_tokens: BATCH_TOKENS, ..job }
}
