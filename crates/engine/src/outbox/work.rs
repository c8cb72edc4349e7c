//! Takes an entry from state to state. Each is on disk before anything follows from it.

use std::time::Duration;

use async_trait::async_trait;
use tidings_core::{
    SourceError,
    actions::{Actions, Deed, Step, Threshold, Undone},
    time,
};
use tidings_io::http::with_doubt;
use tidings_store::Ending;
use tokio::sync::Mutex;

use super::entry::{Entry, Facts, Origin, State};
use crate::schedule::Doubling;
use crate::{Engine, Error, Result, SourceSpec, health::brief};

/// What has not got through this long after it was decided would come too late.
const TRIED_FOR: Duration = Duration::from_hours(12);
/// A service that asks for no longer a wait than this is waited for on the spot.
const SHORT_WAIT: Duration = Duration::from_secs(10);
const SHORT_WAITS: u32 = 3;
/// How often upstream is asked in vain about a step before a person is.
const MOST_LOOKS: u32 = 3;

struct Crossing<'a> {
    engine: &'a Engine,
    entry: Mutex<&'a mut Entry>,
}

#[async_trait]
impl Threshold for Crossing<'_> {
    async fn keep_undo(&self, undo: String) {
        let facts = &mut self.entry.lock().await.facts;
        if matches!(facts.deed, Some(Deed::Mark(..))) {
            facts.undo.get_or_insert(undo);
        }
    }

    async fn cross(&self) -> Result<(), Undone> {
        let mut entry = self.entry.lock().await;
        (entry.facts.state, entry.facts.reason) = (State::Trying, None);
        match self.engine.save_entry(&mut entry).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(SourceError::Retry("another process has taken it over".into()).into()),
            Err(error) => Err(SourceError::Retry(error.to_string()).into()),
        }
    }
}

impl Facts {
    fn step<'a>(&'a self, deed: &'a Deed) -> Step<'a> {
        Step { deed, number: self.step, token: &self.token, decided_at: self.decided_at }
    }

    fn finish_step(&mut self) {
        (self.state, self.step, self.tries, self.reason) = (State::Queued, self.step + 1, 0, None);
    }
}

impl Engine {
    pub(crate) async fn advance(&self, id: i64) -> Result<Ending> {
        let Some(mut entry) = self.entry(id).await? else { return Ok(Ending::Done) };
        let source = self.settings.source(&entry.row.source);
        let Some((source, actions)) = source.and_then(|it| Some((it, it.actions()?))) else {
            return Ok(Ending::SeenTo);
        };
        entry.facts.retry_at = None;
        loop {
            let moved = match entry.facts.state {
                _ if !entry.facts.is_told => self.tell(&mut entry, source).await,
                State::Asked | State::Queued => self.go_on(&mut entry, source, &*actions).await,
                State::Trying => self.look_upstream(&mut entry, &*actions).await,
                state if entry.facts.has_lapsed(self.clock.now()) => {
                    let doubt = if state == State::Unknown {
                        ", and it may or may not have been done"
                    } else {
                        ""
                    };
                    entry.facts.enter(
                        State::Lapsed,
                        Some(format!("nobody answered in time{doubt}")),
                        self.clock.now(),
                    );
                    Ok(())
                }
                _ => Ok(()),
            };
            match moved {
                Err(Error::Forbidden(why)) => {
                    entry.facts.enter(State::Refused, Some(why), self.clock.now())
                }
                moved => moved?,
            }
            let rests = entry.facts.retry_at.is_some()
                || entry.facts.is_told && !entry.facts.state.is_under_way();
            if !self.save_entry(&mut entry).await? || rests {
                return Ok(Ending::SeenTo);
            }
        }
    }

