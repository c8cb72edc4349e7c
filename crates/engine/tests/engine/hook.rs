use serde_json::json;
use tidings_core::Record;
use tidings_engine::Program;
use tidings_testkit::{eventually, is_running};

use crate::rig::{MINUTE, Rig, deny, tagged};

async fn rig_with_hook(hook: &'static str) -> Rig {
    Rig::new(|settings, script| {
        (settings.sources[0].rules, settings.sources[0].drop_hook) =
            (deny("from", "eve"), Some(script(hook)))
    })
    .await
}

fn from_eve(id: &str, second: i64) -> Record {
    let timestamp = Some(jiff::Timestamp::from_second(second).unwrap());
    Record {
        summary: "$(touch pwned)".into(),
        content: "the secret plan".into(),
        timestamp,
        ..tagged(id, "from", "eve")
    }
}

async fn run_hook(rig: &Rig) {
    rig.engine.finish_tasks().await.unwrap();
}

#[tokio::test]
async fn it_runs_once_a_batch_and_hears_of_each_id_and_time_once_without_content() {
    let mut rig = rig_with_hook("cat >> drops; echo >> runs").await;
    rig.push([from_eve("1", 0), from_eve("2", 0), tagged("kept", "from", "ada")]).await;
    rig.push([tagged("also kept", "from", "ada"), from_eve("1", 0)]).await;
    rig.push([from_eve("1", 60), Record { summary: String::new(), ..from_eve("untitled", 0) }])
        .await;
    // The queue is in the store, so a crash before the hook costs it nothing.
    rig.restart().await;
    run_hook(&rig).await;

    let drops = rig.json_lines("drops");
    let first = json!({"source": "a", "id": "1", "record_type": "message", "summary": "$(touch pwned)",
        "timestamp": "1970-01-01T00:00:00Z", "metadata": {"from": "eve"}, "dropped_on": "from"});
    assert_eq!((drops.len(), &drops[0], &*rig.file("runs")), (4, &first, "\n\n"));
    assert!(!rig.file("drops").contains("secret plan"));
}

#[tokio::test]
async fn a_hook_that_fails_or_is_missing_is_tried_eight_times_and_then_told_of() {
    let rig = rig_with_hook("echo >> runs; exit 3").await;
    rig.push([from_eve("1", 0)]).await;
    run_hook(&rig).await;
    run_hook(&rig).await;
    assert_eq!(rig.file("runs"), "\n");

    let rig = Rig::new(|settings, _| {
        settings.sources[0].rules = deny("from", "eve");
        settings.sources[0].drop_hook =
            Some(Program { path: "/nonexistent/hook".into(), ..Program::default() });
    })
    .await;
    rig.push([from_eve("2", 0)]).await;
    assert_eq!(rig.store.row_counts().await.unwrap()["tasks"], 1);
    for left in [1, 1, 1, 1, 1, 1, 1, 0] {
        run_hook(&rig).await;
        assert_eq!(rig.store.row_counts().await.unwrap()["tasks"], left);
        rig.clock.advance(60 * MINUTE);
    }
    assert_eq!(
        rig.summaries("tidings").await,
        ["The drop hook of source a was never told of 1 drop"]
    );
}

#[tokio::test]
async fn after_a_minute_its_whole_process_group_is_killed() {
    let rig = rig_with_hook("trap '' TERM; sleep 600 & echo $! > child; wait").await;
    rig.push([from_eve("1", 0)]).await;
    let outlast = async {
        eventually(async || rig.file("child").ends_with('\n')).await;
        rig.clock.advance(MINUTE);
    };
    tokio::join!(run_hook(&rig), outlast);
    eventually(async || !is_running(&rig.file("child"))).await;
}

#[tokio::test]
async fn a_background_task_neither_holds_it_up_nor_is_killed() {
    let rig = rig_with_hook("(until [ -e go ] || [ ! -e tidings.db ]; do sleep 0.01; done; echo late >&2; echo ok > done) &").await;
    rig.push([from_eve("1", 0)]).await;
    run_hook(&rig).await;
    rig.write("go");
    eventually(async || rig.file("done") == "ok\n").await;
}

#[tokio::test]
async fn a_callers_push_waits_for_it() {
    let rig = rig_with_hook("cat >> drops").await;
    rig.inbox().push("a", vec![from_eve("1", 0)]).await.unwrap();
    assert_eq!(rig.json_lines("drops").len(), 1);
}
