//! Invitations, as a few plain lines.

mod zones;

use calcard::{
    common::timezone::Tz,
    icalendar::{
        ICalendar, ICalendarComponent, ICalendarEntry, ICalendarParameterName as Parameter,
        ICalendarProperty as Property, ICalendarRecurrenceRule, ICalendarValue,
        timezone::TzResolver,
    },
};
use jiff::{SignedDuration, Timestamp, ZonedDateTime, civil::Date, tz::TimeZone};
use tidings_core::{
    Record,
    text::{excerpt, one_line, shorten},
};

pub(crate) const MEDIA_TYPE: &str = "text/calendar";
/// A file with more is an export, and the rest of it is in its part.
const MOST_IN_CONTENT: usize = 5;
const LINE_CHARS: usize = 500;
const NOTES: &str = "\nNotes: ";
const DAY: &str = "%a %-d %b %Y";

/// Replaces the text of each calendar among a mail's parts with its events, and adds those to the content.
pub fn spell_out(record: &mut Record, zone: &TimeZone) {
    let mut told = Vec::new();
    for part in record
        .parts
        .iter_mut()
        .filter(|part| part.media_type == MEDIA_TYPE && !part.text.is_empty())
    {
        // The parser has not been proved on all that strangers send.
        let events =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| events(&part.text, zone)))
                .unwrap_or_default();
        if events.is_empty() {
            part.problem = Some("no event could be read in it".into());
            continue;
        }
        part.text = events.join("\n\n");
        for whole in events.iter().take(MOST_IN_CONTENT) {
            // Its notes are often the mail's body too.
            let (facts, notes) = whole.split_once(NOTES).unwrap_or((whole, ""));
            let is_said =
                one_line(&record.content).contains(&notes[..notes.floor_char_boundary(40)]);
            let notes = if is_said {
                String::new()
            } else {
                format!("{NOTES}{}", shorten(notes, LINE_CHARS))
            };
            let event = facts.to_owned();
            // One invitation often comes twice: as an alternative, and as a file.
            if !told.contains(&event) {
                record.content.extend(["\n\n", &event, &notes]);
                told.push(event);
            }
        }
    }
}

pub fn events(source: &str, zone: &TimeZone) -> Vec<String> {
    let Ok(calendar) = ICalendar::parse(source.trim_start_matches('\u{feff}')) else {
        return Vec::new();
    };
    let method = calendar
        .components
        .iter()
        .find_map(|it| text(it, Property::Method))
        .unwrap_or_default()
        .to_uppercase();
    let zones = Zones { named: calendar.build_tz_resolver(), calendar: &calendar };
    let events = calendar.components.iter().filter(|it| it.component_type.is_event_or_todo());
    events.map(|event| describe(event, &method, &zones, zone)).collect()
}

struct Zones<'a> {
    named: TzResolver<&'a str>,
    calendar: &'a ICalendar,
}

fn text(component: &ICalendarComponent, property: Property) -> Option<String> {
    let values = component.property(&property)?.values.iter().filter_map(ICalendarValue::as_text);
    Some(excerpt(&Vec::from_iter(values).join(", "), LINE_CHARS)).filter(|text| !text.is_empty())
}

