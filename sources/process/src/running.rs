//! A program in a terminal, heard line by line.

use std::os::{fd::OwnedFd, unix::process::ExitStatusExt};

use tidings_io::{
    program::{Heard, Program, Terminal},
    shell::CommandState,
};

use crate::lines::Lines;

/// Shells add this to the number of the signal that ended a program.
const SIGNALLED: i32 = 128;

/// Dropping it ends the program's process group.
pub(crate) struct Running {
    terminal: Terminal,
    lines: Lines,
}

impl Running {
    pub(crate) fn start(program: &Program, input: Option<OwnedFd>) -> Result<Self, String> {
        let terminal =
            Terminal::start(program, input).map_err(|error| program.cannot_run(&error))?;
        Ok(Self { terminal, lines: Lines::default() })
    }

    /// Waits until it prints or exits, and returns its status. Nothing is lost if this is cancelled.
    pub(crate) async fn hear(&mut self, mut each: impl FnMut(&str)) -> CommandState {
        let exit_code = match self.terminal.hear().await {
            Ok(Heard::Output(bytes)) => {
                self.lines.push(&bytes, &mut each);
                return CommandState::Running;
            }
            Ok(Heard::Exit(exit)) => exit.code().or(exit.signal().map(|number| SIGNALLED + number)),
            Err(error) => {
                tracing::warn!("cannot tell how a program ended: {error}");
                None
            }
        };
        CommandState::Exited { exit_code: exit_code.unwrap_or(-1) }
    }

    pub(crate) async fn until_exit(&mut self, mut each: impl FnMut(&str)) -> CommandState {
        loop {
            let status = self.hear(&mut each).await;
            if status != CommandState::Running {
                return status;
            }
        }
    }

    pub(crate) fn is_alive(&mut self) -> bool {
        self.terminal.is_alive()
    }

    /// Hands over all that it has printed by now.
    pub(crate) fn drain(&mut self, mut each: impl FnMut(&str)) {
        self.lines.push(&self.terminal.drain(), &mut each);
        self.lines.finish(&mut each);
    }

    /// Ends its process group, and hands over the rest of its output.
    pub(crate) async fn end(mut self, mut each: impl FnMut(&str)) {
        self.lines.push(&self.terminal.end().await, &mut each);
        self.lines.finish(&mut each);
    }
}
