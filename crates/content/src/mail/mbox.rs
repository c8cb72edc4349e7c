//! Splits an mbox file into mails, holding one at a time.

use std::{
    io::{self, BufRead, ErrorKind, Read},
    sync::LazyLock,
};

use regex::bytes::Regex;
use tidings_core::{limits::INPUT_BYTES, text::without_byte_order_mark};

use super::starts_with_header;

/// The mails of an mbox file, without their `From ` lines and with `>From ` quoting undone.
///
/// A mail over the size limit is an error item, and the next mail follows it. A failed read, or
/// input that is no mbox, is the last item.
pub fn mbox(input: impl BufRead) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut mails = Mails { input, ahead: Vec::new(), started: false };
    let mut failed = false;
    std::iter::from_fn(move || {
        if failed {
            return None;
        }
        let mail = mails.read().transpose()?;
        failed = mail.as_ref().is_err_and(|error| error.kind() != ErrorKind::FileTooLarge);
        Some(mail)
    })
}

/// Refuses a file whose lines end in CR alone, which would be read as one line and so as nothing.
pub fn check_line_ends(start: &[u8]) -> io::Result<()> {
    let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    if first_line.trim_ascii().contains(&b'\r') {
        let problem = "its lines end in CR alone; save it with LF or CRLF";
        return Err(io::Error::new(ErrorKind::InvalidData, problem));
    }
    Ok(())
}

struct Mails<R> {
    input: R,
    /// The next line. It is empty at the end of the input.
    ahead: Vec<u8>,
    started: bool,
}

impl<R: BufRead> Mails<R> {
    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        if !std::mem::replace(&mut self.started, true) {
            self.skip_to_first_mail()?;
        }
        if self.ahead.is_empty() {
            return Ok(None);
        }
        let mut mail = Vec::new();
        let mut line = Vec::new();
        while !self.ahead.is_empty() {
            std::mem::swap(&mut line, &mut self.ahead);
            self.advance()?;
            if is_separator(&line) && starts_with_header(&self.ahead) {
                break;
            }
            // One blank line may still come off the end.
            if mail.len() <= INPUT_BYTES + "\r\n".len() {
                mail.extend_from_slice(unquote(&line));
            }
        }
        if mail.ends_with(b"\r\n\r\n") {
            mail.truncate(mail.len() - 2);
        } else if mail.ends_with(b"\n\n") {
            mail.pop();
        }
        if mail.len() > INPUT_BYTES {
            let problem = format!("the mail is larger than {} MiB", INPUT_BYTES >> 20);
            return Err(io::Error::new(ErrorKind::FileTooLarge, problem));
        }
        Ok(Some(mail))
    }

    fn skip_to_first_mail(&mut self) -> io::Result<()> {
        loop {
            self.advance()?;
            let line = without_byte_order_mark(&self.ahead);
            check_line_ends(line)?;
            if self.ahead.is_empty() || line.starts_with(b"From ") {
                return self.advance();
            }
            if !line.trim_ascii().is_empty() {
                let problem = "not an mbox file: it does not start with a \"From \" line";
                return Err(io::Error::new(ErrorKind::InvalidData, problem));
            }
        }
    }

    /// Reads a line, keeping no more of it than shows that its mail is too large.
    fn advance(&mut self) -> io::Result<()> {
        self.ahead.clear();
        let most = INPUT_BYTES + 2;
        let length = self.input.by_ref().take(most as u64).read_until(b'\n', &mut self.ahead)?;
        if length == most && !self.ahead.ends_with(b"\n") {
            self.input.skip_until(b'\n')?;
        }
        Ok(())
    }
}

/// Not every writer quotes a sentence that starts with "From ", but only a separator goes on with a
/// sender and a date.
fn is_separator(line: &[u8]) -> bool {
    static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| {
        // List archives write an address as `ada at example.net`.
        let sender = r#"(?:"[^"]*"\S*|\S+(?: at \S+)?)"#;
        let day = r"(?:[A-Za-z]{3},? +)?(?:[A-Za-z]{3} +\d\d?|\d\d? +[A-Za-z]{3} +\d{4})";
        let time = r"\d\d?:\d\d(?::\d\d)?";
        let year_or_zone = r"(?:[+-]?\d{2,4}|[+-]\d\d:\d\d|\(?[A-Z]{1,5}\)?)";
        let relay = r"(?: remote from \S+)?";
        Regex::new(&format!(
            r"(?-u)^From +{sender}\s+{day} +{time}(?: +{year_or_zone}){{1,4}}{relay}\s*$"
        ))
        .expect("a valid pattern")
    });
    line.starts_with(b"From ") && SEPARATOR.is_match(line)
}

fn unquote(line: &[u8]) -> &[u8] {
    let quotes = line.iter().take_while(|&&byte| byte == b'>').count();
    if quotes > 0 && line[quotes..].starts_with(b"From ") { &line[1..] } else { line }
}
