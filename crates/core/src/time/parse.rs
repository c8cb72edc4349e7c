//! Reads the usual spellings of a time or a duration, and refuses to guess at the ambiguous ones.

use std::time::Duration;

use jiff::{
    Span, SpanRelativeTo, Timestamp,
    civil::{Date, DateTime, Weekday},
    fmt::{rfc2822, strtime},
    tz::TimeZone,
};

use crate::text::shorten;

/// Text that is not a time or a duration.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("{0:?} could be day first or month first; write it as YYYY-MM-DD")]
    Ambiguous(String),
    #[error("{0:?} is not a time; write it like 2026-03-14T09:30:00Z")]
    NotATime(String),
    #[error("{0:?} is not a duration; write it like 45s, 15m, 1h30m or 2d")]
    NotADuration(String),
    #[error("{0:?} is neither a time nor an age; write it like 2026-03-14, today, monday or 6h")]
    NotATimeOrAge(String),
}

const DAY_FIRST: [&str; 2] = ["%d/%m/%Y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 2] = ["%m/%d/%Y", "%m-%d-%Y"];
const UNAMBIGUOUS: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%B %d %Y",
    "%b %d %Y",
    "%a %b %d %Y",
];
const TIMES: [&str; 5] = [" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""];
const MAIL_ZONES: [&str; 12] =
    ["UT", "UTC", "GMT", "Z", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT"];
const DATE_COMMAND: &str = "%a %b %d %H:%M:%S %z %Y";
const OFFSETS: [&str; 3] = ["", " %z", " %:z"];

/// Reads ISO 8601, RFC 2822, Unix time, or a date in figures or words with an optional time.
/// A time without an offset is taken to be in `zone`.
pub fn parse_timestamp(text: &str, zone: &TimeZone) -> Result<Timestamp, TimeError> {
    let text = text.trim();
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    let local = |time: DateTime| zone.to_timestamp(time).ok();
    // The mail format reads a zone that it does not know, such as CET, as UTC.
    let zone_name = text.rsplit(' ').next().filter(|word| word.chars().all(char::is_alphabetic));
    let has_known_zone = zone_name.is_none_or(|name| MAIL_ZONES.contains(&&*name.to_uppercase()));
    let as_mail = || Some(rfc2822::parse(text).ok().filter(|_| has_known_zone)?.timestamp());
    let standard = text.parse().ok().or_else(|| compact(text)).and_then(local);
    if let Some(time) = standard.or_else(|| unix_time(text)).or_else(as_mail) {
        return Ok(time);
    }

    let words = text.to_uppercase().replace(',', " ").replace("+0000 UTC", "UTC");
    let words = words.replace(" UTC", " +0000").replace(" GMT", " +0000");
    if let Ok(time) = strtime::parse(DATE_COMMAND, &words).and_then(|parts| parts.to_timestamp()) {
        return Ok(time);
    }
    let read = |dates: &[&str]| {
        let formats = dates.iter().flat_map(|date| {
            TIMES.iter().flat_map(move |time| OFFSETS.map(|offset| format!("{date}{time}{offset}")))
        });
        formats.filter_map(|format| strtime::parse(format, &words).ok()).find_map(|parts| {
            // `%Y` also takes two digits, and 3/4/26 is not in the first century.
            parts.year().filter(|&year| year >= 1000)?;
            parts.to_timestamp().ok().or_else(|| local(parts.to_datetime().ok()?))
        })
    };
    let shown = || shorten(text, 60).into_owned();
    match (read(&UNAMBIGUOUS), read(&DAY_FIRST), read(&MONTH_FIRST)) {
        (None, Some(day_first), Some(month_first)) if day_first != month_first => {
            Err(TimeError::Ambiguous(shown()))
        }
        (plain, day_first, month_first) => {
            plain.or(day_first).or(month_first).ok_or_else(|| TimeError::NotATime(shown()))
        }
    }
}

/// `YYYYMMDDhhmm` with or without seconds. As Unix times these would be in 1976 or after 2600.
fn compact(text: &str) -> Option<DateTime> {
    let format = match text.len() {
        12 if text.starts_with("20") => "%Y%m%d%H%M",
        14 if text.starts_with("20") => "%Y%m%d%H%M%S",
        _ => return None,
    };
    DateTime::strptime(format, text).ok()
}

/// Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by size.
fn unix_time(text: &str) -> Option<Timestamp> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let unit_digits = match whole.len() {
        9..=11 => 9,
        12..=14 => 6,
        15..=17 => 3,
        18..=19 => 0,
        _ => return None,
    };
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Timestamp::from_nanosecond(
        format!("{whole}{fraction:0<unit_digits$.unit_digits$}").parse().ok()?,
    )
    .ok()
}

/// Reads `45s`, `1h30m`, `0.5h`, `2d` or `1 week`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<Duration, TimeError> {
    let span = text.trim().to_lowercase().parse::<Span>().ok();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .and_then(|duration| duration.try_into().ok())
        .ok_or_else(|| TimeError::NotADuration(shorten(text, 60).into_owned()))
}

