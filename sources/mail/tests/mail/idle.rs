//! Hearing of mail as it arrives.

use std::time::Duration;

use serde_json::json;
use tidings_core::{Adapter, SourceError};
use tidings_fake_mail::imap::FakeImap;
use tidings_suite::{Inbox, source_suite::skipping_time};
use tidings_testkit::Dovecot;

use crate::support::{Server, mails, subjects, under_each_profile};

under_each_profile! {
    mail_that_comes_during_a_catch_up_brings_another
    a_stall_is_an_error_and_loses_nothing
    a_quiet_mailbox_stays_alive_on_one_connection
    a_server_without_idle_is_asked_at_intervals
}

fn inbox(adapter: &Adapter) -> Inbox {
    Inbox::new(adapter.pull.clone().unwrap(), 20)
}

/// Runs the stream for the length of a scenario, which it must outlast.
async fn streaming(adapter: &Adapter, inbox: &Inbox, scenario: impl Future<Output = ()>) {
    tokio::select! {
        outcome = adapter.stream.as_ref().unwrap().run(None, inbox) => panic!("ended: {outcome:?}"),
        () = scenario => {}
    }
}

/// Moves Tokio's clock just past the next probe of a quiet connection.
async fn reach_probe() {
    skipping_time(tokio::time::advance(Duration::from_secs(121))).await;
}

#[tokio::test]
async fn mail_in_any_mailbox_arrives_unasked() {
    let dovecot = Dovecot::start();
    dovecot.deliver("Lists", mails(["before"]));
    let adapter = dovecot.adapter(json!({"mailbox": ["INBOX", "Lists"]}));
    let inbox = inbox(&adapter);
    streaming(&adapter, &inbox, async {
        for (count, mailbox) in [(1, "INBOX"), (2, "Lists")] {
            inbox.until(|contents| contents.records.len() == count).await;
            dovecot.deliver(mailbox, mails([mailbox]));
        }
        inbox.until(|contents| contents.records.len() == 3).await;
    })
    .await;
    assert_eq!(subjects(&inbox.contents().records), ["before", "INBOX", "Lists"]);
}

async fn mail_that_comes_during_a_catch_up_brings_another() {
    let server = FakeImap::start().await;
    let adapter = server.adapter(json!({}));
    let inbox = inbox(&adapter);
    inbox.set_cursor(Some("7:0"));
    let [first, second] = mails(["a", "b"]);
    server.deliver(first);
    streaming(&adapter, &inbox, async {
        server.until(|script| script.count("UID SEARCH") == 1).await;
        server.deliver(second);
        inbox.until(|contents| contents.records.len() == 2).await;
    })
    .await;
    assert_eq!(subjects(&inbox.contents().records), ["a", "b"]);
}

async fn a_stall_is_an_error_and_loses_nothing() {
    let server = FakeImap::start().await;
    let adapter = server.adapter(json!({}));
    let inbox = inbox(&adapter);
    let mut stream = adapter.stream.as_ref().unwrap().run(None, &inbox);
    tokio::select! {
        outcome = &mut stream => panic!("ended: {outcome:?}"),
        () = inbox.until(|contents| contents.runs == 1 && contents.signs_of_life == 2) => {}
    }
    server.script(|script| script.silent = true);
    for mail in mails(["a", "b"]) {
        server.deliver(mail);
    }
    let error = skipping_time(stream).await.unwrap_err();
    assert!(matches!(&error, SourceError::Retry(why) if why.contains("did not answer")), "{error}");

    server.script(|script| script.silent = false);
    streaming(&adapter, &inbox, inbox.until(|contents| contents.runs == 2)).await;
    assert_eq!(subjects(&inbox.contents().records), ["a", "b"]);
}

async fn a_quiet_mailbox_stays_alive_on_one_connection() {
    let server = FakeImap::start().await;
    let adapter = server.adapter(json!({}));
    let inbox = inbox(&adapter);
    streaming(&adapter, &inbox, async {
        // Each round has two answers: to the command before IDLE, and to IDLE.
        for round in 1..=3 {
            inbox.until(|contents| contents.runs == 1 && contents.signs_of_life == 2 * round).await;
            reach_probe().await;
        }
    })
    .await;
    assert_eq!(server.script(|script| script.count("LOGIN")), 2, "one to listen, one to fetch");
}

async fn a_server_without_idle_is_asked_at_intervals() {
    for advertises_idle in [false, true] {
        let server = FakeImap::start().await;
        server.script(|script| {
            script.lacks_idle = !advertises_idle;
            script.replies.push(("IDLE", "TAG NO not today".into()));
        });
        let adapter = server.adapter(json!({}));
        let inbox = inbox(&adapter);
        streaming(&adapter, &inbox, async {
            let answers = 1 + usize::from(advertises_idle);
            inbox.until(|contents| contents.runs == 1 && contents.signs_of_life == answers).await;
            let [mail] = mails(["a"]);
            server.deliver(mail);
            reach_probe().await;
            inbox.until(|contents| contents.records.len() == 1).await;
        })
        .await;
        let counts = server.script(|script| ["IDLE", "NOOP"].map(|command| script.count(command)));
        assert_eq!(counts, [usize::from(advertises_idle), 1]);
    }
}

#[tokio::test]
async fn twelve_mailboxes_and_a_missing_one_take_three_connections() {
    let dovecot = Dovecot::start();
    let names = Vec::from_iter((0..12).map(|number| format!("Box{number}")));
    names.iter().for_each(|name| dovecot.deliver(name, []));
    let adapter =
        dovecot.adapter(json!({"mailbox": ([&["Missing".to_owned()], &names[..]].concat())}));
    let inbox = inbox(&adapter);
    streaming(&adapter, &inbox, async {
        inbox.until(|contents| contents.signs_of_life >= 2 && contents.cursor.is_some()).await;
        dovecot.deliver("Box11", mails(["last"]));
        skipping_time(tokio::time::advance(Duration::from_secs(11))).await;
        inbox.until(|contents| contents.records.len() == 1).await;
        assert!(dovecot.connections() <= 3);
    })
    .await;
}
