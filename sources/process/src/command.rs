//! Any program as a pull source: it is given the cursor, and prints records and the next cursor.

use std::time::Duration;

use async_trait::async_trait;
use jiff::tz::TimeZone;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tidings_core::{Batch, PushedRecord, Record, Rehearsal, Source, SourceError, text, time};
use tidings_io::program::Program;

use crate::program::{CURSOR_VARIABLE, check_runnable, name_of};

const LIMIT_VARIABLE: &str = "TIDINGS_LIMIT";
/// It has to fit in a variable.
const CURSOR_BYTES: usize = 64 << 10;
/// For a program that pays no heed to its limit. They are all in memory until they are committed.
const MOST_RECORDS: usize = 100_000;

pub(crate) struct Command {
    pub(crate) program: Program,
    pub(crate) timeout: Duration,
}

#[async_trait]
impl Source for Command {
    async fn fetch(&self, cursor: Option<&str>, limit: usize) -> Result<Batch, SourceError> {
        check_runnable(&self.program)?;
        let variables = [
            (CURSOR_VARIABLE, cursor.unwrap_or_default().to_owned()),
            (LIMIT_VARIABLE, limit.to_string()),
        ];
        let out_of_time = async {
            tokio::time::sleep(self.timeout).await;
            format!("did not finish within its timeout_seconds ({})", time::rough(self.timeout))
        };
        let (output, error) = self.program.capture(&[], &variables, out_of_time).await;
        let name = name_of(&self.program);
        let failure = error.map(|error| SourceError::Retry(format!("{name} {error}")));
        let reading = tokio::task::spawn_blocking(move || read(&name, &output, failure));
        reading.await.map_err(|error| SourceError::Retry(error.to_string()))
    }

    /// A line that would be skipped is a fault here, while someone is there to mend it.
    async fn rehearse(&self, cursor: Option<&str>) -> Result<Rehearsal, SourceError> {
        let mut rehearsal = Rehearsal::try_from(self.fetch(cursor, 1).await?)?;
        rehearsal.warnings.pop().map(misprinted).map_or(Ok(rehearsal), Err)
    }

    fn validate_cursor(&self, cursor: &str) -> Result<(), String> {
        check_cursor(cursor)
    }
}

enum Line {
    Record(Box<Record>),
    Cursor { cursor: Option<String>, has_more: bool },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CursorLine<'a> {
    #[serde(borrow)]
    cursor: Option<&'a RawValue>,
    #[serde(default)]
    has_more: bool,
}

/// The keys that tell the two kinds of line apart.
#[derive(Deserialize)]
struct Keys {
    content: Option<IgnoredAny>,
    #[serde(default, deserialize_with = "is_there")]
    cursor: bool,
}

fn is_there<'de, D: serde::Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(value).map(|_| true)
}

/// How many lines were neither a record nor a cursor, and what was wrong with the first.
type Skipped = Option<(u64, String)>;

/// After a failure only what came before the last cursor counts: the rest will be printed again.
fn read(name: &str, output: &[u8], mut failure: Option<SourceError>) -> Batch {
    // The program writes local times by the machine's zone, not by the config's.
    let zone = TimeZone::system();
    let (mut batch, mut skipped, mut understood) = (Batch::default(), Skipped::None, false);
    let mut at_cursor = (0, Skipped::None);
    for (number, line) in (1_u64..).zip(output.split(|&byte| byte == b'\n')) {
        let line = String::from_utf8_lossy(line);
        let line = line.trim_start_matches('\u{FEFF}').trim();
        if line.is_empty() {
            continue;
        }
        let parsed = parse(line, &zone);
        understood |= parsed.is_ok();
        match parsed {
            Ok(Line::Record(_)) if batch.records.len() == MOST_RECORDS => {
                failure.get_or_insert(SourceError::Fix {
                    cause: format!("{name} printed over {MOST_RECORDS} records in one run"),
                    remedy: format!("have it stop at {LIMIT_VARIABLE} and print has_more"),
                });
                break;
            }
            Ok(Line::Record(record)) => batch.records.push(*record),
            Ok(Line::Cursor { cursor, has_more }) => {
                (batch.cursor, batch.has_more) = (cursor.or(batch.cursor), has_more);
                at_cursor = (batch.records.len(), skipped.clone());
            }
            Err(problem) => {
                skipped.get_or_insert_with(|| (0, format!("line {number}: {problem}"))).0 += 1;
            }
        }
    }
    if let (false, Some((_, problem))) = (understood, &skipped) {
        failure.get_or_insert(misprinted(format!("{name} printed no record; {problem}")));
    }
    if failure.is_some() {
        batch.records.truncate(at_cursor.0);
        skipped = at_cursor.1;
    }
    let gap = |(lines, problem)| {
        format!("{name} printed {} that had to be skipped; {problem}", text::count(lines, "line"))
    };
    Batch { gaps: Vec::from_iter(skipped.map(gap)), failure, ..batch }
}

fn parse(line: &str, zone: &TimeZone) -> Result<Line, String> {
    let is_cursor = line.starts_with('{')
        && matches!(serde_json::from_str(line), Ok(Keys { content: None, cursor: true }));
    if !is_cursor {
        return PushedRecord::read_line(line, zone).map(|record| Line::Record(record.into()));
    }
    let CursorLine { cursor, has_more } = serde_json::from_str(line)
        .map_err(|error| text::shorten(&error.to_string(), 400).into_owned())?;
    // Anything but a string comes back as it was written, so a long number loses no digit.
    let cursor =
        cursor.map(|json| serde_json::from_str(json.get()).unwrap_or_else(|_| json.to_string()));
    cursor.as_deref().map_or(Ok(()), check_cursor)?;
    Ok(Line::Cursor { cursor, has_more })
}

fn check_cursor(cursor: &str) -> Result<(), String> {
    if cursor.len() > CURSOR_BYTES || cursor.contains('\0') {
        return Err(format!("a cursor is at most {} KiB, and has no NUL", CURSOR_BYTES >> 10));
    }
    Ok(())
}

fn misprinted(cause: String) -> SourceError {
    let remedy = "have it print one JSON record a line, and anything else to stderr".into();
    SourceError::Fix { cause, remedy }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mangled_output_is_never_passed_over_in_silence() {
        let record = r#"{"id": 7, "content": "é", "timestamp": "2026-03-14 09:30"}"#;
        let samples = [format!("{record}\n{{\"cursor\": 12, \"has_more\": true}}\n{record}")];
        tidings_testkit::fuzz(&samples, 2000, |output| {
            let batch = read("orders", output, None);
            assert!(!batch.records.is_empty() || !batch.gaps.is_empty() || batch.failure.is_some());
        });
    }
}
