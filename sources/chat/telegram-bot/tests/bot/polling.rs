//! Offsets, outages, and what Telegram refuses.

use std::time::Duration;

use serde_json::{Value, json};
use tidings_core::SourceError;
use tidings_fake_telegram::{GROUP, TOKEN, conflict, refusal};
use tidings_suite::stream_suite::hosting;

use crate::support::{ADA, Rig, collecting, texts};

async fn failure(rig: &Rig) -> SourceError {
    rig.stream(collecting()).run(None, &rig.inbox).await.unwrap_err()
}

#[tokio::test]
async fn each_poll_confirms_the_batch_before_it() {
    let rig = Rig::start().await;
    for n in 0..250 {
        rig.telegram.say(GROUP, ADA, &n.to_string());
    }
    let contents = rig.drain(collecting()).await;
    assert_eq!((contents.records.len(), contents.repeats), (250, 0));
    let offsets: Value = rig.telegram.world().polls.iter().map(|it| it["offset"].clone()).collect();
    assert_eq!(offsets, json!([null, 5100, 5200, 5250]));
}

#[tokio::test]
async fn ids_that_start_again_lower_lose_nothing() {
    let rig = Rig::start().await;
    rig.telegram.say(GROUP, ADA, "before");
    rig.drain(collecting()).await;
    // Just below the last offset, which would confirm them unread.
    rig.telegram.change(|world| world.next_update_id -= 5);
    rig.telegram.say(GROUP, ADA, "after a quiet week");
    assert_eq!(texts(&rig.drain(collecting()).await.records), ["before", "after a quiet week"]);
}

#[tokio::test]
async fn nothing_is_confirmed_while_the_store_refuses() {
    let rig = Rig::start().await;
    rig.telegram.say(GROUP, ADA, "hello");
    rig.inbox.set_refusing(true);
    hosting(&*rig.stream(collecting()), &rig.inbox, rig.inbox.until(|it| it.refusals > 2)).await;
    assert_eq!(rig.telegram.world().queue.len(), 1);
}

#[tokio::test]
async fn a_conflict_is_named_and_passes_with_one_poll_at_a_time() {
    let rig = Rig::start().await;
    rig.telegram.change(|world| world.fault = Some(conflict()));
    let stream = rig.stream(collecting());
    for second in 0..60 {
        rig.telegram.say(GROUP, ADA, &second.to_string());
        let Err(SourceError::Retry(cause)) = stream.run(None, &rig.inbox).await else { panic!() };
        assert!(cause.contains("409 Conflict") && cause.contains("another program"), "{cause}");
        rig.clock.advance(Duration::from_secs(1));
    }
    assert_eq!(rig.inbox.contents().signs_of_life, 0);
    rig.telegram.change(|world| world.fault = None);
    assert_eq!(rig.drain(collecting()).await.records.len(), 60);
    assert_eq!(rig.telegram.world().overlaps, 0);
}

#[tokio::test]
async fn a_webhook_is_reported_and_left_alone() {
    let rig = Rig::start().await;
    rig.telegram.change(|world| world.webhook = "https://example.net/secret-path".into());
    for error in [failure(&rig).await, rig.stream(collecting()).check().await.unwrap_err()] {
        let SourceError::Fix { cause, remedy } = error else { panic!("{error}") };
        assert!(remedy.contains("deleteWebhook") && !cause.contains("secret-path"), "{cause}");
    }
}

#[tokio::test]
async fn too_many_requests_is_a_wait() {
    let (rig, mut refusal) =
        (Rig::start().await, refusal(429, "Too Many Requests: retry after 17"));
    refusal["parameters"] = json!({"retry_after": 17});
    rig.telegram.change(|world| world.fault = Some(refusal));
    let SourceError::Wait { wait, .. } = failure(&rig).await else { panic!("no wait") };
    assert_eq!(wait, Duration::from_secs(17));
}

#[tokio::test]
async fn no_error_holds_the_token() {
    let rig = Rig::start().await;
    rig.telegram
        .change(|world| world.fault = Some(refusal(502, &format!("no route to /bot{TOKEN}"))));
    assert!(failure(&rig).await.to_string().ends_with("502 no route to /bot[token]"));

    let wrong = rig.stream(json!({"bot_token": "4242:revoked"})).check().await.unwrap_err();
    assert!(matches!(&wrong, SourceError::Fix { remedy, .. } if remedy.contains("bot_token")));
    let unusable = rig.build(json!({"bot_token": "4242:revoked/../x"})).err().unwrap();
    assert!(!format!("{wrong} {unusable}").contains("revoked"));
}

#[tokio::test]
async fn an_outage_of_over_a_day_is_a_gap() {
    let rig = Rig::start().await;
    rig.drain(collecting()).await;
    for (hours, gaps) in [(23, 0), (23, 0), (30, 1), (1, 1)] {
        rig.clock.advance(Duration::from_hours(hours));
        assert_eq!(rig.drain(collecting()).await.gaps.len(), gaps);
    }
    let gap = &rig.inbox.contents().gaps[0];
    assert!(gap.contains("from 2026-03-16T07:30:00Z to 2026-03-16T13:30:00Z"), "{gap}");
}

#[tokio::test]
async fn a_message_nested_past_reason_holds_up_no_other() {
    let rig = Rig::start().await;
    let deep = (0..150).fold(json!("text"), |inner, _| json!([inner]));
    rig.telegram.push(json!({"message": {"rich_message": deep}}));
    rig.telegram.say(GROUP, ADA, "next");
    let contents = rig.drain(collecting()).await;
    assert_eq!((texts(&contents.records), contents.gaps.len()), (vec!["next"], 1));
}
