//! What lasts between one caller's commands: a folder, variables and, at full access, a shell.
//!
//! The shell prints to a terminal, but takes its commands over a socket and reports there when each
//! has ended. So there is no prompt or echo to strip, and no output can pass for the end of a command.

use std::{fmt, io, mem, path::PathBuf, sync::Mutex};

use tidings_core::Secret;
use tidings_io::{
    program::Program,
    shell::{CommandState, ShellError},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
};

use super::lock;
use crate::{running::Running, tail::Tail};

/// How much is kept of the start of a command's output, and at least of its end.
const KEPT_BYTES: usize = 512 << 10;
/// More than the system lets a program have of variables.
const REPORT_BYTES: u64 = 8 << 20;
/// The exit code, the folder and each exported variable, with a NUL after each and one to end.
const REPORT: &str = r#"{ command printf '%d\0%s\0' "$?" "${PWD:-/}"; command -p env -0; command printf '\0'; } >&0 2>/dev/null"#;

pub(super) struct Session {
    start: Program,
    /// The folder and the variables as the last command left them.
    place: Mutex<Program>,
    shell: tokio::sync::Mutex<Option<LastingShell>>,
}

/// The right to run the session's next command.
pub(super) struct Turn<'a> {
    session: &'a Session,
    shell: tokio::sync::MutexGuard<'a, Option<LastingShell>>,
}

struct LastingShell {
    running: Running,
    socket: UnixStream,
    cwd: PathBuf,
}

impl Session {
    pub(super) fn new(start: Program) -> Self {
        Self { place: start.clone().into(), start, shell: Default::default() }
    }

    pub(super) async fn turn(&self) -> Turn<'_> {
        Turn { session: self, shell: self.shell.lock().await }
    }

    pub(super) fn cwd(&self) -> PathBuf {
        lock(&self.place).cwd.clone().unwrap_or_default()
    }

    pub(super) fn enter(&self, folder: PathBuf) {
        lock(&self.place).cwd = Some(folder);
    }

    /// Fails once if its folder has gone, rather than run a command where it was not meant to.
    pub(super) fn place(&self) -> Result<Program, ShellError> {
        let mut place = lock(&self.place);
        if place.cwd.as_ref().is_none_or(|cwd| cwd.is_dir()) {
            return Ok(place.clone());
        }
        let gone = mem::replace(&mut place.cwd, self.start.cwd.clone());
        let next =
            if gone == place.cwd { "check `cwd`" } else { "the session is back at its start" };
        let gone = gone.unwrap_or_default();
        Err(ShellError::Unavailable(format!("there is no folder {gone:?}; {next}")))
    }

    /// Takes in a report, and returns its exit code.
    fn note(&self, report: &[u8]) -> CommandState {
        let report = String::from_utf8_lossy(report);
        let mut fields = report.split('\0');
        let exit_code = fields.next().and_then(|code| code.parse().ok()).unwrap_or(-1);
        let mut place = lock(&self.place);
        place.cwd = fields.next().map(PathBuf::from);
        let variables = fields.filter_map(|variable| variable.split_once('='));
        let env: Vec<_> =
            variables.map(|(name, value)| (name.into(), Secret::new(value))).collect();
        if !env.is_empty() {
            place.env = env;
        }
        CommandState::Exited { exit_code }
    }
}

impl Turn<'_> {
    /// Runs a script in the lasting shell, which is started as `program` if there is none. Unless
    /// the script ends by itself and leaves the shell standing, the whole process group is ended.
    pub(super) async fn run(
        &mut self,
        script: &str,
        program: &Program,
        output: &mut Capture,
        stop: impl Future<Output = CommandState>,
    ) -> Result<CommandState, ShellError> {
        // It is out of its slot while it runs, so that a call that is dropped takes it along.
        let standing = self.shell.take_if(|shell| shell.is_at(program));
        *self.shell = None;
        let LastingShell { mut running, mut socket, .. } = match standing {
            Some(shell) => shell,
            None => LastingShell::start(program).map_err(ShellError::Unavailable)?,
        };
        let reported = tokio::select! {
            Ok(report) = ask(&mut socket, script) => Ok(self.session.note(&report)),
            exited = running.until_exit(|line| output.add(line)) => Err(exited),
            stopped = stop => Err(stopped),
        };
        match reported {
            Ok(status) => {
                running.drain(|line| output.add(line));
                *self.shell = Some(LastingShell { running, socket, cwd: self.session.cwd() });
                Ok(status)
            }
            Err(status) => {
                running.end(|line| output.add(line)).await;
                Ok(status)
            }
        }
    }
}

impl LastingShell {
    fn start(program: &Program) -> Result<Self, String> {
        let pair = || {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            ours.set_nonblocking(true)?;
            Ok((UnixStream::from_std(ours)?, theirs))
        };
        let (socket, theirs) = pair().map_err(|error| program.cannot_run(&error))?;
        let running = Running::start(program, Some(theirs.into()))?;
        Ok(Self { running, socket, cwd: program.cwd.clone().unwrap_or_default() })
    }

    /// False if something has killed it, or the session has had to leave its folder.
    fn is_at(&mut self, program: &Program) -> bool {
        self.running.is_alive() && program.cwd.as_ref() == Some(&self.cwd)
    }
}

/// Fails if the shell ends before it has reported.
async fn ask(socket: &mut UnixStream, script: &str) -> io::Result<Vec<u8>> {
    let quoted = script.replace('\'', r"'\''");
    // `command` keeps a syntax error from ending the shell. The script's input is the terminal.
    // After an unclosed quote, bash takes no `{` for a keyword until it has read another line.
    socket.write_all(format!("command eval '{quoted}' <&2\n\n{REPORT}\n").as_bytes()).await?;
    let (mut socket, mut report) = (socket.take(REPORT_BYTES), Vec::new());
    while !report.ends_with(b"\0\0") {
        if socket.read_buf(&mut report).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(report)
}

/// The start and the end of a command's output.
#[derive(Default)]
pub(super) struct Capture {
    start: String,
    end: Tail,
}

impl Capture {
    pub(super) fn add(&mut self, line: &str) {
        if self.start.len() < KEPT_BYTES {
            self.start.push_str(line);
        } else {
            self.end.push(line, KEPT_BYTES);
        }
    }

    pub(super) fn is_truncated(&self) -> bool {
        self.end.omitted > 0
    }
}

impl fmt::Display for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.start, self.end)
    }
}
