//! A renamed repository answers to both names, so its pull requests would be watched twice.

use std::collections::BTreeSet;

use tidings_core::SourceError;

use super::{Watched, activity::split};
use crate::{
    api::{Api, Failure},
    wire::Subject,
};

/// The found and the watched pull requests, each once. A snapshot moves to the present name.
pub(super) async fn merge(
    api: &Api,
    found: BTreeSet<String>,
    watched: &mut Watched,
    is_admitted: impl Fn(&String) -> bool,
) -> Result<BTreeSet<String>, SourceError> {
    let mut names: BTreeSet<String> = found.iter().chain(watched.keys()).cloned().collect();
    // The search can lag, so a former name may be on either side.
    let may_be_former = |name: &&String| {
        found.contains(*name) != watched.contains_key(*name)
            && is_admitted(name)
            && names.iter().any(|other| other != *name && split(other).1 == split(name).1)
    };
    let doubtful: Vec<String> = names.iter().filter(may_be_former).cloned().collect();
    for name in doubtful {
        let Some(present) = present_name(api, &name).await? else { continue };
        if let Some(snapshot) = watched.remove(&name) {
            watched.insert(present.clone(), snapshot);
        }
        names.remove(&name);
        names.insert(present);
    }
    Ok(names)
}

async fn present_name(api: &Api, name: &str) -> Result<Option<String>, SourceError> {
    let (repo, number) = split(name);
    match api.get::<Subject>(api.repo_url(repo, &["pulls", number], &[])).await {
        Ok(pull) => Ok(pull.repo().map(|repo| format!("{repo}#{number}"))),
        // The round meets the same failure, and reports it without holding up the others.
        Err(Failure::Refused(_) | Failure::Interrupted(SourceError::Retry(_))) => Ok(None),
        Err(Failure::Interrupted(error)) => Err(error),
    }
}
