//! Runs other programs: an argv, never a shell line. None outlives its owner.
//!
//! Outside a [`Terminal`], a program's three streams are unnamed files rather than pipes. So one
//! that reads nothing blocks nobody, and a background task that it leaves behind neither holds us up
//! nor dies of SIGPIPE.

mod group;
mod terminal;

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Seek, Write},
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Path, PathBuf},
    process::ExitStatus,
    time::Duration,
};

use tidings_core::{Secret, text};
use tokio::process::Command;

use self::group::Group;
pub use self::terminal::{Heard, Terminal};

/// How much of its output is kept.
pub const OUTPUT_BYTES: usize = 1 << 20;
/// A program that prints more than this is stopped before it fills the disk.
const FLOOD_BYTES: u64 = 64 << 20;
const TAIL_BYTES: u64 = 2000;

/// What a program may inherit: enough to find programs, files and the network, and no credentials.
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

#[derive(Debug, Clone, Default)]
pub struct Program {
    pub path: PathBuf,
    pub args: Vec<String>,
    pub cwd: Option<PathBuf>,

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

/// What becomes of the processes that a program leaves behind when it exits by itself.
#[derive(PartialEq)]
enum Leftovers {
    Spared,
    Ended,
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
        let ran = self.try_run(input, env, Leftovers::Spared, stop).await;
        let outcome =
            ran.and_then(|(stdout, error)| Ok(Outcome { output: printed(&stdout)?, error }));
        outcome.unwrap_or_else(|error| Outcome::failed(self.cannot_run(&error)))
    }

    /// Runs it for the sake of its output, and ends whatever it leaves behind. Returns all that it
    /// printed, and why it failed if it did.
    pub async fn capture(
        &self,
        input: &[u8],
        env: &[(&str, String)],
        stop: impl Future<Output = String>,
    ) -> (Vec<u8>, Option<String>) {
        let ran = self.try_run(input, env, Leftovers::Ended, stop).await;
        let captured = ran.and_then(|(stdout, error)| {
            Ok((read(&stdout, 0, stdout.metadata()?.len().min(FLOOD_BYTES))?, error))
        });
        captured.unwrap_or_else(|error| (Vec::new(), Some(self.cannot_run(&error))))
    }

    /// Says that it did not start, and why.
    pub fn cannot_run(&self, error: &io::Error) -> String {
        match self.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
            Some(cwd) => {
                format!("cannot run {}: there is no folder {}", self.path.display(), cwd.display())
            }
            None => format!("cannot run {}: {error}", self.path.display()),
        }
    }

    /// Returns its standard output, and why it failed if it did.
    async fn try_run(
        &self,
        input: &[u8],
        env: &[(&str, String)],
        leftovers: Leftovers,
        stop: impl Future<Output = String>,
    ) -> io::Result<(File, Option<String>)> {
        let (mut stdin, stdout, stderr) =
            (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        let mut command = self.command(&[]);
        command
            .envs(env.iter().cloned())
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);

        let mut group = Group::start(command, None)?;
        let outputs = [&stdout, &stderr];
        let ended = tokio::select! {
            status = group.wait() => if is_flooded(outputs) { Err(flood()) } else { Ok(status?) },
            reason = stop => Err(reason),
            () = flooded(outputs) => Err(flood()),
        };
        if ended.is_ok() && leftovers == Leftovers::Spared {
            group.spare()?;
        }
        group.end().await;
        Ok((stdout, describe(ended, &tail(&stderr)?)))
    }

    /// `defaults` go over what is inherited, and under its own variables.
    pub fn command(&self, defaults: &[(&str, &str)]) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.args);
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| {
            let name = name.to_string_lossy().to_uppercase();
            INHERITED.contains(&&*name)
                || INHERITED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        }));
        command.envs(defaults.iter().copied());
        command.envs(self.env.iter().map(|(name, value)| (name, value.expose())));
        command
    }
}

/// What a terminal would show of a text.
pub fn without_colours(printed: &str) -> String {
    text::visible(&anstream::adapter::strip_str(printed).to_string()).0.into_owned()
}

fn flood() -> String {
    format!("printed over {} MiB", FLOOD_BYTES >> 20)
}

fn is_flooded(files: [&File; 2]) -> bool {
    !files.iter().all(|file| file.metadata().is_ok_and(|metadata| metadata.len() <= FLOOD_BYTES))
}

async fn flooded(files: [&File; 2]) {
    while !is_flooded(files) {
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

/// Of too much, the start and the end, where the reason for a failure stands.
fn printed(file: &File) -> io::Result<String> {
    let length = file.metadata()?.len();
    let text =
        |from, to| Ok::<_, io::Error>(String::from_utf8_lossy(&read(file, from, to)?).into_owned());
    if length <= OUTPUT_BYTES as u64 {
        return text(0, length);
    }
    let (start, end) =
        (text(0, OUTPUT_BYTES as u64 - TAIL_BYTES)?, text(length - TAIL_BYTES, length)?);
    Ok(format!("{start}\n[cut: {length} bytes were printed]\n{end}"))
}

fn tail(file: &File) -> io::Result<String> {
    let length = file.metadata()?.len();
    let last = read(file, length.saturating_sub(TAIL_BYTES), length)?;
    Ok(without_colours(&String::from_utf8_lossy(&last)).trim().to_owned())
}

fn read(file: &File, from: u64, to: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (to - from) as usize];
    file.read_exact_at(&mut bytes, from)?;
    Ok(bytes)
}
