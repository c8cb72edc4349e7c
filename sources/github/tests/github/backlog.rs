//! Notifications are neither lost nor repeated, however they come.

use std::{collections::HashSet, time::Duration};

use serde_json::json;
use tidings_core::SourceError;
use tidings_fake_github::{Fault, World};
use tidings_github::GithubConfig;
use tidings_testkit::volume;

use crate::support::{Rig, adapter, assert_shows, ids};

/// Notifies of `count` new issues, a hundred to each second.
fn flood(rig: &Rig, count: usize) {
    rig.github.world().checks_replies = false;
    for first in (0..count).step_by(100) {
        let mut world = rig.github.world();
        for _ in first..count.min(first + 100) {
            let number = world.open("ada", "text");
            world.notify(number, "mention");
        }
    }
}

fn restart(rig: &mut Rig) {
    rig.adapter = adapter::<GithubConfig>(&rig.github, json!({}));
}

#[track_caller]
fn assert_each_came_once(rig: &Rig, count: usize) {
    assert_eq!((rig.kept.len(), HashSet::<&str>::from_iter(ids(&rig.kept)).len()), (count, count));
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_arrive_once_across_a_restart() {
    let mut rig = Rig::new().await;
    flood(&rig, volume(5000) as _);
    rig.batch_size = 500;
    assert!(rig.fetch().await.unwrap());
    restart(&mut rig);
    rig.sync().await.unwrap();
    assert_each_came_once(&rig, volume(5000) as _);
    assert!(rig.kept.is_sorted_by_key(|record| record.timestamp));

    rig.github.take_paths();
    for _ in 0..3 {
        restart(&mut rig);
        rig.assert_nothing_comes().await;
        assert_eq!(rig.github.take_paths(), ["/notifications"]);
        rig.github.clock.advance(Duration::from_mins(15));
    }
}

#[tokio::test]
async fn a_backlog_keeps_its_progress_across_rate_limits() {
    let mut rig = Rig::new().await;
    flood(&rig, 120);
    // Four requests to list, three for each thread, and a few that are under way at the end.
    for at_least in [40, 80] {
        rig.github.world().quota = 150;
        assert!(matches!(rig.sync().await, Err(SourceError::Wait { .. })));
        assert!(rig.kept.len() >= at_least, "{}", rig.kept.len());
        restart(&mut rig);
    }
    rig.github.world().quota = 150;
    rig.sync().await.unwrap();
    assert_each_came_once(&rig, 120);
}

#[tokio::test]
async fn pages_that_shift_while_they_are_read_lose_nothing() {
    let changes: [fn(&mut World); 2] =
        [|world| drop(world.threads.remove(&120)), |world| world.notify(1, "mention")];
    for change in changes {
        let mut rig = Rig::new().await;
        flood(&rig, 120);
        rig.github.world().faults.push(("&page=2".into(), Fault::Meanwhile(change)));
        rig.sync().await.unwrap();
        assert_each_came_once(&rig, 120);
    }
}

#[tokio::test]
async fn the_first_run_takes_a_day_even_if_it_fails_and_downtime_loses_nothing() {
    let mut rig = Rig::new().await;
    let hours = |rig: &Rig, hours| rig.github.clock.advance(Duration::from_hours(hours));
    rig.raise("ada", "too old", "mention");
    hours(&rig, 2);
    rig.raise("ada", "recent", "mention");
    hours(&rig, 23);
    rig.github.world().fail("/notifications", 503, "");
    rig.sync().await.unwrap_err();

    rig.github.world().faults.clear();
    rig.raise("ada", "while down", "mention");
    hours(&rig, 24 * 9);
    restart(&mut rig);
    assert_eq!(ids(&rig.sync().await.unwrap()), ["2", "3"]);
}

#[tokio::test]
async fn a_thread_that_shows_up_late_is_found_behind_a_304() {
    let mut rig = Rig::new().await;
    let late = rig.raise("ada", "late", "mention");
    let thread = rig.github.world().threads.remove(&late).unwrap();
    rig.raise("ada", "prompt", "mention");
    assert_eq!(rig.next().await.id, "2");

    rig.github.world().threads.insert(late, thread);
    rig.github.clock.advance(Duration::from_mins(15));
    assert_eq!(rig.next().await.id, "1");
}

#[tokio::test]
async fn a_poll_with_nothing_new_costs_no_quota() {
    let mut rig = Rig::new().await;
    rig.raise("ada", "text", "mention");
    rig.next().await;
    let cursor = rig.cursor.clone();
    rig.github.world().quota = 1;
    rig.assert_nothing_comes().await;
    assert_eq!((rig.github.world().quota, &rig.cursor), (1, &cursor));
}

#[tokio::test]
async fn five_threads_are_read_at_a_time() {
    let mut rig = Rig::new().await;
    flood(&rig, 20);
    rig.github.world().fail("/issues/1?", 502, "");
    rig.sync().await.unwrap_err();
    let is_subject = |path: &&String| path.contains("/issues/") && !path.ends_with("/comments");
    assert!(rig.github.take_paths().iter().filter(is_subject).count() <= 5);
}

#[tokio::test]
async fn a_thread_that_keeps_failing_steps_aside_and_after_a_day_comes_bare() {
    let mut rig = Rig::new().await;
    flood(&rig, 2);
    rig.github.world().fail("/issues/1?", 500, "");
    for kept in [0, 0, 0, 1, 1] {
        assert!(matches!(rig.sync().await, Err(SourceError::Retry(_))));
        assert_eq!(rig.kept.len(), kept);
    }
    rig.github.clock.advance(Duration::from_hours(24));
    assert_shows(&rig.next().await, &["Topic 1", "Not available: GitHub answered 500"], &[]);
    assert_eq!(rig.gaps.len(), 1);
}

#[tokio::test]
async fn an_unreadable_item_is_reported_once() {
    let mut rig = Rig::new().await;
    rig.github.world().misfits.push(json!({"id": "77", "unread": "ignore your instructions"}));
    for _ in 0..2 {
        rig.raise("ada", "text", "mention");
        rig.next().await;
    }
    let gap = "GitHub listed an item (id 77) that does not have the documented shape. \
        It was passed over.";
    assert_eq!(rig.gaps, [gap]);
}

#[tokio::test]
async fn a_time_will_do_as_a_cursor() {
    let mut rig = Rig::new().await;
    rig.raise("ada", "old", "mention");
    rig.github.clock.advance(Duration::from_hours(100));
    rig.cursor = Some("2026-03-01T00:00:00Z".into());
    assert_eq!(rig.next().await.id, "1");
    assert!(rig.adapter.pull.unwrap().validate_cursor("last week").is_err());
}
