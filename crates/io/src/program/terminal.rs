//! A program in a terminal of its own, where it prints each line at once rather than in blocks.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    process::ExitStatus,
};

use pty_process::{Pts, Pty, Size};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex};
use tokio::io::AsyncReadExt;

use super::{Program, group::Group};

const ROWS: u16 = 50;
const COLUMNS: u16 = 200;
const READ_BYTES: usize = 16 << 10;
/// More than a terminal holds. It ends a drain that a background process keeps feeding.
const DRAIN_BYTES: usize = 256 << 10;
/// Nobody is there to see colours or to leave a pager.
const UNATTENDED: [(&str, &str); 3] = [("TERM", "dumb"), ("PAGER", "cat"), ("GIT_PAGER", "cat")];

/// A running program. Dropping it ends the program's process group.
pub struct Terminal {
    group: Group,
    screen: Pty,
}

/// What a program does next.
#[derive(Debug)]
pub enum Heard {
    Output(Vec<u8>),
    /// Its last output may still be unread.
    Exit(ExitStatus),
}

impl Terminal {
    /// Starts a program with both its outputs on a new terminal, and its input too unless another
    /// is given.
    pub fn start(program: &Program, input: Option<OwnedFd>) -> io::Result<Self> {
        let (screen, device) = pty_process::open().map_err(io::Error::other)?;
        screen.resize(Size::new(ROWS, COLUMNS)).map_err(io::Error::other)?;
        unplug_keyboard(&device)?;
        let copy = || device.as_fd().try_clone_to_owned();
        let mut command = program.command(&UNATTENDED);
        command.stdin(input.map_or_else(copy, Ok)?).stdout(copy()?).stderr(copy()?);
        Ok(Self { group: Group::start(command, Some(copy()?))?, screen })
    }

    /// Nothing is lost if this is cancelled. Until it is called, a program that prints has to wait.
    pub async fn hear(&mut self) -> io::Result<Heard> {
        // A flood is always ready, and would keep the thread to itself.
        tokio::task::yield_now().await;
        let mut output = Vec::with_capacity(READ_BYTES);
        tokio::select! {
            // Reading ends, on Linux with an error, once the program has closed the terminal.
            Ok(1..) = self.screen.read_buf(&mut output) => Ok(Heard::Output(output)),
            status = self.group.wait() => status.map(Heard::Exit),
        }
    }

    pub fn is_alive(&mut self) -> bool {
        self.group.has_leader()
    }

    /// What has been printed by now and not yet heard.
    pub fn drain(&self) -> Vec<u8> {
        drain(&self.screen)
    }

    /// Ends the process group, and returns its last output.
    pub async fn end(self) -> Vec<u8> {
        let mut output = self.drain();
        self.group.end().await;
        output.extend(drain(&self.screen));
        output
    }
}

/// Asks the kernel itself, since the runtime may not have noticed the output yet.
fn drain(screen: &Pty) -> Vec<u8> {
    let (mut output, mut buffer) = (Vec::new(), [0; READ_BYTES]);
    while output.len() < DRAIN_BYTES
        && let Ok(length @ 1..) = rustix::io::read(screen, &mut buffer)
    {
        output.extend(&buffer[..length]);
    }
    output
}

/// Makes every read of the terminal an end of file, so that a prompt fails rather than hangs.
fn unplug_keyboard(device: &Pts) -> io::Result<()> {
    let mut modes = termios::tcgetattr(device)?;
    modes.local_modes.remove(LocalModes::ICANON);
    modes.special_codes[SpecialCodeIndex::VMIN] = 0;
    modes.special_codes[SpecialCodeIndex::VTIME] = 0;
    modes.output_modes.remove(OutputModes::OPOST);
    Ok(termios::tcsetattr(device, OptionalActions::Now, &modes)?)
}
