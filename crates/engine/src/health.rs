//! Whether each source is working, told from its stored record and the time.

mod reach;
mod report;
mod store;

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use tidings_core::{Priority, SourceError, text, time};
use tidings_store::{Fence, Half, Health, SourceState};

pub use self::report::{Hosting, Report, Standing, State};
use crate::{Engine, Result, SourceSpec, news, schedule::Doubling};

/// How late a run may be, or how long a stream silent, before it counts as overdue.
const GRACE: Duration = Duration::from_mins(10);
/// A stream that is connected says so every minute, so one whose daemon was killed soon counts as gone.
const CONNECTED_FOR: Duration = Duration::from_secs(150);
/// No `Retry-After` is honoured for longer than this.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

type Records = BTreeMap<(String, Half), Health>;

/// The stored health of the halves that the source has now.
fn halves<'a>(
    source: &SourceSpec,
    records: &'a Records,
) -> impl Iterator<Item = (Half, &'a Health)> + Clone {
    let stored = |half, exists: bool| {
        Some((half, records.get(&(source.name.clone(), half)).filter(|_| exists)?))
    };
    // A process that lacks a variable cannot build the source, so it goes by what others have stored.
    let has = |half: bool| source.lacks_a_variable || source.dials_out() && half;
    let pull = stored(Half::Pull, has(source.adapter.pull.is_some()));
    // The halves share their credentials, so a later successful pull disproves a refused login.
    let stream =
        stored(Half::Stream, has(source.adapter.stream.is_some())).filter(|(_, stream)| {
            stream.remedy.is_none()
                || pull.is_none_or(|(_, pull)| pull.last_success_at <= stream.last_error_at)
        });
    [stream, pull].into_iter().flatten()
}

impl Engine {
    /// The health and the stored state of every configured source.
    pub async fn health(&self) -> Result<BTreeMap<String, (Report, SourceState)>> {
        let (records, states) = tokio::try_join!(self.store.health(), self.store.sources())?;
        let mut dropping = BTreeMap::new();
        if states.values().any(|state| state.dropped > 0) {
            dropping = self.store.dropping_everything().await?;
        }
        let mut health = BTreeMap::new();
        for source in &self.settings.sources {
            let feeder = self.settings.feeder_of(source);
            let paused = !feeder.adapter.is_relayed
                && states.get(&feeder.name).is_some_and(|state| state.paused);
            let report = self.report(feeder, &records, paused).judged(
                source,
                feeder,
                dropping.remove(&source.name),
                reach::shortfall(feeder, &records),
            );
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
        let is_pulled =
            source.adapter.pull.is_some() || halves.clone().any(|(half, _)| half == Half::Pull);
        let worst =
            halves.max_by_key(|&(half, health)| (State::of(half, health), health.failures > 0));
        let mut report = worst.map_or_else(Report::default, |(half, health)| Report {
            state: State::of(half, health),
            consecutive_failures: health.failures,
            last_error: health.last_error.clone(),
            remedy: health.remedy.clone(),
            last_error_at: health.last_error_at,
            backoff_until: backoff_until(health, self.clock.now()),
            ..Report::default()
        });
        let expected = last_success_at.map(|last| match is_pulled {
            true => source.schedule.next_after(last, &self.settings.zone),
            false => last,
        });
        let expected = report.backoff_until.or(expected);
        report.overdue =
            !paused && expected.is_some_and(|at| self.clock.now() > time::after(at, GRACE));
        if report.overdue {
            report.state = report.state.max(State::Degraded);
        }
        let gateway = source.adapter.is_relayed.then(|| self.hosting(source, records));
        Report { last_success_at, paused, gateway, ..report }
    }

    fn hosting(&self, source: &SourceSpec, records: &Records) -> Hosting {
        let is_fresh = |health: &&Health| {
            let noted_at = health.last_success_at.max(health.last_error_at);
            noted_at.is_some_and(|at| time::apart(at, self.clock.now()) < CONNECTED_FOR)
        };
        let health = records.get(&(source.name.clone(), Half::Stream)).filter(is_fresh);
        match health.and_then(|health| health.has_credential) {
            Some(true) => Hosting::Connected,
            Some(false) => Hosting::NoCredential,
            None => Hosting::Waiting,
        }
    }

    pub(crate) async fn health_of(&self, source: &SourceSpec, half: Half) -> Result<Health> {
        Ok(self.store.health().await?.remove(&(source.name.clone(), half)).unwrap_or_default())
    }

    /// Records a success or a failure, and announces an outage or a recovery.
    pub(crate) async fn note_health(
        &self,
        source: &SourceSpec,
        half: Half,
        failure: Option<&SourceError>,
        has_credential: Option<bool>,
        fence: Fence,
    ) -> Result<()> {
        let _turn = self.health_turn.lock().await;
        let mut records = self.store.health().await?;
        let announced = |records: &Records| {
            halves(source, records)
                .map(|(half, health)| State::announced(half, health))
                .max()
                .unwrap_or_default()
        };
        let before = announced(&records);
        let health = records.entry((source.name.clone(), half)).or_default();
        let now = self.clock.now();
        *health = match failure {
            Some(failure) => after_failure(health, half, failure, now),
            None => Health {
                last_error_at: health.last_error_at,
                last_success_at: Some(now),
                ..Health::default()
            },
        };
        health.has_credential = has_credential;
        self.store.set_health(&source.name, half, health.clone(), fence).await?;

        let (name, after) = (&source.name, announced(&records));
        match failure {
            Some(failure) if after > before => {
                let (priority, still) = if after == State::Open {
                    (Priority::Critical, "still ")
                } else {
                    (Priority::High, "")
                };
                let news = format!("Source {name} is {still}{}\n{failure}", Standing::Failing);
                let mut kind = news::SOURCE_OUTAGE;
                kind.priority = priority;
                self.announce(kind, name, news).await
            }
            None if before > State::Healthy && after == State::Healthy => {
                let news = format!("Source {name} works again");
                self.announce(news::SOURCE_RECOVERY, name, news).await
            }
            _ => Ok(()),
        }
    }
}

/// A failure that lies ahead was noted by a clock that has since been set back, and its wait is over.
pub(crate) fn backoff_until(health: &Health, now: Timestamp) -> Option<Timestamp> {
    let is_misdated = health.last_error_at > Some(time::after(now, GRACE));
    health.backoff_until.map(|until| if is_misdated { now } else { until })
}

fn after_failure(health: &Health, half: Half, failure: &SourceError, now: Timestamp) -> Health {
    let failures = health.failures.saturating_add(1);
    // Retrying a refused login every second would get the account locked.
    let needs_person = matches!(failure, SourceError::Fix { .. });
    let backoff =
        if half == Half::Stream && !needs_person { Doubling::EAGER } else { Doubling::PATIENT };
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
        has_credential: None,
    }
}

/// An error as it is stored and shown: it may quote a server, so it is one short, visible line.
pub(crate) fn brief(error: &impl ToString) -> String {
    text::excerpt(&error.to_string(), 1000)
}
