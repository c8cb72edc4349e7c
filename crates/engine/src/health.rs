//! Whether each source is working, told from its stored record and the time.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use tidings_core::{
    Priority, SourceError,
    hosting::{self, Hosting},
    text, time,
};
use tidings_store::{Fence, Health, Part, SourceState};

use crate::{Engine, Result, SourceSpec, schedule::Doubling};

const DEGRADED_FROM: u32 = 2;
const OPEN_FROM: u32 = 5;
/// How late a run may be, or how long a stream silent, before it counts as overdue.
const GRACE: Duration = Duration::from_mins(10);
/// No `Retry-After` is honoured for longer than this.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Healthy,
    Degraded,
    Open,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Degraded => "degraded",
            Self::Open => "open",
        }
    }

    /// A dropped stream, or a failure that needs a person, is not healthy even the first time.
    fn of(part: Part, health: &Health) -> Self {
        match health.failures {
            0 => Self::Healthy,
            OPEN_FROM.. => Self::Open,
            DEGRADED_FROM.. => Self::Degraded,
            _ if part == Part::Stream || health.remedy.is_some() => Self::Degraded,
            _ => Self::Healthy,
        }
    }

    /// The state that the owner is told of. Streams drop and reconnect all day, which is no news.
    fn announced(part: Part, health: &Health) -> Self {
        let passing =
            part == Part::Stream && health.remedy.is_none() && health.failures < OPEN_FROM;
        if passing { Self::Healthy } else { Self::of(part, health) }
    }
}

/// How a source is doing, by the worse of its halves.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Report {
    pub state: State,
    pub consecutive_failures: u32,
    /// May quote the outside service. Null once the source works again.
    pub last_error: Option<String>,
    /// What the owner should do.
    pub remedy: Option<String>,
    #[schemars(with = "Option<String>")]
    pub last_error_at: Option<Timestamp>,
    /// The last contact.
    #[schemars(with = "Option<String>")]
    pub last_success_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub backoff_until: Option<Timestamp>,
    /// It should have been heard from by now, and nothing has tried.
    pub overdue: bool,
    pub paused: bool,
    /// For a source that a gateway manages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway: Option<Hosting>,
}

type Records = BTreeMap<(String, Part), Health>;

/// The stored health of the halves that the source has now.
fn halves<'a>(
    source: &SourceSpec,
    records: &'a Records,
) -> impl Iterator<Item = (Part, &'a Health)> + Clone {
    let half = |part, exists: bool| {
        Some((part, records.get(&(source.name.clone(), part)).filter(|_| exists)?))
    };
    let on = source.dials_out();
    let pull = half(Part::Pull, on && source.pull.is_some());
    // The halves share their credentials, so a later successful pull disproves a refused login.
    let stream = half(Part::Stream, on && source.stream.is_some()).filter(|(_, stream)| {
        stream.remedy.is_none()
            || pull.is_none_or(|(_, pull)| pull.last_success_at <= stream.last_error_at)
    });
    [stream, pull].into_iter().flatten()
}

impl Engine {
    /// The health and the stored state of every configured source.
    pub async fn health(&self) -> Result<BTreeMap<String, (Report, SourceState)>> {
        let (records, states) = tokio::try_join!(self.store.health(), self.store.sources())?;
        let mut health = BTreeMap::new();
        for source in &self.settings.sources {
            let feeder = self.settings.feeder_of(source);
            let paused =
                !feeder.is_hosted && states.get(&feeder.name).is_some_and(|state| state.paused);
            let mut report = self.report(feeder, &records, paused);
            if feeder.is_hosted {
                let notes = self.store.notes(&feeder.name, vec![hosting::NOTE.into()]).await?;
                report.gateway = Some(Hosting::from_note(notes.values().next()));
            }
            health.insert(
                source.name.clone(),
                (report, states.get(&source.name).cloned().unwrap_or_default()),
            );
        }
        Ok(health)
    }

