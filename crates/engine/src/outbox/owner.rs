//! What a person does with the outbox: looks, answers, and undoes.

use tidings_core::actions::{Action, Deed};

use super::{
    asking::as_sent,
    entry::{Entry, Facts, Origin, Outgoing, State},
};
use crate::{
    Engine, Error, Result,
    access::Caller,
    approvals::{Answer, Edited},
    inbox::{Inbox, Operator},
};

impl Engine {
    /// `None` once it can no longer be approved.
    pub(crate) async fn waiting_action(&self, id: i64) -> Result<Option<Outgoing>> {
        Ok(self.waiting_entry(id).await?.as_ref().map(Entry::shown))
    }

    async fn waiting_entry(&self, id: i64) -> Result<Option<Entry>> {
        let now = self.clock.now();
        Ok(self
            .entry(id)
            .await?
            .filter(|it| it.facts.state.needs_a_person() && !it.facts.has_lapsed(now)))
    }
}

impl Inbox {
    /// An entry never changes while it waits, so its id stands for just what was shown.
    pub(crate) async fn answer_action(&self, id: i64, answer: Answer<'_>) -> Result<Edited> {
        let (engine, now) = (&self.engine, self.clock().now());
        loop {
            let entry = engine.waiting_entry(id).await?;
            let mut entry = entry.ok_or_else(|| {
                Error::NotFound(format!("action {id} has been answered, or has lapsed"))
            })?;
            let facts = &mut entry.facts;
            if self.scope().caller == Caller::Agent
                || facts.origin == Origin::Agent && facts.via == self.reader()
            {
                return Err(Error::Forbidden(format!(
                    "action {id} takes a person, and not its author or a job"
                )));
            }
            match (&answer, &mut facts.deed) {
                (Answer::Yes(None), _) => facts.enter(State::Queued, None, now),
                (Answer::Yes(Some(text)), Some(Deed::Draft(letter) | Deed::Send(letter))) => {
                    let text = as_sent(text)?;
                    if text != letter.text {
                        self.scope().require_operator()?;
                        if facts.state == State::Unknown {
                            return Err(Error::Invalid(format!(
                                "action {id} may have been sent, so its text stays"
                            )));
                        }
                    }
                    letter.text = text;
                    facts.enter(State::Queued, None, now);
                }
                (Answer::Yes(Some(_)), _) => {
                    return Err(Error::Invalid(format!("action {id} has no text")));
                }
                (Answer::No(reason), _) => {
                    let verdict = if facts.state == State::Unknown {
                        "will not have it done again"
                    } else {
                        "denied it"
                    };
                    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                    facts.enter(
                        State::Denied,
                        Some(format!("{} {verdict}{reason}", self.caller())),
                        now,
                    );
                }
            }
            (facts.decided_by, facts.decided_at, facts.tries) =
                (Some(self.caller().into()), now, 0);
            if engine.save_entry(&mut entry).await? {
                return Ok(engine.see_through(&entry.row.source, id).await?.result());
            }
        }
    }
}

impl Operator {
    /// The newest `limit` before an id.
    pub async fn outbox(
        &self,
        source: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Outgoing>> {
        let rows = self
            .engine
            .store
            .outbox(self.select_names(source)?, before.unwrap_or(i64::MAX), limit)
            .await?;
        rows.into_iter().map(|row| Ok(Entry::read(row)?.shown())).collect()
    }

    /// Puts a message back as it was before a mark.
    pub async fn undo(&self, id: i64) -> Result<Edited> {
        let engine: &Engine = self.engine();
        let entry = engine.entry(id).await?;
        let Entry { row, facts } = entry.ok_or_else(|| {
            Error::NotFound(format!("there is no action {id}; `tidings outbox` lists them"))
        })?;
        let (State::Done, Some(Deed::Mark(target, _)), Some(undo)) =
            (facts.state, facts.deed, facts.undo)
        else {
            return Err(Error::Invalid(format!(
                "action {id} cannot be undone; only a mark that has changed a mail can, and only once"
            )));
        };
        let facts = Facts::new(
            Action::Mark,
            Origin::Undoing(id),
            self.caller().into(),
            self.clock().now(),
        )?;
        let facts = Facts {
            state: State::Queued,
            via: self.reader(),
            deed: Some(Deed::Restore(target, undo)),
            ..facts
        };
        let undoing = engine.add_entry(&row.source, row.seq, None, &facts).await?;
        Ok(engine.see_through(&row.source, undoing).await?.result())
    }
}
