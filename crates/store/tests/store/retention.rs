//! What is kept with no key set, whose word counts, and clocks that are wrong.

use std::time::Duration;

use tidings_store::{Cleanup, Keep, LeaseRequest, NewMessage, Policy, SeekTo, Trimmed};

use crate::fixture::{DAY, Fixture, contents, lanes, message, policy, request};

on_both!(
    a_default_spares_what_a_consumer_in_use_has_not_acknowledged_for_a_year,
    a_consumer_holds_only_what_it_reads_and_only_while_it_polls,
    one_that_is_away_holds_a_source_that_is_added_meanwhile,
    no_default_shortens_what_is_stored,
    another_config_leaves_a_jobs_claim_alone,
    routine_cleanup_announces_unread_messages_a_day_before_they_go,
    a_clock_that_jumps_ahead_and_back_removes_nothing_and_blocks_nothing,
    a_clock_that_stays_wrong_for_days_does_not_put_a_reader_out_of_use,
    waits_that_a_wrong_clock_has_timed_are_over,
    forgetting_what_has_gone_lets_it_in_again_and_nothing_else,
    a_cap_waits_for_a_consumer_in_use_up_to_a_ceiling,
    a_consumer_that_leaves_the_config_with_unread_is_reported_until_it_is_moved,
    a_client_starts_with_what_another_has_unread,
);

const DEFAULT: Keep = Keep::default_of(90);

impl Fixture {
    async fn state(&self, keep: Keep, consumers: &[&str]) {
        self.store
            .state_policy(Policy { idle_consumers: DEFAULT, ..policy(keep, consumers) })
            .await
            .unwrap();
    }

    /// Lets days pass, as many at a time as routine cleanup believes, and returns what is left in `a`.
    async fn after(&self, days: u32) -> Vec<String> {
        for step in (0..days).step_by(2) {
            self.clock.advance((days - step).min(2) * DAY);
            for expiring in self.store.clean_up(Cleanup::Routine).await.unwrap().unread {
                self.store.note_warning(&expiring).await.unwrap();
            }
        }
        self.left().await
    }

    async fn asked_after(&self, days: u32) -> Vec<String> {
        self.clock.advance(days * DAY);
        self.store.clean_up(Cleanup::Asked).await.unwrap();
        self.left().await
    }

    async fn left(&self) -> Vec<String> {
        self.all("a").await.into_iter().map(|message| message.content).collect()
    }

    async fn polls(&self, consumer: &str, source: &str) {
        self.store
            .greet(consumer, Some("a test".into()), lanes(consumer, &[source]))
            .await
            .unwrap();
    }
}

async fn a_default_spares_what_a_consumer_in_use_has_not_acknowledged_for_a_year(f: Fixture) {
    f.state(DEFAULT, &["job", "never polls"]).await;
    f.add("a", &["read", "leased", "unread"]).await;
    f.store.ack(&f.lease("job", 1).await.receipt, None).await.unwrap();
    f.lease("job", 1).await;

    assert_eq!(f.asked_after(89).await, ["read", "leased", "unread"]);
    assert_eq!(f.asked_after(1).await, ["leased", "unread"]);
    assert_eq!(f.asked_after(170).await.len(), 2);
    assert_eq!(f.asked_after(104).await.len(), 2);
    assert_eq!((f.asked_after(1).await.len(), f.backlog("job").await.lost), (0, 2));
}

async fn a_consumer_holds_only_what_it_reads_and_only_while_it_polls(f: Fixture) {
    f.state(Keep::default_of(7), &[]).await;
    f.polls("c", "a").await;
    f.add("a", &["wanted"]).await;
    f.add("b", &["unwanted"]).await;

    assert_eq!(f.asked_after(60).await, ["wanted"]);
    assert!(f.all("b").await.is_empty());
    f.polls("c", "a").await;
    assert_eq!(f.asked_after(89).await, ["wanted"]);
    assert!(f.asked_after(2).await.is_empty());
    assert!(f.store.consumers().await.unwrap().is_empty());
}

