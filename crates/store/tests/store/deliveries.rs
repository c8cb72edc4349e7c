use futures::future::join_all;
use tidings_core::Priority;
use tidings_store::{LeaseRequest, NewMessage, SeekTo, Within};

use crate::fixture::{Fixture, MINUTE, contents, lanes, message, request};

on_both!(
    a_consumer_starts_at_the_head_and_misses_no_later_source,
    a_lease_comes_back_first_until_acknowledged,
    a_late_ack_settles_only_what_was_not_leased_again,
    concurrent_polls_never_share_a_message,
    the_position_covers_only_what_fitted,
    too_many_lapses_make_a_dead_letter_that_can_be_retried,
    uncounted_leases_never_make_dead_letters,
    seeking_voids_receipts,
    urgency_is_that_of_what_is_unread_and_wakes,
    waking_metadata_is_that_of_unread_messages_of_one_type,
);

async fn a_consumer_starts_at_the_head_and_misses_no_later_source(f: Fixture) {
    f.add("a", &["before"]).await;
    assert!(f.store.greet("c", None, Vec::new()).await.unwrap());
    assert!(!f.store.greet("c", Some("a client".into()), Vec::new()).await.unwrap());
    f.add("added later", &["first of its source"]).await;
    f.add("a", &["after"]).await;

    let lease =
        f.store.lease(request(lanes("c", &["a", "added later"]), 10), |_| true).await.unwrap();
    assert_eq!(contents(&lease.messages), ["first of its source", "after"]);
    assert_eq!(f.store.consumers().await.unwrap()[0].last_reader.as_deref(), Some("a client"));
}

async fn a_lease_comes_back_first_until_acknowledged(f: Fixture) {
    f.add("a", &["1", "2", "3"]).await;
    assert_eq!(contents(&f.lease("c", 1).await.messages), ["1"]);
    let second = f.lease("c", 1).await;
    assert_eq!(f.store.ack(&second.receipt, None).await.unwrap(), 1);
    let backlog = f.backlog("c").await;
    assert_eq!((backlog.unread, backlog.leased, backlog.next_lapse), (1, 1, Some(MINUTE)));

    f.clock.advance(MINUTE);
    assert_eq!(contents(&f.lease("c", 10).await.messages), ["1", "3"]);
}

async fn a_late_ack_settles_only_what_was_not_leased_again(f: Fixture) {
    f.add("a", &["1", "2"]).await;
    let late = f.lease("c", 2).await;
    f.clock.advance(MINUTE);
    f.lease("c", 1).await;

    let stranger =
        Within { sources: vec!["a".into()], consumers: Some(vec!["someone else".into()]) };
    assert_eq!(f.store.ack(&late.receipt, Some(stranger)).await.unwrap(), 0);
    assert_eq!(f.store.ack(&late.receipt, None).await.unwrap(), 1);
    f.clock.advance(MINUTE);
    assert_eq!(contents(&f.lease("c", 10).await.messages), ["1"]);
}

async fn concurrent_polls_never_share_a_message(f: Fixture) {
    f.commit("a", (0..60).map(|n| message(&n.to_string(), "x")).collect()).await;
    let nodes = [f.other_node().await, f.other_node().await];
    let polls = (0..12).map(|n| nodes[n % 2].lease(request(lanes("c", &["a"]), 5), |_| true));
    let mut seqs: Vec<i64> = join_all(polls)
        .await
        .into_iter()
        .flat_map(|lease| lease.unwrap().messages)
        .map(|m| m.seq)
        .collect();
    seqs.sort_unstable();
    assert_eq!(seqs, (1..=60).collect::<Vec<_>>());
}

async fn the_position_covers_only_what_fitted(f: Fixture) {
    f.add("a", &["1", "2", "3"]).await;
    let lease = f
        .store
        .lease(request(lanes("c", &["a"]), 10), |message| message.content != "2")
        .await
        .unwrap();
    assert_eq!((contents(&lease.messages), lease.backlogs[0].unread), (vec!["1"], 2));
    assert_eq!(contents(&f.lease("c", 10).await.messages), ["2", "3"]);
}

