//! A date as publishers write it.

use jiff::{Timestamp, fmt::rfc2822, tz::TimeZone};
use tidings_core::time::parse_timestamp;

/// One without a zone is in UTC.
pub(super) fn read(text: &str) -> Option<Timestamp> {
    parse_timestamp(text, &TimeZone::UTC).ok().or_else(|| {
        // The weekday is often wrong, or not in English.
        let mut words = text
            .split([' ', ','])
            .filter(|it| !it.trim().is_empty())
            .skip_while(|it| it.parse::<u8>().is_err());
        let [day, month, year, time, zone] = [(); 5].map(|()| words.next().map(str::trim));
        let zone = zone.unwrap_or("GMT").replace(':', "");
        let tidy =
            format!("{} {} {} {} {zone}", day?, month?.get(..3)?, year?, time.unwrap_or("00:00"));
        Some(rfc2822::parse(&tidy).ok()?.timestamp())
    })
}
