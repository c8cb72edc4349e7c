//! The clock, and times and durations as people write them.

mod parse;

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

pub use self::parse::{
    TimeError, parse_duration, parse_later, parse_since, parse_timestamp, parse_until,
};

/// The source of wall-clock time. It is passed in so that tests can move it.
#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;

    /// Returns once `now` has reached `time`, or would have if the clock had not been set back.
    async fn sleep_until(&self, time: Timestamp);
}

/// `time + wait`, or the end of time if that is sooner.
pub fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// `time - age`, or the start of time if that is later.
pub fn before(time: Timestamp, age: Duration) -> Timestamp {
    time.checked_sub(age).unwrap_or(Timestamp::MIN)
}

/// How long after `earlier` it is at `later`; zero if they are the other way round.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

/// The start of the minute that a time is in.
pub fn minute_of(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() / 60 * 60).unwrap_or(time)
}

/// How far it is from one time to the other, whichever is later. A clock may have been set back.
pub fn apart(one: Timestamp, other: Timestamp) -> Duration {
    one.duration_since(other).unsigned_abs()
}

/// A duration in its largest whole unit: "45s", "12m", "3h", "2d".
pub fn rough(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
