//! Runs a hook, a job or a notifier: an argv, never a shell line.
//!
//! Its three streams are unnamed files rather than pipes. So a program that reads nothing blocks
//! nobody, and a background task that it leaves behind neither holds us up nor dies of SIGPIPE.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, PipeReader, PipeWriter, Seek, Write},
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tidings_core::{Secret, text};
use tokio::process::{Child, Command};

/// How much of its output is kept.
pub const OUTPUT_BYTES: usize = 1 << 20;
/// A program that prints more than this is stopped before it fills the disk.
const FLOOD_BYTES: u64 = 64 << 20;
const STDERR_TAIL_BYTES: u64 = 2000;
/// How long a stopped program's group is given to go.
const LAST_WAIT: Duration = Duration::from_secs(5);

/// What a job may inherit: enough to find programs, files and the network, and no credentials.
const INHERITED: [&str; 16] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "TZ",
    "TMPDIR",
    "TERM",
    "DISPLAY",
    "DBUS_SESSION_BUS_ADDRESS",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];
const INHERITED_PREFIXES: [&str; 2] = ["LC_", "XDG_"];

/// Reads a process group's id, then ends that group unless a second line calls it off. Its input
/// closes when we stop the program, drop it, or are killed outright, so no run outlives its owner.
const LIFELINE: &str = r#"read -r group || exit; read -r _ && exit
kill -s TERM -- "-$group"
for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 0.1; kill -s 0 -- "-$group" || exit; done
kill -s KILL -- "-$group""#;

#[derive(Debug, Clone, Default)]
pub struct Program {
    pub path: PathBuf,
    pub args: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// Whether it gets all of our environment, secrets included, as a drop hook does.
    pub inherits_secrets: bool,
    pub env: Vec<(String, Secret)>,
}

/// How a program or a webhook fared.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outcome {
    pub output: String,
    pub error: Option<String>,
}

impl Outcome {
    pub fn failed(error: impl ToString) -> Self {
        Self { output: String::new(), error: Some(error.to_string()) }
    }
}

impl Program {
    /// Whether there is an executable file at its path, or by its name on `PATH`.
    pub fn is_executable(&self) -> bool {
        let runs = |path: &Path| {
            path.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0)
        };
        if self.path.components().count() > 1 {
            return runs(&self.path);
        }
        let own =
            self.env.iter().find(|(name, _)| name == "PATH").map(|(_, path)| path.expose().into());
        let folders: OsString = own.or_else(|| std::env::var_os("PATH")).unwrap_or_default();
        std::env::split_paths(&folders).any(|folder| runs(&folder.join(&self.path)))
    }

    /// Runs it in a session of its own. If `stop` returns first, with the reason, the whole
    /// process group is ended.
    pub async fn run(
        &self,
        input: &[u8],
        env: &[(&str, String)],
        stop: impl Future<Output = String>,
    ) -> Outcome {
        let outcome = self.try_run(input, env, stop).await;
        outcome.unwrap_or_else(|error| {
            Outcome::failed(format!("cannot run {}: {error}", self.path.display()))
        })
    }

    async fn try_run(
        &self,
        input: &[u8],
        env: &[(&str, String)],
        stop: impl Future<Output = String>,
    ) -> io::Result<Outcome> {
        let (mut stdin, stdout, stderr) =
            (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        let mut command = self.command();
        command
            .envs(env.iter().cloned())
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);

        let (end, mut line) = io::pipe()?;
        let mut lifeline = lifeline(end)?;
        tie(&mut command, line.try_clone()?);
        let mut child = command.spawn()?;
        // It holds a copy of the line, which would keep that open.
        drop(command);

        let ended = tokio::select! {
            status = child.wait() => Ok(status?),
            reason = stop => Err(reason),
            () = flooded([&stdout, &stderr]) => Err(format!("printed over {} MiB", FLOOD_BYTES >> 20)),
        };
        if ended.is_ok() {
            line.write_all(b"\n")?;
        }
        drop(line);
        let both_gone = async { tokio::try_join!(child.wait(), lifeline.wait()) };
        if tokio::time::timeout(LAST_WAIT, both_gone).await.is_err() {
            tracing::warn!("{} has not ended", self.path.display());
        }
        Ok(Outcome { output: head(&stdout)?, error: describe(ended, &tail(&stderr)?) })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.args);
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        if !self.inherits_secrets {
            command.env_clear().envs(std::env::vars_os().filter(|(name, _)| {
                let name = name.to_string_lossy().to_uppercase();
                INHERITED.contains(&&*name)
                    || INHERITED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            }));
        }
        command.envs(self.env.iter().map(|(name, value)| (name, value.expose())));
        command
    }
}

/// Has the program start a session and tell the lifeline its id, between fork and exec. If we told
/// it after spawning, we could be killed first, and the program would run on unowned.
#[expect(unsafe_code, reason = "only `pre_exec` can run code in the child")]
fn tie(command: &mut Command, mut line: PipeWriter) {
    let announce = move || {
        let group = rustix::process::setsid()?.as_raw_nonzero();
        let mut text = io::Cursor::new([0; 12]);
        writeln!(text, "{group}")?;
        line.write_all(&text.get_ref()[..text.position() as usize])
    };
    // SAFETY: it makes two system calls, and neither allocates nor takes a lock.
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

async fn flooded(files: [&File; 2]) {
    while files
        .iter()
        .all(|file| file.metadata().is_ok_and(|metadata| metadata.len() <= FLOOD_BYTES))
    {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn describe(ended: Result<ExitStatus, String>, stderr: &str) -> Option<String> {
    let what = match ended {
        Ok(status) if status.success() => return None,
        Ok(status) => format!("ended with {status}"),
        Err(reason) => reason,
    };
    Some(if stderr.is_empty() { what } else { format!("{what}; its stderr ends: {stderr}") })
}

fn head(file: &File) -> io::Result<String> {
    let length = file.metadata()?.len();
    let mut output = read(file, 0, length.min(OUTPUT_BYTES as u64))?;
    if length > OUTPUT_BYTES as u64 {
        output.push_str(&format!("\n[cut: {length} bytes were printed]"));
    }
    Ok(output)
}

fn tail(file: &File) -> io::Result<String> {
    let length = file.metadata()?.len();
    Ok(text::one_line(&read(file, length.saturating_sub(STDERR_TAIL_BYTES), length)?))
}

fn read(file: &File, from: u64, to: u64) -> io::Result<String> {
    let mut bytes = vec![0; (to - from) as usize];
    file.read_exact_at(&mut bytes, from)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
