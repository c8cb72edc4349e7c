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
    pub(super) decision: &'static str,
    pub(super) has_new_decision: bool,
    pub(super) state_by: Option<String>,
    pub(super) head_by: Option<String>,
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
    read.settle(LATENESS);

    let finished = Finished::read(&mut conversation, pull.head()).await?;
    let told = last.as_ref().filter(|last| last.head == pull.head()).map_or("", |last| &last.ci);
    let ci = finished.filter(|finished| finished.verdict() != told);
    let decision = decision(&reviews, audience);
    let snapshot = Snapshot {
        state: pull.state().to_owned(),
        head: pull.head().to_owned(),
        decision: decision.to_owned(),
        ci: ci.as_ref().map_or(told, |finished| finished.verdict()).to_owned(),
        read,
    };
    let Some(last) = last else { return Ok(Look::Seen { snapshot, record: None }) };

    let state_by = match snapshot.state != last.state {
        true => Some(who_set_the_state(&mut conversation, pull.state()).await?),
        false => None,
    };
    let head_by = match snapshot.head != last.head {
        true => Some(who_committed(&mut conversation, pull.head()).await?),
        false => None,
    };
    let activity = Activity {
        repo,
        number,
        pull,
        decision,
        has_new_decision: decision != last.decision,
        state_by,
        head_by,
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

/// The API does not say who pushed. What is done on GitHub's own pages is committed by `web-flow`.
async fn who_committed(
    conversation: &mut Conversation<'_>,
    sha: &str,
) -> Result<String, SourceError> {
    let commit = conversation.get::<Commit>(&["commits", sha]).await?;
    let users = commit.into_iter().flat_map(|commit| [commit.committer, commit.author]).flatten();
    let mut logins = users.map(|user| user.login);
    Ok(logins.find(|login| !matches!(&**login, "" | "web-flow")).unwrap_or_default())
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
