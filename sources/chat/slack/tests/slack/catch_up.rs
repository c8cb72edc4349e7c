use std::time::Duration;

use serde_json::json;
use tidings_core::{Clock, SourceError};
use tidings_fake_slack::{ADA, BOB, DM, Fault, OPS, RANDOM};

use crate::support::{MENTION, Rig, texts, usual};

const HISTORY: &str = "conversations.history";

#[tokio::test]
async fn only_the_first_run_is_a_baseline_and_pages_come_oldest_first() {
    let rig = Rig::new(usual()).await;
    rig.slack.with(|world| world.page_size = 15);
    rig.slack.post(OPS, BOB, "before Tidings");
    rig.clock.advance(Duration::from_secs(1));
    rig.start_and_stop().await;
    let missed: Vec<String> = (0..250).map(|number| number.to_string()).collect();
    missed.iter().for_each(|text| drop(rig.slack.post(OPS, BOB, text)));
    assert_eq!(texts(&rig.catch_up().await.records), missed);
    assert_eq!(rig.catch_up().await.repeats, 0);
}

#[tokio::test]
async fn replies_and_edits_to_earlier_messages_are_found() {
    let rig = Rig::new(usual()).await;
    let scene = async {
        let active = rig.slack.post(RANDOM, ADA, MENTION);
        rig.settled().await;
        active
    };
    let active = rig.connected(scene).await;
    rig.clock.advance(Duration::from_hours(12));
    rig.slack.reply(RANDOM, &active, ADA, "keeps it active");
    rig.clock.advance(Duration::from_hours(13));
    let recent = rig.slack.post(OPS, BOB, "draft");
    rig.catch_up().await;

    rig.slack.reply(RANDOM, &active, ADA, "in an old, active thread");
    rig.slack.reply(OPS, &recent, BOB, "reply");
    rig.slack.with(|world| world.edit(OPS, &recent, "final"));
    let contents = rig.catch_up().await;
    assert_eq!(
        texts(&contents.live),
        ["@tidings hello", "keeps it active", "in an old, active thread"]
    );
    assert_eq!(texts(&contents.records), ["draft", "reply"]);
    assert_eq!(texts(&contents.revisions), ["final"]);
}

#[tokio::test]
async fn throttling_holds_up_the_cursor_but_not_the_socket() {
    let rig = Rig::new(usual()).await;
    rig.start_and_stop().await;
    let cursor = rig.inbox.contents().cursor;
    rig.slack.post(OPS, BOB, "missed");
    rig.clock.advance(Duration::from_mins(10));
    let (calls, greeted) = rig.slack.with(|world| {
        world.unacknowledged.clear();
        world.faults.insert(HISTORY, Fault::Throttle(60));
        (world.calls_of(HISTORY), world.greeted)
    });
    let scene = async {
        rig.slack.until(|world| world.calls_of(HISTORY) > calls).await;
        let throttled_at = rig.clock.now();
        rig.slack.post(OPS, BOB, "heard");
        let contents = rig.settled().await;
        assert_eq!((texts(&contents.records), &contents.cursor), (vec!["heard"], &cursor));
        rig.slack.with(|world| world.faults.clear());
        rig.passing_time(Duration::from_secs(10), |contents| contents.cursor != cursor).await;
        assert!(rig.clock.now() >= throttled_at + Duration::from_mins(1));
    };
    rig.during(scene).await;
    assert_eq!(texts(&rig.inbox.contents().records), ["heard", "missed"]);
    assert_eq!(rig.slack.with(|world| world.greeted), greeted + 1);
}

#[tokio::test]
async fn a_reading_that_was_cut_short_does_not_start_over() {
    let rig = Rig::new(usual()).await;
    rig.start_and_stop().await;
    rig.slack.post(DM, ADA, "first");
    let thread = rig.slack.post(OPS, BOB, "second");
    rig.slack.reply(OPS, &thread, BOB, "third");
    rig.clock.advance(Duration::from_mins(10));
    rig.slack
        .with(|world| world.faults.insert("conversations.replies", Fault::Refuse("invalid_auth")));
    assert!(matches!(rig.failure().await, SourceError::Fix { .. }));
    rig.slack.with(|world| world.faults.clear());
    let contents = rig.catch_up().await;
    assert_eq!(
        (texts(&contents.live), texts(&contents.records)),
        (vec!["first"], vec!["second", "third"])
    );
    assert_eq!(contents.repeats, 0);
}

#[tokio::test]
async fn a_lasting_fault_is_reported_and_costs_neither_the_socket_nor_a_message() {
    let rig = Rig::new(usual()).await;
    rig.start_and_stop().await;
    rig.slack.with(|world| {
        world.write(OPS, json!({"user": BOB, "text": "missed"}));
        world.faults.insert(HISTORY, Fault::Refuse("internal_error"));
    });
    let greeted = rig.slack.with(|world| world.greeted);
    let scene = async {
        rig.passing_time(Duration::from_secs(10), |contents| !contents.shortfalls.is_empty()).await;
        let told = rig.inbox.contents().shortfalls.concat();
        assert!([DM, OPS, RANDOM].iter().all(|id| told.contains(id)), "each has its tries: {told}");
        rig.slack.with(|world| world.faults.clear());
        rig.passing_time(Duration::from_mins(1), |contents| contents.shortfalls.is_empty()).await;
    };
    rig.during(scene).await;
    assert_eq!(texts(&rig.inbox.contents().records), ["missed"]);
    assert!(
        rig.slack.with(|world| world.greeted) <= greeted + 2,
        "the first run's socket may be greeted late"
    );
}

