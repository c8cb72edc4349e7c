//! An event as a record. Payloads come in a long and a trimmed form, so any field may be absent.

use serde_json::{Value, json};
use tidings_core::{Record, text};

use super::Event;
use crate::content::Content;

/// Of those that a push's long form lists.
const SHOWN_COMMITS: usize = 20;

/// What happened, in words.
struct Telling {
    what: String,
    url: String,
    /// What the user wrote.
    body: String,
}

pub(super) fn of(event: &Event, user: &str, repo_url: &str, is_own: bool) -> Record {
    let (kind, repo) = (event.kind.as_deref().unwrap_or("UnknownEvent"), &event.repo.name);
    let Telling { what, url, body } = tell(kind, &event.payload, repo_url);
    let mut content = Content::default();
    content
        .line("Repository", repo)
        .line("Type", kind)
        .line("User", user)
        .line("Event", &what)
        .line("Time", event.created_at)
        .line("URL", url)
        .quote("Text", &body);
    let action = event.payload["action"].as_str().unwrap_or_default();
    let metadata =
        json!({"event_type": kind, "repo_name": repo, "repo_url": repo_url, "action": action});
    Record {
        id: event.id.clone(),
        record_type: format!("github_event:{kind}"),
        summary: format!("[{repo}] {what}"),
        timestamp: Some(event.created_at),
        thread: conversation(&event.payload, repo_url),
        handle: Some(format!("users/{user}/events#{}", event.id)),
        immutable: true,
        quiet: is_own,
        ..content.into_record(metadata)
    }
}

/// The page of the issue or pull request, which names the thread of their other records too.
fn conversation(payload: &Value, repo_url: &str) -> Option<String> {
    let is_pull = payload["issue"].get("pull_request").is_some();
    let pull = payload["pull_request"]["number"].as_u64().map(|number| ("pull", number));
    let issue = payload["issue"]["number"]
        .as_u64()
        .map(|number| (if is_pull { "pull" } else { "issues" }, number));
    pull.or(issue).map(|(kind, number)| format!("{repo_url}/{kind}/{number}"))
}

fn tell(kind: &str, payload: &Value, repo_url: &str) -> Telling {
    let field = |pointer: &str| payload.pointer(pointer).and_then(Value::as_str).unwrap_or("");
    let action = match field("/action") {
        "closed" if payload["pull_request"]["merged"] == true => "merged",
        "" => "updated",
        action => action,
    };
    let (name, page) = topic(payload, repo_url);
    // Another's description is not the user's doing.
    let if_opened = |pointer| if action == "opened" { field(pointer) } else { "" };
    let (reference, ref_type) = (field("/ref"), field("/ref_type"));
    let (what, link, body) = match kind {
        "PushEvent" => return tell_push(payload, repo_url),
        "PullRequestEvent" => (format!("{action} {name}"), "", if_opened("/pull_request/body")),
        "IssuesEvent" => (format!("{action} {name}"), "", if_opened("/issue/body")),
        "IssueCommentEvent" | "PullRequestReviewCommentEvent" => {
            (format!("commented on {name}"), field("/comment/html_url"), field("/comment/body"))
        }
        "PullRequestReviewEvent" => {
            let verb = match field("/review/state").to_lowercase().as_str() {
                "approved" => "approved",
                "changes_requested" => "requested changes on",
                _ => "reviewed",
            };
            (format!("{verb} {name}"), field("/review/html_url"), field("/review/body"))
        }
        "CreateEvent" => (format!("created {ref_type} {reference}"), "", ""),
        "DeleteEvent" => (format!("deleted {ref_type} {reference}"), "", ""),
        "ForkEvent" => match field("/forkee/full_name") {
            "" => ("forked".into(), "", ""),
            fork => (format!("forked to {fork}"), field("/forkee/html_url"), ""),
        },
        _ => (format!("{} {}", kind.trim_end_matches("Event"), field("/action")), "", ""),
    };
    let url = if link.is_empty() { page } else { link.to_owned() };
    Telling { what: text::one_line(&what), url, body: body.to_owned() }
}

