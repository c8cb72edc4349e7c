//! A program's process group, which never outlives its owner.

use std::{
    io::{self, PipeReader, PipeWriter, Write},
    os::fd::OwnedFd,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::process::{Child, Command};

/// How long a group that is being ended is given to go.
const LAST_WAIT: Duration = Duration::from_secs(5);

/// Reads a process group's id, then ends that group unless a second line calls it off. Its input
/// closes when we stop the program, drop it, or are killed outright.
const LIFELINE: &str = r#"read -r group || exit; read -r _ && exit
kill -s TERM -- "-$group" || exit
for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 0.1; kill -s 0 -- "-$group" || exit; done
kill -s KILL -- "-$group""#;

/// Dropping it ends every process in it.
pub(super) struct Group {
    leader: Child,
    lifeline: Child,
    line: PipeWriter,
}

impl Group {
    /// Starts the command in a session of its own, under `terminal` if there is one.
    pub(super) fn start(mut command: Command, terminal: Option<OwnedFd>) -> io::Result<Self> {
        let (end, line) = io::pipe()?;
        let lifeline = lifeline(end)?;
        // The command holds a copy of the line, so it must not outlive this call.
        tie(&mut command, line.try_clone()?, terminal);
        Ok(Self { leader: command.spawn()?, lifeline, line })
    }

    /// Returns when the program itself has exited, whatever it has left behind.
    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.leader.wait().await
    }

    pub(super) fn has_leader(&mut self) -> bool {
        matches!(self.leader.try_wait(), Ok(None))
    }

    /// Lets what the program has left behind run on.
    pub(super) fn spare(&mut self) -> io::Result<()> {
        self.line.write_all(b"\n")
    }

    /// Returns once the group is gone or spared.
    pub(super) async fn end(self) {
        let Self { mut leader, mut lifeline, line } = self;
        drop(line);
        let both_gone = async { tokio::try_join!(leader.wait(), lifeline.wait()) };
        if tokio::time::timeout(LAST_WAIT, both_gone).await.is_err()
            && let Some(id) = leader.id()
        {
            tracing::warn!("process {id} was told to end, and has not");
        }
    }
}

/// Has the program start a session and tell the lifeline its id, between fork and exec. If we told
/// it after spawning, we could be killed first, and the program would run on unowned.
#[expect(unsafe_code, reason = "only `pre_exec` can run code in the child")]
fn tie(command: &mut Command, mut line: PipeWriter, terminal: Option<OwnedFd>) {
    let announce = move || {
        let group = rustix::process::setsid()?.as_raw_nonzero();
        if let Some(terminal) = &terminal {
            rustix::process::ioctl_tiocsctty(terminal)?;
        }
        let mut text = io::Cursor::new([0; 12]);
        writeln!(text, "{group}")?;
        line.write_all(&text.get_ref()[..text.position() as usize])
    };
    // SAFETY: it only makes system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(announce) };
}

fn lifeline(end: PipeReader) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", LIFELINE])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    shell.process_group(0).stdin(end).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}
