use std::{sync::Arc, time::Duration};

use tidings_core::{Clock, Priority, Record};
use tidings_engine::{
    Error,
    jobs::{Action, Filter, Input, Job},
};
use tidings_store::{Cleanup, TaskQueue};
use tidings_testkit::{eventually, is_running};
use tokio_util::sync::CancellationToken;

use crate::rig::{HOUR, MINUTE, Rig, SECOND, as_consumer, record, tagged};

/// Logs its batch, and fails if the batch has "poison" in it and there is no cure.
pub(crate) const AGENT: &str = "tee -a batches | { ! grep -q poison || [ -e cure ]; }";
/// Stays running until it is told to go on.
const SLOW_AGENT: &str =
    "cat >> batches; echo $$ > pid; until [ -e go ] || [ ! -e pid ]; do sleep 0.01; done";

pub(crate) async fn rig_with(agent: &'static str, adjust: impl FnOnce(&mut Job)) -> Rig {
    rig_on(None, agent, adjust).await
}

pub(crate) async fn rig_on(
    url: Option<String>,
    agent: &'static str,
    adjust: impl FnOnce(&mut Job),
) -> Rig {
    Rig::on(url, |settings, script| {
        settings.routes.add_job("j", ["a".into()], true);
        settings.sends_output = true;
        let mut job =
            Job::new("j", "j", vec![settings.routes.lane("j", "a")], Action::Run(script(agent)));
        (job.input, job.notify) =
            (Input::Json, Some(Action::Run(script("[ ! -e broken ] && cat >> notified"))));
        adjust(&mut job);
        settings.jobs.push(job);
    })
    .await
}

/// Does all that is due now, as the daemon would, and returns how long until more is.
pub(crate) async fn tend(rig: &Rig) -> Duration {
    loop {
        let next = rig
            .engine
            .tend_job(rig.engine.job("j").unwrap(), &CancellationToken::new())
            .await
            .unwrap();
        if next > rig.clock.now() {
            rig.engine.finish_tasks().await.unwrap();
            let outputs = TaskQueue { kind: "job_output", key: "j".into() };
            let retry = rig.store.next_task_in(&outputs).await.unwrap().unwrap_or(Duration::MAX);
            return tidings_core::time::between(rig.clock.now(), next).min(retry);
        }
    }
}

/// Lets time pass, tending the job whenever it asks to be.
pub(crate) async fn pass(rig: &Rig, mut time: Duration) {
    loop {
        let step = tend(rig).await.min(time);
        if step.is_zero() {
            return;
        }
        rig.clock.advance(step);
        time -= step;
    }
}

