//! Slack's `ts`: seconds and microseconds since 1970, as in `1700000000.000100`.

use jiff::Timestamp;

pub(crate) fn parse(ts: &str) -> Option<Timestamp> {
    let (seconds, micros) = ts.split_once('.').filter(|(_, micros)| micros.len() == 6)?;
    let micros: u64 = format!("{seconds}{micros}").parse().ok()?;
    Timestamp::from_microsecond(micros.try_into().ok()?).ok()
}

pub(crate) fn format(time: Timestamp) -> String {
    format!("{}.{:06}", time.as_second(), time.subsec_microsecond())
}