fn describe(event: &ICalendarComponent, method: &str, zones: &Zones, zone: &TimeZone) -> String {
    let first = |property| event.property(&property).and_then(|entry| entry.values.first());
    let is_changed = first(Property::Sequence).and_then(ICalendarValue::as_integer) > Some(0);
    let is_cancelled =
        text(event, Property::Status).is_some_and(|it| it.eq_ignore_ascii_case("cancelled"));
    let kind = match method {
        _ if is_cancelled || method == "CANCEL" => "Cancelled",
        "REPLY" => "Answer to an invitation",
        "COUNTER" => "Another time proposed",
        "REQUEST" if is_changed => "Changed invitation",
        "REQUEST" => "Invitation",
        _ => "Event",
    };
    let moment = |property| {
        let entry = event.property(&property)?;
        Moment::of(entry, entry.values.first()?, zones, zone)
    };
    let start = moment(Property::Dtstart).or_else(|| moment(Property::Due));
    let lasts = first(Property::Duration).and_then(|value| match value {
        ICalendarValue::Duration(duration) => {
            Some(SignedDuration::from_secs(duration.as_seconds()))
        }
        _ => None,
    });
    let end = moment(Property::Dtend).or_else(|| start.as_ref()?.after(lasts?));
    let repeats = first(Property::Rrule).and_then(|value| match value {
        ICalendarValue::RecurrenceRule(rule) => Some(recurrence(rule)),
        _ => None,
    });
    let has_link = |entry: &&ICalendarEntry| {
        ["URL", "CONFERENCE", "X-GOOGLE-CONFERENCE", "X-MICROSOFT-SKYPETEAMSMEETINGURL"]
            .contains(&&*entry.name.as_str().to_uppercase())
    };
    let link =
        event.entries.iter().filter(has_link).find_map(|entry| text(event, entry.name.clone()));
    let answer =
        event.property(&Property::Attendee).filter(|_| method == "REPLY").and_then(|attendee| {
            Some(format!(
                "{}: {}",
                person(attendee)?,
                attendee.parameter(&Parameter::Partstat)?.as_text()?.to_lowercase()
            ))
        });
    let skipped = event.entries.iter().filter(|entry| entry.name == Property::Exdate);
    let skipped = skipped.flat_map(|entry| {
        entry.values.iter().filter_map(|value| Moment::of(entry, value, zones, zone))
    });
    let skipped = Vec::from_iter(skipped.take(20).map(|moment| match moment {
        Moment::Day(day) => day.strftime(DAY).to_string(),
        Moment::At(at, _) => at.strftime(DAY).to_string(),
    }));
    let lines = [
        ("When", start.map(|start| start.until(end))),
        ("Repeats", repeats),
        ("Except", Some(skipped.join(", ")).filter(|days| !days.is_empty())),
        ("Only the one of", moment(Property::RecurrenceId).map(|moment| moment.until(None))),
        ("Where", text(event, Property::Location)),
        ("Link", link),
        ("Organiser", event.property(&Property::Organizer).and_then(person)),
        ("Answer", answer),
        (
            "Notes",
            first(Property::Description)
                .and_then(ICalendarValue::as_text)
                .map(one_line)
                .filter(|it| !it.is_empty()),
        ),
    ];
    let lines = lines.into_iter().filter_map(|(name, value)| Some(format!("\n{name}: {}", value?)));
    format!(
        "[{kind}] {}{}",
        text(event, Property::Summary).unwrap_or_default(),
        String::from_iter(lines)
    )
}

fn person(entry: &ICalendarEntry) -> Option<String> {
    let address = entry.calendar_address()?;
    let name = entry
        .parameter(&Parameter::Cn)
        .and_then(|name| name.as_text())
        .filter(|&name| name != address);
    Some(one_line(&name.map_or_else(|| address.to_owned(), |name| format!("{name} <{address}>"))))
}

fn recurrence(rule: &ICalendarRecurrenceRule) -> String {
    let words = |piece: &str| match piece.split_once('=').unwrap_or_default() {
        ("FREQ", frequency) => frequency.to_lowercase(),
        ("INTERVAL", "1") | ("WKST", _) => String::new(),
        ("INTERVAL", interval) => format!("at an interval of {interval}"),
        ("COUNT", count) => format!("{count} times"),
        ("BYDAY", days) => format!("on {days}"),
        ("BYSETPOS", "-1") => "the last such day".into(),
        ("BYSETPOS", place) => format!("number {place} of such days"),
        ("BYMONTHDAY", days) => format!("on day {days}"),
        ("BYMONTH", months) => format!("in month {months}"),
        ("UNTIL", end) => end
            .get(..8)
            .and_then(|day| day.parse::<Date>().ok())
            .map_or_else(|| piece.to_owned(), |day| format!("until {}", day.strftime(DAY))),
        _ => piece.to_owned(),
    };
    Vec::from_iter(rule.to_string().split(';').map(words).filter(|words| !words.is_empty()))
        .join(", ")
}

