//! Channels and supergroups, each with a position of its own.

use grammers_tl_types::types;
use serde_json::json;
use tidings_core::SourceError;

use crate::{
    fake::{ADA, CHANNEL, SUPERGROUP},
    shapes::{self, CHANNEL_BASE},
    support::{Rig, contents, synced},
};

const JOINED: i64 = CHANNEL_BASE - 60;

#[tokio::test]
async fn of_many_channels_only_the_one_with_news_is_asked() {
    let rig = Rig::new().await;
    let last = CHANNEL_BASE - 349;
    for id in (last..CHANNEL_BASE - 99).rev() {
        rig.telegram.with(|world| world.join(id, shapes::supergroup(id, "One of many")));
    }
    let inbox = rig.inbox(json!({})).await;
    rig.telegram.say(last, "news");
    assert_eq!(synced(&inbox).await, ["news"]);
    let calls = ["updates.getDifference".into(), format!("updates.getChannelDifference {last}")];
    assert_eq!(rig.telegram.take_calls(), calls);
}

#[tokio::test]
async fn a_channel_that_was_joined_is_read_from_the_last_run_on() {
    let rig = Rig::new().await;
    rig.telegram.say(JOINED, "history");
    let inbox = rig.inbox(json!({})).await;
    rig.telegram.with(|world| world.join(JOINED, shapes::supergroup(JOINED, "New")));
    rig.telegram.say(JOINED, "welcome");
    rig.telegram.say(JOINED, "read the rules");
    assert_eq!(synced(&inbox).await, ["welcome", "read the rules"]);
    rig.telegram.say(JOINED, "later");
    assert_eq!(synced(&inbox).await, ["later"]);
    let contents = inbox.contents();
    assert_eq!((contents.repeats, contents.gaps.len()), (0, 0));
}

#[tokio::test]
async fn a_channel_too_far_behind_is_a_gap_and_its_newest_messages() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    let texts: Vec<String> = (0..150).map(|n| n.to_string()).collect();
    texts.iter().for_each(|text| drop(rig.telegram.say(CHANNEL, text)));
    rig.telegram.with(|world| world.too_long.push(CHANNEL));
    assert_eq!(synced(&inbox).await, texts[50..]);
    let [gap] = &inbox.contents().gaps[..] else { panic!("not one gap") };
    assert!(gap.contains(&format!("chat {CHANNEL} News")), "{gap}");

    rig.telegram.with(|world| world.too_long.clear());
    rig.telegram.say(CHANNEL, "next");
    assert_eq!(synced(&inbox).await, ["next"]);
}

#[tokio::test]
async fn a_failing_channel_holds_up_no_other_chat_and_loses_nothing() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    rig.telegram.refuse(CHANNEL, 500, "PERSISTENT_TIMESTAMP_OUTDATED");
    rig.telegram.say(CHANNEL, "late");
    for text in ["one", "two"] {
        rig.telegram.say(SUPERGROUP, text);
        rig.telegram.say(ADA, text);
        let Err(SourceError::Retry(cause)) = inbox.sync().await else { panic!("it went well") };
        assert!(cause.contains(&CHANNEL.to_string()), "{cause}");
    }
    assert_eq!(contents(&inbox.contents().records), ["one", "one", "two", "two"]);
    rig.telegram.with(|world| world.refusals.clear());
    assert_eq!(synced(&inbox).await, ["late"]);
}

#[tokio::test]
async fn a_channel_that_has_closed_is_a_gap_once() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    rig.telegram.say(CHANNEL, "unreachable");
    rig.telegram.refuse(CHANNEL, 406, "CHANNEL_PRIVATE");
    for _ in 0..2 {
        assert_eq!(inbox.sync().await.unwrap(), []);
        assert_eq!(inbox.contents().gaps.len(), 1);
    }
}

#[tokio::test]
async fn a_channel_that_was_left_is_forgotten() {
    let rig = Rig::new().await;
    let inbox = rig.inbox(json!({})).await;
    let is_in_cursor = || inbox.contents().cursor.unwrap().contains(&SUPERGROUP.to_string());
    assert!(is_in_cursor());
    rig.telegram.say(SUPERGROUP, "goodbye");
    let left = types::Channel { left: true, ..shapes::supergroup(SUPERGROUP, "Team") };
    rig.telegram.with(|world| world.chats.push(left.into()));
    assert_eq!(inbox.sync().await.unwrap(), []);
    assert!(!is_in_cursor());
}