/// Reads a time, an age such as `6h`, `today`, `yesterday`, or a weekday, which is the latest such day.
pub fn parse_since(text: &str, now: Timestamp, zone: &TimeZone) -> Result<Timestamp, TimeError> {
    let words = text.trim().to_lowercase();
    let midnight =
        |day: Date| day.to_zoned_datetime(zone.clone()).ok().map(|start| start.timestamp());
    let age =
        || parse_duration(words.trim_end_matches("ago")).ok().map(|age| super::before(now, age));
    let relative = day_named(&words, zone.to_datetime(now).date()).and_then(midnight).or_else(age);
    relative.map_or_else(|| parse_timestamp(text, zone), Ok).map_err(|error| match error {
        TimeError::NotATime(text) => TimeError::NotATimeOrAge(text),
        other => other,
    })
}

/// The end of a period from `since`. A day stands for its start, so that `yesterday` until
/// `today` is one day. A day until that same day is the whole of it, rather than nothing.
pub fn parse_until(
    text: &str,
    since: Option<Timestamp>,
    now: Timestamp,
    zone: &TimeZone,
) -> Result<Timestamp, TimeError> {
    let until = parse_since(text, now, zone)?;
    let next_day =
        || zone.to_datetime(until).tomorrow().ok().and_then(|next| zone.to_timestamp(next).ok());
    let is_whole_day =
        since == Some(until) && zone.to_datetime(until).time() == jiff::civil::Time::midnight();
    Ok(next_day().filter(|_| is_whole_day).unwrap_or(until))
}

/// Reads a time, a wait such as `2h`, `tomorrow`, or a weekday, which is the next such day. A day starts at 8.
pub fn parse_later(text: &str, now: Timestamp, zone: &TimeZone) -> Result<Timestamp, TimeError> {
    let (words, today) = (text.trim().to_lowercase(), zone.to_datetime(now).date());
    let day = match words.trim_start_matches("next ") {
        "tomorrow" => today.tomorrow().ok(),
        "today" | "yesterday" => None,
        name => day_named(name, today).and_then(|last| last.checked_add(Span::new().weeks(1)).ok()),
    };
    let morning = day.and_then(|day| zone.to_timestamp(day.at(8, 0, 0, 0)).ok());
    let waited =
        || parse_duration(words.trim_start_matches("in ")).ok().map(|wait| super::after(now, wait));
    morning.or_else(waited).map_or_else(|| parse_timestamp(text, zone), Ok)
}

