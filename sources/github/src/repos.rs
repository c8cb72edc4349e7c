//! The `github_repos` source: the issues and pull requests that are opened in some repositories.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;
use tidings_core::{Batch, Record, Source, SourceError};
use tokio::sync::Mutex;

use crate::{
    api::{AT_ONCE, Api, Failure, Page},
    content::Content,
    cursor::{self, LATENESS, Memory},
    github::account,
    wire::Subject,
};

/// For one repository, at 100 new issues each.
const MAX_PAGES: usize = 100;

pub(crate) struct Repos {
    api: Api,
    names: Vec<String>,
    /// What this run has listed.
    listing: Mutex<Option<Listing>>,
}

/// Each repository has its own position, so one that fails or is added later costs no other.
type Cursor = BTreeMap<String, Position>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Position {
    etag: Option<String>,
    read: Memory,
    unreadable: BTreeSet<String>,
}

#[derive(Default)]
struct Listing {
    /// The repositories that have changed, newest issue first.
    pages: Vec<(String, Page<Issue>)>,
    failure: Option<SourceError>,
}

#[derive(Deserialize)]
struct Issue {
    id: u64,
    number: u64,
    created_at: Timestamp,
    pull_request: Option<IgnoredAny>,
    #[serde(flatten)]
    subject: Subject,
}

impl Repos {
    pub(crate) fn new(api: Api, names: Vec<String>) -> Self {
        Self { api, names, listing: Mutex::default() }
    }

    async fn list_all(&self, cursor: &Cursor) -> Listing {
        let lists: Vec<_> =
            self.names.iter().map(|repo| self.list(repo, cursor.get(repo))).collect();
        let mut outcomes = stream::iter(lists).buffered(AT_ONCE).zip(stream::iter(&self.names));
        let mut listing = Listing::default();
        while let Some((outcome, repo)) = outcomes.next().await {
            match outcome {
                Ok(page) if page.is_unchanged() => {}
                Ok(page) => listing.pages.push((repo.clone(), page)),
                Err(Failure::Interrupted(wait @ SourceError::Wait { .. })) => {
                    return Listing { failure: Some(wait), ..listing };
                }
                Err(failure) => {
                    let remedy = format!("check that {repo} exists and that the token may read it");
                    listing.failure.get_or_insert(failure.or_fix(remedy));
                }
            }
        }
        listing
    }

    /// Pages back to what has been read. With no position, the first page is the baseline.
    async fn list(&self, repo: &str, position: Option<&Position>) -> Result<Page<Issue>, Failure> {
        let query =
            [("state", "all"), ("sort", "created"), ("direction", "desc"), ("per_page", "100")];
        let etag = position.and_then(|position| position.etag.as_deref());
        let url = self.api.repo_url(repo, &["issues"], &query);
        let mut page = self.api.page(url, etag.map(|etag| ("if-none-match", etag))).await?;
        let wants_more = |issues: &[Issue]| {
            position.is_some_and(|position| {
                issues.last().is_none_or(|oldest| Some(oldest.created_at) >= position.read.since)
            })
        };
        self.api.read_on(&mut page, MAX_PAGES, wants_more).await?;
        page.next = page.next.filter(|_| wants_more(&page.items));
        Ok(page)
    }
}

#[async_trait]
impl Source for Repos {
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        let mut cursor: Cursor =
            cursor.map(cursor::parse).transpose().map_err(cursor::unusable)?.unwrap_or_default();
        cursor.retain(|repo, _| self.names.contains(repo));
        let mut kept = self.listing.lock().await;
        let listing = match kept.take() {
            Some(listing) => listing,
            None => self.list_all(&cursor).await,
        };

        let mut waiting = Vec::new();
        for (repo, page) in &listing.pages {
            let read = &cursor.entry(repo.clone()).or_insert_with(|| baseline(page)).read;
            let new = page.items.iter().filter(|i| read.is_new(&i.id.to_string(), i.created_at));
            waiting.extend(new.map(|issue| (repo, issue)));
        }
        waiting.sort_by_key(|(_, issue)| (issue.created_at, issue.id));
        waiting.dedup_by_key(|(_, issue)| issue.id);
        let later = waiting.split_off(limit.min(waiting.len()));

