//! A time zone that a calendar defines for itself, as Outlook's "Customized Time Zone".

use calcard::icalendar::{
    ICalendar, ICalendarComponent, ICalendarProperty as Property, ICalendarValue,
};
use jiff::tz::TimeZone;

/// It goes by the last two rules that still repeat, or else by the last offset.
pub(super) fn defined(calendar: &ICalendar, name: &str) -> Option<TimeZone> {
    let zone = calendar
        .timezones()
        .find(|zone| super::text(zone, Property::Tzid).as_deref() == Some(name))?;
    let periods = Vec::from_iter(
        zone.component_ids.iter().filter_map(|&id| calendar.components.get(id as usize)),
    );
    let changes =
        Vec::from_iter(periods.iter().filter_map(|period| Some((offset(period)?, start(period)?))));
    let rule = match &changes[..] {
        [.., (one, from_one), (other, from_other)] => {
            format!("<ZONE>{one}<ZONE>{other},{from_other},{from_one}")
        }
        _ => format!("<ZONE>{}", offset(periods.last()?)?),
    };
    TimeZone::posix(&rule).ok()
}

/// As POSIX writes it, with west as positive.
fn offset(period: &ICalendarComponent) -> Option<String> {
    let to = period.property(&Property::Tzoffsetto)?.values.first()?.as_partial_date_time()?;
    Some(format!(
        "{}{}:{:02}",
        if to.tz_minus { "" } else { "-" },
        to.tz_hour?,
        to.tz_minute.unwrap_or(0)
    ))
}

fn start(period: &ICalendarComponent) -> Option<String> {
    let ICalendarValue::RecurrenceRule(rule) = period.property(&Property::Rrule)?.values.first()?
    else {
        return None;
    };
    let rule = Some(rule.to_string()).filter(|rule| !rule.contains("UNTIL"))?;
    let piece = |key: &str| rule.split(';').find_map(|piece| piece.strip_prefix(key));
    let (week, day) =
        piece("BYDAY=").and_then(|day| day.split_at_checked(day.len().checked_sub(2)?))?;
    let day = ["SU", "MO", "TU", "WE", "TH", "FR", "SA"].iter().position(|it| *it == day)?;
    let hour = period.property(&Property::Dtstart)?.values.first()?.as_partial_date_time()?.hour?;
    Some(format!("M{}.{}.{day}/{hour}", piece("BYMONTH=")?, if week == "-1" { "5" } else { week }))
}
