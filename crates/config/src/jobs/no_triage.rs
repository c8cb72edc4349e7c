//! A job's `triage` in a build without documents, which is where its findings would go.

use tidings_engine::jobs::Action;

use crate::{error::ConfigError, loading::Loading, tree::Node};

pub(super) type TriageConfig = bool;

pub(super) fn action(job: &Node, _: &Loading) -> Result<Option<Action>, ConfigError> {
    match job.entries().iter().find(|(key, _)| key == "triage") {
        Some((_, node)) => {
            Err(node.error("this program was built without the feature `documents`"))
        }
        None => Ok(None),
    }
}