    fn report(&self, source: &SourceSpec, records: &Records, paused: bool) -> Report {
        let halves = halves(source, records);
        let last_success_at = halves.clone().filter_map(|(_, health)| health.last_success_at).max();
        let worst =
            halves.max_by_key(|&(part, health)| (State::of(part, health), health.failures > 0));
        let mut report = worst.map_or_else(Report::default, |(part, health)| Report {
            state: State::of(part, health),
            consecutive_failures: health.failures,
            last_error: health.last_error.clone(),
            remedy: health.remedy.clone(),
            last_error_at: health.last_error_at,
            backoff_until: health.backoff_until,
            ..Report::default()
        });
        let expected = last_success_at.map(|last| match source.pull {
            Some(_) => source.schedule.next_after(last, &self.settings.zone),
            None => last,
        });
        let expected = report.backoff_until.or(expected);
        report.overdue =
            !paused && expected.is_some_and(|at| self.clock.now() > time::after(at, GRACE));
        if report.overdue {
            report.state = report.state.max(State::Degraded);
            report
                .remedy
                .get_or_insert_with(|| "start `tidings serve`, or run `tidings sync`".into());
        }
        Report { last_success_at, paused, ..report }
    }

    pub(crate) async fn health_of(&self, source: &SourceSpec, part: Part) -> Result<Health> {
        Ok(self.store.health().await?.remove(&(source.name.clone(), part)).unwrap_or_default())
    }

    /// Records a success or a failure, and announces an outage or a recovery.
    pub(crate) async fn note_health(
        &self,
        source: &SourceSpec,
        part: Part,
        failure: Option<&SourceError>,
        fence: Fence,
    ) -> Result<()> {
        let _turn = self.health_turn.lock().await;
        let mut records = self.store.health().await?;
        let announced = |records: &Records| {
            halves(source, records)
                .map(|(part, health)| State::announced(part, health))
                .max()
                .unwrap_or_default()
        };
        let before = announced(&records);
        let health = records.entry((source.name.clone(), part)).or_default();
        let now = self.clock.now();
        *health = match failure {
            Some(failure) => after_failure(health, part, failure, now),
            None => Health {
                last_error_at: health.last_error_at,
                last_success_at: Some(now),
                ..Health::default()
            },
        };
        self.store.set_health(&source.name, part, health.clone(), fence).await?;

        let (name, after) = (&source.name, announced(&records));
        match failure {
            Some(failure) if after > before => {
                let priority =
                    if after == State::Open { Priority::Critical } else { Priority::High };
                let news = format!("Source {name} is failing ({})\n{failure}", after.as_str());
                self.announce("source_outage", ("source", name), priority, news).await
            }
            None if before > State::Healthy && after == State::Healthy => {
                let news = format!("Source {name} works again");
                self.announce("source_recovery", ("source", name), Priority::Normal, news).await
            }
            _ => Ok(()),
        }
    }
}

fn after_failure(health: &Health, part: Part, failure: &SourceError, now: Timestamp) -> Health {
    let failures = health.failures.saturating_add(1);
    // Retrying a refused login every second would get the account locked.
    let needs_person = matches!(failure, SourceError::Fix { .. });
    let backoff =
        if part == Part::Stream && !needs_person { Doubling::EAGER } else { Doubling::PATIENT };
    let (asked, remedy) = match failure {
        SourceError::Retry(_) => (Duration::ZERO, None),
        SourceError::Wait { wait, .. } => ((*wait).min(LONGEST_WAIT), None),
        SourceError::Fix { remedy, .. } => (Duration::ZERO, Some(text::one_line(remedy))),
    };
    Health {
        failures,
        last_error: Some(brief(failure)),
        remedy,
        last_error_at: Some(now),
        last_success_at: health.last_success_at,
        backoff_until: Some(time::after(now, backoff.wait(failures).max(asked))),
    }
}

/// An error as it is stored and shown: it may quote a server, so it is one short, visible line.
pub(crate) fn brief(error: &impl ToString) -> String {
    text::shorten(&text::one_line(&error.to_string()), 1000).into_owned()
}
