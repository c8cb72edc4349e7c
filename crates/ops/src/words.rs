//! Tables and times, as a person is shown them.

use console::{Alignment, measure_text_width, pad_str};
use jiff::{Timestamp, tz::TimeZone};
use tidings_core::text;

/// Lines up rows under their headings, or says `empty` if there are none.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    empty: &str,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| text::one_line(&cell)));
    let rows: Vec<[String; N]> = std::iter::once(headings.map(str::to_owned)).chain(rows).collect();
    if rows.len() == 1 {
        return format!("{empty}\n");
    }
    let width =
        |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None))
            .collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A time for a table, or a dash.
pub fn when(time: impl Into<Option<Timestamp>>, zone: &TimeZone) -> String {
    time.into().map_or_else(
        || "-".into(),
        |time| zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string(),
    )
}
