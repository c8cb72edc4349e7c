//! What a notification is about, and what has happened there since its last record.

use jiff::Timestamp;
use tidings_core::SourceError;

use super::position::Revision;
use crate::{
    api::Api,
    audience::{Audience, is_bot},
    conversation::{Conversation, Remark},
    cursor::{LATENESS, Memory},
    markdown,
    wire::{Commit, IssueEvent, Subject, Thread, login},
};

/// How many remarks from before a thread's first record come with it.
const EARLIER_REMARKS: usize = 5;
/// The key by which the opening of the subject is remembered.
const OPENING: &str = "opened";

/// Where a thread's subject is, by the end of its address. The rest of that is never used.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) section: &'a str,
    pub(super) id: &'a str,
}

impl<'a> Target<'a> {
    pub(super) fn of(thread: &'a Thread) -> Option<Self> {
        let mut segments = thread.subject.url.as_deref()?.rsplit('/');
        let (id, section) = (segments.next()?, segments.next()?);
        let is_id = !id.is_empty() && id.chars().all(|digit| digit.is_ascii_hexdigit());
        is_id.then_some(Self { section, id })
    }
}

#[derive(Default)]
pub(super) struct Details {
    pub(super) subject: Subject,
    pub(super) is_first_sight: bool,
    pub(super) is_newly_opened: bool,
    /// When the description came to mention us, if that is new.
    pub(super) description_mentioned_us_at: Option<Timestamp>,
    pub(super) is_description_readable: bool,
    /// Its state, labels, assignees, head or description differ from the last record's.
    pub(super) has_changed: bool,
    pub(super) new_remarks: Vec<Remark>,
    pub(super) new_changes: Vec<IssueEvent>,
    /// At first sight, the last few remarks by people before the new ones.
    pub(super) earlier_remarks: Vec<Remark>,
    pub(super) was_mentioned_before: bool,
    pub(super) assigner: Option<String>,
    pub(super) review_requester: Option<String>,
    pub(super) missing: Vec<String>,
}

/// A subject as GitHub has it now.
struct Fetched {
    subject: Subject,
    remarks: Vec<Remark>,
    changes: Vec<IssueEvent>,
    missing: Vec<String>,
}

impl Details {
    /// The inner error is for a subject that cannot be read, now or later, and says why if its
    /// kind is one that should be readable.
    pub(super) async fn read(
        api: &Api,
        thread: &Thread,
        last: &Revision,
        since: Timestamp,
        audience: Audience<'_>,
    ) -> Result<Result<(Self, Revision), Vec<String>>, SourceError> {
        let Some(target) = Target::of(thread) else { return Ok(Err(Vec::new())) };
        let repo = &thread.repository.full_name;
        let mut conversation = Conversation::new(api, repo, target.id, audience.account);
        let Some(fetched) = fetch(&mut conversation, target, thread, last, audience).await? else {
            return Ok(Err(conversation.missing));
        };
        Ok(Ok(Self::compare(fetched, thread, last, since, audience)))
    }

    fn compare(
        Fetched { subject, remarks, changes, missing }: Fetched,
        thread: &Thread,
        last: &Revision,
        since: Timestamp,
        audience: Audience,
    ) -> (Self, Revision) {
        let is_first_sight = last.read.is_none();
        let mut read = last.read.clone().unwrap_or_else(|| Memory::since(since));
        let assigner = last_doer(&changes, |event| {
            event.event == "assigned" && audience.is_own(login(&event.assignee))
        });
        // A request of one of our teams names no reviewer.
        let review_requester = last_doer(&changes, |event| {
            let reviewer = event.requested_reviewer.as_ref();
            event.event == "review_requested"
                && reviewer.map_or(thread.reason == "review_requested", |reviewer| {
                    audience.is_own(&reviewer.login)
                })
        });
        let callers = remarks.iter().filter(|remark| remark.mentions_us).map(|r| &r.author);
        let vouched =
            last.vouched || callers.chain(&assigner).any(|login| audience.is_allowed(login));

        let (new_remarks, mut earlier_remarks): (Vec<_>, Vec<_>) =
            remarks.into_iter().partition(|remark| read.is_new(&remark.key, remark.at));
        let mut new_changes = changes;
        new_changes.retain(|event| read.is_new(&event.key(), event.created_at));
        let opened_at = subject.published_at.or(subject.created_at);
        let opened_at = opened_at.filter(|&at| read.is_new(OPENING, at));
        let description_mentions_us = markdown::mentions(subject.text(), audience.account);
        let edited_at =
            (!is_first_sight && !last.description_mentions_us).then_some(thread.updated_at);
        let description_mentioned_us_at =
            opened_at.or(edited_at).filter(|_| description_mentions_us);
        // If nothing else explains the notification, the description may just have been edited.
        let is_explained = !new_remarks.is_empty() || !new_changes.is_empty();
        let was_mentioned_before = last.mentioned
            || earlier_remarks.iter().any(|remark| remark.mentions_us)
            || (description_mentions_us && description_mentioned_us_at.is_none() && is_explained);
        let mentioned = was_mentioned_before
            || thread.reason == "mention"
            || description_mentions_us
            || new_remarks.iter().any(|remark| remark.mentions_us);
        earlier_remarks.retain(|Remark { author, .. }| {
            is_first_sight && !is_bot(author) && !audience.is_denied(author)
        });
        earlier_remarks.drain(..earlier_remarks.len().saturating_sub(EARLIER_REMARKS));

        new_remarks.iter().for_each(|remark| read.note(remark.key.clone(), remark.at));
        new_changes.iter().for_each(|event| read.note(event.key(), event.created_at));
        opened_at.iter().for_each(|&at| read.note(OPENING.into(), at));
        // What was refused must still be new when it can be read.
        if missing.is_empty() {
            read.settle(LATENESS);
        }
        let digest = digest(&subject, audience);
        let details = Self {
            is_first_sight,
            is_newly_opened: opened_at.is_some(),
            description_mentioned_us_at,
            is_description_readable: vouched || audience.may_read(subject.author()),
            has_changed: !is_first_sight && digest != last.digest,
            subject,
            new_remarks,
            new_changes,
            earlier_remarks,
            was_mentioned_before,
            assigner,
            review_requester,
            missing,
        };
        let (at, read) = (thread.updated_at, Some(read));
        (details, Revision { at, read, digest, vouched, mentioned, description_mentions_us })
    }

