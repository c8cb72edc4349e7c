//! `spawn`, `kill` and `status`.

use std::time::Duration;

use serde_json::json;
use tidings_core::block::Renewal;
use tidings_io::shell::{CommandState, Shell, ShellError};
use tidings_process::ProcessConfig;
use tidings_testkit::eventually;

use crate::support::{Folder, MINUTE, SECOND, batches, exited, of_type, output, until_exits};

const LASTING: &str = "sleep 600 & echo $! > pid; echo started; wait";

#[tokio::test]
async fn a_task_is_heard_through_silence_in_batches_and_in_its_block() {
    let folder = Folder::new();
    let (shell, inbox) = folder.full_shell();
    output(&shell, "cd private; export WORD=one").await;
    let command =
        "echo $WORD; echo two; until [ -e go ]; do sleep 0.01; done; printf three; exit 3";
    let id = shell.spawn("ada", command, None).await.unwrap().id;
    assert!(inbox.contents().records[0].quiet);

    eventually(async || shell.task(&id).unwrap().output == "one\ntwo\n").await;
    assert!(batches(&inbox).is_empty());
    folder.clock.advance(30 * SECOND);
    eventually(async || batches(&inbox) == ["one\ntwo"]).await;

    folder.clock.advance(600 * MINUTE);
    folder.append("private/go", "");
    until_exits(&inbox, 1).await;
    assert_eq!(batches(&inbox), ["one\ntwo", "three"]);
    let exit = &of_type(&inbox, "process_exit")[0];
    let facts = json!({"command": command, "task_id": id, "owner": "ada", "status": "exited", "exit_code": 3});
    assert_eq!(json!(exit.metadata), facts);
    let block = &exit.blocks[0];
    assert_eq!(
        (&block.id, &*block.content, block.renewal),
        (&id, "one\ntwo\nthree", Renewal::Whole)
    );
    assert_eq!(shell.kill(&id).await.unwrap().status, exited(3));
}

#[tokio::test]
async fn a_burst_loses_no_line() {
    let folder = Folder::new();
    let (shell, inbox) = folder.full_shell();
    shell.spawn("ada", "seq 50000", None).await.unwrap();
    until_exits(&inbox, 1).await;
    let expected: Vec<_> = (1..=50_000).map(|number| number.to_string()).collect();
    assert!(batches(&inbox).join("\n") == expected.join("\n"));
    assert!((4..=5).contains(&batches(&inbox).len()));
}

#[tokio::test]
async fn however_a_task_ends_its_group_goes_and_a_record_says_so() {
    for (how, expected) in [
        ("kill", CommandState::Killed),
        ("timeout", CommandState::TimedOut),
        ("close", CommandState::Stopped),
        ("drop", CommandState::Stopped),
    ] {
        let folder = Folder::new();
        let (shell, inbox) = folder.full_shell();
        output(&shell, "sleep 600 & echo $! > in-session").await;
        let id = shell.spawn("ada", LASTING, Some(SECOND)).await.unwrap().id;
        eventually(async || shell.task(&id).unwrap().output == "started\n").await;
        match how {
            "kill" => assert_eq!(shell.kill(&id).await.unwrap().status, expected),
            "timeout" => folder.clock.advance(SECOND),
            "close" => shell.close().await,
            _ => drop(shell),
        }
        until_exits(&inbox, 1).await;
        assert_eq!(batches(&inbox), ["started"]);
        let exit = &of_type(&inbox, "process_exit")[0];
        assert_eq!(exit.metadata["status"], json!(expected)["status"]);
        folder.until_gone("pid").await;
        if expected == CommandState::Stopped {
            folder.until_gone("in-session").await;
        }
    }
}

#[tokio::test]
async fn while_the_store_is_away_a_task_waits_and_loses_nothing() {
    let folder = Folder::new();
    let (shell, inbox) = folder.full_shell();
    let command = "until [ -e go ]; do sleep 0.01; done; seq -f %099g 5000; echo > finished";
    shell.spawn("ada", command, None).await.unwrap();
    inbox.set_refusing(true);
    folder.append("go", "");
    folder.passing_time(5 * SECOND, inbox.until(|contents| contents.refusals > 20)).await;
    assert!(!folder.path("finished").exists());

    inbox.set_refusing(false);
    folder.passing_time(5 * SECOND, until_exits(&inbox, 1)).await;
    assert_eq!(batches(&inbox).join("\n").lines().count(), 5000);
}

#[tokio::test]
async fn a_task_that_prints_without_end_is_stored_within_its_allowance() {
    let folder = Folder::new();
    let allowance = 200_000;
    let (shell, inbox) =
        folder.shell(json!({"permission": "admin", "max_bytes_per_hour": allowance}));
    let stored = || batches(&inbox).concat().len();
    let id = shell.spawn("ada", &format!("yes {}", "x".repeat(99)), None).await.unwrap().id;
    // Past the allowance the task is still heard.
    let has_left_out = |lines: u64| {
        let output = shell.task(&id).unwrap().output;
        let count = output.strip_prefix('[').and_then(|text| text.split(' ').next()?.parse().ok());
        count.is_some_and(|count: u64| count > lines)
    };
    eventually(async || has_left_out(30_000)).await;
    let first_hour = stored();
    assert!((allowance - 5000..allowance + 90_000).contains(&first_hour), "{first_hour}");

    folder.clock.advance(MINUTE);
    eventually(async || stored() > first_hour).await;
    let trickle = of_type(&inbox, "process_output").pop().unwrap();
    assert!(trickle.content.len() < 2100 && trickle.blocks[0].content.len() < 8300);
    assert!(trickle.metadata["lines_omitted"].as_u64() > Some(20_000));

    folder.clock.advance(Duration::from_hours(1));
    eventually(async || stored() > first_hour + allowance - 5000).await;
    assert_eq!(shell.kill(&id).await.unwrap().status, CommandState::Killed);
    assert!(stored() < 2 * (allowance + 90_000));
}

#[tokio::test]
async fn tasks_are_capped_and_listed_with_the_running_first() {
    let folder = Folder::new();
    let (shell, _) = folder.shell(json!({"allow_commands": "sleep *"}));
    let mut ids = Vec::new();
    for _ in 0..16 {
        ids.push(shell.spawn("ada", "sleep 600", None).await.unwrap().id);
    }
    assert!(matches!(shell.spawn("bob", "sleep 600", None).await, Err(ShellError::Busy(_))));
    shell.kill(&ids[15]).await.unwrap();
    let newest = shell.spawn("bob", "sleep 600", None).await.unwrap().id;
    let listed = shell.tasks();
    assert_eq!((&listed[0].id, &listed[16].id), (&newest, &ids[15]));
    assert_eq!(shell.task("other"), Err(ShellError::NoSuchTask("other".into())));
    shell.close().await;
}

#[tokio::test]
async fn a_process_that_will_not_stay_starts_no_task() {
    let folder = Folder::new();
    let shell = folder
        .build::<ProcessConfig>(json!({}))
        .unwrap()
        .extras
        .get::<dyn Shell>()
        .unwrap()
        .clone();
    let refusal = shell.spawn("ada", "ls", None).await.unwrap_err();
    assert!(refusal.to_string().contains("tidings serve"));
}
