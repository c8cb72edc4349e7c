//! What the fake GitHub holds, and what people can do there.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde_json::{Value, json};
use tidings_core::Clock;
use tidings_testkit::{ManualClock, fake_http::Reply};

use super::{REPO, merged, shapes};

pub struct World {
    /// By number, which is also the id of the issue's notification thread.
    pub issues: BTreeMap<u64, Issue>,
    pub threads: BTreeMap<u64, Thread>,
    /// The account's, in the order in which they showed up.
    pub events: Vec<Value>,
    /// By commit and name.
    pub check_runs: BTreeMap<(String, String), Value>,
    pub(super) workflow_runs: Vec<Value>,
    /// Whether replies say that an organization is left out.
    pub hides_an_organization: bool,
    pub statuses: BTreeMap<(String, String), Value>,
    /// By commit. An empty login is an address that no account has.
    pub committers: BTreeMap<String, String>,
    /// The present name of a repository, by its former one.
    pub(super) renamed: BTreeMap<String, String>,
    /// Items that every list of notifications, events or issues starts with.
    pub misfits: Vec<Value>,
    /// Each applies to the requests whose path and query hold its text.
    pub faults: Vec<(String, Fault)>,
    /// Replies that count against it: all but a 304.
    pub quota: u64,
    pub poll_interval: u64,
    /// When a notification last came.
    pub last_modified: Timestamp,
    /// Without this, threads are also listed in brief. Thousands of like replies only cost time.
    pub checks_replies: bool,
    /// A comment is made, and answered with a proxy's error.
    pub loses_replies: bool,
    pub(super) clock: Arc<ManualClock>,
    last_id: u64,
}

#[derive(Clone)]
pub enum Fault {
    Reply(Reply),
    Stall,
    /// Changes the world, once, just before the request is answered.
    Meanwhile(fn(&mut World)),
}

pub struct Thread {
    pub repo: String,
    pub subject: Value,
    pub reason: String,
    pub is_unread: bool,
    pub updated_at: Timestamp,
}

/// An issue, or with a head a pull request.
#[derive(Clone, Default)]
pub struct Issue {
    pub repo: String,
    pub author: String,
    pub body: String,
    pub head: Option<String>,
    pub assignees: Vec<String>,
    pub requested_reviewers: Vec<String>,
    pub labels: Vec<String>,
    pub is_closed: bool,
    pub is_merged: bool,
    pub created_at: Timestamp,
    pub comments: Vec<Value>,
    pub inline_comments: Vec<Value>,
    pub reviews: Vec<Value>,
    pub history: Vec<Value>,
}

impl World {
    pub(super) fn new(clock: Arc<ManualClock>) -> Self {
        Self {
            issues: BTreeMap::new(),
            threads: BTreeMap::new(),
            events: Vec::new(),
            check_runs: BTreeMap::new(),
            workflow_runs: Vec::new(),
            hides_an_organization: false,
            statuses: BTreeMap::new(),
            committers: BTreeMap::new(),
            renamed: BTreeMap::new(),
            misfits: Vec::new(),
            faults: Vec::new(),
            quota: u64::MAX,
            poll_interval: 0,
            last_modified: clock.now(),
            checks_replies: true,
            loses_replies: false,
            clock,
            last_id: 1000,
        }
    }

    pub fn issue(&mut self, number: u64) -> &mut Issue {
        self.issues.get_mut(&number).unwrap()
    }

    /// Opens an issue titled `Topic <number>`, and returns its number.
    pub fn open(&mut self, author: &str, body: &str) -> u64 {
        let number = self.issues.last_key_value().map_or(1, |(last, _)| last + 1);
        let issue = Issue {
            repo: REPO.into(),
            author: author.into(),
            body: body.into(),
            created_at: self.now(),
            ..Issue::default()
        };
        self.issues.insert(number, issue);
        number
    }

    pub fn open_pull(&mut self, author: &str, head: &str) -> u64 {
        let number = self.open(author, "A change");
        self.push(number, author, head);
        number
    }

    pub fn push(&mut self, number: u64, committer: &str, head: &str) {
        self.issue(number).head = Some(head.into());
        self.committers.insert(head.into(), committer.into());
    }

    pub fn comment(&mut self, number: u64, author: &str, body: &str) {
        let comment = shapes::comment(self.next_id(), author, body, self.now());
        self.issue(number).comments.push(comment);
    }

    /// Submits a review, with inline comments that were drafted a day before.
    pub fn review(&mut self, number: u64, author: &str, state: &str, body: &str, inline: &[&str]) {
        let (id, now) = (self.next_id(), self.now());
        self.issue(number).requested_reviewers.retain(|login| login != author);
        self.issue(number).reviews.push(shapes::review(id, author, state, body, now));
        for body in inline {
            let drafted_at = now - jiff::SignedDuration::from_hours(24);
            let comment = shapes::comment(self.next_id(), author, body, drafted_at);
            self.issue(number).inline_comments.push(shapes::inline(comment, id));
        }
    }

