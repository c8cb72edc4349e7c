//! What has happened on one pull request since it was last seen.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tidings_core::{Record, SourceError};

use super::{checks::Finished, record};
use crate::{
    api::Api,
    audience::Audience,
    conversation::{Conversation, Remark},
    cursor::{LATENESS, Memory},
    wire::{Commit, Review, Subject, login},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Snapshot {
    state: String,
    head: String,
    decision: String,
    /// How many of its reviews have been dismissed.
    dismissed: usize,
    /// The verdict on the head that has been told. Empty until CI has finished.
    ci: String,
    read: Memory,
}

impl Snapshot {
    pub(super) fn is_open(&self) -> bool {
        matches!(&*self.state, "open" | "draft")
    }
}

pub(super) enum Look {
    Seen { snapshot: Snapshot, record: Option<Box<Record>> },
    Gone(String),
}

/// The changes to tell of. In each `…_by`, an empty login is someone unknown.
pub(super) struct Activity<'a> {
    pub(super) repo: &'a str,
    pub(super) number: &'a str,
    pub(super) pull: Subject,
    pub(super) decision: String,
    pub(super) has_new_decision: bool,
    pub(super) state_by: Option<String>,
    pub(super) head_by: Option<String>,
    /// Who has dismissed reviews, if the decision is new.
    pub(super) dismissed_by: Vec<String>,
    /// Remarks or the new head could not be read, so anyone may have been at work.
    pub(super) is_partly_unread: bool,
    pub(super) ci: Option<Finished>,
    /// By others.
    pub(super) remarks: Vec<Remark>,
    pub(super) missing: Vec<String>,
}

/// The repository and the number in `owner/name#number`.
pub(super) fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('#').unwrap_or((name, ""))
}

pub(super) async fn look(
    api: &Api,
    name: &str,
    last: Option<Snapshot>,
    audience: Audience<'_>,
) -> Result<Look, SourceError> {
    let (repo, number) = split(name);
    let mut conversation = Conversation::new(api, repo, number, audience.account);
    let Some(pull) = conversation.get::<Subject>(&["pulls", number]).await? else {
        return Ok(Look::Gone(conversation.missing.join("; ")));
    };
    let mut read = last.as_ref().map(|last| last.read.clone()).unwrap_or_default();
    let (reviews, mut remarks) = conversation.of_pull(&read).await?;
    remarks.retain(|remark| read.is_new(&remark.key, remark.at));
    remarks.iter().for_each(|remark| read.note(remark.key.clone(), remark.at));
    remarks.retain(|remark| !audience.is_own(&remark.author));
    // What was refused must still be new when it can be read.
    let lacks_remarks = !conversation.missing.is_empty();
    if !lacks_remarks {
        read.settle(LATENESS);
    }

    let finished = Finished::read(&mut conversation, pull.head()).await?;
    let told = last.as_ref().filter(|last| last.head == pull.head()).map_or("", |last| &last.ci);
    let ci = finished.filter(|finished| finished.verdict() != told);
    let (decision, dismissed) = match (&reviews, &last) {
        (Some(reviews), _) => {
            let dismissed = reviews.iter().filter(|review| review.state == "DISMISSED");
            (decision(reviews, audience).to_owned(), dismissed.count())
        }
        (None, Some(last)) => (last.decision.clone(), last.dismissed),
        (None, None) => Default::default(),
    };
    let snapshot = Snapshot {
        state: pull.state().to_owned(),
        head: pull.head().to_owned(),
        decision: decision.clone(),
        dismissed,
        ci: ci.as_ref().map_or(told, |finished| finished.verdict()).to_owned(),
        read,
    };
    let Some(last) = last else { return Ok(Look::Seen { snapshot, record: None }) };

    let state_by = match snapshot.state != last.state {
        true => Some(who_set_the_state(&mut conversation, pull.state()).await?),
        false => None,
    };
    let has_new_head = snapshot.head != last.head;
    let committer = match has_new_head {
        true => who_committed(&mut conversation, pull.head()).await?,
        false => None,
    };
    let is_partly_unread = lacks_remarks || (has_new_head && committer.is_none());
    let head_by = has_new_head.then(|| committer.unwrap_or_default());
    let has_new_decision = decision != last.decision;
    let dismissed_by = match dismissed.saturating_sub(last.dismissed) {
        count @ 1.. if has_new_decision => who_dismissed(&mut conversation, count).await?,
        _ => Vec::new(),
    };
    let activity = Activity {
        repo,
        number,
        pull,
        decision,
        has_new_decision,
        state_by,
        head_by,
        dismissed_by,
        is_partly_unread,
        ci,
        remarks,
        missing: conversation.missing,
    };
    let record = record::of(&activity, &api.web_url(repo), audience).map(Box::new);
    Ok(Look::Seen { snapshot, record })
}

async fn who_set_the_state(
    conversation: &mut Conversation<'_>,
    state: &str,
) -> Result<String, SourceError> {
    let causes: &[&str] = match state {
        "draft" => &["convert_to_draft", "reopened"],
        "open" => &["ready_for_review", "reopened"],
        _ => &[state],
    };
    let changes = conversation.changes().await?;
    let cause = changes.iter().rfind(|change| causes.contains(&change.event.as_str()));
    Ok(cause.map(|change| change.doer().to_owned()).unwrap_or_default())
}

/// Who is behind the last `count` dismissals.
async fn who_dismissed(
    conversation: &mut Conversation<'_>,
    count: usize,
) -> Result<Vec<String>, SourceError> {
    let changes = conversation.changes().await?;
    let dismissals = changes.iter().rev().filter(|change| change.event == "review_dismissed");
    Ok(dismissals.take(count).map(|change| change.doer().to_owned()).collect())
}

/// The API does not say who pushed. What is done on GitHub's own pages is committed by `web-flow`.
/// The login is empty if no account has the commit's address, and `None` if the commit is refused.
async fn who_committed(
    conversation: &mut Conversation<'_>,
    sha: &str,
) -> Result<Option<String>, SourceError> {
    let commit = conversation.get::<Commit>(&["commits", sha]).await?;
    Ok(commit.map(|Commit { committer, author, .. }| {
        let is_by_web = committer.as_ref().is_some_and(|user| user.login == "web-flow");
        (if is_by_web { author } else { committer }).unwrap_or_default().login
    }))
}

/// The REST API has no review decision, so this goes by each reviewer's latest verdict. Anyone can
/// review a public pull request, so a withheld review counts only if it is a maintainer's.
fn decision(reviews: &[Review], audience: Audience) -> &'static str {
    let counts = |review: &&Review| {
        let standing = review.author_association.as_deref().unwrap_or_default();
        matches!(&*review.state, "APPROVED" | "CHANGES_REQUESTED" | "DISMISSED")
            && (audience.may_read(login(&review.user))
                || matches!(standing, "OWNER" | "MEMBER" | "COLLABORATOR"))
    };
    let latest: HashMap<&str, &str> =
        reviews.iter().filter(counts).map(|review| (login(&review.user), &*review.state)).collect();
    let is_given = |verdict: &&str| latest.values().any(|given| given == verdict);
    ["CHANGES_REQUESTED", "APPROVED"].into_iter().find(is_given).unwrap_or_default()
}