        let mut batch = Batch { remaining: Some(later.len() as u64), ..Batch::default() };
        for (repo, issue) in waiting {
            let account = account(&self.api).await?;
            batch.records.push(record(issue, repo, &self.api.web_url(repo), &account));
            let read = &mut cursor.entry(repo.clone()).or_default().read;
            read.note(issue.id.to_string(), issue.created_at);
        }
        batch.has_more = !later.is_empty();
        if batch.has_more {
            *kept = Some(listing);
        } else {
            for (repo, page) in listing.pages {
                batch.gaps.extend(settle(cursor.entry(repo.clone()).or_default(), &repo, &page));
            }
            batch.failure = listing.failure;
        }
        Ok(Batch { cursor: Some(cursor::write(&cursor)?), ..batch })
    }

    async fn fetch_again(&self, handle: &str) -> Result<Option<Record>, SourceError> {
        let Some((repo, number)) =
            handle.strip_prefix("repos/").and_then(|it| it.split_once("/issues/"))
        else {
            return Ok(None);
        };
        let issue = self.api.get(self.api.repo_url(repo, &["issues", number], &[])).await;
        let issue = issue.map_err(|failure| failure.or_fix("check that it still exists"))?;
        Ok(Some(record(&issue, repo, &self.api.web_url(repo), &account(&self.api).await?)))
    }

    async fn close(&self) {
        *self.listing.lock().await = None;
        self.api.close().await;
    }

    fn validate_cursor(&self, cursor: &str) -> Result<(), String> {
        cursor::parse::<Cursor>(cursor).map(drop)
    }
}

/// Only the first page is known, so nothing older than its newest issue may count as new.
fn baseline(page: &Page<Issue>) -> Position {
    let mut position = Position::default();
    page.items.iter().for_each(|issue| position.read.note(issue.id.to_string(), issue.created_at));
    position.read.settle(std::time::Duration::ZERO);
    position
}

/// Moves on once the whole listing is delivered, and returns what it lacked.
fn settle(position: &mut Position, repo: &str, page: &Page<Issue>) -> Vec<String> {
    let mut gaps = page.passed_over(&mut position.unreadable);
    gaps.extend(page.next.as_ref().map(|_| {
        format!("Over {} issues waited in {repo}. The oldest were passed over.", MAX_PAGES * 100)
    }));
    position.etag = page.header("etag").map(str::to_owned);
    position.read.settle(LATENESS);
    gaps
}

fn record(issue: &Issue, repo: &str, repo_url: &str, account: &str) -> Record {
    let Issue { number, subject, .. } = issue;
    let (noun, kind, short) = match issue.pull_request {
        Some(_) => ("PR", "PullRequest", "pr"),
        None => ("Issue", "Issue", "issue"),
    };
    let url = subject.html_url.clone().unwrap_or_else(|| format!("{repo_url}/issues/{number}"));
    let mut content = Content::default();
    content
        .line("Repository", repo)
        .line("Type", kind)
        .line("Title", &subject.title)
        .line("State", subject.state())
        .line("Author", subject.author())
        .line("Labels", subject.labels().join(", "))
        .line("Created", issue.created_at)
        .line("URL", &url)
        .quote("Description", subject.text());
    let metadata = json!({
        "repo_name": repo,
        "repo_url": repo_url,
        "subject_type": kind,
        "subject_url": url,
        "reason": format!("new_{short}"),
        "number": number,
        "state": subject.state(),
        "author": subject.author(),
        "labels": subject.labels(),
    });
    Record {
        id: issue.id.to_string(),
        record_type: format!("github_{short}"),
        summary: format!("[{repo}] New {noun} #{number}: {}", subject.title),
        timestamp: Some(issue.created_at),
        thread: Some(url),
        handle: Some(format!("repos/{repo}/issues/{number}")),
        immutable: true,
        is_overheard: true,
        quiet: subject.author().eq_ignore_ascii_case(account),
        ..content.into_record(metadata)
    }
}
