//! `github_events`.

use std::time::Duration;

use serde_json::{Value, json};
use tidings_core::SourceError;
use tidings_github::EventsConfig;

use crate::support::{Rig, adapter};

/// Has taken its baseline, of one event.
async fn started(settings: Value) -> Rig {
    let mut rig = Rig::of::<EventsConfig>(settings).await;
    push(&rig, 1);
    rig.assert_nothing_comes().await;
    rig
}

fn push(rig: &Rig, count: usize) {
    (0..count).for_each(|_| rig.github.world().push_event("main", rig.github.now()));
}

#[tokio::test]
async fn an_event_is_a_record_that_wakes_nobody() {
    let mut rig = started(json!({})).await;
    push(&rig, 1);
    let record = rig.next().await;
    assert_eq!(record.record_type, "github_event:PushEvent");
    assert_eq!(record.summary, "[acme/tools] pushed to main");
    let metadata = json!({
        "event_type": "PushEvent", "repo_name": "acme/tools", "action": "",
        "repo_url": format!("{}/acme/tools", rig.github.http.url()),
    });
    assert_eq!((json!(record.metadata), record.quiet), (metadata, true));
}

#[tokio::test]
async fn an_event_that_is_hours_late_still_comes() {
    let mut rig = started(json!({})).await;
    push(&rig, 299);
    assert_eq!(rig.sync().await.unwrap().len(), 299);
    rig.github.world().push_event("late", rig.github.now() - Duration::from_hours(6));
    assert_eq!(rig.next().await.summary, "[acme/tools] pushed to late");
    assert!(rig.gaps.is_empty());
}

#[tokio::test]
async fn more_than_the_window_holds_is_a_gap() {
    let mut rig = started(json!({})).await;
    push(&rig, 301);
    assert_eq!((rig.sync().await.unwrap().len(), rig.gaps.len()), (300, 1));
}

#[tokio::test]
async fn a_poll_with_nothing_new_is_one_free_request_even_after_a_restart() {
    let mut rig = started(json!({})).await;
    rig.adapter = adapter::<EventsConfig>(&rig.github, json!({}));
    rig.github.take_paths();
    rig.github.world().quota = 1;
    rig.assert_nothing_comes().await;
    assert_eq!(rig.github.take_paths(), ["/users/robo/events"]);
    assert_eq!(rig.github.world().quota, 1);
}

#[tokio::test]
async fn other_repositories_are_dropped() {
    let mut rig = started(json!({"repos": "acme/other"})).await;
    push(&rig, 1);
    rig.assert_nothing_comes().await;
    assert_eq!(rig.dropped_on, ["repo_name"]);
}

#[tokio::test]
async fn a_username_is_one_segment_and_an_unknown_one_is_for_the_owner_to_fix() {
    let mut rig = Rig::of::<EventsConfig>(json!({"username": "../user?"})).await;
    assert!(matches!(rig.sync().await, Err(SourceError::Fix { .. })));
    assert_eq!(rig.github.take_paths(), ["/users/..%2Fuser%3F/events"]);
}
