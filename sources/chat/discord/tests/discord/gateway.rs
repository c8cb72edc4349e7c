use std::time::Duration;

use serde_json::json;
use tidings_core::SourceError;
use tidings_fake_discord::{EVE, GENERAL, Order};
use tidings_testkit::{eventually, fake_http::Reply};

use crate::support::{Rig, reconnect, texts};

/// Just over the fake's interval.
const BEAT: Duration = Duration::from_secs(42);

fn identifies_and_resumes(rig: &Rig) -> (usize, usize) {
    rig.discord.with(|world| (world.identifies, world.resumes))
}

#[tokio::test]
async fn each_way_of_ending_resumes_or_starts_anew_and_loses_nothing() {
    let invalid = |resumable: bool| Order::Send(json!({"op": 9, "d": resumable}));
    let garbage = Order::Send(json!("no frame"));
    let resumed = [reconnect(), invalid(true), garbage, Order::Close(4000), Order::Close(1001)];
    let ended = [invalid(false), Order::Close(4007), Order::Close(4009)];
    let cases = resumed.map(|it| (it, (1, 1))).into_iter().chain(ended.map(|it| (it, (2, 0))));
    for (order, expected) in cases {
        let rig = Rig::start().await;
        assert!(matches!(rig.run_until(order).await, Ok(()) | Err(SourceError::Retry(_))));
        rig.discord.post(GENERAL, EVE, "meanwhile");
        assert_eq!(texts(&rig.sync().await.records), ["meanwhile"]);
        assert_eq!(identifies_and_resumes(&rig), expected);
    }
}

#[tokio::test]
async fn what_needs_a_person_says_what_to_do() {
    for (code, advice) in [(4004, "Reset Token"), (4011, "2,500 servers"), (4013, "update")] {
        let ended = Rig::start().await.run_until(Order::Close(code)).await;
        assert!(matches!(ended, Err(SourceError::Fix { remedy, .. }) if remedy.contains(advice)));
    }
    let rig = Rig::start().await;
    rig.discord.with(|world| world.has_content_intent = false);
    assert!(rig.run().await.unwrap_err().to_string().contains("Message Content Intent"));
}

#[tokio::test]
async fn a_token_that_was_reset_ends_the_session_and_is_then_named() {
    let mut rig = Rig::start().await;
    rig.sync().await;
    rig.settings["bot_token"] = "withdrawn".into();
    rig.run().await.unwrap();
    let error = rig.run().await.unwrap_err();
    assert!(matches!(error, SourceError::Fix { .. }) && !error.to_string().contains("withdrawn"));
}

#[tokio::test]
async fn the_last_sessions_of_the_day_are_left_unused() {
    let rig = Rig::start().await;
    rig.discord.with(|world| world.starts_left = 50);
    let waited = rig.run().await;
    assert!(
        matches!(waited, Err(SourceError::Wait { wait, .. }) if wait == Duration::from_hours(4))
    );
    assert_eq!(identifies_and_resumes(&rig), (0, 0));
}

#[tokio::test]
async fn a_session_whose_host_is_gone_resumes_at_the_main_one() {
    let rig = Rig::start().await;
    rig.discord.with(|world| world.resume_url += "/gone");
    rig.sync().await;
    rig.discord.with(|world| world.starts_left = 0);
    rig.sync().await;
    assert_eq!(identifies_and_resumes(&rig), (1, 1));
}

#[tokio::test]
async fn a_quiet_connection_lives_on_its_heartbeats() {
    let rig = Rig::start().await;
    let quiet = async {
        rig.inbox.until(|contents| contents.signs_of_life > 0).await;
        rig.discord.post(GENERAL, EVE, "the third event");
        rig.inbox.until(|contents| contents.records.len() == 1).await;
        for asked in [false, true, false] {
            let before = rig.inbox.contents().signs_of_life;
            match asked {
                true => rig.discord.with(|it| it.orders.push_back(Order::Send(json!({"op": 1})))),
                false => rig.clock.advance(BEAT),
            }
            rig.inbox.until(|contents| contents.signs_of_life > before).await;
        }
    };
    rig.hosting(quiet).await;
    assert_eq!(rig.discord.with(|world| world.heartbeats.clone()), [Some(3); 3]);
    assert_eq!(identifies_and_resumes(&rig), (1, 0));
}

#[tokio::test]
async fn an_unanswered_heartbeat_ends_the_connection_and_not_the_session() {
    let rig = Rig::start().await;
    rig.discord.with(|world| world.ignores_heartbeats = true);
    let silence = async {
        rig.inbox.until(|contents| contents.signs_of_life > 0).await;
        rig.discord.post(GENERAL, EVE, "the last word");
        rig.inbox.until(|contents| contents.records.len() == 1).await;
        rig.clock.advance(BEAT);
        rig.discord.until(|world| world.heartbeats.len() == 1).await;
        rig.clock.advance(BEAT);
        rig.discord.until(|world| world.resumes == 1).await;
    };
    rig.hosting(silence).await;
    assert_eq!(identifies_and_resumes(&rig), (1, 1));
}

#[tokio::test]
async fn heartbeats_go_on_in_a_catch_up_and_name_only_what_is_stored() {
    let rig = Rig::start().await;
    rig.sync().await;
    rig.stay_away(Duration::from_hours(1)).await;
    rig.discord.post(GENERAL, EVE, "from history");
    let limited = || Some(Reply::json(429, &json!({"retry_after": 5.0})));
    rig.discord.with(|world| world.message_faults = [limited(), limited(), limited()].into());
    let held_up = async {
        rig.discord.until(|world| world.message_faults.len() == 2).await;
        rig.discord.post(GENERAL, EVE, "heard, but not stored");
        rig.clock.advance(BEAT);
        rig.discord.until(|world| !world.heartbeats.is_empty()).await;
    };
    rig.hosting(held_up).await;
    assert_eq!(rig.discord.with(|world| world.heartbeats.clone()), [Some(1)]);

    rig.discord.with(|world| world.message_faults.clear());
    assert_eq!(texts(&rig.sync().await.records), ["from history", "heard, but not stored"]);
}

#[tokio::test]
async fn a_gateway_that_never_opens_a_session_is_given_up() {
    let rig = Rig::start().await;
    rig.sync().await;
    rig.discord.with(|world| world.is_stalled = true);
    let waiting = eventually(async || {
        rig.clock.advance(BEAT);
        false
    });
    let ended = tokio::select! { ended = rig.run() => ended, () = waiting => Ok(()) };
    assert!(ended.unwrap_err().to_string().contains("no session within a minute"));
}

#[tokio::test]
async fn a_cursor_of_another_kind_is_reported_and_replaced() {
    let rig = Rig::start().await;
    rig.inbox.set_cursor(Some("1712345678.000200"));
    rig.sync().await;
    assert_eq!(rig.sync().await.gaps.len(), 1);
}