    pub fn request_review(&mut self, number: u64, by: &str, of: &str) {
        self.issue(number).requested_reviewers.push(of.into());
        let who =
            json!({"review_requester": shapes::user(by), "requested_reviewer": shapes::user(of)});
        self.log(number, "review_requested", by, who);
    }

    pub fn dismiss_last_review(&mut self, number: u64, by: &str) {
        let review = self.issue(number).reviews.last_mut().unwrap();
        let state = review["state"].as_str().unwrap().to_lowercase();
        let dismissed =
            json!({"state": state, "review_id": review["id"], "dismissal_message": null});
        review["state"] = json!("DISMISSED");
        self.log(number, "review_dismissed", by, json!({"dismissed_review": dismissed}));
    }

    /// The former name redirects from then on.
    pub fn rename_repo(&mut self, former: &str, present: &str) {
        let issues = self.issues.values_mut().filter(|issue| issue.repo == former);
        issues.for_each(|issue| issue.repo = present.into());
        self.renamed.insert(former.into(), present.into());
    }

    /// As on GitHub, the event's `actor` is the assignee.
    pub fn assign(&mut self, number: u64, assigner: &str, assignee: &str) {
        self.issue(number).assignees.push(assignee.into());
        let who = json!({"assigner": shapes::user(assigner), "assignee": shapes::user(assignee)});
        self.log(number, "assigned", assignee, who);
    }

    pub fn label(&mut self, number: u64, by: &str, name: &str) {
        self.issue(number).labels.push(name.into());
        self.log(number, "labeled", by, json!({"label": {"name": name, "color": "ffffff"}}));
    }

    pub fn merge(&mut self, number: u64, by: &str) {
        (self.issue(number).is_closed, self.issue(number).is_merged) = (true, true);
        self.log(number, "merged", by, json!({}));
        self.log(number, "closed", by, json!({}));
    }

    /// Without a conclusion it is still running.
    pub fn check_run(&mut self, sha: &str, name: &str, conclusion: Option<&str>) {
        self.check_runs.insert((sha.into(), name.into()), shapes::check_run(sha, name, conclusion));
    }

    /// A run in a new suite, as of one more run of that workflow. Those before it stay.
    pub fn check_run_of(&mut self, workflow: u64, sha: &str, name: &str, conclusion: &str) {
        let (id, mut run) =
            (self.check_runs.len() + 100, shapes::check_run(sha, name, Some(conclusion)));
        (run["id"], run["check_suite"]) = (id.into(), json!({"id": id}));
        self.check_runs.insert((sha.into(), id.to_string()), run);
        self.workflow_runs
            .push(json!({"check_suite_id": id, "workflow_id": workflow, "event": "pull_request"}));
    }

    pub fn status(&mut self, sha: &str, context: &str, state: &str) {
        let status = shapes::status(context, state, self.now());
        self.statuses.insert((sha.into(), context.into()), status);
    }

    /// Brings up the issue's thread.
    pub fn notify(&mut self, number: u64, reason: &str) {
        let Issue { repo, head, .. } = self.issue(number).clone();
        let (kind, path) =
            if head.is_some() { ("PullRequest", "pulls") } else { ("Issue", "issues") };
        let subject = shapes::subject(
            &repo,
            kind,
            &format!("Topic {number}"),
            Some(&format!("{path}/{number}")),
        );
        self.add_thread(number, &repo, subject, reason);
    }

    /// Notifies of something that is no issue, at `path` in the repository if it has an address.
    pub fn notify_of(&mut self, kind: &str, title: &str, path: Option<&str>, reason: &str) {
        let id = self.next_id();
        self.add_thread(id, REPO, shapes::subject(REPO, kind, title, path), reason);
    }

    /// Shows an event that pushes to `branch`. Ids fall, since nothing may rely on their order.
    pub fn push_event(&mut self, branch: &str, at: Timestamp) {
        let id = 1_000_000 - self.next_id();
        self.events.push(shapes::push_event(id, branch, at));
    }

    pub fn fail(&mut self, text: &str, status: u16, message: &str) {
        let reply = Reply::json(status, &json!({"message": message}));
        self.faults.push((text.into(), Fault::Reply(reply)));
    }

    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_second(self.clock.now().as_second()).unwrap()
    }

    fn add_thread(&mut self, id: u64, repo: &str, subject: Value, reason: &str) {
        self.last_modified = self.now();
        let (repo, reason, updated_at) = (repo.into(), reason.into(), self.now());
        self.threads.insert(id, Thread { repo, subject, reason, is_unread: true, updated_at });
    }

    fn log(&mut self, number: u64, event: &str, actor: &str, more: Value) {
        let event = shapes::issue_event(self.next_id(), event, actor, self.now());
        self.issue(number).history.push(merged(event, more));
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
