//! How CI went for one commit, by its check runs and its older-style statuses together.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use tidings_core::SourceError;

use crate::conversation::Conversation;

pub(super) struct Finished {
    pub(super) total: usize,
    pub(super) failed: Vec<Check>,
}

pub(super) struct Check {
    pub(super) name: String,
    pub(super) outcome: String,
    pub(super) url: String,
}

#[derive(Deserialize)]
struct CheckRun {
    #[serde(default)]
    id: u64,
    app: Option<Numbered>,
    check_suite: Option<Numbered>,
    name: String,
    /// Null until it has completed.
    conclusion: Option<String>,
    html_url: Option<String>,
    details_url: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
struct Numbered {
    id: u64,
}

#[derive(Deserialize)]
struct WorkflowRun {
    check_suite_id: Option<u64>,
    workflow_id: u64,
    event: String,
}

#[derive(Deserialize)]
struct CommitStatus {
    context: String,
    state: String,
    target_url: Option<String>,
}

const PENDING: &str = "pending";

impl Finished {
    /// `None` while any check is running or cannot be read, and for a commit that has none.
    pub(super) async fn read(
        conversation: &mut Conversation<'_>,
        sha: &str,
    ) -> Result<Option<Self>, SourceError> {
        let missing_before = conversation.missing.len();
        let runs: Vec<CheckRun> = conversation.list(&["commits", sha, "check-runs"], None).await?;
        let statuses: Vec<CommitStatus> =
            conversation.list(&["commits", sha, "status"], None).await?;
        if conversation.missing.len() > missing_before {
            return Ok(None);
        }
        let runs = latest(runs, conversation, sha).await?.into_iter().map(|run| Check {
            name: run.name,
            outcome: run.conclusion.unwrap_or_else(|| PENDING.into()),
            url: run.html_url.or(run.details_url).unwrap_or_default(),
        });
        let statuses = statuses.into_iter().map(|status| Check {
            name: status.context,
            outcome: status.state,
            url: status.target_url.unwrap_or_default(),
        });
        let mut checks: Vec<Check> = runs.chain(statuses).collect();
        let total = checks.len();
        if total == 0 || checks.iter().any(|check| check.outcome == PENDING) {
            return Ok(None);
        }
        checks.retain(|check| !matches!(&*check.outcome, "success" | "neutral" | "skipped"));
        Ok(Some(Self { total, failed: checks }))
    }

    pub(super) fn verdict(&self) -> &'static str {
        if self.failed.is_empty() { "success" } else { "failure" }
    }
}

/// A commit keeps the runs of earlier suites. Two workflows, or two events, may each have a check of one name.
async fn latest(
    mut runs: Vec<CheckRun>,
    conversation: &Conversation<'_>,
    sha: &str,
) -> Result<Vec<CheckRun>, SourceError> {
    let mut names = HashSet::new();
    if runs.iter().all(|run| names.insert((run.app, &run.name))) {
        return Ok(runs);
    }
    let workflows: Vec<WorkflowRun> =
        conversation.list_if_allowed(&["actions", "runs"], &[("head_sha", sha)]).await?;
    let key = |run: &CheckRun| {
        let workflow = run
            .check_suite
            .and_then(|suite| workflows.iter().find(|it| it.check_suite_id == Some(suite.id)));
        (run.app, run.name.clone(), workflow.map(|it| (it.workflow_id, &it.event)))
    };
    runs.sort_by_key(|run| run.id);
    let newest: HashMap<_, u64> = runs.iter().map(|run| (key(run), run.id)).collect();
    runs.retain(|run| newest.get(&key(run)) == Some(&run.id));
    Ok(runs)
}