    /// What permits it is read as it is now, even after an approval.
    async fn go_on(
        &self,
        entry: &mut Entry,
        source: &SourceSpec,
        actions: &dyn Actions,
    ) -> Result<()> {
        if entry.facts.origin == Origin::Agent && entry.facts.step == 0 {
            source.check_permits(entry.facts.action)?;
        }
        if entry.facts.state == State::Asked
            && time::between(entry.facts.decided_at, self.clock.now()) > TRIED_FOR
        {
            return Err(Error::Forbidden(
                "no process could do it in time; keep `tidings serve` running".into(),
            ));
        }
        let Some(deed) = entry.facts.deed.clone() else {
            return self.guard(entry, source, actions).await;
        };
        if entry.facts.step == 0 {
            self.check_text(entry).await?;
        }
        let (facts, steps) = (entry.facts.clone(), actions.steps(&deed).map_err(Error::Forbidden)?);
        let step = facts.step(&deed);
        let (outcome, may_have_acted) = match time::between(facts.decided_at, self.clock.now()) {
            _ if facts.step >= steps => return self.conclude(entry, None).await,
            age if age > TRIED_FOR => {
                let cause = facts.reason.as_deref().unwrap_or("nothing was running");
                (
                    Err(Undone::Refused(format!(
                        "it did not get through in {}: {cause}",
                        time::rough(TRIED_FOR)
                    ))),
                    false,
                )
            }
            _ => {
                with_doubt(
                    actions.perform(&step, &Crossing { engine: self, entry: Mutex::new(entry) }),
                )
                .await
            }
        };
        let (has_crossed, now) = (entry.facts.state == State::Trying, self.clock.now());
        match outcome {
            Ok(()) => entry.facts.finish_step(),
            Err(Undone::Unknown(why)) => entry.facts.reason = Some(brief(&why)),
            Err(Undone::Later(error)) if has_crossed && may_have_acted => {
                entry.facts.reason = Some(brief(&error))
            }
            Err(Undone::Refused(why)) if actions.is_afterwork(&step) => {
                self.conclude(entry, Some(brief(&why))).await?
            }
            Err(Undone::Refused(why)) => entry.facts.enter(State::Failed, Some(brief(&why)), now),
            Err(Undone::Later(SourceError::Wait { wait, .. }))
                if wait <= SHORT_WAIT && facts.tries < SHORT_WAITS =>
            {
                (entry.facts.state, entry.facts.tries) = (State::Queued, facts.tries + 1);
                self.save_entry(entry).await?;
                self.clock.sleep_until(time::after(now, wait)).await;
            }
            Err(Undone::Later(error)) => {
                entry.facts.state = State::Queued;
                self.put_off(entry, &error).await?;
            }
        }
        Ok(())
    }

    async fn look_upstream(&self, entry: &mut Entry, actions: &dyn Actions) -> Result<()> {
        let facts = entry.facts.clone();
        let found = match &facts.deed {
            Some(deed) => actions.was_done(&facts.step(deed)).await,
            None => Ok(None),
        };
        match found {
            Ok(Some(true)) => entry.facts.finish_step(),
            Ok(Some(false)) => {
                entry.facts.state = State::Queued;
                // After a crash there is no reason, and none to wait.
                if let Some(why) = facts.reason {
                    self.put_off(entry, &SourceError::Retry(why)).await?;
                }
            }
            Err(error) if facts.tries < MOST_LOOKS => self.put_off(entry, &error).await?,
            _ if facts
                .deed
                .as_ref()
                .is_some_and(|deed| actions.is_afterwork(&facts.step(deed))) =>
            {
                self.conclude(entry, facts.reason).await?
            }
            Ok(None) | Err(_) => {
                let cause = facts.reason.as_deref().unwrap_or("Tidings was stopped at that moment");
                let why = format!(
                    "it may or may not have been done ({cause}); look there, and approve it only if it is to be done again"
                );
                entry.facts.enter(State::Unknown, Some(why), self.clock.now());
            }
        }
        Ok(())
    }

    async fn put_off(&self, entry: &mut Entry, error: &SourceError) -> Result<()> {
        let asked = if let SourceError::Wait { wait, .. } = error { *wait } else { Duration::ZERO };
        let facts = &mut entry.facts;
        facts.tries += 1;
        facts.reason = Some(brief(error));
        facts.retry_at = Some(time::after(
            self.clock.now(),
            Doubling::PATIENT.wait(facts.tries).max(asked).min(TRIED_FOR),
        ));
        self.tell_of_trouble(entry, "is held up, and will be tried again").await
    }

    async fn conclude(&self, entry: &mut Entry, flaw: Option<String>) -> Result<()> {
        if let Origin::Undoing(id) = entry.facts.origin
            && let Some(mut undone) = self.entry(id).await?
        {
            (undone.facts.undo, undone.facts.reason) =
                (None, Some(format!("undone by action {}", entry.row.id)));
            self.save_entry(&mut undone).await?;
        }
        entry.facts.enter(State::Done, flaw, self.clock.now());
        Ok(())
    }
}
