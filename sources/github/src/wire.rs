//! The parts of GitHub's replies that are read. Whatever may be null or absent is optional.

use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct User {
    /// A commit's author is `{}` when no account has that address.
    #[serde(default)]
    pub(crate) login: String,
}

/// What GitHub itself calls an account that was deleted.
const GHOST: &str = "ghost";

pub(crate) fn login(user: &Option<User>) -> &str {
    user.as_ref().map(|user| user.login.as_str()).filter(|name| !name.is_empty()).unwrap_or(GHOST)
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Thread {
    pub(crate) id: String,
    pub(crate) reason: String,
    #[serde(default)]
    pub(crate) unread: bool,
    pub(crate) updated_at: Timestamp,
    pub(crate) subject: ThreadSubject,
    pub(crate) repository: Repository,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct ThreadSubject {
    pub(crate) title: String,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) url: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Repository {
    pub(crate) full_name: String,
    pub(crate) html_url: Option<String>,
}

/// An issue, a pull request or a release.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Subject {
    pub(crate) title: String,
    pub(crate) body: Option<String>,
    pub(crate) html_url: Option<String>,
    pub(crate) created_at: Option<Timestamp>,
    pub(crate) published_at: Option<Timestamp>,
    #[serde(alias = "author")]
    pub(crate) user: Option<User>,
    pub(crate) head: Option<Head>,
    base: Option<Base>,
    assignees: Option<Vec<User>>,
    requested_reviewers: Option<Vec<User>>,
    requested_teams: Option<Vec<IgnoredAny>>,
    labels: Vec<Label>,
    state: String,
    draft: Option<bool>,
    merged: Option<bool>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Head {
    pub(crate) sha: String,
}

#[derive(Debug, Clone, Deserialize)]
struct Base {
    repo: Option<Repository>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
enum Label {
    Name(String),
    Object { name: Option<String> },
}

impl Subject {
    /// `open`, `draft`, `closed` or `merged`; empty for what has no state.
    pub(crate) fn state(&self) -> &str {
        match self.state.as_str() {
            _ if self.merged == Some(true) => "merged",
            "open" if self.draft == Some(true) => "draft",
            state => state,
        }
    }

    pub(crate) fn author(&self) -> &str {
        login(&self.user)
    }

    pub(crate) fn text(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub(crate) fn head(&self) -> &str {
        self.head.as_ref().map_or("", |head| &head.sha)
    }

    pub(crate) fn assignees(&self) -> Vec<&str> {
        self.assignees.iter().flatten().map(|user| user.login.as_str()).collect()
    }

    /// Whose review is asked for and not yet given.
    pub(crate) fn requested_reviewers(&self) -> Vec<&str> {
        self.requested_reviewers.iter().flatten().map(|user| user.login.as_str()).collect()
    }

    pub(crate) fn awaits_a_team(&self) -> bool {
        self.requested_teams.as_ref().is_some_and(|teams| !teams.is_empty())
    }

    /// The present name of a pull request's repository, under whatever name it was asked for.
    pub(crate) fn repo(&self) -> Option<&str> {
        Some(&self.base.as_ref()?.repo.as_ref()?.full_name)
    }

    pub(crate) fn labels(&self) -> Vec<&str> {
        let names = self.labels.iter().filter_map(|label| match label {
            Label::Name(name) => Some(name.as_str()),
            Label::Object { name } => name.as_deref(),
        });
        names.collect()
    }
}

#[derive(Debug, Deserialize)]
pub(crate) struct Commit {
    pub(crate) author: Option<User>,
    pub(crate) committer: Option<User>,
    html_url: Option<String>,
    commit: CommitText,
}

#[derive(Debug, Deserialize)]
struct CommitText {
    message: String,
}

impl From<Commit> for Subject {
    fn from(Commit { author, html_url, commit, .. }: Commit) -> Self {
        Self { user: author, html_url, body: Some(commit.message), ..Self::default() }
    }
}

/// A comment on an issue, a commit or a line of a pull request.
#[derive(Debug, Deserialize)]
pub(crate) struct Comment {
    pub(crate) id: u64,
    pub(crate) user: Option<User>,
    pub(crate) body: Option<String>,
    pub(crate) html_url: Option<String>,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Option<Timestamp>,
    pub(crate) path: Option<String>,
    pub(crate) line: Option<u64>,
    pub(crate) pull_request_review_id: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Review {
    pub(crate) id: u64,
    pub(crate) user: Option<User>,
    pub(crate) body: Option<String>,
    pub(crate) html_url: Option<String>,
    pub(crate) state: String,
    /// Absent while the review is a draft.
    pub(crate) submitted_at: Option<Timestamp>,
    pub(crate) author_association: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct IssueEvent {
    pub(crate) id: u64,
    pub(crate) event: String,
    pub(crate) created_at: Timestamp,
    pub(crate) assignee: Option<User>,
    pub(crate) requested_reviewer: Option<User>,
    actor: Option<User>,
    #[serde(alias = "review_requester")]
    assigner: Option<User>,
}

impl IssueEvent {
    /// Who did it. In an assignment, `actor` may hold the assignee.
    pub(crate) fn doer(&self) -> &str {
        login(if self.assigner.is_some() { &self.assigner } else { &self.actor })
    }

    /// Whether it changes the issue, and is not a side effect of someone's text.
    pub(crate) fn is_a_change(&self) -> bool {
        let side_effects = ["mentioned", "subscribed", "unsubscribed", "referenced"];
        !side_effects.contains(&self.event.as_str())
    }

    pub(crate) fn key(&self) -> String {
        format!("e{}", self.id)
    }
}