    /// Whether anything may have happened but withheld text and the doings of the account and of
    /// denied logins.
    pub(super) fn is_news(&self, audience: Audience) -> bool {
        let opener = self.is_newly_opened.then(|| self.subject.author());
        let is_heard = opener
            .is_some_and(|by| self.is_description_readable && !audience.is_own(by))
            || (self.description_mentioned_us_at.is_some()
                && audience.hears(self.subject.author()))
            || self.has_heard_remark(audience)
            || (self.new_changes.iter().map(IssueEvent::doer))
                .any(|by| !audience.is_own(by) && !audience.is_denied(by));
        // GitHub had its reason to notify, and nothing shows whose doing that was.
        let is_unexplained = self.new_changes.is_empty()
            && (self.has_changed
                || (self.is_first_sight && opener.is_none() && self.new_remarks.is_empty()));
        is_heard || is_unexplained || !self.missing.is_empty()
    }

    pub(super) fn has_heard_remark(&self, audience: Audience) -> bool {
        self.new_remarks.iter().any(|remark| audience.hears(&remark.author))
    }
}

async fn fetch(
    conversation: &mut Conversation<'_>,
    Target { section, id }: Target<'_>,
    thread: &Thread,
    last: &Revision,
    audience: Audience<'_>,
) -> Result<Option<Fetched>, SourceError> {
    let subject = match section {
        "issues" | "pulls" | "releases" => conversation.get(&[section, id]).await?,
        "commits" => conversation.get::<Commit>(&[section, id]).await?.map(Subject::from),
        _ => None,
    };
    let Some(subject) = subject else { return Ok(None) };
    let read = last.read.clone().unwrap_or_default();
    let remarks = match section {
        "issues" => conversation.comments(section, read.since).await?,
        "pulls" => conversation.of_pull(&read).await?.1,
        "commits" => conversation.comments(section, None).await?,
        _ => Vec::new(),
    };
    // The history costs a request, so it is read only where it may name someone who matters, and
    // at first sight, lest its old events pass for new ones later.
    let may_have_changed = last.read.is_none() || digest(&subject, audience) != last.digest;
    // Review requests are not in the digest: a review ends one without an event, and asking again
    // would restore the same digest.
    let mut asked = subject.assignees().into_iter().chain(subject.requested_reviewers());
    let is_asked_of_us = matches!(&*thread.reason, "assign" | "review_requested" | "state_change")
        || subject.awaits_a_team()
        || asked.any(|login| audience.is_own(login));
    let changes = match section {
        "issues" | "pulls" if may_have_changed || is_asked_of_us => conversation.changes().await?,
        _ => Vec::new(),
    };
    let missing = std::mem::take(&mut conversation.missing);
    Ok(Some(Fetched { subject, remarks, changes, missing }))
}

fn last_doer(changes: &[IssueEvent], wanted: impl Fn(&IssueEvent) -> bool) -> Option<String> {
    changes.iter().rfind(|event| wanted(event)).map(|event| event.doer().to_owned())
}

/// Pushes and edits leave no event, so they are taken to be the author's.
fn digest(subject: &Subject, audience: Audience) -> String {
    let author = subject.author();
    let parts = serde_json::json!([
        subject.state(),
        subject.labels(),
        subject.assignees(),
        (!audience.is_own(author)).then(|| subject.head()),
        audience.hears(author).then(|| subject.text()),
    ]);
    blake3::hash(parts.to_string().as_bytes()).to_hex()[..12].to_owned()
}