#[tokio::test]
async fn a_listed_channel_that_the_bot_is_not_in_is_reported_by_name() {
    let source = json!({"enabled": true, "allow_channels": ["#ops", "#alerts", "#incident-*"]});
    let rig = Rig::new(json!({"source": source})).await;
    let scene = async {
        assert_eq!(
            rig.inbox.contents().shortfalls,
            ["the bot cannot hear #alerts, which source.allow_channels lists"]
        );
        rig.slack.with(|world| {
            world.conversations.remove(OPS);
            world.emit(&json!({"type": "channel_left", "channel": OPS}));
        });
        rig.passing_time(Duration::from_secs(1), |contents| contents.gaps.concat().contains(OPS))
            .await;
        assert!(rig.inbox.contents().shortfalls[0].contains("#ops, #alerts"));
    };
    rig.connected(scene).await;
}

#[tokio::test]
async fn a_reply_to_an_old_thread_during_an_outage_is_fetched_or_reported() {
    for (newer, fetched, gaps) in [(0, vec!["late"], 0), (1000, vec![], 1)] {
        let rig = Rig::new(usual()).await;
        let old = rig.slack.post(OPS, BOB, "old");
        rig.slack.with(|world| {
            (0..newer).for_each(|_| drop(world.write(OPS, json!({"user": BOB, "text": "newer"}))))
        });
        rig.clock.advance(Duration::from_hours(60 * 24));
        rig.start_and_stop().await;
        rig.clock.advance(Duration::from_hours(2));
        rig.slack.reply(OPS, &old, BOB, "late");
        let contents = rig.catch_up().await;
        assert_eq!((texts(&contents.records), contents.gaps.len()), (fetched, gaps));
    }
}

#[tokio::test]
async fn history_that_is_closed_to_the_app_is_one_gap_and_the_rest_is_read() {
    let rig = Rig::new(usual()).await;
    let scopes = ["channels:history", "channels:read", "groups:read", "mpim:history", "mpim:read"];
    rig.slack.with(|world| world.scopes = Some(scopes.into()));
    rig.inbox.set_cursor(Some("1700000000.000000"));
    rig.slack.post(OPS, BOB, "missed");
    let scene = async {
        rig.inbox.until(|contents| !contents.gaps.is_empty()).await;
        let cursor = rig.inbox.contents().cursor;
        rig.passing_time(Duration::from_mins(5), |contents| contents.cursor != cursor).await;
    };
    rig.during(scene).await;
    let contents = rig.inbox.contents();
    assert_eq!(texts(&contents.records), ["missed"]);
    let [gap] = &contents.gaps[..] else { panic!("{:?}", contents.gaps) };
    assert!(gap.contains("type im") && gap.contains("missing_scope"), "{gap}");
}

#[tokio::test]
async fn a_notice_of_withheld_events_starts_a_reading() {
    let rig = Rig::new(usual()).await;
    let scene = async {
        let interval_ends_at = rig.clock.now() + Duration::from_mins(15);
        rig.slack.with(|world| {
            world.write(OPS, json!({"user": BOB, "text": "over the quota"}));
            world.send(json!({"type": "app_rate_limited"}), 0);
        });
        rig.passing_time(Duration::from_secs(1), |contents| contents.records.len() == 1).await;
        assert!(rig.clock.now() < interval_ends_at);
    };
    rig.connected(scene).await;
}

#[tokio::test]
async fn a_cursor_that_is_no_time_is_a_gap() {
    let rig = Rig::new(usual()).await;
    rig.inbox.set_cursor(Some("yesterday"));
    rig.during(rig.inbox.until(|contents| contents.gaps.len() == 1)).await;
    assert_eq!(rig.inbox.contents().cursor.unwrap(), "1773480600.000000");
}

#[tokio::test]
async fn a_missed_reply_is_live_if_its_thread_was_active_when_it_was_written() {
    let rig = Rig::new(usual()).await;
    rig.start_and_stop().await;
    let thread = rig.slack.post(OPS, ADA, MENTION);
    for (hours, text) in [(23, "in time"), (23, "in time again"), (25, "too late")] {
        rig.clock.advance(Duration::from_hours(hours));
        rig.slack.reply(OPS, &thread, ADA, text);
    }
    let contents = rig.catch_up().await;
    assert_eq!(texts(&contents.live), ["@tidings hello", "in time", "in time again"]);
    assert_eq!(texts(&contents.records), ["too late"]);
}

#[tokio::test]
async fn a_thread_that_cannot_be_read_is_a_gap_and_the_rest_is_read() {
    let rig = Rig::new(usual()).await;
    rig.start_and_stop().await;
    let thread = rig.slack.post(OPS, BOB, "parent");
    rig.slack.reply(OPS, &thread, BOB, "closed");
    let refusal = Fault::Refuse("method_not_supported_for_channel_type");
    rig.slack.with(|world| world.faults.insert("conversations.replies", refusal));
    let contents = rig.catch_up().await;
    assert_eq!((texts(&contents.records), contents.gaps.len()), (vec!["parent"], 1));
}
