//! Failing over, resuming, and saying what was lost.

use std::time::Duration;

use serde_json::json;
use tidings_core::{Clock, SourceError};
use tidings_fake_bluesky::{FakeJetstream, Mood};
use tidings_suite::{source_suite::skipping_time, stream_suite::hosting};
use tidings_testkit::ManualClock;

use crate::support::{ADA, Rig};

/// The second server numbers events in a range of its own, and fails the test if given another's.
async fn with_two_servers(first: u8, second: u8) -> (Rig, FakeJetstream) {
    let mut rig = Rig::at(ManualClock::new(), first, json!({})).await;
    let spare = rig.sky.jetstream(500_000).await;
    rig.settings["jetstream_endpoint"] =
        json!([rig.jetstream.endpoint(first), spare.endpoint(second)]);
    (rig, spare)
}

#[tokio::test]
async fn a_server_that_sends_nothing_is_left_for_the_next_of_either_version() {
    for (first, second) in [(1, 1), (1, 2), (2, 1), (2, 2)] {
        let (rig, spare) = with_two_servers(first, second).await;
        let before = rig.hear(|sky| sky.post(ADA, "before")).await;
        rig.jetstream.set_mood(Mood::Mute);
        let during = rig.sky.post(ADA, "during");
        rig.run(async {
            rig.pass(61);
            spare.heard().await;
            rig.ticking_until(|contents| contents.records.len() == 2).await;
        })
        .await;
        assert_eq!(rig.delivered(), [before, during]);
        assert_eq!(rig.inbox.contents().gaps, [""; 0]);

        // A restart goes back to the server that worked.
        let attempts = rig.jetstream.cursors().len();
        hosting(&*rig.stream(), &rig.inbox, spare.heard()).await;
        assert_eq!((rig.jetstream.cursors().len(), spare.cursors().len()), (attempts, 2));
    }
}

#[tokio::test]
async fn another_server_is_asked_from_a_little_earlier() {
    let (rig, spare) = with_two_servers(2, 2).await;
    let started_at = rig.clock.now();
    rig.run(async {}).await;
    rig.jetstream.set_mood(Mood::Down);
    hosting(&*rig.stream(), &rig.inbox, spare.heard()).await;
    assert_eq!(spare.cursors(), [Some((started_at - Duration::from_secs(10)).as_microsecond())]);
}

#[tokio::test]
async fn a_quiet_network_causes_no_restart_loop() {
    let (rig, spare) = with_two_servers(1, 1).await;
    let servers = [&rig.jetstream, &spare];
    let attempts = || servers.map(|server| server.cursors().len()).iter().sum::<usize>();
    rig.run(async {
        for (turn, minutes) in [1, 2, 4, 8].into_iter().enumerate() {
            rig.pass(60 * minutes);
            servers[turn % 2].heard().await;
            assert_eq!(attempts(), turn + 1);
            rig.pass(1);
            servers[(turn + 1) % 2].heard().await;
        }
    })
    .await;

    let alone = Rig::with(json!({})).await;
    alone
        .run(async {
            alone.pass(24 * 3600);
            alone.jetstream.heard().await;
        })
        .await;
    assert_eq!(alone.jetstream.cursors().len(), 1);
}

#[tokio::test]
async fn after_a_stall_the_next_connection_starts_afresh() {
    let rig = Rig::with(json!({})).await;
    let stream = rig.stream();
    let stalling = async {
        rig.jetstream.heard().await;
        rig.jetstream.set_mood(Mood::Stalled);
        skipping_time(tokio::time::sleep(Duration::from_secs(31))).await;
        rig.jetstream.set_mood(Mood::Working);
        rig.pass(31);
        let post = rig.sky.post(ADA, "hello");
        rig.settle().await;
        assert_eq!(rig.delivered(), [post]);
    };
    hosting(&*stream, &rig.inbox, stalling).await;
    assert_eq!(rig.jetstream.cursors().len(), 2);
}

