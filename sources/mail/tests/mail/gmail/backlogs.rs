//! Every mail arrives once, by the history or by a search.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::json;
use tidings_core::{Clock, Sink, SourceError, time};
use tidings_suite::{Inbox, source_suite::Upstream};
use tidings_testkit::ManualClock;

use super::{Account, Direct};
use crate::support::subjects;

const HOUR: Duration = Duration::from_hours(1);

/// Delivers mails, a hundred to the second, and returns their subjects.
fn flood<const GOG: bool>(account: &Account<GOG>, count: u64) -> Vec<String> {
    let subjects: Vec<_> = (0..count).map(|number| number.to_string()).collect();
    for (number, subject) in (0..).zip(&subjects) {
        account.deliver_with(subject, &["INBOX"], Duration::from_secs(60 - number / 100));
    }
    subjects
}

/// Reads a backlog with a rate limit and a restart after every `allowance` mails.
async fn read_in_fits<const GOG: bool>(account: &Account<GOG>, inbox: &Inbox, allowance: usize) {
    loop {
        let before = inbox.contents().records.len();
        account.fake.mailbox().allowance = Some(allowance);
        inbox.restart(account.source()).await;
        let Err(error) = inbox.sync().await else { return };
        assert!(matches!(error, SourceError::Wait { .. }), "{error}");
        // Up to four later mails may have been sent ahead of the one that was refused, and as many
        // that the run before had asked for.
        assert!(inbox.contents().records.len() + 8 >= before + allowance);
        assert!(inbox.contents().cursor.unwrap().len() < 300);
    }
}

#[tokio::test]
async fn a_thousand_mails_arrive_once_across_rate_limits_and_restarts() {
    for by_history in [false, true] {
        let account = Direct::start().await;
        let inbox = if by_history { account.synced().await } else { account.inbox() };
        let expected = flood(&account, 1_000);
        read_in_fits(&account, &inbox, 333).await;
        assert_eq!(inbox.sync().await.unwrap(), []);
        assert_eq!(subjects(&inbox.contents().records), expected);
        assert_eq!(inbox.contents().repeats, 0);
    }
}

#[tokio::test]
async fn gog_reads_every_page_and_then_follows_the_history() {
    let account = Account::<true>::start().await;
    let (inbox, expected) = (account.inbox(), flood(&account, 60));
    read_in_fits(&account, &inbox, 25).await;
    assert_eq!(subjects(&inbox.contents().records), expected);

    account.deliver_with("imported", &["INBOX"], HOUR * 900);
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["imported"]);
    account.fake.http.take_requests();
    assert_eq!(inbox.sync().await.unwrap(), []);
    assert_eq!(account.fake.http.take_requests().len(), 1);
    assert_eq!(inbox.contents().repeats, 0);
}

#[tokio::test]
async fn a_poll_with_nothing_new_costs_one_request_and_no_write() {
    let account = Direct::start().await;
    account.deliver("first");
    let inbox = account.synced().await;
    let cursor = inbox.contents().cursor;
    account.fake.http.take_requests();
    account.fake.oauth.http.take_requests();

    account.home.clock.advance(Duration::from_mins(15));
    inbox.restart(account.source()).await;
    assert_eq!(inbox.sync().await.unwrap(), []);
    assert_eq!(account.fake.http.take_requests().len(), 1);
    assert_eq!(account.fake.oauth.http.take_requests().len(), 0);
    assert_eq!(inbox.contents().cursor, cursor);
}

#[tokio::test]
async fn the_first_run_takes_a_day_however_long_it_is_held_up() {
    let account = Direct::start().await;
    account.deliver_with("old", &["INBOX"], HOUR * 24 + Duration::from_secs(2));
    account.deliver_with("recent", &["INBOX"], HOUR * 24);
    account.fake.mailbox().allowance = Some(0);
    let inbox = account.inbox();
    inbox.sync().await.unwrap_err();

    account.home.clock.advance(HOUR * 48);
    account.fake.mailbox().allowance = None;
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["recent"]);
}

async fn expired_history_is_made_up_for<const GOG: bool>() {
    let account = Account::<GOG>::start().await;
    account.deliver_with("read before", &["INBOX"], HOUR * 2);
    let inbox = account.synced().await;
    account.deliver("same second");
    account.home.clock.advance(HOUR * 24 * 30);
    account.deliver_with("weeks ago", &["INBOX"], HOUR * 24 * 20);
    account.fake.mailbox().expire_history();
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["same second", "weeks ago"]);

    account.deliver("afterwards");
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["afterwards"]);
    assert_eq!(inbox.contents().repeats, 0);
}

#[tokio::test]
async fn expired_history_is_made_up_for_by_a_search() {
    expired_history_is_made_up_for::<false>().await;
    expired_history_is_made_up_for::<true>().await;
}

#[tokio::test]
async fn what_changes_during_an_interrupted_search_is_not_missed() {
    let account = Direct::start().await;
    let ids = ["a", "b", "c", "d"].map(|subject| account.deliver(subject));
    let inbox = account.inbox();
    inbox.commit(account.source().fetch(None, 2).await.unwrap()).await.unwrap();
    account.fake.mailbox().mails.remove(&ids[1]);
    account.deliver_with("imported", &["INBOX"], HOUR);
    for _ in 0..2 {
        inbox.sync().await.unwrap();
    }
    assert_eq!(subjects(&inbox.contents().records), ["a", "b", "c", "d", "imported"]);
}

#[tokio::test]
async fn a_cursor_may_be_a_time_and_is_ignored_if_it_is_another_accounts() {
    let account = Direct::start().await;
    for (subject, days) in [("older", 9), ("old", 5), ("new", 0)] {
        account.deliver_with(subject, &["INBOX"], HOUR * 24 * days);
    }
    let (inbox, now) = (account.inbox(), account.home.clock.now());
    let foreign = json!({"account": "other@example.org", "history_id": 1000, "time": now});
    inbox.set_cursor(Some(&foreign.to_string()));
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["new"]);
    inbox.set_cursor(Some(&time::before(now, HOUR * 24 * 7).to_string()));
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["old"]);

    assert!(account.source().validate_cursor(&inbox.contents().cursor.unwrap()).is_ok());
    assert!(account.source().validate_cursor("1700000000").is_err());
}

/// A clock on which every sleep is over at once.
struct Hasty(Arc<ManualClock>);

#[async_trait]
impl Clock for Hasty {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    async fn sleep_until(&self, time: Timestamp) {
        self.0.advance(time::between(self.now(), time));
    }
}

#[tokio::test]
async fn a_minute_never_takes_more_than_its_quota() {
    let mut account = Direct::start().await;
    flood(&account, 320);
    let clock = account.home.clock.clone();
    account.home.setup.clock = Arc::new(Hasty(clock.clone()));
    let source = account.adapter(json!({"quota_per_minute": 6_000})).pull.unwrap();
    let (start, mut cursor, mut seconds) = (clock.now(), None, Vec::new());
    for _ in 0..16 {
        cursor = source.fetch(cursor.as_deref(), 20).await.unwrap().cursor;
        seconds.push(time::between(start, clock.now()).as_secs());
    }
    // At 20 units each, 40 mails need no wait, and 300 need a minute.
    assert_eq!((seconds[1], seconds[14]), (0, 60));
}
