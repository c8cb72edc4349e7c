use tidings_store::Removed;

use crate::fixture::{DAY, Fixture, RETENTION, contents, message};

on_both!(
    seqs_are_never_reused,
    what_expires_unread_is_reported_once,
    an_id_is_remembered_for_ninety_days_from_its_last_sighting,
    only_idle_undeclared_consumers_expire,
    a_long_run_of_messages_expires_whole,
);

async fn seqs_are_never_reused(f: Fixture) {
    f.store.declare(vec!["c".into()]).await.unwrap();
    f.add("a", &["1", "2"]).await;
    let lease = f.lease("c", 10).await;
    f.store.ack(&lease.receipt, None).await.unwrap();
    assert_eq!(f.store.purge("a").await.unwrap(), 2);

    f.add("a", &["3"]).await;
    assert_eq!(f.lease("c", 10).await.messages[0].seq, 3);
}

async fn what_expires_unread_is_reported_once(f: Fixture) {
    f.store.declare(vec!["c".into()]).await.unwrap();
    f.add("a", &["acknowledged", "leased", "untouched"]).await;
    f.store.ack(&f.lease("c", 1).await.receipt, None).await.unwrap();
    f.lease("c", 1).await;
    f.clock.advance(7 * DAY);
    f.add("a", &["fresh"]).await;
    assert_eq!(f.store.clean_up(RETENTION).await.unwrap(), Removed { messages: 3, consumers: 0 });

    let lease = f.lease("c", 10).await;
    assert_eq!((contents(&lease.messages), lease.backlogs[0].lost), (vec!["fresh"], 2));
    assert_eq!(f.backlog("c").await.lost, 0);
}

async fn an_id_is_remembered_for_ninety_days_from_its_last_sighting(f: Fixture) {
    f.add("a", &["listed again", "gone"]).await;
    for (days, text, stored) in [(60, "listed again", 0), (60, "listed again", 0), (0, "gone", 1)] {
        f.clock.advance(days * DAY);
        f.store.clean_up(RETENTION).await.unwrap();
        assert_eq!(f.add("a", &[text]).await, stored, "{text}");
    }
}

async fn only_idle_undeclared_consumers_expire(f: Fixture) {
    f.store.declare(vec!["declared".into(), "dropped from the config".into()]).await.unwrap();
    f.store.declare(vec!["declared".into()]).await.unwrap();
    for name in ["idle", "busy"] {
        f.store.greet(name, None).await.unwrap();
    }
    f.clock.advance(3 * DAY);
    f.store.greet("busy", None).await.unwrap();
    f.store.clean_up(RETENTION).await.unwrap();

    let names: Vec<String> =
        f.store.consumers().await.unwrap().into_iter().map(|consumer| consumer.name).collect();
    assert_eq!(names, ["busy", "declared"]);
}

async fn a_long_run_of_messages_expires_whole(f: Fixture) {
    f.commit("a", (0..1200).map(|n| message(&n.to_string(), "text")).collect()).await;
    f.store.index_some().await.unwrap();
    f.clock.advance(8 * DAY);
    assert_eq!(f.store.clean_up(RETENTION).await.unwrap().messages, 1200);

    let state = f.store.source("a").await.unwrap();
    assert_eq!((state.messages(), state.bytes, state.ingested()), (0, 0, 1200));
    assert_eq!(f.store.index_some().await.unwrap(), 0);
}