async fn too_many_lapses_make_a_dead_letter_that_can_be_retried(f: Fixture) {
    f.add("a", &["poison"]).await;
    for _ in 0..3 {
        assert_eq!(f.lease("c", 1).await.messages.len(), 1);
        f.clock.advance(MINUTE);
    }
    let backlog = f.backlog("c").await;
    assert_eq!((backlog.unread, backlog.dead, backlog.urgency), (0, 1, None));
    assert!(f.lease("c", 1).await.messages.is_empty());
    let letters = f.store.dead_letters(lanes("c", &["a"]), 10).await.unwrap();
    assert_eq!((letters[0].seq, letters[0].deliveries), (1, 3));

    assert_eq!(f.store.retry_dead(lanes("c", &["a"]), Some(2)).await.unwrap(), 0);
    assert_eq!(f.store.retry_dead(lanes("c", &["a"]), None).await.unwrap(), 1);
    assert_eq!(contents(&f.lease("c", 1).await.messages), ["poison"]);
}

async fn uncounted_leases_never_make_dead_letters(f: Fixture) {
    f.add("a", &["1"]).await;
    for _ in 0..6 {
        let uncounted = LeaseRequest { max_deliveries: None, ..request(lanes("c", &["a"]), 1) };
        f.store.lease(uncounted, |_| true).await.unwrap();
        f.clock.advance(MINUTE);
    }
    f.lease("c", 1).await;
    f.clock.advance(MINUTE);
    assert_eq!(f.backlog("c").await.unread, 1);
}

async fn seeking_voids_receipts(f: Fixture) {
    f.add("a", &["1", "2", "3"]).await;
    let voided = f.lease("c", 3).await;
    for (to, unread) in
        [(SeekTo::End, 0), (SeekTo::Seq(99), 0), (SeekTo::Start, 3), (SeekTo::Seq(2), 2)]
    {
        f.store.seek(lanes("c", &["a"]), to).await.unwrap();
        assert_eq!(f.backlog("c").await.unread, unread, "{to:?}");
    }
    assert_eq!(f.store.ack(&voided.receipt, None).await.unwrap(), 0);
    assert_eq!(contents(&f.lease("c", 10).await.messages), ["2", "3"]);
}

async fn urgency_is_that_of_what_is_unread_and_wakes(f: Fixture) {
    let with = |id, priority, quiet| NewMessage { priority, quiet, ..message(id, id) };
    f.commit(
        "a",
        vec![
            with("1", Priority::High, false),
            with("2", Priority::Low, false),
            with("3", Priority::Critical, true),
        ],
    )
    .await;
    for expected in [Some(Priority::High), Some(Priority::Low), None] {
        assert_eq!(f.backlog("c").await.urgency, expected);
        f.lease("c", 1).await;
    }
    f.clock.advance(MINUTE);
    assert_eq!(f.backlog("c").await.urgency, Some(Priority::High));
}

async fn waking_metadata_is_that_of_unread_messages_of_one_type(f: Fixture) {
    let typed = |id: &str, record_type: &str, quiet| NewMessage {
        record_type: record_type.into(),
        metadata: format!(r#"{{"{id}": 1}}"#),
        quiet,
        ..message(id, id)
    };
    let batch =
        [("leased", "x", false), ("other", "y", false), ("quiet", "x", true), ("new", "x", false)];
    f.commit("a", batch.map(|(id, record_type, quiet)| typed(id, record_type, quiet)).into()).await;
    f.store.greet("c", None, Vec::new()).await.unwrap();
    f.store.seek(lanes("c", &["a"]), SeekTo::Start).await.unwrap();
    f.lease("c", 1).await;

    for expected in [&["new"][..], &["new", "leased"]] {
        let found = f.store.waking_metadata(lanes("c", &["a"]).remove(0), "x", 10).await.unwrap();
        assert_eq!(found.iter().flat_map(|metadata| metadata.keys()).collect::<Vec<_>>(), expected);
        f.clock.advance(MINUTE);
    }
}
