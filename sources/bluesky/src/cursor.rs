//! The stored position, and what it is worth on each server.

use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};
use serde::Deserialize;
use serde_json::json;
use tidings_core::{SourceError, time};

use crate::jetstream::{Endpoint, Position};

/// Two servers see an event at nearly the same time, but not quite.
const REWIND: Duration = Duration::from_secs(10);
/// Bluesky is never without a post for this long.
const LONGEST_LULL: Duration = Duration::from_mins(1);
/// A server takes a lower number for a sequence number.
const EARLIEST_MICROSECOND: i64 = 1_000_000_000_000_000;

/// The first event that a new connection must hear.
#[derive(Deserialize)]
pub(crate) struct Cursor {
    version: u8,
    pub(crate) host: String,
    time: Timestamp,
    seq: Option<i64>,
}

impl Cursor {
    pub(crate) fn write(endpoint: &Endpoint, Position { time, seq }: Position) -> String {
        json!({"version": endpoint.version, "host": endpoint.host(), "time": time, "seq": seq})
            .to_string()
    }

    /// Also reads a bare time, which is how an operator sets it.
    pub(crate) fn read(text: &str) -> Result<Self, SourceError> {
        let at_time = |time| Self { version: 0, host: String::new(), time, seq: None };
        serde_json::from_str(text)
            .or_else(|_| time::parse_timestamp(text, &TimeZone::system()).map(at_time))
            .map_err(|_| SourceError::Fix {
                cause: format!("the cursor {text:?} is neither a position nor a time"),
                remedy: "give `tidings cursor set` a time, such as 2026-07-04T06:00Z".into(),
            })
    }

    /// A sequence number goes only to the server, and the version, that gave it out.
    pub(crate) fn seq_for(&self, endpoint: &Endpoint) -> Option<i64> {
        self.seq.filter(|_| self.is_from(endpoint))
    }

    /// Both versions take a time.
    pub(crate) fn time_for(&self, endpoint: &Endpoint) -> i64 {
        let rewind = if self.is_from(endpoint) { Duration::ZERO } else { REWIND };
        time::before(self.time, rewind).as_microsecond().max(EARLIEST_MICROSECOND)
    }

    /// What was lost, going by the first event that came. A v1 server does not admit to a loss.
    pub(crate) fn gap_before(&self, first: Position, is_admitted: bool) -> Option<String> {
        let lost = time::between(self.time, first.time);
        (lost > if is_admitted { Duration::ZERO } else { LONGEST_LULL }).then(|| {
            format!(
                "Jetstream no longer has the posts from {:.0} to {:.0} ({}), so they were not read.",
                self.time,
                first.time,
                time::rough(lost)
            )
        })
    }

    fn is_from(&self, endpoint: &Endpoint) -> bool {
        (self.version, self.host.as_str()) == (endpoint.version, endpoint.host())
    }
}
