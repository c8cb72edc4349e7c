//! An entry of the outbox, as it is stored and as it is shown.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tidings_core::{
    actions::{Action, Deed, Letter, Mark},
    time,
};
use tidings_store::{OutboxRow, Pending, StoreError};

use crate::{
    Engine, Result,
    approvals::{Edited, Request, Status},
};

/// How long an entry waits for a person.
const LAPSES_AFTER: Duration = Duration::from_hours(72);
/// The store takes a task that is due much later than this for a clock's mistake.
const LONGEST_SLEEP: Duration = Duration::from_hours(24);

/// It is stored, so its names never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The guard has yet to see it.
    Asked,
    /// For a person's approval.
    Waiting,
    Queued,
    /// A step has begun, and may have had its effect.
    Trying,
    /// Nobody can tell whether it has, so a person is asked.
    Unknown,
    Done,
    Failed,
    Refused,
    Denied,
    Lapsed,
}

impl State {
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Waiting | Self::Unknown)
    }

    pub(super) fn is_under_way(self) -> bool {
        matches!(self, Self::Asked | Self::Queued | Self::Trying)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a caller has asked for, until that has become a deed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Wish {
    pub(super) text: String,
    pub(super) all: bool,
    pub(super) to: Vec<String>,
    pub(super) subject: String,
    pub(super) mark: Option<Mark>,
}

/// Who has let it be done, besides `actions`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    Agent,
    JobReply,
    Undoing(i64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Facts {
    pub(super) action: Action,
    pub(super) origin: Origin,
    pub(super) state: State,
    /// When it came to be in that state.
    pub(super) since: Timestamp,
    /// Whether those who should hear of that state have.
    pub(super) is_told: bool,
    pub(super) reason: Option<String>,
    pub(super) author: String,
    /// The author with the door that it came by, and its consumer.
    pub(super) via: String,
    pub(super) consumer: Option<String>,
    pub(super) wish: Wish,
    pub(super) deed: Option<Deed>,
    pub(super) recipients: Vec<String>,
    pub(super) strangers: Vec<String>,
    /// Who has approved or denied it.
    pub(super) decided_by: Option<String>,
    pub(super) decided_at: Timestamp,
    pub(super) token: String,
    pub(super) step: usize,
    pub(super) tries: u32,
    pub(super) retry_at: Option<Timestamp>,
    /// What would undo it, for as long as nothing has.
    pub(super) undo: Option<String>,
}

impl Facts {
    pub(super) fn new(
        action: Action,
        origin: Origin,
        author: String,
        now: Timestamp,
    ) -> Result<Self> {
        Ok(Self {
            action,
            origin,
            state: State::Asked,
            since: now,
            is_told: true,
            reason: None,
            via: author.clone(),
            author,
            consumer: None,
            wish: Wish::default(),
            deed: None,
            recipients: Vec::new(),
            strangers: Vec::new(),
            decided_by: None,
            decided_at: now,
            token: crate::access::random()?.to_hex()[..32].into(),
            step: 0,
            tries: 0,
            retry_at: None,
            undo: None,
        })
    }

    pub(super) fn enter(&mut self, state: State, reason: Option<String>, now: Timestamp) {
        (self.state, self.reason, self.since, self.is_told, self.retry_at) =
            (state, reason, now, state.is_under_way(), None);
    }

    pub(super) fn lapses_at(&self) -> Option<Timestamp> {
        self.state.needs_a_person().then(|| time::after(self.since, LAPSES_AFTER))
    }

    pub(super) fn has_lapsed(&self, now: Timestamp) -> bool {
        self.lapses_at().is_some_and(|at| at <= now)
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) row: OutboxRow,
    pub(super) facts: Facts,
}

/// One thing that was asked for. Its texts are an agent's, or come from outside.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Outgoing {
    pub id: i64,
    pub source: String,
    pub action: Action,
    pub state: State,
    /// Why it waits, or was not done.
    pub reason: Option<String>,
    pub author: String,
    /// The door that its author came by, and the consumer or job.
    pub via: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The message that it answers or marks.
    pub seq: Option<i64>,
    pub from: Option<String>,
    /// Everyone whom it reaches.
    pub recipients: Vec<String>,
    /// Those of them whom the owner has neither written to nor listed.
    pub strangers: Vec<String>,
    pub subject: Option<String>,
    pub text: Option<String>,
    /// What is sent below the text.
    pub quote: Option<String>,
    #[serde(rename = "as")]
    pub mark: Option<Mark>,
    /// Who has approved or denied it.
    pub decided_by: Option<String>,
    /// The entry that it undoes.
    pub undoes: Option<i64>,
    pub can_be_undone: bool,
}

impl Outgoing {
    /// In our own words alone, such as "reply to message 12 in mail".
    pub fn what(&self) -> String {
        let Self { source, .. } = self;
        let message = format!("message {} in {source}", self.seq.unwrap_or_default());
        match (self.action, self.seq, self.mark, self.undoes) {
            (.., Some(id)) => format!("undo action {id} on {message}"),
            (_, _, Some(Mark::Trash), _) => format!("move {message} to the trash"),
            (_, _, Some(mark), _) => format!("mark {message} as {mark}"),
            (Action::Draft, Some(_), ..) => format!("draft an answer to {message}"),
            (Action::Draft, ..) => format!("draft a mail in {source}"),
            (_, Some(_), ..) => format!("reply to {message}"),
            (Action::Reply, ..) => format!("reply in {source}"),
            _ => format!("send a mail from {source}"),
        }
    }
}

impl Entry {
    pub(super) fn read(row: OutboxRow) -> Result<Self> {
        Ok(Self { facts: serde_json::from_str(&row.entry).map_err(StoreError::from)?, row })
    }

    pub(super) fn letter(&self) -> Option<&Letter> {
        self.facts.deed.as_ref()?.letter()
    }

    pub(super) fn shown(&self) -> Outgoing {
        let Self { row, facts } = self.clone();
        let Letter { from, subject, text, quote, .. } =
            self.letter().cloned().unwrap_or_else(|| Letter {
                text: facts.wish.text,
                subject: facts.wish.subject,
                ..Letter::default()
            });
        let [from, subject, text, quote] =
            [from, subject, text, quote].map(|it| Some(it).filter(|it| !it.is_empty()));
        Outgoing {
            id: row.id,
            source: row.source,
            action: facts.action,
            state: facts.state,
            reason: facts.reason,
            author: facts.author,
            via: facts
                .consumer
                .iter()
                .fold(facts.via, |via, consumer| format!("{via} as {consumer}")),
            time: row.created_at,
            seq: row.seq,
            from,
            recipients: facts.recipients,
            strangers: facts.strangers,
            subject,
            text,
            quote,
            mark: facts.wish.mark,
            decided_by: facts.decided_by,
            undoes: if let Origin::Undoing(id) = facts.origin { Some(id) } else { None },
            can_be_undone: facts.undo.is_some() && facts.state == State::Done,
        }
    }

    /// What its caller is told.
    pub(super) fn result(&self) -> Edited {
        let Facts { state, reason, .. } = self.facts.clone();
        let (status, reason) = match state {
            State::Done => (Status::Applied, reason),
            State::Waiting | State::Unknown => {
                (Status::Pending, reason.map(|why| format!("it waits for the owner, since {why}")))
            }
            State::Asked | State::Queued | State::Trying => {
                let cause = reason.unwrap_or_else(|| "it is done by `tidings serve` or by a process that has the source's secrets".into());
                (
                    Status::Pending,
                    Some(format!(
                        "it is in the outbox, and its outcome will come as a message, so do not ask again; {cause}"
                    )),
                )
            }
            State::Failed | State::Refused | State::Denied | State::Lapsed => {
                (Status::Rejected, reason)
            }
        };
        let was_held = state.needs_a_person() || self.facts.decided_by.is_some();
        Edited { status, version: None, approval_id: was_held.then_some(self.row.id), reason }
    }

    fn pending(&self, now: Timestamp) -> Pending {
        let Self { row, facts } = self;
        let due_at = match facts.state.is_under_way() || !facts.is_told {
            true => Some(facts.retry_at.unwrap_or(now)),
            false => facts.lapses_at(),
        };
        let request = || Request {
            source: row.source.clone(),
            path: self.shown().what(),
            author: facts.author.clone(),
            diff: String::new(),
        };
        Pending {
            due_in: due_at.map(|at| time::between(now, at).min(LONGEST_SLEEP)),
            held: facts.state.needs_a_person().then(|| serde_json::json!(request()).to_string()),
        }
    }
}

impl Engine {
    pub(super) async fn entry(&self, id: i64) -> Result<Option<Entry>> {
        self.store.outbox_row(id).await?.map(Entry::read).transpose()
    }

    pub(super) async fn add_entry(
        &self,
        source: &str,
        seq: Option<i64>,
        once: Option<String>,
        facts: &Facts,
    ) -> Result<i64> {
        Ok(self
            .store
            .add_to_outbox(source.into(), seq, once, serde_json::json!(facts).to_string())
            .await?)
    }

    /// Returns false if somebody else has changed it since it was read.
    pub(super) async fn save_entry(&self, entry: &mut Entry) -> Result<bool> {
        let row =
            OutboxRow { entry: serde_json::json!(entry.facts).to_string(), ..entry.row.clone() };
        let is_saved = self.store.save_in_outbox(row, entry.pending(self.clock.now())).await?;
        entry.row.revision += i64::from(is_saved);
        Ok(is_saved)
    }
}
