//! The last lines of something that may never end.

use std::fmt;

use serde::{Deserialize, Serialize};
use tidings_core::text::count;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tail {
    pub(crate) text: String,
    /// How many lines came before these.
    pub(crate) omitted: u64,
}

impl Tail {
    /// Adds a line, and keeps at least the last `bytes`. Trimming only at twice that keeps it cheap.
    pub(crate) fn push(&mut self, line: &str, bytes: usize) {
        self.text.push_str(line);
        if self.text.len() > 2 * bytes {
            self.trim(bytes);
        }
    }

    /// Keeps the whole lines within the last `bytes`, or else the start of the last line.
    pub(crate) fn trim(&mut self, bytes: usize) {
        let mut start = 0;
        for line in self.text.split_inclusive('\n') {
            let left = self.text.len() - start;
            if left <= bytes || left == line.len() {
                break;
            }
            start += line.len();
            self.omitted += 1;
        }
        self.text.drain(..start);
        if self.text.len() > bytes {
            const CUT: &str = " [cut]\n";
            self.text.truncate(self.text.floor_char_boundary(bytes - CUT.len()));
            self.text.push_str(CUT);
        }
    }
}

impl fmt::Display for Tail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.omitted > 0 {
            writeln!(f, "[{} left out]", count(self.omitted, "line"))?;
        }
        f.write_str(&self.text)
    }
}
