//! A notification as a record.

use jiff::Timestamp;
use serde_json::json;
use tidings_core::Record;

use super::details::{Details, Target};
use crate::{
    audience::{Audience, distinct},
    content::Content,
    wire::Thread,
};

/// Who has just called on the account, when and where.
struct Mention<'a> {
    by: &'a str,
    at: Timestamp,
    url: &'a str,
}

/// Without details, it takes the reasons why there are none.
pub(super) fn of(
    thread: &Thread,
    repo_url: &str,
    details: Result<&Details, &[String]>,
    audience: Audience,
) -> Record {
    let Thread { reason, updated_at, .. } = thread;
    let (repo, title) = (&thread.repository.full_name, &thread.subject.title);
    let none = Details::default();
    let (found, missing) = (details.ok(), details.map_or_else(|why| why, |found| &found.missing));
    let details = found.unwrap_or(&none);
    let subject = &details.subject;
    let url = subject.html_url.clone().unwrap_or_else(|| likely_url(thread, repo_url));

    // A thread keeps the reason `mention` for good, whatever later brings it up.
    let mention = new_mention(details, &url, audience);
    let is_old_mention = reason == "mention"
        && mention.is_none()
        && details.was_mentioned_before
        && missing.is_empty();
    let shown_reason = if is_old_mention { "earlier mention" } else { reason };
    let author = found.map(|_| subject.author());

    let mut content = Content::default();
    content
        .line("Repository", repo)
        .line("Type", &thread.subject.kind)
        .line("Title", title)
        .line("Reason", shown_reason)
        .line("State", subject.state())
        .line("Author", author.unwrap_or_default())
        .line("Assignees", subject.assignees().join(", "))
        .line("Assigned by", details.assigner.as_deref().unwrap_or_default())
        .line("Review requested by", details.review_requester.as_deref().unwrap_or_default())
        .line("Mentioned by", mention.as_ref().map_or("", |mention| mention.by))
        .line("Labels", subject.labels().join(", "))
        .line("Updated", updated_at)
        .line("URL", &url)
        .line("Not available", missing.join("; "));
    if details.is_description_readable {
        content.quote("Description", subject.text());
    } else if !subject.text().trim().is_empty() {
        content.withhold();
    }
    content.remarks("Earlier: ", &details.earlier_remarks, audience);
    content.remarks("", &details.new_remarks, audience);

    let actors = found.map(|details| actors(details, audience)).unwrap_or_default();
    let metadata = json!({
        "reason": reason,
        "unread": thread.unread,
        "subject_type": thread.subject.kind,
        "subject_url": url,
        "repo_name": repo,
        "repo_url": repo_url,
        "actors": actors,
        "ci_branch": ci_branch(&thread.subject.kind, title),
        "mention": mention.as_ref().map(|_| "new").or(is_old_mention.then_some("old")),
        "mention_by": mention.as_ref().map(|mention| mention.by),
        "mention_at": mention.as_ref().map(|mention| mention.at),
        "mention_url": mention.as_ref().map(|mention| mention.url),
    });
    Record {
        id: thread.id.clone(),
        record_type: "github_notification".into(),
        thread: Some(url.clone()),
        handle: Some(format!("notifications/threads/{}", thread.id)),
        summary: format!("[{repo}] {title} ({shown_reason})"),
        timestamp: Some(*updated_at),
        version: Some(updated_at.to_string()),
        is_overheard: mention.is_none()
            && !["review_requested", "assign", "author"].contains(&&**reason),
        quiet: found.is_some_and(|details| !details.is_news(audience)),
        ..content.into_record(metadata)
    }
}

/// One denied actor drops the record, so a denied login that only took part is left out where
/// that would bury what others have said or done.
fn actors<'a>(details: &'a Details, audience: Audience) -> Vec<&'a str> {
    let Details { subject, assigner, review_requester, earlier_remarks, new_remarks, .. } = details;
    let has_heard_remark = details.has_heard_remark(audience);
    let has_more_than_denied_text = details.is_news(audience)
        || new_remarks.iter().any(|remark| !audience.is_denied(&remark.author));
    let askers = (assigner.iter().chain(review_requester))
        .filter(|login| !(has_heard_remark && audience.is_denied(login)));
    let writers = (earlier_remarks.iter().chain(new_remarks).map(|remark| &remark.author))
        .filter(|login| !(has_more_than_denied_text && audience.is_denied(login)));
    let owners = [subject.author()].into_iter().chain(subject.assignees());
    distinct(owners.chain(askers.chain(writers).map(String::as_str)))
}

fn new_mention<'a>(details: &'a Details, url: &'a str, audience: Audience) -> Option<Mention<'a>> {
    let Details { subject, new_remarks, .. } = details;
    let remark = new_remarks.iter().rfind(|r| r.mentions_us && audience.hears(&r.author));
    let by = subject.author();
    let in_description = details.description_mentioned_us_at.filter(|_| audience.hears(by));
    remark
        .map(|remark| Mention { by: &remark.author, at: remark.at, url: &remark.url })
        .or(in_description.map(|at| Mention { by, at, url }))
}

/// The page of a subject that was not read.
fn likely_url(thread: &Thread, repo_url: &str) -> String {
    let path = match (Target::of(thread), thread.subject.kind.as_str()) {
        (Some(Target { section: "pulls", id }), _) => format!("/pull/{id}"),
        (Some(Target { section: "commits", id }), _) => format!("/commit/{id}"),
        (Some(Target { section: section @ ("issues" | "discussions"), id }), _) => {
            format!("/{section}/{id}")
        }
        (_, "CheckSuite" | "WorkflowRun") => "/actions".into(),
        (_, "Discussion") => "/discussions".into(),
        (_, "Release") => "/releases".into(),
        _ => String::new(),
    };
    format!("{repo_url}{path}")
}

/// The branch in "CI workflow run failed for main branch". A branch's name has no spaces.
fn ci_branch<'a>(kind: &str, title: &'a str) -> &'a str {
    let named = title.strip_suffix(" branch").and_then(|rest| rest.rsplit_once(" for "));
    named.filter(|_| kind == "CheckSuite").map_or("", |(_, branch)| branch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_check_suite_has_a_branch() {
        for (kind, title, branch) in [
            ("CheckSuite", "CI workflow run failed for main branch", "main"),
            ("CheckSuite", "Lint for Go workflow run, Attempt #2 skipped for a/b branch", "a/b"),
            ("CheckSuite", "Deploy is waiting", ""),
            ("Issue", "CI workflow run failed for main branch", ""),
        ] {
            assert_eq!(ci_branch(kind, title), branch);
        }
    }
}
