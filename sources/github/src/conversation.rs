//! What was said and done on an issue, a pull request or a commit.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tidings_core::SourceError;

use crate::{
    api::{self, Api, Failure},
    cursor::Memory,
    markdown,
    wire::{Comment, IssueEvent, Review, login},
};

/// A comment or a review.
#[derive(Debug, Clone)]
pub(crate) struct Remark {
    /// Unique within the conversation.
    pub(crate) key: String,
    pub(crate) kind: Kind,
    pub(crate) author: String,
    /// When others could first read it as it is meant for us.
    pub(crate) at: Timestamp,
    pub(crate) body: String,
    pub(crate) url: String,
    pub(crate) mentions_us: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    Comment,
    /// With its file and line.
    Inline(String),
    /// With its verdict.
    Review(String),
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Comment => f.write_str("Comment"),
            Self::Inline(place) => write!(f, "Comment on {place:?}"),
            Self::Review(verdict) => write!(f, "Review ({verdict})"),
        }
    }
}

/// Reads one conversation, a request at a time.
pub(crate) struct Conversation<'a> {
    api: &'a Api,
    repo: &'a str,
    /// The number of an issue or a pull request, or a commit's hash.
    id: &'a str,
    account: &'a str,
    /// What GitHub would not give.
    pub(crate) missing: Vec<String>,
}

impl<'a> Conversation<'a> {
    pub(crate) fn new(api: &'a Api, repo: &'a str, id: &'a str, account: &'a str) -> Self {
        Self { api, repo, id, account, missing: Vec::new() }
    }

    /// The comments under `issues` or `commits`: at least those from `since` on, oldest first.
    pub(crate) async fn comments(
        &mut self,
        section: &str,
        since: Option<Timestamp>,
    ) -> Result<Vec<Remark>, SourceError> {
        let comments = self.list(&[section, self.id, "comments"], since).await?;
        Ok(comments.into_iter().map(|comment| self.comment('c', comment, None)).collect())
    }

    /// Every review of a pull request unless refused, and at least the remarks that `memory` lacks.
    pub(crate) async fn of_pull(
        &mut self,
        memory: &Memory,
    ) -> Result<(Option<Vec<Review>>, Vec<Remark>), SourceError> {
        let mut remarks = self.comments("issues", memory.since).await?;
        let given = self.try_list::<Review>(&["pulls", self.id, "reviews"], None).await?;
        let reviews = given.as_deref().unwrap_or_default();
        // A review's comments bear the times at which they were drafted, maybe days before.
        let has_recent = reviews.iter().any(|review| review.submitted_at >= memory.since);
        let since = memory.since.filter(|_| !has_recent);
        for comment in self.list::<Comment>(&["pulls", self.id, "comments"], since).await? {
            match reviews.iter().find(|review| Some(review.id) == comment.pull_request_review_id) {
                Some(Review { submitted_at: None, .. }) => {}
                review => remarks.push(self.comment('i', comment, review)),
            }
        }
        remarks.extend(reviews.iter().filter_map(|review| self.review(review)));
        remarks.sort_by_key(|remark| (remark.at, matches!(remark.kind, Kind::Inline(_))));
        Ok((given, remarks))
    }

    /// Assignments, closings and the like, oldest first.
    pub(crate) async fn changes(&mut self) -> Result<Vec<IssueEvent>, SourceError> {
        let mut events: Vec<IssueEvent> = self.list(&["issues", self.id, "events"], None).await?;
        events.retain(IssueEvent::is_a_change);
        events.sort_by_key(|event| (event.created_at, event.id));
        Ok(events)
    }

    pub(crate) async fn get<T: DeserializeOwned>(
        &mut self,
        path: &[&str],
    ) -> Result<Option<T>, SourceError> {
        let outcome = self.api.get(self.api.repo_url(self.repo, path, &[])).await;
        Failure::tolerate(outcome, &mut self.missing)
    }

    pub(crate) async fn list<T: DeserializeOwned>(
        &mut self,
        path: &[&str],
        since: Option<Timestamp>,
    ) -> Result<Vec<T>, SourceError> {
        Ok(self.try_list(path, since).await?.unwrap_or_default())
    }

    /// A list that only helps, and is not missed if it is refused.
    pub(crate) async fn list_if_allowed<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Vec<T>, SourceError> {
        let outcome = self.api.list(self.api.repo_url(self.repo, path, query)).await;
        Ok(Failure::tolerate(outcome, &mut Vec::new())?.map(|list| list.items).unwrap_or_default())
    }

    /// `None` if the list is refused.
    async fn try_list<T: DeserializeOwned>(
        &mut self,
        path: &[&str],
        since: Option<Timestamp>,
    ) -> Result<Option<Vec<T>>, SourceError> {
        let since = since.map(api::since);
        let query = since.as_deref().map(|since| ("since", since));
        let outcome = self.api.list(self.api.repo_url(self.repo, path, query.as_slice())).await;
        let Some(list) = Failure::tolerate(outcome, &mut self.missing)? else {
            return Ok(None);
        };
        self.missing.extend(list.passed_over(&mut BTreeSet::new()));
        Ok(Some(list.items))
    }

    fn comment(&self, prefix: char, comment: Comment, review: Option<&Review>) -> Remark {
        let body = comment.body.unwrap_or_default();
        let mentions_us = markdown::mentions(&body, self.account);
        // An edit can add a mention. Other edits are mostly bots refreshing a table.
        let edited_at = comment.updated_at.filter(|_| mentions_us);
        let later = edited_at.max(review.and_then(|review| review.submitted_at));
        Remark {
            key: format!("{prefix}{}", comment.id),
            kind: match (comment.path, comment.line) {
                (Some(path), Some(line)) => Kind::Inline(format!("{path}:{line}")),
                (Some(path), None) => Kind::Inline(path),
                (None, _) => Kind::Comment,
            },
            author: login(&comment.user).to_owned(),
            at: later.map_or(comment.created_at, |later| later.max(comment.created_at)),
            url: comment.html_url.unwrap_or_default(),
            body,
            mentions_us,
        }
    }

    /// `None` for a draft, and for the empty review that wraps each lone inline comment.
    fn review(&self, review: &Review) -> Option<Remark> {
        let body = review.body.clone().unwrap_or_default();
        let at = review.submitted_at.filter(|_| review.state != "COMMENTED" || !body.is_empty())?;
        Some(Remark {
            key: format!("r{}", review.id),
            kind: Kind::Review(review.state.clone()),
            author: login(&review.user).to_owned(),
            at,
            url: review.html_url.clone().unwrap_or_default(),
            mentions_us: markdown::mentions(&body, self.account),
            body,
        })
    }
}
