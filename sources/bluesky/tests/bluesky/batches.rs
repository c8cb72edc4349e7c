//! How posts are grouped, and that each arrives once however they are.

use serde_json::json;
use tidings_core::Clock;

use crate::support::{ADA, BOB, EVE, Rig, cursor_time, uris};

#[tokio::test]
async fn a_thread_is_collected_for_twenty_seconds_from_its_first_post() {
    let rig = Rig::with(json!({})).await;
    rig.run(async {
        let root = rig.sky.post(ADA, "one");
        rig.jetstream.heard().await;
        rig.pass(19);
        let (reply, other) = (rig.sky.reply(BOB, &root, "two"), rig.sky.post(BOB, "elsewhere"));
        rig.jetstream.heard().await;
        assert_eq!(rig.records(), []);

        rig.pass(1);
        rig.inbox.until(|contents| contents.records.len() == 1).await;
        let late = rig.sky.reply(EVE, &reply, "three");
        rig.settle().await;
        assert_eq!(uris(&rig.record_of(&root)), [root, reply]);
        for alone in [other, late] {
            assert_eq!(uris(&rig.record_of(&alone)), [alone]);
        }
    })
    .await;
}

#[tokio::test]
async fn a_full_batch_goes_at_once_with_a_block_for_each_author() {
    let rig = Rig::with(json!({})).await;
    let root = rig.sky.post(ADA, "popular");
    rig.run(async {
        for fan in 0..45 {
            rig.sky.reply(&format!("did:plc:fan{fan}"), &root, "yes");
        }
        rig.inbox.until(|contents| contents.records.len() == 2).await;
        rig.settle().await;
    })
    .await;
    let sizes = rig.records().into_iter().map(|record| {
        record.check_limits().unwrap();
        (uris(&record).len(), record.blocks.len())
    });
    assert_eq!(sizes.collect::<Vec<_>>(), [(20, 20), (20, 20), (5, 5)]);
}

#[tokio::test]
async fn the_cursor_follows_unwanted_events_but_waits_for_an_open_batch() {
    let rig = Rig::with(json!({"keywords": "rust"})).await;
    let wanted = rig
        .run(async {
            for _ in 0..2 {
                rig.pass(1);
                let now = rig.clock.now();
                rig.sky.post(ADA, "cake");
                rig.ticking_until(|contents| cursor_time(contents) == now).await;
            }
            let (wanted, written_at) = (rig.sky.post(ADA, "rust"), rig.clock.now());
            for _ in 0..5 {
                rig.pass(1);
                rig.sky.post(ADA, "cake");
                rig.jetstream.heard().await;
            }
            assert_eq!(cursor_time(&rig.inbox.contents()).as_second(), written_at.as_second());
            wanted
        })
        .await;
    assert_eq!(rig.records(), []);
    rig.hear(|_| ()).await;
    assert_eq!(rig.delivered(), [wanted]);
}

#[tokio::test]
async fn a_replay_that_groups_posts_anew_repeats_none() {
    let rig = Rig::with(json!({})).await;
    let [root, holding, early] = rig
        .run(async {
            let root = rig.sky.post(ADA, "one");
            rig.jetstream.heard().await;
            rig.pass(10);
            let (holding, early) = (rig.sky.post(EVE, "other"), rig.sky.reply(BOB, &root, "two"));
            rig.jetstream.heard().await;
            rig.pass(10);
            rig.inbox.until(|contents| contents.records.len() == 1).await;
            [root, holding, early]
        })
        .await;
    let late = rig.hear(|sky| sky.reply(BOB, &root, "three")).await;
    assert_eq!(rig.delivered(), [root, holding, early, late]);
}

#[tokio::test]
async fn a_post_that_is_deleted_within_the_window_never_arrives() {
    let rig = Rig::with(json!({})).await;
    let root = rig
        .hear(|sky| {
            let root = sky.post(ADA, "stays");
            sky.delete(&sky.reply(BOB, &root, "regretted"));
            sky.delete(&sky.post(BOB, "regretted"));
            root
        })
        .await;
    assert_eq!(rig.delivered(), [root]);
    assert!(!rig.records()[0].content.contains("regretted"));
}

#[tokio::test]
async fn a_connection_that_ends_delivers_what_it_has() {
    let rig = Rig::with(json!({})).await;
    rig.run(async {
        let post = rig.sky.post(ADA, "hello");
        rig.jetstream.heard().await;
        rig.jetstream.cut();
        rig.inbox.until(|contents| !contents.records.is_empty()).await;
        assert_eq!(rig.delivered(), [post]);
    })
    .await;
}
