//! Learning whether the program at the other end of a pipe has read all that was written.

use std::{
    io,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{FileType, fstat},
};

use super::write;

/// A reader that neither reads nor leaves for this long is taken to read later, as a pager does.
const PATIENCE: Duration = Duration::from_secs(3);
const LOOK_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };

/// Fails if the reader left before the end.
///
/// `head` takes a whole buffer and shows a part of it. So the last line is written only once the rest
/// has been taken, and a reader that has had enough by then leaves it in the pipe.
pub(super) fn write_to_be_read(text: &[u8]) -> io::Result<()> {
    let stdout = io::stdout();
    if FileType::from_raw_mode(fstat(&stdout)?.st_mode) != FileType::Fifo {
        return write(text);
    }
    let last_line =
        text.trim_ascii_end().iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let (rest, last) = text.split_at(last_line);
    write(rest)?;
    let deadline = Instant::now() + PATIENCE;
    drained(deadline)?;
    write(last)?;
    drained(deadline)
}

fn drained(deadline: Instant) -> io::Result<()> {
    let stdout = io::stdout();
    let is_unread = || rustix::io::ioctl_fionread(&stdout).map(|bytes| bytes > 0);
    while is_unread()? && Instant::now() < deadline {
        // With no events asked for, it reports only that the other end has closed.
        let has_left = rustix::io::retry_on_intr(|| {
            poll(&mut [PollFd::new(&stdout, PollFlags::empty())], Some(&LOOK_EVERY))
        })? > 0;
        if has_left && is_unread()? {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
    }
    Ok(())
}
