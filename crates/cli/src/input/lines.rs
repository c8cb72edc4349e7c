//! JSON Lines. A bad line is reported by its number, and the lines after it are still read.

use std::io::{self, BufRead, Read};

use jiff::tz::TimeZone;
use tidings_core::{PushedRecord, limits::INPUT_BYTES};

use super::item::{Item, not_utf8, too_long};

pub(super) fn records<'a>(
    mut input: impl BufRead + 'a,
    zone: &'a TimeZone,
) -> impl Iterator<Item = Item> + 'a {
    let (mut line, mut number, mut broken) = (Vec::new(), 0_u64, false);
    std::iter::from_fn(move || {
        while !broken {
            number += 1;
            let item = match next_line(&mut input, &mut line) {
                Ok(false) => return None,
                Ok(true)
                    if number == 1
                        && let Some(problem) = of_another_format(&line) =>
                {
                    broken = true;
                    Some(Err(problem.into()))
                }
                Ok(true) => parse(&line, zone),
                Err(error) => {
                    broken = true;
                    Some(Err(error.to_string()))
                }
            };
            if let Some(item) = item {
                return Some(item.map_err(|problem| format!("line {number}: {problem}")));
            }
        }
        None
    })
}

/// Keeps no more of a line than it takes to know that it is too long. False at the end.
fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let length = input.by_ref().take(INPUT_BYTES as u64 + 3).read_until(b'\n', line)?;
    if length > INPUT_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(length > 0)
}

/// What a first line gives away, of which every later error would only be an echo.
fn of_another_format(line: &[u8]) -> Option<&'static str> {
    match line.trim_ascii() {
        [b'['] | [b'[', b'{', ..] => {
            Some("this is a JSON array, and not a record on each line; pass --format json")
        }
        line if line.windows(3).any(|it| it == b"}\r{") => {
            Some("its lines end in CR alone; save it with LF or CRLF")
        }
        _ => None,
    }
}

/// `None` for a blank line.
fn parse(line: &[u8], zone: &TimeZone) -> Option<Item> {
    if line.trim_ascii_end().len() > INPUT_BYTES {
        return Some(Err(too_long()));
    }
    let Ok(line) = str::from_utf8(line) else { return Some(Err(not_utf8())) };
    // Files that were joined end to end have a byte order mark in the middle.
    let line = line.trim_start_matches('\u{FEFF}').trim();
    (!line.is_empty()).then(|| PushedRecord::read_line(line, zone))
}
