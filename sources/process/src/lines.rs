//! Turns what a terminal is sent into the lines that it would show.

use std::mem;

/// The rest of a longer line is only counted.
const LINE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Lines {
    /// Decoded only when it is whole, so no read can split a character or an escape sequence.
    unfinished: Vec<u8>,
    cut_bytes: usize,
}

impl Lines {
    /// Hands over each line that these bytes complete, with its line break.
    pub(crate) fn push(&mut self, bytes: &[u8], each: &mut impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = piece.strip_suffix(b"\n");
            self.extend(text.unwrap_or(piece));
            if text.is_some() {
                each(&(self.take() + "\n"));
            }
        }
    }

    /// Hands over a last line that has no line break.
    pub(crate) fn finish(&mut self, each: &mut impl FnMut(&str)) {
        if !self.unfinished.is_empty() {
            each(&self.take());
        }
    }

    fn extend(&mut self, bytes: &[u8]) {
        let line = &mut self.unfinished;
        // A progress bar is one endless line, most of which has been drawn over.
        if line.len() + bytes.len() > LINE_BYTES
            && self.cut_bytes == 0
            && let Some(drawn_over) = line.iter().rposition(|&byte| byte == b'\r')
        {
            line.drain(..drawn_over);
        }
        let room = if self.cut_bytes == 0 { LINE_BYTES - line.len() } else { 0 };
        let (kept, cut) = bytes.split_at(bytes.len().min(room));
        line.extend(kept);
        self.cut_bytes += cut.len();
    }

    fn take(&mut self) -> String {
        let Self { unfinished, cut_bytes } = mem::take(self);
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&unfinished)).to_string();
        let shown = text.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
        if cut_bytes == 0 {
            return shown.to_owned();
        }
        let whole_characters = shown.trim_end_matches(char::REPLACEMENT_CHARACTER);
        format!("{whole_characters} [cut: {cut_bytes} more bytes]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_the_reads_end_makes_no_difference() {
        let shown = |bytes: &[u8], size| {
            let (mut lines, mut shown) = (Lines::default(), String::new());
            let mut each = |line: &str| shown.push_str(line);
            bytes.chunks(size).for_each(|read| lines.push(read, &mut each));
            lines.finish(&mut each);
            shown
        };
        let samples = ["\x1b[31mrød\x1b[0m\r\n10%\r100%\n", "\x1b]0;title\x07東京\n\nlast"];
        tidings_testkit::fuzz(&samples, 2000, |bytes| {
            let whole = shown(bytes, usize::MAX);
            assert!(!whole.contains(['\x1b', '\r']));
            assert_eq!(shown(bytes, 1), whole);
        });
    }
}
