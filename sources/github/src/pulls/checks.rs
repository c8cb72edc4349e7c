//! How CI went for one commit, by its check runs and its older-style statuses together.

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
    name: String,
    /// Null until it has completed.
    conclusion: Option<String>,
    html_url: Option<String>,
    details_url: Option<String>,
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
        let runs = runs.into_iter().map(|run| Check {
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
