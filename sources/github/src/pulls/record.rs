//! The activity on a pull request as a record.

use serde_json::json;
use tidings_core::{Record, text};

use super::activity::Activity;
use crate::{
    audience::{Audience, distinct},
    content::Content,
    conversation::Kind,
};

pub(crate) const RECORD_TYPE: &str = "github_pr_activity";

/// Stands in `changed_by` for CI, and for a person whom GitHub does not name. It is no valid login.
const NOBODY: &str = "(github)";

/// `None` if nothing has changed.
pub(super) fn of(activity: &Activity, repo_url: &str, audience: Audience) -> Option<Record> {
    let Activity { repo, number, pull, decision, ci, remarks, .. } = activity;
    let changes = changes(activity);
    if changes.is_empty() {
        return None;
    }
    let url = pull.html_url.clone().unwrap_or_else(|| format!("{repo_url}/pull/{number}"));

    let mut content = Content::default();
    content
        .line("Repository", repo)
        .line("Type", "PullRequest")
        .line("Title", &pull.title)
        .line("Changes", changes.join(", "))
        .line("State", pull.state())
        .line("State set by", activity.state_by.as_deref().unwrap_or_default())
        .line("Head", pull.head())
        .line("Committed by", activity.head_by.as_deref().unwrap_or_default())
        .line("Review decision", decision)
        .line("URL", &url)
        .line("Not available", activity.missing.join("; "));
    if let Some(ci) = ci {
        let checks = text::count(ci.total as u64, "check");
        content.line("CI", format!("{}, {} of {checks} failed", ci.verdict(), ci.failed.len()));
        for check in &ci.failed {
            content.line("Failed", format!("{} ({}) {}", check.name, check.outcome, check.url));
        }
    }
    content.remarks("", remarks, audience);

    let changed_by = changed_by(activity, audience);
    let metadata = json!({
        "reason": "author",
        "unread": true,
        "subject_type": "PullRequest",
        "subject_url": url,
        "repo_name": repo,
        "repo_url": repo_url,
        "actors": distinct(remarks.iter().map(|remark| remark.author.as_str())),
        "ci_branch": "",
        "number": number.parse::<u64>().ok(),
        "author": pull.author(),
        "state": pull.state(),
        "head": pull.head(),
        "review_decision": decision,
        "changes": changes,
        "changed_by": changed_by,
        "ci": ci.as_ref().map(|ci| ci.verdict()),
    });
    Some(Record {
        id: format!("{repo}#{number}"),
        record_type: RECORD_TYPE.into(),
        thread: Some(url.to_string()),
        handle: Some(format!("repos/{repo}/pulls/{number}")),
        summary: format!("[{repo}] PR #{number}: {} ({})", pull.title, changes.join(", ")),
        quiet: changed_by.is_empty(),
        ..content.into_record(metadata)
    })
}

fn changes(activity: &Activity) -> Vec<&'static str> {
    let mut reviews = activity.remarks.iter().map(|remark| matches!(remark.kind, Kind::Review(_)));
    let changes = [
        ("state", activity.state_by.is_some()),
        ("head", activity.head_by.is_some()),
        ("ci", activity.ci.is_some()),
        ("review", activity.has_new_decision || reviews.clone().any(|is_review| is_review)),
        ("comment", reviews.any(|is_review| !is_review)),
    ];
    changes.into_iter().filter_map(|(name, has_changed)| has_changed.then_some(name)).collect()
}

/// Who is behind the changes that are worth a wake.
fn changed_by<'a>(activity: &'a Activity, audience: Audience) -> Vec<&'a str> {
    let Activity { state_by, head_by, dismissed_by, remarks, .. } = activity;
    // On our own pull request, a commit that is linked to no account is most likely ours.
    let pusher = head_by.iter().filter(|login| !login.is_empty());
    let doers = state_by.iter().chain(pusher).chain(dismissed_by);
    let doers = doers.filter(|login| !audience.is_own(login));
    let mut logins: Vec<&str> = doers.map(|by| if by.is_empty() { NOBODY } else { by }).collect();
    logins.extend(remarks.iter().map(|r| r.author.as_str()).filter(|by| audience.hears(by)));
    let mut reviews = remarks.iter().filter(|r| matches!(r.kind, Kind::Review(_)));
    let is_verdict = |state: &str| matches!(state, "APPROVED" | "CHANGES_REQUESTED");
    let is_only_dismissal = !dismissed_by.is_empty()
        && !remarks.iter().any(|r| matches!(&r.kind, Kind::Review(state) if is_verdict(state)));
    let is_decision_explained = is_only_dismissal || reviews.any(|r| audience.hears(&r.author));
    // A push dismisses stale approvals, which is the pusher's doing.
    let is_decision_news = activity.has_new_decision
        && !is_decision_explained
        && (head_by.is_none() || !activity.decision.is_empty());
    let is_nameless_news = activity.ci.is_some() || is_decision_news || activity.is_partly_unread;
    logins.extend(is_nameless_news.then_some(NOBODY));
    distinct(logins)
}