async fn one_that_is_away_holds_a_source_that_is_added_meanwhile(f: Fixture) {
    let mut without_a = Policy { idle_consumers: DEFAULT, ..policy(DEFAULT, &[]) };
    without_a.sources.remove(0);
    f.store.state_policy(without_a).await.unwrap();
    f.polls("c", "b").await;
    f.state(Keep::default_of(7), &[]).await;
    f.add("a", &["new"]).await;
    assert_eq!(f.asked_after(30).await, ["new"]);
}

async fn no_default_shortens_what_is_stored(f: Fixture) {
    let kept = async || f.store.kept_for("a").await.unwrap().unwrap();
    f.add("a", &["old"]).await;
    f.add("in no config", &["old"]).await;
    f.state(Keep::as_told(365 * DAY), &[]).await;
    f.state(DEFAULT, &[]).await;
    assert_eq!((f.asked_after(170).await.len(), kept().await), (1, 365 * DAY));

    f.state(Keep::as_told(DAY), &[]).await;
    f.store
        .state_policy(Policy { config: "other.yaml".into(), ..policy(DEFAULT, &[]) })
        .await
        .unwrap();
    assert_eq!((f.asked_after(0).await.len(), f.all("in no config").await.len()), (0, 1));
    f.state(DEFAULT, &[]).await;
    assert_eq!(kept().await, 90 * DAY);
}

async fn another_config_leaves_a_jobs_claim_alone(f: Fixture) {
    f.state(DEFAULT, &["job"]).await;
    f.add("a", &["unread"]).await;
    f.store
        .state_policy(Policy { config: "other.yaml".into(), ..policy(DEFAULT, &[]) })
        .await
        .unwrap();
    assert_eq!((f.asked_after(170).await.len(), f.backlog("job").await.unread), (1, 1));
    assert!(f.store.consumers().await.unwrap()[0].declared);
}

async fn routine_cleanup_announces_unread_messages_a_day_before_they_go(f: Fixture) {
    f.state(Keep::as_told(2 * DAY), &["job"]).await;
    f.add("a", &["read", "unread"]).await;
    f.store.ack(&f.lease("job", 1).await.receipt, None).await.unwrap();

    // Nothing ran on the day before, so the notice comes first.
    f.clock.advance(2 * DAY);
    let expiry = f.store.clean_up(Cleanup::Routine).await.unwrap().unread.remove(0);
    assert_eq!(
        (expiry.expired, expiry.expiring, expiry.matters, f.left().await),
        (0, 1, true, vec!["unread".into()])
    );
    f.store.note_warning(&expiry).await.unwrap();
    f.clock.advance(DAY / 2);
    assert_eq!(f.store.clean_up(Cleanup::Routine).await.unwrap(), Default::default());
    f.clock.advance(DAY / 2);
    assert_eq!(f.store.clean_up(Cleanup::Routine).await.unwrap().unread[0].expired, 1);
}

async fn a_clock_that_jumps_ahead_and_back_removes_nothing_and_blocks_nothing(f: Fixture) {
    f.state(Keep::as_told(7 * DAY), &[]).await;
    f.polls("c", "a").await;
    f.add("a", &["before"]).await;
    for (days, cleanup) in [(100, Cleanup::Routine), (400, Cleanup::Routine), (400, Cleanup::Asked)]
    {
        f.clock.advance(days * DAY);
        f.store.clean_up(cleanup).await.unwrap();
        f.add("a", &["misdated"]).await;
        f.clock.set_back(days * DAY);
        assert_eq!(f.store.cleanup_due_in().await, Ok(Duration::ZERO));
        f.store.clean_up(Cleanup::Routine).await.unwrap();
    }
    assert_eq!((f.left().await.len(), f.backlog("c").await.unread), (2, 2));

    f.add("a", &["after"]).await;
    assert!(f.after(10).await.is_empty());
}

async fn a_clock_that_stays_wrong_for_days_does_not_put_a_reader_out_of_use(f: Fixture) {
    f.state(DEFAULT, &[]).await;
    f.polls("c", "a").await;
    f.add("a", &["unread"]).await;
    for days in [100, 400] {
        f.clock.advance(days * DAY);
        assert_eq!(f.after(10).await, ["unread"]);
        f.clock.set_back((days + 10) * DAY);
        f.store.clean_up(Cleanup::Routine).await.unwrap();
    }
    f.after(88).await;
    f.clock.advance(2 * DAY);
    let last_call = f.store.clean_up(Cleanup::Routine).await.unwrap().unread.remove(0);
    assert_eq!((last_call.expired, last_call.expiring, last_call.matters), (0, 1, true));
}

