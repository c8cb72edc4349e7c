use std::{
    fs,
    io::Write,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tidings_core::{Adapter, Clock, InvalidSetting, Record, Setup, SourceConfig};
use tidings_io::shell::{CommandState, Executed, Shell};
use tidings_process::ProcessConfig;
use tidings_suite::Inbox;
use tidings_testkit::{ManualClock, eventually, is_running};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_mins(1);

/// The config's folder. Its `private/token` stands for Tidings' own files.
pub(crate) struct Folder {
    root: TempDir,
    pub(crate) clock: Arc<ManualClock>,
}

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self { root: TempDir::new().unwrap(), clock: ManualClock::new() };
        folder.append("private/token", "secret\n");
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name).components().collect()
    }

    pub(crate) fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
    }

    /// Waits until a program has written a line there.
    pub(crate) async fn line_in(&self, name: &str) -> String {
        let path = self.path(name);
        let has_line =
            async move || fs::read_to_string(&path).is_ok_and(|text| text.ends_with('\n'));
        eventually(has_line).await;
        fs::read_to_string(self.path(name)).unwrap().trim().to_owned()
    }

    /// Waits for the end of the process whose id is in that file.
    pub(crate) async fn until_gone(&self, name: &str) {
        let pid = self.line_in(name).await;
        eventually(async || !is_running(&pid)).await;
    }

    pub(crate) async fn signal(&self, name: &str, signal: Signal) {
        let pid = Pid::from_raw(self.line_in(name).await.parse().unwrap()).unwrap();
        kill_process(pid, signal).unwrap();
    }

    pub(crate) fn build<C: SourceConfig>(
        &self,
        settings: Value,
    ) -> Result<Adapter, InvalidSetting> {
        self.build_with::<C>(settings, self.clock.clone())
    }

    pub(crate) fn build_with<C: SourceConfig>(
        &self,
        settings: Value,
        clock: Arc<dyn Clock>,
    ) -> Result<Adapter, InvalidSetting> {
        let (folder, logins) = (self.path(""), self.path("logins"));
        let private = vec![self.path("private/token"), logins.clone()];
        let setup = Setup {
            permits: Default::default(),
            name: C::TYPE.into(),
            folder,
            logins,
            private,
            clock,
        };
        serde_json::from_value::<C>(settings).unwrap().build(&setup)
    }

    /// A shell in a process that stays, and the inbox of its tasks.
    pub(crate) fn shell(&self, settings: Value) -> (Arc<dyn Shell>, Arc<Inbox>) {
        let shell = self
            .build::<ProcessConfig>(settings)
            .unwrap()
            .extras
            .get::<dyn Shell>()
            .unwrap()
            .clone();
        let inbox = Arc::new(Inbox::default());
        shell.open(inbox.clone());
        (shell, inbox)
    }

    pub(crate) fn full_shell(&self) -> (Arc<dyn Shell>, Arc<Inbox>) {
        self.shell(json!({"permission": "admin"}))
    }

    /// Moves the clock on by `step` until something has happened.
    pub(crate) async fn passing_time<T>(&self, step: Duration, wait: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let time = async {
            while started.elapsed() < MINUTE {
                tokio::time::sleep(Duration::from_millis(5)).await;
                self.clock.advance(step);
            }
        };
        tokio::select! {
            outcome = wait => outcome,
            () = time => panic!("it never happened"),
        }
    }
}

pub(crate) async fn execute(shell: &Arc<dyn Shell>, command: &str) -> Executed {
    shell.execute("ada", command, MINUTE).await.unwrap()
}

/// The output of a command that must succeed.
pub(crate) async fn output(shell: &Arc<dyn Shell>, command: &str) -> String {
    let executed = execute(shell, command).await;
    assert_eq!(executed.status, exited(0), "{command}: {}", executed.output);
    executed.output
}

pub(crate) fn exited(exit_code: i32) -> CommandState {
    CommandState::Exited { exit_code }
}

pub(crate) fn of_type(inbox: &Inbox, record_type: &str) -> Vec<Record> {
    inbox
        .contents()
        .records
        .into_iter()
        .filter(|record| record.record_type == record_type)
        .collect()
}

/// The content of each batch of output.
pub(crate) fn batches(inbox: &Inbox) -> Vec<String> {
    of_type(inbox, "process_output").into_iter().map(|record| record.content).collect()
}

pub(crate) async fn until_exits(inbox: &Inbox, exits: usize) {
    eventually(async || of_type(inbox, "process_exit").len() >= exits).await;
}