/// The name and the page of the issue or pull request, or else the repository's page.
fn topic(payload: &Value, repo_url: &str) -> (String, String) {
    let item = payload.get("pull_request").unwrap_or(&payload["issue"]);
    let is_pull = payload.get("issue").is_none() || item["pull_request"].is_object();
    let (noun, section) = if is_pull { ("PR", "pull") } else { ("issue", "issues") };
    let Some(number) = item["number"].as_u64().or(payload["number"].as_u64()) else {
        return (noun.to_owned(), repo_url.to_owned());
    };
    let title = item["title"].as_str().map(|title| format!(": {title}")).unwrap_or_default();
    (format!("{noun} #{number}{title}"), format!("{repo_url}/{section}/{number}"))
}

fn tell_push(payload: &Value, repo_url: &str) -> Telling {
    let reference = payload["ref"].as_str().unwrap_or_default();
    let branch = reference.strip_prefix("refs/heads/").unwrap_or(reference);
    // A new branch has only zeros for `before`.
    let hash = |key| {
        payload[key].as_str().filter(|hash| {
            hash.chars().all(|digit| digit.is_ascii_hexdigit()) && hash.contains(|d| d != '0')
        })
    };
    let commits = payload["commits"].as_array().map_or(&[][..], Vec::as_slice);
    let subjects = commits.iter().take(SHOWN_COMMITS).filter_map(|commit| {
        let sha = commit["sha"].as_str()?;
        Some(format!("- {sha:.7} {}\n", commit["message"].as_str()?.lines().next()?))
    });
    Telling {
        what: match payload["size"].as_u64() {
            Some(size) => format!("pushed {} to {branch}", text::count(size, "commit")),
            None => format!("pushed to {branch}"),
        },
        url: match (hash("before"), hash("head")) {
            (Some(before), Some(head)) => format!("{repo_url}/compare/{before}...{head}"),
            (None, Some(head)) => format!("{repo_url}/commit/{head}"),
            (_, None) => repo_url.to_owned(),
        },
        body: subjects.collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(kind: &str, payload: Value, expected: [&str; 3]) {
        let Telling { what, url, body } = tell(&format!("{kind}Event"), &payload, "~");
        assert_eq!([what, url, body], expected);
    }

    #[test]
    fn trimmed_payloads_are_told_from_what_they_have() {
        let push = json!({"ref": "refs/heads/a/b", "head": "bb", "before": "aa"});
        check("Push", push, ["pushed to a/b", "~/compare/aa...bb", ""]);
        let first_push = json!({"ref": "refs/heads/a", "head": "bb", "before": "00"});
        check("Push", first_push, ["pushed to a", "~/commit/bb", ""]);
        let pull = json!({"action": "merged", "number": 7, "pull_request": {"number": 7}});
        check("PullRequest", pull, ["merged PR #7", "~/pull/7", ""]);
        let review = json!({"review": {"state": "approved"}, "pull_request": {"number": 7}});
        check("PullRequestReview", review, ["approved PR #7", "~/pull/7", ""]);
        check("Create", json!({"ref": "v1", "ref_type": "tag"}), ["created tag v1", "~", ""]);
        let repository = json!({"ref": null, "ref_type": "repository"});
        check("Create", repository, ["created repository", "~", ""]);
        check("Delete", json!({"ref": "a", "ref_type": "branch"}), ["deleted branch a", "~", ""]);
        check("Fork", Value::Null, ["forked", "~", ""]);
        check("Watch", json!({"action": "started"}), ["Watch started", "~", ""]);
    }

    #[test]
    fn long_payloads_add_titles_and_the_users_own_text() {
        let commits = json!([{"sha": "0123456789", "message": "Fix it\n\nAt length"}]);
        let push = json!({"ref": "refs/heads/main", "size": 1, "commits": commits});
        check("Push", push, ["pushed 1 commit to main", "~", "- 0123456 Fix it\n"]);
        let pull = json!({"number": 7, "title": "T", "body": "B", "merged": true});
        let merge = json!({"action": "closed", "pull_request": pull});
        check("PullRequest", merge, ["merged PR #7: T", "~/pull/7", ""]);
        let issue = json!({"number": 3, "title": "T", "body": "B"});
        let opening = json!({"action": "opened", "issue": issue});
        check("Issues", opening, ["opened issue #3: T", "~/issues/3", "B"]);
        let comment = json!({
            "issue": {"number": 7, "pull_request": {}}, "comment": {"body": "C", "html_url": "U"},
        });
        check("IssueComment", comment, ["commented on PR #7", "U", "C"]);
        let fork = json!({"forkee": {"full_name": "me/tools", "html_url": "U"}});
        check("Fork", fork, ["forked to me/tools", "U", ""]);
    }
}
