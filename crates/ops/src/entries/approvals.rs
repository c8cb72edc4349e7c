//! Answering what waits for a person.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::text;
use tidings_engine::{
    Error, Result,
    access::Can,
    approvals::{Approval, Request},
    inbox::Inbox,
};

use super::{acting, decided::Decided};
use crate::{
    op::{
        Method::{Get, Post},
        Nothing, Op,
    },
    outcome::Outcome,
    words::when,
};

const SHOWN_CHARS: usize = 2000;

pub(crate) fn ops() -> Vec<Op> {
    vec![
        Op::scoped(
            "approvals",
            Can::Approve,
            "Show the edits and actions that wait for a person",
            list,
        )
        .route(Get, "/api/approvals")
        .command("approvals")
        .command("approvals list")
        .by_a_person(),
        Op::scoped(
            "approve",
            Can::Approve,
            "Carry out an action, or apply an edit, merged with whatever has changed since",
            approve,
        )
        .route(Post, "/api/approvals/{id}/approve")
        .command("approvals approve <id>")
        .by_a_person()
        .form(),
        Op::scoped("deny", Can::Approve, "Refuse an edit or an action", deny)
            .route(Post, "/api/approvals/{id}/deny")
            .command("approvals deny <id>")
            .by_a_person()
            .form(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Approvals {
    approvals: Vec<Approval>,
    /// The start of the messages that the actions are about, by seq.
    #[serde(skip)]
    about: BTreeMap<i64, String>,
}

async fn list(inbox: Inbox, _: Nothing) -> Result<Approvals> {
    let (approvals, mut about) = (inbox.approvals().await?, BTreeMap::new());
    for seq in approvals.iter().filter_map(|it| it.action.as_ref()?.seq) {
        let words = match inbox.message(seq).await {
            Ok(message) => format!("{}\n{}", message.summary, message.text()),
            Err(Error::NotFound(gone)) => gone,
            Err(error) => return Err(error),
        };
        about.insert(seq, text::shorten(&words, SHOWN_CHARS).into_owned());
    }
    Ok(Approvals { approvals, about })
}

impl Outcome for Approvals {
    fn text(&self, zone: &TimeZone) -> String {
        let describe = |Approval { id, request, needs, created_at, action }: &Approval| {
            if let Some(action) = action {
                return acting::describe(
                    action,
                    action.seq.and_then(|seq| self.about.get(&seq)).map(|it| &**it),
                    zone,
                );
            }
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approve {
    /// As `approvals` lists it.
    id: i64,
    /// For a draft or a send: other words in place of the agent's.
    text: Option<String>,
}

async fn approve(inbox: Inbox, Approve { id, text }: Approve) -> Result<Decided> {
    let edited = match text {
        Some(text) => inbox.approve_as(id, &text).await?,
        None => inbox.approve(id).await?,
    };
    // Only an edit has a version.
    Ok(match edited.version {
        Some(_) => Decided::writing(edited, &format!("Edit {id} is applied.")),
        None => Decided::acting(edited, &format!("Action {id} is done.")),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Deny {
    /// As `approvals` lists it.
    id: i64,
    /// What to tell its author.
    reason: Option<String>,
}

async fn deny(inbox: Inbox, Deny { id, reason }: Deny) -> Result<Decided> {
    let reason = reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    let done = Some(format!("Request {id} is denied, and its author has been told."));
    Ok(Decided { edited: inbox.deny(id, reason).await?, done })
}
