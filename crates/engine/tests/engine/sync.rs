use tidings_core::{Batch, Clock, SourceError, time};
use tidings_engine::{
    health::{Report, State},
    inbox::{Poll, Read},
    intake::RunReport,
};
use tidings_testkit::eventually;

use crate::rig::{HOUR, MINUTE, Rig, SECOND, Scripted, batch};

async fn rig_of(source: &std::sync::Arc<Scripted>) -> Rig {
    Rig::new(|settings, _| settings.sources.push(source.spec())).await
}

async fn sync(rig: &Rig) -> RunReport {
    rig.engine.sync(rig.source("pull"), &|_, _, _| ()).await.unwrap()
}

async fn health(rig: &Rig) -> Report {
    rig.engine.health().await.unwrap().remove("pull").unwrap().0
}

fn down() -> Result<Batch, SourceError> {
    Err(SourceError::Retry("connection refused".into()))
}

#[tokio::test]
async fn a_backlog_is_drained_and_a_failure_keeps_the_progress() {
    let cut_short = Batch { failure: down().err(), ..batch(&["3"], "c3", true) };
    let source = Scripted::new([
        Ok(batch(&["1"], "c1", true)),
        Ok(batch(&["2"], "c2", true)),
        down(),
        Ok(cut_short),
    ]);
    let rig = rig_of(&source).await;
    for ingested in [2, 1] {
        let report = sync(&rig).await;
        assert_eq!(
            (report.tally.records_ingested, report.error.as_deref()),
            (ingested, Some("connection refused"))
        );
    }
    assert_eq!(sync(&rig).await, RunReport::default());

    let asked: Vec<String> = source
        .cursors_asked
        .lock()
        .unwrap()
        .iter()
        .map(|cursor| cursor.clone().unwrap_or_default())
        .collect();
    assert_eq!(asked, ["", "c1", "c2", "c2", "c3"]);
    assert_eq!(rig.summaries("pull").await, ["1", "2", "3"]);
}

#[tokio::test]
async fn a_source_whose_cursor_stands_still_does_not_loop() {
    let rig = rig_of(&Scripted::new((0..9).map(|_| Ok(batch(&["same"], "c", true))))).await;
    assert!(sync(&rig).await.error.unwrap().contains("cursor stands still"));
}

#[tokio::test]
async fn a_second_sync_returns_at_once_and_a_cursor_set_meanwhile_stands() {
    let source = Scripted::new([Ok(batch(&["stale"], "c1", false))]);
    let rig = rig_of(&source).await;
    let hold = source.gate.lock().await;
    let interfere = async {
        eventually(async || source.fetches() == 1).await;
        assert_eq!(sync(&rig).await.skipped.unwrap(), "it is already running");
        rig.engine.set_cursor(rig.source("pull"), Some("the operator's".into())).await.unwrap();
        drop(hold);
    };
    let (first, ()) = tokio::join!(sync(&rig), interfere);

    assert!(first.error.unwrap().contains("was moved during the run"));
    assert_eq!(rig.store.source("pull").await.unwrap().cursor.unwrap(), "the operator's");
    assert!(rig.summaries("pull").await.is_empty());
}

#[tokio::test]
async fn failures_degrade_then_open_and_each_turn_is_announced_once() {
    let mut rig = rig_of(&Scripted::new((0..6).map(|_| down()))).await;
    let states = [
        State::Healthy,
        State::Degraded,
        State::Degraded,
        State::Degraded,
        State::Open,
        State::Open,
    ];
    for (state, seconds) in states.into_iter().zip([30, 60, 120, 240, 480, 960]) {
        sync(&rig).await;
        rig.restart().await;
        let report = health(&rig).await;
        let wait = time::between(rig.clock.now(), report.backoff_until.unwrap());
        assert_eq!(report.state, state);
        assert!((seconds * SECOND * 9 / 10..=seconds * SECOND).contains(&wait), "{wait:?}");
    }
    assert!(rig.poll(Poll::default()).await.notices[0].contains("pull is failing"));

    sync(&rig).await;
    let report = health(&rig).await;
    assert_eq!(
        (report.state, report.last_error, report.last_success_at),
        (State::Healthy, None, Some(rig.clock.now()))
    );
    assert_eq!(
        rig.summaries("tidings").await,
        ["Source pull is failing", "Source pull is still failing", "Source pull works again"]
    );
    assert!(rig.poll(Poll::default()).await.messages.is_empty());
    assert_eq!(
        rig.poll(Poll { source: Some("tidings".into()), ..Poll::default() }).await.messages.len(),
        3
    );
}

#[tokio::test]
async fn a_refused_login_is_unhealthy_at_once_and_retry_after_is_honoured() {
    let refused =
        SourceError::Fix { cause: "login refused".into(), remedy: "check the password".into() };
    let rig = rig_of(&Scripted::new([
        Err(refused),
        Err(SourceError::Wait { cause: "rate limit".into(), wait: 2 * HOUR }),
    ]))
    .await;
    sync(&rig).await;
    let report = health(&rig).await;
    assert_eq!(
        (report.state, report.remedy.as_deref()),
        (State::Degraded, Some("check the password"))
    );
    sync(&rig).await;
    assert_eq!(health(&rig).await.backoff_until, Some(rig.clock.now() + 2 * HOUR));
}

#[tokio::test]
async fn a_source_that_nothing_runs_does_not_pass_for_healthy() {
    let rig = rig_of(&Scripted::new([Ok(Batch {
        gaps: vec!["3 mails could not be fetched".into()],
        ..Batch::default()
    })]))
    .await;
    assert!(
        rig.inbox().read(Read::default()).await.unwrap().notices[0]
            .contains("has never been synced")
    );
    sync(&rig).await;
    assert_eq!(rig.summaries("tidings").await, ["Source pull has a gap"]);
    rig.clock.advance(20 * MINUTE);
    assert!(rig.inbox().read(Read::default()).await.unwrap().notices.is_empty());

    rig.clock.advance(10 * MINUTE);
    assert_eq!(health(&rig).await.state, State::Degraded);
    assert!(
        rig.inbox().read(Read::default()).await.unwrap().notices[0]
            .contains("is overdue (last contact 30m ago)")
    );
}
