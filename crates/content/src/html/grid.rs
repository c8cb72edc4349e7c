//! Keeps each value of a table under its heading, through cells that are empty, spanned or of several lines.
//!
//! Most tables in mail only lay it out. One is taken for data if two of its rows have several values each. With
//! headings or a value out of line, one such row is enough, and it may hold other tables.

use std::{collections::BTreeSet, ops::Range};

use scraper::node::Element;

const MOST_COLUMNS: usize = 200;
/// A longer cell is a column of prose.
const CELL_BYTES: usize = 600;

#[derive(Default)]
pub(super) struct Grid {
    /// Each row's cells that have text, with their columns and where that is in the whole.
    rows: Vec<Vec<(usize, Range<usize>)>>,
    /// For each column, the number of the first row in which it is free.
    free_from: Vec<usize>,
    next_column: usize,
    /// The column of the open cell, and where its text starts once it has any.
    open: Option<(usize, Option<usize>)>,
    is_layout: bool,
    has_headings: bool,
    pub(super) holds_a_table: bool,
}

impl Grid {
    pub(super) fn open_row(&mut self) {
        self.rows.push(Vec::new());
        self.next_column = 0;
    }

    /// No cell spans past the end of its group of rows.
    pub(super) fn close_group(&mut self) {
        self.free_from.clear();
    }

    pub(super) fn open_cell(&mut self, cell: &Element) {
        if self.rows.is_empty() {
            self.open_row();
        }
        let span =
            |name| cell.attr(name).and_then(|span| span.trim().parse::<usize>().ok()).unwrap_or(1);
        let row = self.rows.len();
        let column = (self.next_column..)
            .find(|&at| self.free_from.get(at).is_none_or(|&free| free <= row))
            .unwrap_or(0);
        self.next_column = column.saturating_add(span("colspan").max(1)).min(MOST_COLUMNS);
        self.is_layout |= column >= MOST_COLUMNS;
        self.free_from.resize(self.free_from.len().max(self.next_column), 0);
        let free = Some(span("rowspan"))
            .filter(|&rows| rows > 0)
            .map_or(usize::MAX, |rows| row.saturating_add(rows));
        self.free_from[column.min(self.next_column)..self.next_column].fill(free);
        self.has_headings |= cell.name() == "th";
        self.open = Some((column, None));
    }

    /// Is told where each word starts. Returns whether that is the first of its cell.
    pub(super) fn word_at(&mut self, at: usize) -> bool {
        match &mut self.open {
            Some((_, start)) => *start.get_or_insert(at) == at,
            // Such as a caption that comes last.
            None => {
                self.is_layout |= self.rows.iter().any(|row| !row.is_empty());
                true
            }
        }
    }

    pub(super) fn close_cell(&mut self, end: usize) {
        if let (Some((column, Some(start))), Some(row)) = (self.open.take(), self.rows.last_mut()) {
            row.push((column, start..end));
        }
    }

    fn is_data(&self, columns: &BTreeSet<usize>) -> bool {
        let full = Vec::from_iter(self.rows.iter().filter(|row| row.len() > 1));
        let of_prose =
            full.iter().filter(|row| row.iter().any(|(_, text)| text.len() > CELL_BYTES)).count();
        let skips_a_column = |row: &Vec<(usize, _)>| {
            !row.iter().map(|(column, _)| column).eq(columns.iter().take(row.len()))
        };
        // Layouts use `th` for boxes, but hardly with a table's worth of plain rows below.
        let is_plainly_data = self.rows.len() > 1
            && (self.has_headings && !self.holds_a_table || self.rows.iter().any(skips_a_column));
        let least = match (is_plainly_data, self.holds_a_table) {
            (true, false) => 1,
            (false, true) => usize::MAX,
            _ => 2,
        };
        !self.is_layout && full.len() >= least && 2 * of_prose < full.len()
    }

    /// Where its text starts and what it is to be, if it is data. `quote` opens each of its lines.
    pub(super) fn set_out(mut self, text: &str, quote: &str) -> Option<(usize, String)> {
        self.rows.retain(|row| !row.is_empty());
        // A column with no text is a spacer.
        let columns = BTreeSet::from_iter(self.rows.iter().flatten().map(|(column, _)| *column));
        if !self.is_data(&columns) {
            return None;
        }
        let line = |row: &Vec<(usize, Range<usize>)>| {
            let cell = |column: &usize| match row.iter().find(|(at, _)| at == column) {
                Some((_, range)) if row.len() == 1 && range.len() > CELL_BYTES => {
                    text[range.clone()].into()
                }
                Some((_, range)) => {
                    let lines = text[range.clone()]
                        .lines()
                        .map(|line| line.strip_prefix(quote).unwrap_or(line).trim());
                    format!(
                        " {} ",
                        Vec::from_iter(lines.filter(|line| !line.is_empty())).join(" / ")
                    )
                }
                None => " ".into(),
            };
            let last = row.last().map_or(0, |(column, _)| *column);
            Vec::from_iter(columns.range(..=last).map(cell)).join("|").trim().to_owned()
        };
        let start = self.rows.first()?.first()?.1.start;
        Some((start, Vec::from_iter(self.rows.iter().map(line)).join(&format!("\n{quote}"))))
    }
}
