//! Tasks that wait for a person: who may answer, and telling the one who asked.

mod outcome;

use async_trait::async_trait;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidings_core::Record;
use tidings_store::{HELD_ACTION, StoreError, Task};
pub use tidings_store::{HeldTask, Hold};

pub use self::outcome::{Edited, Status};
use crate::outbox::Outgoing;
use crate::{Error, Result, inbox::Inbox, news};

/// The type of record that tells agents what a person has done to a document.
pub const EDIT_OUTCOME: &str = "edit_outcome";

/// A kind of task that is held. It is listed in the settings.
#[async_trait]
pub trait HeldKind: Send + Sync {
    /// It is stored, so it never changes.
    fn name(&self) -> &'static str;

    /// Does what was asked, under the rules as they are now. After an error it still waits.
    async fn carry_out(&self, approver: &Inbox, approval: &Approval) -> Result<Edited>;
}

/// What a person is shown. It is a held task's payload.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// `@blocks` for a block.
    pub source: String,
    pub path: String,
    pub author: String,
    pub diff: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Approval {
    pub id: i64,
    #[serde(flatten)]
    pub request: Request,
    /// `partner` needs the operator. `human` also takes a token that can approve.
    pub needs: &'static str,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// Unless it is an edit: what would be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Outgoing>,
}

impl Approval {
    fn of(task: &Task) -> Result<Self> {
        Ok(Self {
            id: task.number,
            request: serde_json::from_str(&task.payload).map_err(StoreError::from)?,
            needs: task.hold.map_or("", Hold::as_str),
            created_at: task.created_at,
            action: None,
        })
    }
}

pub(crate) enum Answer<'a> {
    /// With a text in place of the one that was asked for.
    Yes(Option<&'a str>),
    No(Option<&'a str>),
}

impl Inbox {
    /// Tells the owner that a task has been held.
    pub async fn announce_held(&self, id: i64, author: &str, path: &str) -> Result<()> {
        // Without the diff, since those who read the built-in source may not see the document.
        let news = format!(
            "{author} asks to edit {path}\n`tidings approvals list` shows it, as edit {id}."
        );
        self.engine.announce(news::APPROVAL_WAITING, &id.to_string(), news).await
    }

    /// What waits, oldest first.
    pub async fn approvals(&self) -> Result<Vec<Approval>> {
        let tasks = self.engine.store.held_tasks().await?;
        let mut approvals = Vec::new();
        for task in tasks.iter().filter(|task| self.sees(task)) {
            let approval = Approval::of(task)?;
            if task.kind != HELD_ACTION {
                approvals.push(approval);
            } else if let Some(action) = self.engine.waiting_action(task.number).await? {
                approvals.push(Approval {
                    created_at: action.time,
                    action: Some(action),
                    ..approval
                });
            }
        }
        Ok(approvals)
    }

    pub async fn approve(&self, id: i64) -> Result<Edited> {
        self.answer(id, Answer::Yes(None)).await
    }

    /// Approves a draft or a send with other words.
    pub async fn approve_as(&self, id: i64, text: &str) -> Result<Edited> {
        self.answer(id, Answer::Yes(Some(text))).await
    }

    pub async fn deny(&self, id: i64, reason: Option<&str>) -> Result<Edited> {
        self.answer(id, Answer::No(reason)).await
    }

    /// Fails unless the caller's word is enough for a task that is held so.
    pub fn check_may_answer(&self, id: i64, hold: Hold) -> Result<()> {
        if hold == Hold::Partner && !self.scope().is_operator() {
            return Err(Error::Forbidden(format!(
                "edit {id} is at the partner level, so only the operator can answer"
            )));
        }
        Ok(())
    }

    async fn answer(&self, id: i64, answer: Answer<'_>) -> Result<Edited> {
        let (Task { key, kind, .. }, _) = self.answerable(id).await?;
        if kind == HELD_ACTION {
            return self.answer_action(id, answer).await;
        }
        let lock = self.engine.store.lock(&format!("the held tasks of {key}")).await?;
        let answered = async {
            // Read again under the lock, so that two answers cannot both take effect.
            let (task, approval) = self.answerable(id).await?;
            let edited = match answer {
                Answer::Yes(Some(_)) => {
                    return Err(Error::Invalid(format!(
                        "{id} is an edit, whose text cannot be changed here"
                    )));
                }
                Answer::Yes(None) => self.kind_of(&task)?.carry_out(self, &approval).await?,
                Answer::No(reason) => {
                    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                    let reason = Some(format!("{} denied it{reason}", self.caller()));
                    Edited { status: Status::Rejected, version: None, approval_id: None, reason }
                }
            };
            // The author is told first. After a crash in between, it still waits and can be answered again.
            let edited = Edited { approval_id: Some(id), ..edited };
            self.engine.post(&key, news_of(&approval, &edited)).await?;
            self.engine.store.end_held_task(id, lock.fence()).await?;
            Ok(edited)
        };
        let answered = answered.await;
        lock.release().await;
        answered
    }

    fn sees(&self, task: &Task) -> bool {
        self.scope().is_operator() || self.visible().any(|source| source.name == task.key)
    }

    async fn answerable(&self, id: i64) -> Result<(Task, Approval)> {
        let task = self.engine.store.held_task(id).await?.filter(|task| self.sees(task));
        let task = task.ok_or_else(|| {
            Error::NotFound(format!("nothing with the id {id} is waiting for approval"))
        })?;
        let approval = Approval::of(&task)?;
        if !self.scope().is_operator() && approval.request.author == self.caller() {
            return Err(Error::Forbidden(format!(
                "{id} is this token's own request, so someone else must answer"
            )));
        }
        task.hold.into_iter().try_for_each(|hold| self.check_may_answer(id, hold))?;
        Ok((task, approval))
    }

    fn kind_of(&self, Task { kind, number, .. }: &Task) -> Result<&dyn HeldKind> {
        let known = self.engine.settings.held_kinds.iter().find(|known| known.name() == kind);
        known.map(|known| &**known).ok_or_else(|| {
            Error::Unavailable(format!("this build of Tidings cannot carry out {kind} {number}; approve it with one that has every feature"))
        })
    }
}

fn news_of(Approval { id, request, .. }: &Approval, edited: &Edited) -> Record {
    let Request { path, author, .. } = request;
    let outcome = match edited.status {
        Status::Applied => "was approved and applied",
        Status::Conflict => "was approved, but conflicts with later changes",
        Status::Pending | Status::Rejected => "was rejected",
    };
    let facts = [
        ("approval_id", json!(id)),
        ("path", json!(path)),
        ("author", json!(author)),
        ("status", json!(edited.status)),
        ("version", json!(edited.version)),
    ];
    let reason = edited.reason.as_deref().unwrap_or_default();
    Record {
        record_type: EDIT_OUTCOME.into(),
        metadata: facts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        ..Record::new(
            format!("approval:{id}"),
            format!("Edit {id} of {path} by {author} {outcome}\n{reason}"),
        )
    }
}
