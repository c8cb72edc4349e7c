use tidings_store::Cleanup;

use crate::fixture::{DAY, Fixture, contents, declare, message};

on_both!(
    seqs_are_never_reused,
    what_expires_unread_is_reported_once,
    an_id_is_remembered_for_ninety_days_from_its_last_sighting,
    only_idle_undeclared_consumers_expire,
    a_long_run_of_messages_expires_whole,
);

async fn seqs_are_never_reused(f: Fixture) {
    declare(&f.store, &["c"]).await;
    f.add("a", &["1", "2"]).await;
    let lease = f.lease("c", 10).await;
    f.store.ack(&lease.receipt, None).await.unwrap();
    assert_eq!(f.store.purge("a").await.unwrap(), 2);

    f.add("a", &["3"]).await;
    assert_eq!(f.lease("c", 10).await.messages[0].seq, 3);
}

async fn what_expires_unread_is_reported_once(f: Fixture) {
    declare(&f.store, &["c"]).await;
    f.add("a", &["acknowledged", "leased", "untouched"]).await;
    f.store.ack(&f.lease("c", 1).await.receipt, None).await.unwrap();
    f.lease("c", 1).await;
    f.clock.advance(7 * DAY);
    f.add("a", &["fresh"]).await;
    let removed = f.store.clean_up(Cleanup::Asked).await.unwrap();
    assert_eq!((removed.messages, removed.consumers, removed.unread[0].expired), (3, 0, 2));

    let lease = f.lease("c", 10).await;
    assert_eq!((contents(&lease.messages), lease.backlogs[0].lost), (vec!["fresh"], 2));
    assert_eq!(f.backlog("c").await.lost, 0);
}

async fn an_id_is_remembered_for_ninety_days_from_its_last_sighting(f: Fixture) {
    declare(&f.store, &[]).await;
    f.add("a", &["listed again", "gone"]).await;
    for (days, text, stored) in [(60, "listed again", 0), (60, "listed again", 0), (0, "gone", 1)] {
        f.clock.advance(days * DAY);
        f.store.clean_up(Cleanup::Asked).await.unwrap();
        assert_eq!(f.add("a", &[text]).await, stored, "{text}");
    }
}

async fn only_idle_undeclared_consumers_expire(f: Fixture) {
    declare(&f.store, &["declared", "dropped from the config"]).await;
    declare(&f.store, &["declared"]).await;
    for name in ["idle", "busy"] {
        f.store.greet(name, None, Vec::new()).await.unwrap();
    }
    f.clock.advance(3 * DAY);
    f.store.greet("busy", None, Vec::new()).await.unwrap();
    f.store.clean_up(Cleanup::Asked).await.unwrap();

    let names: Vec<String> =
        f.store.consumers().await.unwrap().into_iter().map(|consumer| consumer.name).collect();
    assert_eq!(names, ["busy", "declared"]);
}

async fn a_long_run_of_messages_expires_whole(f: Fixture) {
    declare(&f.store, &[]).await;
    f.commit("a", (0..1200).map(|n| message(&n.to_string(), "text")).collect()).await;
    f.store.index_some().await.unwrap();
    f.clock.advance(8 * DAY);
    assert_eq!(f.store.clean_up(Cleanup::Asked).await.unwrap().messages, 1200);

    let state = f.store.source("a").await.unwrap();
    assert_eq!((state.messages(), state.bytes, state.ingested()), (0, 0, 1200));
    assert_eq!(f.store.index_some().await.unwrap(), 0);
}