fn day_named(words: &str, today: Date) -> Option<Date> {
    const WEEKDAYS: [&str; 7] =
        ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let (name, latest) = match words.strip_prefix("last ") {
        Some(name) => (name.trim_start(), today.yesterday().ok()?),
        None if words == "today" => return Some(today),
        None if words == "yesterday" => return today.yesterday().ok(),
        None => (words, today),
    };
    let (_, weekday) = WEEKDAYS
        .iter()
        .zip(Weekday::Monday.cycle_forward())
        .find(|(full, _)| name.len() >= 3 && full.starts_with(name))?;
    latest.tomorrow().ok()?.nth_weekday(-1, weekday).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, TimeError> {
        parse_timestamp(text, &TimeZone::UTC).map(|time| time.to_string())
    }

    #[test]
    fn the_usual_spellings_give_the_same_time() {
        for text in [
            "2026-03-14T09:30:00Z",
            "2026-03-14t09:30:00z",
            " 2026-03-14 09:30:00 ",
            "2026-03-14T09:30",
            "2026-03-14T10:30:00+01:00",
            "2026-03-14 10:30:00 +0100",
            "2026-03-14 09:30:00 UTC",
            "2026-3-14 9:30",
            "20260314T093000Z",
            "2026/03/14 09:30:00",
            "14.03.2026 09:30",
            "14/03/2026 09:30",
            "3/14/2026 9:30 AM",
            "14 March 2026 09:30",
            "Mar 14, 2026, 9:30 am",
            "14-Mar-2026 10:30:00 +0100",
            "Sat, 14 Mar 2026 09:30:00 GMT",
            "Sat Mar 14 09:30:00 UTC 2026",
            "2026-03-14 09:30:00 +0000 UTC",
            "20260314093000",
            "202603140930",
            "1773480600",
            "1773480600.0",
            "1773480600000",
            "1773480600000000",
        ] {
            assert_eq!(read(text).as_deref(), Ok("2026-03-14T09:30:00Z"), "{text}");
        }
        assert_eq!(read("2026-03-14").unwrap(), "2026-03-14T00:00:00Z");
        assert_eq!(read("1773480600.25").unwrap(), "2026-03-14T09:30:00.25Z");
    }

    #[test]
    fn nothing_is_guessed() {
        assert_eq!(read("01/02/2026"), Err(TimeError::Ambiguous("01/02/2026".into())));
        assert_eq!(read("02/02/2026").unwrap(), "2026-02-02T00:00:00Z");
        for text in ["3/4/26", "45000", "soon", "Sat, 14 Mar 2026 09:30:00 CET", "2026-02-30", ""] {
            assert_eq!(read(text), Err(TimeError::NotATime(text.into())));
        }
    }

    #[test]
    fn durations_add_up() {
        for (text, seconds) in [("45s", 45), ("1h30m", 5400), ("0.5h", 1800), ("2D", 172_800)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)));
        }
        for text in ["15", "-1h", "1 month"] {
            assert_eq!(parse_duration(text), Err(TimeError::NotADuration(text.into())));
        }
    }

    #[test]
    fn since_takes_ages_and_local_days() {
        let now = "2026-03-14T01:00:00Z".parse().unwrap();
        let zone = TimeZone::fixed(jiff::tz::offset(-5));
        let since = |text| parse_since(text, now, &zone).unwrap().to_string();
        assert_eq!(since("Monday"), "2026-03-09T05:00:00Z");
        assert_eq!(since("fri"), "2026-03-13T05:00:00Z");
        assert_eq!(since("last friday"), "2026-03-06T05:00:00Z");
        let until =
            |from, to| parse_until(to, since(from).parse().ok(), now, &zone).unwrap().to_string();
        assert_eq!(until("yesterday", "today"), "2026-03-13T05:00:00Z");
        assert_eq!(until("monday", "monday"), "2026-03-10T05:00:00Z");
        assert_eq!(since("2 hours ago"), "2026-03-13T23:00:00Z");
        assert_eq!(since("Today"), "2026-03-13T05:00:00Z");
        assert_eq!(since("yesterday"), "2026-03-12T05:00:00Z");
        assert_eq!(since("2026-03-01"), "2026-03-01T05:00:00Z");
    }
}