#[tokio::test]
async fn a_cursor_older_than_the_replay_window_is_a_gap() {
    for version in [1, 2] {
        let rig = Rig::at(ManualClock::new(), version, json!({})).await;
        let before = rig.hear(|sky| sky.post(ADA, "before")).await;
        rig.sky.post(ADA, "lost");
        rig.sky.expire_events();
        rig.pass(40 * 3600);
        let after = rig.sky.post(ADA, "after");
        for _restart in 0..2 {
            rig.hear(|_| ()).await;
        }
        assert_eq!(rig.delivered(), [before, after]);
        let gaps = rig.inbox.contents().gaps;
        assert!(
            matches!(&gaps[..], [gap] if gap.contains("from 2026-03-14T09:30:20Z")),
            "{gaps:?}"
        );
        assert!(gaps[0].contains("(40h)"), "{gaps:?}");
    }
}

#[tokio::test]
async fn a_short_gap_is_reported_when_the_server_admits_to_it() {
    for version in [1, 2] {
        let mut rig = Rig::at(ManualClock::new(), version, json!({})).await;
        rig.run(async {
            rig.send_unwanted();
            rig.jetstream.heard().await;
        })
        .await;
        rig.sky.expire_events();
        rig.pass(30);
        rig.settings["jetstream_endpoint"] = rig.jetstream.endpoint(2).into();
        rig.hear(|sky| sky.post(ADA, "after")).await;
        assert_eq!(rig.inbox.contents().gaps.len(), 1);
    }
}

#[tokio::test]
async fn a_long_pause_within_the_window_loses_nothing() {
    for (version, expected) in [(1, 1_773_480_620_000_000), (2, 1_000)] {
        let rig = Rig::at(ManualClock::new(), version, json!({})).await;
        rig.hear(|_| ()).await;
        rig.pass(3600);
        let missed = rig.sky.post(ADA, "missed");
        rig.hear(|_| ()).await;
        assert_eq!(rig.jetstream.cursors(), [None, Some(expected)]);
        assert_eq!((rig.delivered(), rig.inbox.contents().gaps), (vec![missed], vec![]));
    }
}

#[tokio::test]
async fn an_operator_sets_the_cursor_to_a_time() {
    let rig = Rig::with(json!({})).await;
    let earlier = rig.sky.post(ADA, "earlier");
    rig.pass(600);
    rig.hear(|_| ()).await;
    assert_eq!(rig.records(), []);
    for time in ["2026-03-14T09:30Z", "1773480600000000"] {
        rig.inbox.set_cursor(Some(time));
        rig.hear(|_| ()).await;
        assert_eq!(rig.delivered(), [earlier.as_str()]);
    }
    let refused = rig.stream().run(Some("soon"), &rig.inbox).await;
    assert!(matches!(refused, Err(SourceError::Fix { .. })), "{refused:?}");
}

#[tokio::test]
async fn a_failure_gives_the_servers_reason() {
    for (mood, reason) in [(Mood::Down, "503"), (Mood::Impatient, "ConsumerTooSlow")] {
        let rig = Rig::with(json!({})).await;
        rig.jetstream.set_mood(mood);
        let failure = rig.stream().run(None, &rig.inbox).await;
        assert!(matches!(&failure, Err(SourceError::Retry(why)) if why.contains(reason)));
    }
}

#[tokio::test]
async fn a_check_passes_while_any_server_answers() {
    let (rig, spare) = with_two_servers(1, 2).await;
    assert_eq!(rig.stream().check().await, Ok(vec![]));
    spare.set_mood(Mood::Down);
    rig.sky.set_appview(tidings_fake_bluesky::Service::Failing(404));
    assert_eq!(rig.stream().check().await.unwrap().len(), 2);
    rig.jetstream.set_mood(Mood::Down);
    assert!(rig.stream().check().await.is_err());
}
