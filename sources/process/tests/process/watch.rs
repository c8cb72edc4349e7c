//! Commands under watch.

use std::{fs, sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};
use tidings_core::{Clock, SourceError, Stream, time};
use tidings_process::ProcessConfig;
use tidings_suite::{
    Inbox, stream_suite,
    stream_suite::{Upstream, hosting},
};
use tokio::time::Instant;

use crate::support::{Folder, SECOND, batches, of_type};

/// Follows a file from where the last run got to.
const FOLLOW: &str = "echo $$ > pid; exec tail -n +$((TIDINGS_CURSOR + 1)) -f log";

/// Tokio's clock, which the suite can skip, twenty times as fast.
struct Hasty(Instant);

#[async_trait]
impl Clock for Hasty {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.0.elapsed() * 20
    }

    async fn sleep_until(&self, until: Timestamp) {
        tokio::time::sleep(time::between(self.now(), until) / 20).await;
    }
}

struct Log(Folder, Arc<Hasty>);

#[async_trait]
impl Upstream for Log {
    async fn start() -> Self {
        let folder = Folder::new();
        folder.append("log", "");
        Self(folder, Arc::new(Hasty(Instant::now())))
    }

    fn stream(&self) -> Arc<dyn Stream> {
        let settings =
            json!({"watch": ["sh", "-c", FOLLOW], "batch_seconds": 2, "idle_seconds": 900});
        self.0.build_with::<ProcessConfig>(settings, self.1.clone()).unwrap().stream.unwrap()
    }

    async fn add(&self, marker: &str) {
        self.0.append("log", format!("{marker}\n"));
    }

    async fn add_bad(&self) {
        self.0.append("log", b"\xff\0\x1b]never closed\n");
    }

    async fn cut(&self) {
        self.0.signal("pid", Signal::KILL).await;
    }

    // A file that does not grow is as silent as a program that hangs.
    async fn stall(&self) {}

    async fn recover(&self) {}
}

stream_suite!(Log);

fn watch(folder: &Folder, script: &str, mut settings: Value) -> Arc<dyn Stream> {
    settings["watch"] = json!(["sh", "-c", script]);
    folder.build::<ProcessConfig>(settings).unwrap().stream.unwrap()
}

#[tokio::test]
async fn lines_pass_the_filter_as_they_are_shown_and_the_arguments_stay_private() {
    let (folder, inbox) = (Folder::new(), Inbox::default());
    let script =
        r"printf 'INFO a\n\033[1mERROR\033[0m b\r\nERROR healthz\nwarn c'; exit 2 # secret";
    let filter = json!({"include_lines": ["^ERROR \\w+$", "(?i)WARN"], "exclude_lines": "healthz"});
    let outcome = watch(&folder, script, filter).run(None, &inbox).await;
    assert_eq!(outcome, Err(SourceError::Retry("sh exited with code 2".into())));
    assert_eq!(batches(&inbox), ["ERROR b\nwarn c"]);
    assert_eq!(of_type(&inbox, "process_exit")[0].metadata["exit_code"], 2);
    assert!(!format!("{:?}", inbox.contents().records).contains("secret"));
    assert_eq!(inbox.contents().signs_of_life, 0, "a command that dies at once is not healthy");
}

#[tokio::test]
async fn lines_that_wait_for_their_batch_outlive_the_run_which_takes_its_group_along() {
    let (folder, inbox) = (Folder::new(), Inbox::default());
    let settings = json!({"batch_seconds": 1_000_000});
    let first = watch(&folder, "sleep 600 & echo $! > pid; echo before; wait", settings.clone());
    let parked = inbox.until(|contents| contents.cursor.is_some());
    hosting(&*first, &inbox, folder.passing_time(SECOND, parked)).await;
    folder.until_gone("pid").await;
    assert!(batches(&inbox).is_empty());

    let second = watch(&folder, "echo after $TIDINGS_CURSOR", settings);
    second.run(inbox.contents().cursor.as_deref(), &inbox).await.unwrap_err();
    assert_eq!(batches(&inbox), ["before\nafter 1"]);
    assert!(inbox.contents().notes.is_empty());
}

#[tokio::test]
async fn it_is_started_again_as_its_config_says() {
    for (restart, code, runs, needs_person) in
        [("always", 0, 2, false), ("on_failure", 1, 2, false), ("never", 1, 1, true)]
    {
        let (folder, inbox) = (Folder::new(), Inbox::default());
        let stream = watch(&folder, &format!("exit {code}"), json!({"restart": restart}));
        for _ in 0..2 {
            let failure = stream.run(None, &inbox).await.unwrap_err();
            assert_eq!(matches!(failure, SourceError::Fix { .. }), needs_person, "{restart}");
        }
        assert_eq!(of_type(&inbox, "process_exit").len(), runs, "{restart}");
    }

    let (folder, inbox) = (Folder::new(), Inbox::default());
    let stream = watch(&folder, "echo >> runs", json!({"restart": "on_failure"}));
    hosting(&*stream, &inbox, inbox.until(|contents| contents.signs_of_life > 0)).await;
    assert_eq!(fs::read_to_string(folder.path("runs")).unwrap(), "\n");
}

#[tokio::test]
async fn a_run_whose_end_could_not_be_stored_is_not_the_last() {
    let (folder, inbox) = (Folder::new(), Inbox::default());
    let stream = watch(&folder, "echo once; exit 1", json!({"restart": "never"}));
    for refuses in [true, false, false] {
        inbox.set_refusing(refuses);
        stream.run(None, &inbox).await.unwrap_err();
    }
    assert_eq!(batches(&inbox), ["once"]);
}

#[tokio::test]
async fn a_restart_brings_no_new_allowance() {
    let (folder, inbox) = (Folder::new(), Inbox::default());
    let stream = watch(&folder, "seq -f %099g 3000", json!({"max_bytes_per_hour": 50_000}));
    let mut stored = Vec::new();
    for wait in [Duration::ZERO, Duration::ZERO, Duration::from_hours(1)] {
        folder.clock.advance(wait);
        let before = batches(&inbox).concat().len();
        stream.run(None, &inbox).await.unwrap_err();
        stored.push(batches(&inbox).concat().len() - before);
        assert!(batches(&inbox).last().unwrap().ends_with("03000"));
    }
    assert!(stored[0] > 50_000 && stored[1] < 2100 && stored[2] > 50_000, "{stored:?}");
}

#[tokio::test]
async fn a_program_or_folder_that_is_missing_needs_a_person() {
    for (settings, named) in [
        (json!({"watch": ["./absent"]}), "absent"),
        (json!({"watch": ["true"], "cwd": "nowhere"}), "nowhere"),
    ] {
        let stream = Folder::new().build::<ProcessConfig>(settings).unwrap().stream.unwrap();
        let ran = stream.run(None, &Inbox::default()).await.unwrap_err();
        for failure in [stream.check().await.unwrap_err(), ran] {
            assert!(matches!(&failure, SourceError::Fix { cause, .. } if cause.contains(named)));
        }
    }
}
