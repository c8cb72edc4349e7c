//! Crontab and interval schedules, and the waits between retries.

use std::{fmt, str::FromStr, time::Duration};

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{Timestamp, tz::TimeZone};
use tidings_core::time;

#[derive(Debug, Clone)]
pub enum Schedule {
    Every(Duration),
    Cron(Box<Cron>),
}

impl Schedule {
    /// The first time after `last` that it is due. However many have passed since, this is one.
    pub fn next_after(&self, last: Timestamp, zone: &TimeZone) -> Timestamp {
        match self {
            Self::Every(interval) => time::after(last, *interval),
            Self::Cron(cron) => {
                let whole_second = Timestamp::from_second(last.as_second()).unwrap_or(last);
                let next =
                    cron.find_next_occurrence(&whole_second.to_zoned_datetime(zone.clone()), false);
                next.map_or(Timestamp::MAX, |next| next.timestamp())
            }
        }
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice = r#"write five crontab fields, as in "*/15 * * * *", or an interval, as in 15m or 1h30m"#;
        if let Ok(interval) = time::parse_duration(text) {
            let too_short = || format!("{text:?} is too often; the shortest interval is 1s");
            return (interval >= Duration::from_secs(1))
                .then_some(Self::Every(interval))
                .ok_or_else(too_short);
        }
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true);
        let cron = parser
            .build()
            .parse(text)
            .map_err(|error| format!("{text:?} is not a schedule ({error}); {advice}"))?;
        let schedule = Self::Cron(Box::new(cron));
        if schedule.next_after(Timestamp::UNIX_EPOCH, &TimeZone::UTC) == Timestamp::MAX {
            return Err(format!("{text:?} names a day that never comes; {advice}"));
        }
        Ok(schedule)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every(interval) => write!(f, "every {}", time::rough(*interval)),
            Self::Cron(cron) => f.write_str(cron.as_str()),
        }
    }
}

/// Waits that double with each failure in a row.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Doubling {
    first: Duration,
    longest: Duration,
}

impl Doubling {
    /// For runs of sources and jobs.
    pub(crate) const PATIENT: Self =
        Self { first: Duration::from_secs(30), longest: Duration::from_hours(1) };
    /// For a connection that dropped.
    pub(crate) const EAGER: Self =
        Self { first: Duration::from_secs(1), longest: Duration::from_mins(1) };

    /// The wait after that many failures, less up to a tenth so that sources fall out of step.
    pub(crate) fn wait(self, failures: u32) -> Duration {
        let doubled = self.first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.longest).mul_f64(1.0 - fastrand::f64() / 10.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(schedule: &str, last: &str, expected: &str) {
        let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        let next = schedule.parse::<Schedule>().unwrap().next_after(last.parse().unwrap(), &zone);
        assert_eq!(next.to_string(), expected);
    }

    #[test]
    fn schedules_follow_the_zone() {
        check("1h30m", "2026-03-07T12:00:00Z", "2026-03-07T13:30:00Z");
        check("*/15 * * * *", "2026-03-07T12:00:00.5Z", "2026-03-07T12:15:00Z");
        check("0 7 * * *", "2026-03-07T12:00:00Z", "2026-03-08T11:00:00Z");
        check("0 7 * * 7", "2026-03-09T12:00:00Z", "2026-03-15T11:00:00Z");
        // 02:30 does not exist on the day that the clocks go forward, and 01:30 comes twice.
        check("30 2 * * *", "2026-03-07T12:00:00Z", "2026-03-08T07:00:00Z");
        check("30 1 * * *", "2026-11-01T05:30:00Z", "2026-11-02T06:30:00Z");
    }

    #[test]
    fn a_bad_schedule_is_refused() {
        for text in ["often", "15", "61 * * * *", "* * * *", "0 0 30 2 *", "0s", ""] {
            assert!(text.parse::<Schedule>().unwrap_err().contains(&format!("{text:?}")), "{text}");
        }
    }

    #[test]
    fn waits_double_up_to_the_longest() {
        for (failures, seconds) in [(1, 30.0), (2, 60.0), (5, 480.0), (8, 3600.0), (500, 3600.0)] {
            let wait = Doubling::PATIENT.wait(failures).as_secs_f64();
            assert!((seconds * 0.9..=seconds).contains(&wait), "{failures}: {wait}");
        }
    }
}