/// The summaries in each batch that the agent has had.
pub(crate) fn batches(rig: &Rig) -> Vec<String> {
    let summaries = |batch: &serde_json::Value| -> Vec<String> {
        batch["messages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|message| message["summary"].as_str().unwrap().into())
            .collect()
    };
    rig.json_lines("batches").iter().map(|batch| summaries(batch).join(",")).collect()
}

pub(crate) async fn unread(rig: &Rig) -> u64 {
    rig.engine.job_status(rig.engine.job("j").unwrap()).await.unwrap().unread
}

#[tokio::test]
async fn a_burst_of_fifty_gives_one_run_a_minute_after_its_first() {
    let rig = rig_with(AGENT, |_| ()).await;
    for n in 0..50 {
        rig.push([Record::new(
            "",
            format!("{n}\n{}", "An ordinary sentence of a mail. ".repeat(40)),
        )])
        .await;
        pass(&rig, SECOND).await;
    }
    assert_eq!((batches(&rig).len(), tend(&rig).await), (0, 10 * SECOND));
    pass(&rig, 24 * HOUR).await;
    assert_eq!(batches(&rig), [(0..50).map(|n| n.to_string()).collect::<Vec<_>>().join(",")]);
    assert_eq!(unread(&rig).await, 0);
    assert_eq!(
        rig.inbox().consumers(Some("j")).await.unwrap()[0].session_id.as_deref(),
        Some("job j, run 1")
    );
}

#[tokio::test]
async fn a_quiet_week_gives_no_run_and_then_failures_back_off_and_lose_nothing() {
    let rig = rig_with(AGENT, |job| job.schedule = Some("0 * * * *".parse().unwrap())).await;
    pass(&rig, 7 * 24 * HOUR).await;
    rig.engine.clean_up(Cleanup::Asked).await.unwrap();
    assert!(batches(&rig).is_empty());

    rig.push([record("poison")]).await;
    pass(&rig, 40 * MINUTE).await;
    let status = rig.engine.job_status(rig.engine.job("j").unwrap()).await.unwrap();
    assert_eq!((batches(&rig).len(), status.consecutive_failures, status.unread), (7, 7, 1));
    assert_eq!(status.last_run.unwrap().status, "failed");

    rig.write("cure");
    pass(&rig, 2 * HOUR).await;
    assert_eq!((batches(&rig).len(), unread(&rig).await), (8, 0));
    assert_eq!(rig.summaries("tidings").await, ["Job j is failing", "Job j works again"]);
}

#[tokio::test]
async fn priority_decides_how_soon_and_own_mail_wakes_nobody() {
    for (priority, quiet, wait) in [
        (Priority::Critical, false, Some(0)),
        (Priority::High, false, Some(15)),
        (Priority::Normal, false, Some(60)),
        (Priority::Low, false, None),
        (Priority::Critical, true, None),
    ] {
        let rig = rig_with(AGENT, |_| ()).await;
        let start = rig.clock.now();
        rig.push([Record { priority: Some(priority), quiet, ..record("news") }]).await;
        pass(&rig, 24 * HOUR).await;
        let run = rig.engine.job_log(None, 9).await.unwrap().pop();
        assert_eq!(
            run.map(|run| run.started_at),
            wait.map(|wait| start + wait * SECOND),
            "{priority:?}"
        );
    }
}

#[tokio::test]
async fn what_is_read_during_the_wait_starts_nothing() {
    let rig = rig_with(AGENT, |_| ()).await;
    rig.push([record("news")]).await;
    pass(&rig, 30 * SECOND).await;
    rig.poll(as_consumer("j")).await;
    pass(&rig, HOUR).await;
    assert!(batches(&rig).is_empty());
}

#[tokio::test]
async fn a_running_job_keeps_its_batch_runs_alone_and_is_not_woken_for_what_it_has_read() {
    let rig = rig_with(SLOW_AGENT, |job| job.debounce = Duration::ZERO).await;
    rig.push([record("first")]).await;
    let meanwhile = async {
        eventually(async || rig.file("pid").ends_with('\n')).await;
        let lanes = rig.engine.job("j").unwrap().lanes.clone();
        for _ in 0..4 {
            rig.clock.advance(30 * SECOND);
            eventually(async || {
                rig.store.backlogs(lanes.clone()).await.unwrap()[0].next_lapse == Some(MINUTE)
            })
            .await;
        }
        let second =
            rig.engine.run_job_now(rig.engine.job("j").unwrap(), &CancellationToken::new()).await;
        assert!(matches!(second, Err(Error::Busy(_))));
        rig.push((0..50).map(|n| record(&n.to_string()))).await;
        assert_eq!(rig.poll(as_consumer("j")).await.messages.len(), 50);
        rig.write("go");
    };
    tokio::join!(tend(&rig), meanwhile);
    pass(&rig, HOUR).await;
    assert_eq!(batches(&rig), ["first"]);
}

#[tokio::test]
async fn a_job_that_overruns_is_killed_and_gets_the_batch_again() {
    let rig =
        rig_with(SLOW_AGENT, |job| (job.debounce, job.timeout) = (Duration::ZERO, 10 * SECOND))
            .await;
    rig.push([record("work")]).await;
    let overrun = async {
        eventually(async || rig.file("pid").ends_with('\n')).await;
        rig.clock.advance(10 * SECOND);
    };
    tokio::join!(tend(&rig), overrun);
    assert!(!is_running(&rig.file("pid")));
    assert_eq!(
        rig.engine.job_log(None, 1).await.unwrap()[0].error.as_deref(),
        Some("timed out after 10s")
    );

    rig.write("go");
    pass(&rig, MINUTE).await;
    assert_eq!(batches(&rig), ["work", "work"]);
}

#[tokio::test]
async fn a_backlog_is_worked_off_within_limits_that_survive_a_restart() {
    let mut rig = rig_with(AGENT, |job| {
        (job.max_tokens, job.max_runs_per_hour, job.max_runs_per_day) = (500, 2, Some(3))
    })
    .await;
    rig.push((0..5).map(|n| Record::new("", format!("{n}\n{}", "word ".repeat(50))))).await;
    for (time, runs) in
        [(2 * MINUTE, 2), (50 * MINUTE, 2), (10 * MINUTE, 3), (22 * HOUR, 3), (2 * HOUR, 5)]
    {
        rig.restart().await;
        pass(&rig, time).await;
        assert_eq!(batches(&rig).len(), runs, "after {time:?} more");
    }
    assert_eq!(batches(&rig), ["0", "1", "2", "3", "4"]);
}

#[tokio::test]
async fn runs_missed_while_the_machine_slept_happen_once() {
    let rig = rig_with(AGENT, |job| {
        (job.schedule, job.on_delivery, job.gates) =
            (Some("0 7 * * *".parse().unwrap()), false, Vec::new());
        job.input = Input::None;
    })
    .await;
    tend(&rig).await;
    rig.clock.advance(5 * 24 * HOUR);
    assert_eq!(tend(&rig).await, 21 * HOUR + 30 * MINUTE);
    assert_eq!(rig.engine.job_log(None, 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn with_no_input_a_run_that_read_nothing_backs_off() {
    let rig = rig_with("cat >> stdin; echo >> runs", |job| job.input = Input::None).await;
    rig.push([record("news")]).await;
    pass(&rig, 10 * MINUTE).await;
    assert_eq!((rig.file("runs").len(), &*rig.file("stdin"), unread(&rig).await), (5, "", 1));
    assert!(
        rig.engine.job_log(None, 1).await.unwrap()[0]
            .error
            .as_ref()
            .unwrap()
            .contains("read nothing")
    );
}

#[tokio::test]
async fn one_failing_thread_holds_up_no_other() {
    let rig = rig_with(AGENT, |job| {
        (job.group_by, job.debounce) = (Some("thread".into()), Duration::ZERO)
    })
    .await;
    let own = |text, thread| Record { quiet: true, ..tagged(text, "thread", thread) };
    rig.push([
        tagged("poison", "thread", "x"),
        own("y0", "y"),
        tagged("y1", "thread", "y"),
        tagged("x2", "thread", "x"),
        own("z", "z"),
        record("loose"),
    ])
    .await;
    let preview = rig.engine.preview_job(rig.engine.job("j").unwrap()).await.unwrap();
    assert_eq!(crate::rig::summaries(&preview), ["poison", "x2"]);
    tend(&rig).await;
    rig.push([tagged("x3", "thread", "x"), tagged("y2", "thread", "y")]).await;
    tend(&rig).await;
    assert_eq!(batches(&rig), ["poison,x2", "y0,y1", "loose", "y2"]);

    rig.write("cure");
    pass(&rig, MINUTE).await;
    assert_eq!((&batches(&rig)[4..], unread(&rig).await), (&["poison,x2,x3".to_owned()][..], 0));
}

#[tokio::test]
async fn output_is_stored_and_reaches_the_owner_once_unless_it_is_empty() {
    let rig = rig_with("grep -o worthy | head -n 1", |job| job.debounce = Duration::ZERO).await;
    rig.write("broken");
    for text in ["noise", "worthy"] {
        rig.push([record(text)]).await;
        tend(&rig).await;
    }
    assert_eq!(rig.summaries("tidings").await, ["Job j could not send the output of run 2"]);
    std::fs::remove_file(rig.folder.path().join("broken")).unwrap();
    pass(&rig, HOUR).await;

    let outputs: Vec<String> =
        rig.engine.job_log(None, 9).await.unwrap().into_iter().map(|run| run.output).collect();
    assert_eq!(
        (outputs, rig.file("notified")),
        (vec!["worthy\n".into(), String::new()], "worthy\n".into())
    );
}

#[tokio::test]
async fn a_job_that_prints_without_end_is_stopped() {
    let rig = rig_with("yes", |job| job.debounce = Duration::ZERO).await;
    rig.push([record("news")]).await;
    tend(&rig).await;
    let run = rig.engine.job_log(None, 1).await.unwrap().remove(0);
    assert_eq!(run.error.as_deref(), Some("printed over 64 MiB"));
    assert!(run.output.len() < 1_100_000 && run.output.contains("bytes were printed]"));
}

#[tokio::test]
async fn a_filter_waits_for_its_kind_of_message_until_the_job_is_overdue() {
    let rig = rig_with(AGENT, |job| {
        let opens_for = Arc::new(|_: &_| true);
        job.filters = vec![Filter { sources: vec!["a".into()], record_type: "alert", opens_for }];
        job.force_after = Some(8 * HOUR);
    })
    .await;
    assert_eq!((tend(&rig).await, batches(&rig).len()), (8 * HOUR, 1), "it has never run");

    rig.push([record("chatter")]).await;
    pass(&rig, 7 * HOUR).await;
    assert_eq!(batches(&rig).len(), 1);
    rig.push([Record { record_type: "alert".into(), ..record("fire") }]).await;
    pass(&rig, HOUR).await;
    assert_eq!((batches(&rig).len(), unread(&rig).await), (2, 0));
    pass(&rig, 8 * HOUR).await;
    assert_eq!(batches(&rig).len(), 3);
}

#[tokio::test]
async fn threads_that_keep_failing_get_their_retries_and_leave_room_for_the_others() {
    let nightly = |job: &mut Job| {
        (job.group_by, job.schedule, job.on_delivery) =
            (Some("thread".into()), Some("0 7 * * *".parse().unwrap()), false);
    };
    let rig = rig_with(AGENT, nightly).await;
    let run_now = async || {
        rig.engine
            .run_job_now(rig.engine.job("j").unwrap(), &CancellationToken::new())
            .await
            .unwrap()
    };
    rig.push(["poison 1", "poison 2", "fine 1", "fine 2"].map(|text| tagged(text, "thread", text)))
        .await;
    run_now().await;
    pass(&rig, 50 * MINUTE).await;
    let runs = |text: &str| batches(&rig).iter().filter(|batch| *batch == text).count();
    assert_eq!([runs("poison 1"), runs("poison 2"), runs("fine 1"), runs("fine 2")], [4, 4, 1, 1]);

    rig.write("cure");
    assert_eq!(run_now().await.unwrap().status, "succeeded");
    rig.inbox().seek(Some("j"), None, tidings_store::SeekTo::End).await.unwrap();
    tend(&rig).await;
    assert_eq!(
        rig.engine.job_status(rig.engine.job("j").unwrap()).await.unwrap().consecutive_failures,
        0
    );
}

#[tokio::test]
async fn a_backlog_is_worked_off_although_its_first_batch_shut_a_gate() {
    let rig = Rig::new(|settings, script| {
        settings.sources.push(crate::rig::push_source("b"));
        let lanes = ["a", "b"].map(|source| settings.routes.lane("inbox", source)).to_vec();
        let job = Job::new("j", "inbox", lanes, Action::Run(script(AGENT)));
        settings.jobs.push(Job {
            gates: vec![vec!["a".into()], vec!["b".into()]],
            max_tokens: 500,
            input: Input::Json,
            ..job
        });
    })
    .await;
    rig.engine.push(rig.source("b"), vec![record("b")]).await.unwrap();
    pass(&rig, HOUR).await;
    assert!(batches(&rig).is_empty());
    rig.push((0..6).map(|n| record(&n.to_string()))).await;
    pass(&rig, HOUR).await;
    assert_eq!(batches(&rig).join(","), "b,0,1,2,3,4,5");
}