async fn waits_that_a_wrong_clock_has_timed_are_over(f: Fixture) {
    f.state(DEFAULT, &["c"]).await;
    f.add("a", &["leased ahead", "leased for a day"]).await;
    f.clock.advance(2 * DAY);
    f.commit("a", vec![NewMessage { task: Some("condense"), ..message("ahead", "ahead") }]).await;
    f.lease("c", 1).await;
    f.store.try_lock("l").await.unwrap().unwrap().release().await;
    f.clock.set_back(2 * DAY);

    f.store
        .lease(LeaseRequest { duration: DAY, ..request(lanes("c", &["a"]), 1) }, |_| true)
        .await
        .unwrap();
    f.store.end_leases_from_the_future().await.unwrap();
    assert_eq!((f.backlog("c").await.unread, f.tasks("condense").await.len()), (2, 1));
    assert!(f.store.try_lock("l").await.unwrap().is_some());
}

async fn forgetting_what_has_gone_lets_it_in_again_and_nothing_else(f: Fixture) {
    f.state(Keep::as_told(DAY), &[]).await;
    f.add("a", &["expired"]).await;
    f.asked_after(1).await;
    assert_eq!(f.add("a", &["expired", "stored"]).await, 1);
    f.store.forget_removed("a").await.unwrap();
    f.add("a", &["expired", "stored"]).await;
    assert_eq!(f.left().await, ["stored", "expired"]);
}

async fn a_cap_waits_for_a_consumer_in_use_up_to_a_ceiling(f: Fixture) {
    let add = async |source, numbers: std::ops::Range<u32>| {
        f.commit(source, numbers.map(|n| message(&n.to_string(), "")).collect()).await
    };
    f.state(DEFAULT, &["never polls"]).await;
    f.polls("c", "a").await;
    add("a", 0..1000).await;
    add("b", 0..11).await;
    assert_eq!(f.store.trim_unread("a", 10).await, Ok(None));
    assert_eq!(f.store.trim_unread("b", 10).await, Ok(Some(Trimmed { unread: 2, most: 10 })));
    add("a", 1000..1001).await;
    assert_eq!(f.store.trim_unread("a", 10).await, Ok(Some(Trimmed { unread: 101, most: 1000 })));
}

async fn a_consumer_that_leaves_the_config_with_unread_is_reported_until_it_is_moved(f: Fixture) {
    f.state(Keep::default_of(7), &["job", "up to date"]).await;
    f.add("a", &["1", "2"]).await;
    f.store.ack(&f.lease("up to date", 2).await.receipt, None).await.unwrap();
    f.state(Keep::default_of(7), &["renamed"]).await;

    let left = f.store.left_behind().await.unwrap();
    assert_eq!(
        Vec::from_iter(left.iter().map(|it| (&*it.consumer, it.unread, it.first_seq))),
        [("job", 2, 1)]
    );
    assert_eq!(f.asked_after(30).await.len(), 2);
    f.store.seek(lanes("job", &["a"]), SeekTo::End).await.unwrap();
    assert_eq!((f.store.left_behind().await.unwrap().len(), f.asked_after(0).await.len()), (0, 0));
}

async fn a_client_starts_with_what_another_has_unread(f: Fixture) {
    f.state(DEFAULT, &["inbox"]).await;
    f.add("a", &["read", "leased", "unread"]).await;
    f.store.ack(&f.lease("inbox", 1).await.receipt, None).await.unwrap();
    f.lease("inbox", 1).await;
    f.store.add_client("client", "inbox", vec!["a".into()]).await.unwrap();

    let lease = f.lease("client", 9).await;
    assert_eq!(contents(&lease.messages), ["leased", "unread"]);
    f.store.ack(&lease.receipt, None).await.unwrap();
    f.store.add_client("client", "inbox", vec!["a".into()]).await.unwrap();
    f.state(DEFAULT, &[]).await;
    assert_eq!(f.backlog("client").await.unread, 0);
    assert!(f.store.consumers().await.unwrap()[0].declared);
}
