//! Answering what waits for a person.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_engine::{
    Result,
    access::Can,
    approvals::{Approval, Edited, Request, Status},
    inbox::Inbox,
};

use crate::{
    op::{
        Method::{Get, Post},
        Nothing, Op,
    },
    outcome::Outcome,
    words::when,
};

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::scoped(
            "approvals",
            Can::Approve,
            "Show the edits that wait for a person, each with its diff",
            list,
        )
        .route(Get, "/api/approvals")
        .command("approvals list")
        .by_a_person(),
        Op::scoped(
            "approve",
            Can::Approve,
            "Apply an edit, merged with whatever has changed since",
            approve,
        )
        .route(Post, "/api/approvals/{id}/approve")
        .command("approvals approve <id>")
        .by_a_person()
        .form(),
        Op::scoped("deny", Can::Approve, "Refuse an edit", deny)
            .route(Post, "/api/approvals/{id}/deny")
            .command("approvals deny <id>")
            .by_a_person()
            .form(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Approvals {
    approvals: Vec<Approval>,
}

async fn list(inbox: Inbox, _: Nothing) -> Result<Approvals> {
    Ok(Approvals { approvals: inbox.approvals().await? })
}

impl Outcome for Approvals {
    fn text(&self, zone: &TimeZone) -> String {
        let describe = |Approval { id, request, needs, created_at }: &Approval| {
            let Request { path, author, diff, .. } = request;
            format!(
                "{id}: {author} asks to edit {path} ({needs}, {})\n\n{diff}",
                when(*created_at, zone)
            )
        };
        match self.approvals.as_slice() {
            [] => "Nothing is waiting.".into(),
            waiting => Vec::from_iter(waiting.iter().map(describe)).join("\n"),
        }
    }
}

/// What became of a person's own step.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Decided {
    edited: Edited,
    /// What to say if it went as they meant.
    #[serde(skip)]
    done: Option<String>,
}

impl Decided {
    pub(super) fn writing(edited: Edited, done: &str) -> Self {
        let version = edited.version.map(|version| format!(" It is now at version {version}."));
        let done = (edited.status == Status::Applied)
            .then(|| format!("{done}{}", version.unwrap_or_default()));
        Self { edited, done }
    }
}

impl Outcome for Decided {
    fn text(&self, _: &TimeZone) -> String {
        let reason = self.edited.reason.as_deref().unwrap_or_default();
        self.done.clone().unwrap_or_else(|| format!("Nothing was written: {reason}."))
    }

    fn has_failed(&self) -> bool {
        self.done.is_none()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approve {
    id: i64,
}

async fn approve(inbox: Inbox, Approve { id }: Approve) -> Result<Decided> {
    Ok(Decided::writing(inbox.approve(id).await?, &format!("Edit {id} is applied.")))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Deny {
    id: i64,
    /// What to tell its author.
    reason: Option<String>,
}

async fn deny(inbox: Inbox, Deny { id, reason }: Deny) -> Result<Decided> {
    let reason = reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    let done = Some(format!("Edit {id} is denied, and its author has been told."));
    Ok(Decided { edited: inbox.deny(id, reason).await?, done })
}