enum Moment {
    Day(Date),
    /// In the owner's zone, with a remark on the zone in which it was written.
    At(Box<ZonedDateTime>, String),
}

impl Moment {
    fn of(
        entry: &ICalendarEntry,
        value: &ICalendarValue,
        zones: &Zones,
        owners: &TimeZone,
    ) -> Option<Self> {
        let written = value.as_partial_date_time()?;
        let day = Date::new(
            written.year?.try_into().ok()?,
            written.month?.try_into().ok()?,
            written.day?.try_into().ok()?,
        )
        .ok()?;
        let Some(hour) = written.hour else { return Some(Self::Day(day)) };
        let clock = day.to_datetime(
            jiff::civil::Time::new(
                hour.try_into().ok()?,
                written.minute.unwrap_or(0).try_into().ok()?,
                0,
                0,
            )
            .ok()?,
        );
        let theirs = entry
            .tz_id()
            .and_then(|name| zones.named.resolve(name))
            .filter(|zone| !zone.is_floating());
        let named = theirs
            .map_or_else(
                || zones::defined(zones.calendar, entry.tz_id()?),
                |zone| TimeZone::get(&zone.name()?).ok(),
            )
            .filter(|_| written.tz_hour.is_none());
        let is_known = theirs.is_some() || named.is_some();
        let at = match (named, theirs.or(written.tz_hour.map(|_| Tz::UTC))) {
            (Some(zone), _) => clock.to_zoned_datetime(zone).ok()?.with_time_zone(owners.clone()),
            (None, Some(zone)) => {
                Timestamp::from_second(written.to_date_time_with_tz(zone)?.timestamp())
                    .ok()?
                    .to_zoned_datetime(owners.clone())
            }
            (None, None) => clock.to_zoned_datetime(owners.clone()).ok()?,
        };
        let remark = match entry.tz_id().map(|name| excerpt(name, 80)) {
            Some(name) if !is_known => {
                format!(" (or not: that is the time in {name}, a zone that is not known)")
            }
            Some(name) if at.datetime() != clock => {
                format!(" ({} in {name})", clock.strftime("%H:%M"))
            }
            _ => String::new(),
        };
        Some(Self::At(Box::new(at), remark))
    }

    fn after(&self, duration: SignedDuration) -> Option<Self> {
        Some(match self {
            Self::Day(day) => Self::Day(day.checked_add(duration).ok()?),
            Self::At(at, _) => Self::At(Box::new(at.checked_add(duration).ok()?), String::new()),
        })
    }

    fn until(self, end: Option<Self>) -> String {
        match (self, end) {
            // The last day is the one before its end.
            (Self::Day(first), Some(Self::Day(end)))
                if let Ok(last) = end.yesterday()
                    && last > first =>
            {
                format!("{} to {}, all day", first.strftime(DAY), last.strftime(DAY))
            }
            (Self::Day(day), _) => format!("{}, all day", day.strftime(DAY)),
            (Self::At(start, remark), end) => {
                let end = match end {
                    Some(Self::At(end, _)) if end.date() == start.date() => {
                        format!(" to {}", end.strftime("%H:%M"))
                    }
                    Some(Self::At(end, _)) => {
                        format!(" to {}, {}", end.strftime(DAY), end.strftime("%H:%M"))
                    }
                    _ => String::new(),
                };
                format!(
                    "{}, {}{end} {}{remark}",
                    start.strftime(DAY),
                    start.strftime("%H:%M"),
                    start.strftime("%Z")
                )
            }
        }
    }
}
