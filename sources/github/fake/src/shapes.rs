//! GitHub's objects, with every field that its description requires.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{ACCOUNT, Issue, REPO, Thread, merged};

/// The addresses in replies are on a host that does not exist, so following one fails the test.
pub(super) const API: &str = "https://api.github.invalid";
const WEB: &str = "https://github.invalid";

/// An object with an id, and `<name>_url` for each of the names.
fn object(id: u64, names: &str, fields: Value) -> Value {
    let mut object = merged(json!({"id": id, "node_id": "N", "url": API}), fields);
    for name in names.split_whitespace() {
        object.as_object_mut().unwrap().entry(format!("{name}_url")).or_insert(API.into());
    }
    object
}

pub(super) fn user(login: &str) -> Value {
    let urls = "avatar events followers following gists html organizations received_events repos \
        starred subscriptions";
    object(1, urls, json!({"login": login, "gravatar_id": "", "site_admin": false, "type": "User"}))
}

pub(super) fn account(at: Timestamp) -> Value {
    let profile = json!({
        "bio": null, "blog": null, "company": null, "email": null, "hireable": null, "name": null,
        "location": null, "followers": 0, "following": 0, "public_gists": 0, "public_repos": 0,
        "created_at": at, "updated_at": at,
    });
    merged(user(ACCOUNT), profile)
}

pub(super) fn repository(full_name: &str) -> Value {
    let (owner, name) = full_name.split_once('/').unwrap();
    let urls = "archive assignees blobs branches collaborators comments commits compare contents \
        contributors deployments downloads events forks git_commits git_refs git_tags hooks \
        issue_comment issue_events issues keys labels languages merges milestones notifications \
        pulls releases stargazers statuses subscribers subscription tags teams trees";
    let fields = json!({
        "name": name, "full_name": full_name, "owner": user(owner), "description": null,
        "fork": false, "private": false, "html_url": format!("{WEB}/{full_name}"),
    });
    object(1, urls, fields)
}

fn full_repository(full_name: &str, at: Timestamp) -> Value {
    let fields = json!({
        "default_branch": "main", "homepage": null, "language": null, "license": null,
        "archived": false, "disabled": false, "has_downloads": true, "has_issues": true,
        "has_projects": true, "has_wiki": true, "has_pages": false, "forks": 0, "forks_count": 0,
        "open_issues": 0, "open_issues_count": 0, "size": 0, "stargazers_count": 0, "watchers": 0,
        "watchers_count": 0, "pushed_at": at, "created_at": at, "updated_at": at,
    });
    merged(repository(full_name), object(1, "clone git mirror ssh svn", fields))
}

pub(super) fn subject(repo: &str, kind: &str, title: &str, path: Option<&str>) -> Value {
    let url = path.map(|path| format!("{API}/repos/{repo}/{path}"));
    json!({"title": title, "type": kind, "url": url, "latest_comment_url": url})
}

pub(super) fn thread(id: u64, thread: &Thread, is_in_full: bool) -> Value {
    let Thread { repo, subject, reason, is_unread, updated_at } = thread;
    let mut fields = json!({
        "id": id.to_string(), "unread": is_unread, "reason": reason, "updated_at": updated_at,
        "last_read_at": null, "subject": subject, "url": API, "subscription_url": API,
    });
    fields["repository"] = if is_in_full { repository(repo) } else { json!({"full_name": repo}) };
    fields
}

pub(super) fn issue(number: u64, issue: &Issue) -> Value {
    let Issue { repo, created_at, .. } = issue;
    let label = |name| {
        let fields = json!({
            "name": name, "description": null, "color": "ffffff", "default": false,
            "archived_at": null, "archived_by": null,
        });
        object(1, "", fields)
    };
    let section = if issue.head.is_some() { "pull" } else { "issues" };
    let mut fields = json!({
        "number": number, "title": format!("Topic {number}"), "body": issue.body,
        "state": if issue.is_closed { "closed" } else { "open" }, "user": user(&issue.author),
        "assignees": issue.assignees.iter().map(|login| user(login)).collect::<Vec<_>>(),
        "labels": issue.labels.iter().map(label).collect::<Vec<_>>(),
        "html_url": format!("{WEB}/{repo}/{section}/{number}"),
        "repository_url": format!("{API}/repos/{repo}"), "comments": issue.comments.len(),
        "assignee": null, "milestone": null, "locked": false, "author_association": "NONE",
        "closed_at": null, "created_at": created_at, "updated_at": created_at,
    });
    if issue.head.is_some() {
        fields["pull_request"] =
            json!({"url": API, "html_url": WEB, "diff_url": WEB, "patch_url": WEB});
    }
    object(500_000 + number, "comments events labels", fields)
}

