//! A job's `triage`, which stands in place of `run`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tidings_documents::triage::Triage;
use tidings_engine::{access::DEFAULT_AGENT, check_name, jobs::Action};

use crate::{error::ConfigError, loading::Loading, tree::Node};

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct TriageConfig {
    /// Whose blocks `tasks` and `memory` are written: `agent` unless set.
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