pub(super) fn pull(number: u64, pull: &Issue) -> Value {
    let branch = |sha: &str| {
        let repo = full_repository(&pull.repo, pull.created_at);
        json!({"label": "b", "ref": "b", "sha": sha, "repo": repo, "user": user(&pull.author)})
    };
    let reviewers: Vec<_> = pull.requested_reviewers.iter().map(|login| user(login)).collect();
    let fields = json!({
        "head": branch(pull.head.as_deref().unwrap()), "base": branch("0"), "draft": false,
        "merged": pull.is_merged, "merged_at": null, "merged_by": null, "merge_commit_sha": null,
        "mergeable": null, "mergeable_state": "unknown", "auto_merge": null, "additions": 1,
        "deletions": 1, "changed_files": 1, "commits": 1, "maintainer_can_modify": false,
        "requested_reviewers": reviewers,
        "review_comments": pull.inline_comments.len(),
        "_links": links("comments commits statuses html issue review_comments review_comment self"),
    });
    let urls = "commits diff issue patch review_comment review_comments statuses";
    merged(issue(number, pull), object(900_000 + number, urls, fields))
}

fn links(names: &str) -> Value {
    names.split(' ').map(|name| (name, json!({"href": API}))).collect()
}

pub(super) fn comment(id: u64, author: &str, body: &str, at: Timestamp) -> Value {
    let fields = json!({
        "user": user(author), "body": body, "html_url": format!("{WEB}/comment/{id}"),
        "created_at": at, "updated_at": at, "author_association": "NONE",
    });
    object(id, "issue", fields)
}

pub(super) fn inline(comment: Value, review: u64) -> Value {
    let fields = json!({
        "pull_request_review_id": review, "path": "src/main.rs", "line": 7, "diff_hunk": "@@",
        "commit_id": "0", "original_commit_id": "0", "pull_request_url": API,
        "_links": links("self html pull_request"),
    });
    merged(comment, fields)
}

pub(super) fn review(id: u64, author: &str, state: &str, body: &str, at: Timestamp) -> Value {
    let mut fields = json!({
        "user": user(author), "body": body, "state": state, "commit_id": null,
        "html_url": format!("{WEB}/review/{id}"), "author_association": "NONE",
        "_links": links("html pull_request"),
    });
    if state != "PENDING" {
        fields["submitted_at"] = json!(at);
    }
    object(id, "pull_request", fields)
}

pub(super) fn issue_event(id: u64, event: &str, actor: &str, at: Timestamp) -> Value {
    let fields = json!({
        "event": event, "actor": user(actor), "created_at": at, "commit_id": null,
        "commit_url": null, "performed_via_github_app": null,
    });
    object(id, "", fields)
}

pub(super) fn check_run(sha: &str, name: &str, conclusion: Option<&str>) -> Value {
    let output = json!({
        "title": null, "summary": null, "text": null, "annotations_count": 0, "annotations_url": API,
    });
    let fields = json!({
        "name": name, "head_sha": sha, "conclusion": conclusion,
        "status": if conclusion.is_some() { "completed" } else { "in_progress" },
        "html_url": format!("{WEB}/runs/{name}"), "started_at": null, "completed_at": null,
        "external_id": null, "check_suite": null, "app": null, "pull_requests": [], "output": output,
    });
    object(1, "details", fields)
}

pub(super) fn status(context: &str, state: &str, at: Timestamp) -> Value {
    let fields = json!({
        "context": context, "state": state, "description": null, "created_at": at, "updated_at": at,
        "target_url": format!("https://ci.invalid/{context}"),
    });
    object(1, "avatar", fields)
}

pub(super) fn commit(sha: &str, committer: &str) -> Value {
    let commit = json!({
        "message": "Tidy up", "author": null, "committer": null, "comment_count": 0, "url": API,
        "tree": {"sha": sha, "url": API},
    });
    let account = (!committer.is_empty()).then(|| user(committer));
    let fields = json!({
        "sha": sha, "commit": commit, "author": account, "committer": account,
        "parents": [], "html_url": format!("{WEB}/{REPO}/commit/{sha}"),
    });
    object(1, "comments", fields)
}

pub(super) fn release(at: Timestamp) -> Value {
    let fields = json!({
        "tag_name": "v1", "name": "v1", "body": "Release notes", "author": user("ada"),
        "target_commitish": "main", "draft": false, "prerelease": false, "assets": [],
        "created_at": at, "published_at": at, "html_url": format!("{WEB}/{REPO}/releases/tag/v1"),
    });
    object(1, "assets upload tarball zipball", fields)
}

pub(super) fn push_event(id: u64, branch: &str, at: Timestamp) -> Value {
    let payload = json!({
        "repository_id": 1, "push_id": id, "ref": format!("refs/heads/{branch}"), "head": "bb",
        "before": "aa",
    });
    json!({
        "id": id.to_string(), "type": "PushEvent", "actor": user(ACCOUNT), "payload": payload,
        "repo": {"id": 1, "name": REPO, "url": API}, "public": true, "created_at": at,
    })
}
