//! The source against a real server.

use std::time::{Duration, SystemTime};

use serde_json::json;
use tidings_content::mail::ReadMail;
use tidings_core::{SourceError, guardrail::first_drop};
use tidings_suite::Inbox;
use tidings_testkit::{Certificates, Dovecot, TestMail};

use crate::support::{Server, handle, mails, subjects};

fn numbered(count: usize) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(|number| TestMail::new(&number.to_string()).bytes())
}

fn hours_ago(hours: u64) -> SystemTime {
    SystemTime::now() - Duration::from_hours(hours)
}

#[tokio::test]
async fn a_backlog_arrives_once_and_in_order() {
    let dovecot = Dovecot::start();
    dovecot.deliver("INBOX", numbered(2_000));
    let source = dovecot.source(json!({}));
    assert_eq!(source.fetch(None, 20).await.unwrap().remaining, Some(1_980));

    let inbox = Inbox::new(source, 20);
    let expected: Vec<_> = (0..2_000).map(|number| number.to_string()).collect();
    assert_eq!(subjects(&inbox.sync().await.unwrap()), expected);
    assert_eq!(inbox.sync().await.unwrap(), []);
    assert_eq!(inbox.contents().repeats, 0);
}

#[tokio::test]
async fn the_first_run_takes_only_the_lookback() {
    let dovecot = Dovecot::start();
    dovecot.deliver_at("INBOX", hours_ago(47), mails(["recent"]));
    dovecot.deliver_at("INBOX", hours_ago(49), mails(["old"]));
    dovecot.deliver("INBOX", mails(["new"]));
    dovecot.deliver_at("INBOX", hours_ago(900), mails(["ancient"]));
    let settings = json!({"initial_lookback_days": 2});
    let first = dovecot.source(settings.clone()).fetch(None, 1).await.unwrap();
    assert_eq!(subjects(&first.records), ["recent"]);

    // The window outlasts a restart, and does not apply to what is moved in later.
    dovecot.deliver_at("INBOX", hours_ago(900), mails(["moved in"]));
    let inbox = Inbox::new(dovecot.source(settings), 1);
    inbox.set_cursor(first.cursor.as_deref());
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["new", "moved in"]);
}

#[tokio::test]
async fn old_mail_is_never_replayed_and_downtime_loses_none() {
    let dovecot = Dovecot::start();
    dovecot.deliver("INBOX", numbered(5_000));
    let source = || dovecot.source(json!({"initial_lookback_days": 0}));
    let inbox = Inbox::new(source(), 20);
    for _ in 0..2 {
        assert_eq!(inbox.sync().await.unwrap(), []);
    }
    inbox.restart(source()).await;
    assert_eq!(inbox.sync().await.unwrap(), []);
    assert!(inbox.contents().cursor.unwrap().len() < 500);

    dovecot.deliver("INBOX", mails(["a", "b", "c"]));
    inbox.restart(source()).await;
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["a", "b", "c"]);
}

#[tokio::test]
async fn renumbering_loses_nothing_and_repeats_nothing() {
    let dovecot = Dovecot::start();
    // All in one second, so that dates alone cannot tell old from new.
    let time = hours_ago(1);
    dovecot.deliver_at("INBOX", hours_ago(100), mails(["deleted", "old"]));
    dovecot.deliver_at("INBOX", time, mails(["baselined", "baselined too"]));
    let inbox = Inbox::new(dovecot.source(json!({"initial_lookback_days": 0})), 2);
    assert_eq!(inbox.sync().await.unwrap(), []);
    dovecot.deliver_at("INBOX", time, mails(["delivered"]));
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["delivered"]);

    dovecot.expunge("INBOX", 1);
    dovecot.deliver_at("INBOX", time, mails(["a"]));
    dovecot.deliver("INBOX", mails(["b", "c"]));
    dovecot.renumber("INBOX");
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["a", "b", "c"]);
    dovecot.renumber("INBOX");
    assert_eq!(inbox.sync().await.unwrap(), []);
    assert_eq!(inbox.contents().repeats, 0);
}

#[tokio::test]
async fn an_operator_can_move_the_cursor() {
    let dovecot = Dovecot::start();
    dovecot.deliver_at("INBOX", hours_ago(900), mails(["a", "b", "c"]));
    let inbox = Inbox::new(dovecot.source(json!({})), 20);
    inbox.set_cursor(Some(&format!("{}:1", dovecot.uidvalidity("INBOX"))));
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["b", "c"]);

    inbox.set_cursor(Some("1:1"));
    inbox.sync().await.unwrap();
    assert!(inbox.contents().gaps[0].contains("does not fit the UIDVALIDITY of INBOX"));
}

#[tokio::test]
async fn fetching_reports_flags_and_changes_none() {
    let dovecot = Dovecot::start();
    dovecot.deliver("INBOX", mails(["unread", "answered"]));
    dovecot.add_flag("INBOX", 2, "\\Seen \\Answered");
    let before = dovecot.flags("INBOX");
    let records = Inbox::new(dovecot.source(json!({})), 20).sync().await.unwrap();
    assert_eq!((before[0].len(), &before), (0, &dovecot.flags("INBOX")));

    assert_eq!(records[0].summary, "[me] unread — from Ada <ada@example.net>");
    assert_eq!(records[0].record_type, "imap_message");
    for (record, flagged) in records.iter().zip([false, true]) {
        let facts =
            ["account", "label", "mailbox", "seen", "answered"].map(|k| &record.metadata[k]);
        assert_eq!(json!(facts), json!(["me@example.org", "me", "INBOX", flagged, flagged]));
    }
}

#[tokio::test]
async fn a_record_has_its_thread_handle_and_parts() {
    let dovecot = Dovecot::start();
    let pdf = ("application/pdf; name=a.pdf\nContent-Transfer-Encoding: base64", "JVBERi0xLjc=");
    let reply = TestMail::new("Re").header("References", "<1@example.net>");
    let reply = reply.multipart("mixed", &[("text/plain", "Here."), pdf]).bytes();
    dovecot.deliver("Work", [TestMail::new("First").bytes(), reply.clone()]);
    let adapter = dovecot.adapter(json!({"mailbox": "Work"}));
    let source = adapter.pull.unwrap();
    let fetch = async || Inbox::new(source.clone(), 20).sync().await.unwrap().remove(1);

    let record = fetch().await;
    assert_eq!(record.thread.as_deref(), Some("1@example.net"));
    assert_eq!(record.metadata["thread_id"], "1@example.net");
    assert_eq!(
        json!(record.parts),
        json!([{"name": "a.pdf", "media_type": "application/pdf", "bytes": 8, "text": "", "problem": "its text is on its way", "handle": null}])
    );
    let uidvalidity = dovecot.uidvalidity("Work");
    assert_eq!(handle(&record), json!({"mailbox": "Work", "uidvalidity": uidvalidity, "uid": 2}));
    assert_eq!(adapter.extras.get::<ReadMail>().unwrap()(reply).handle, None);

    dovecot.renumber("Work");
    let again = fetch().await;
    assert_eq!(again.id, record.id);
    assert_ne!(again.handle, record.handle);
}

#[tokio::test]
async fn a_batch_ends_at_its_size_in_bytes() {
    let dovecot = Dovecot::start();
    let filler = format!("{}\n", "x".repeat(998)).repeat(12_000);
    let large = |subject| TestMail::new(subject).header("Content-Type", "video/mp4").body(&filler);
    dovecot.deliver("INBOX", ["a", "b", "c"].map(|subject| large(subject).bytes()));
    let batch = dovecot.source(json!({})).fetch(None, 20).await.unwrap();
    assert_eq!((subjects(&batch.records), batch.has_more), (vec!["a", "b"], true));
}

#[tokio::test]
async fn a_bad_charset_holds_nothing_up() {
    let dovecot = Dovecot::start();
    let mut four = mails(["a", "b", "c", "d"]);
    four[1] =
        b"Subject: =?x-elvish?q?b?=\nContent-Type: text/plain; charset=x-elvish\n\nHi \xFF".into();
    dovecot.deliver("INBOX", four);
    let records = Inbox::new(dovecot.source(json!({})), 20).sync().await.unwrap();
    assert_eq!(subjects(&records), ["a", "b", "c", "d"]);
    assert!(records[1].content.contains("Hi") && records[1].metadata.contains_key("problem"));
    assert!(records[1].timestamp.is_some(), "the arrival stands in for a missing date");
}

#[tokio::test]
async fn own_mail_and_drafts_wake_nobody() {
    let dovecot = Dovecot::start();
    let senders =
        ["Me <ME@example.org>", "alias@example.org", "draft@example.net", "a@example.net"];
    dovecot.deliver("INBOX", senders.map(|sender| TestMail::new("Re").from(sender).bytes()));
    dovecot.add_flag("INBOX", 3, "\\Draft");
    let source = dovecot.source(json!({"own_addresses": "alias@example.org"}));
    let records = Inbox::new(source, 20).sync().await.unwrap();
    assert_eq!(records.iter().map(|r| r.quiet).collect::<Vec<_>>(), [true, true, true, false]);
}

#[tokio::test]
async fn only_matched_is_a_rule() {
    let dovecot = Dovecot::start();
    let attached = |subject, part| TestMail::new(subject).multipart("mixed", &[(part, "")]);
    let all = [
        TestMail::new("sender").from("Post <POST@example.net>"),
        attached("name", "image/png; name=Scan-1.png"),
        attached("id", "image/png\nContent-ID: <scan@example.net>"),
        attached("neither", "image/png; name=logo.png"),
    ];
    dovecot.deliver("INBOX", all.iter().map(TestMail::bytes));
    let rules =
        json!({"sender_contains": "post@", "attachment_contains": "scan", "only_matched": true});
    let adapter = dovecot.adapter(json!({"match": rules}));
    let mut records = Inbox::new(adapter.pull.unwrap(), 20).sync().await.unwrap();
    records.retain(|record| first_drop(&adapter.rules, "imap", record).is_none());
    assert_eq!(subjects(&records), ["sender", "name", "id"]);
}

#[tokio::test]
async fn a_missing_mailbox_does_not_hold_up_the_others() {
    let dovecot = Dovecot::start();
    dovecot.deliver("INBOX", mails(["a", "b", "c"]));
    dovecot.deliver("Entw&APw-rfe", mails(["d"]));
    let source = dovecot.source(json!({"mailbox": ["INBOX", "Nowhere", "Entwürfe"]}));
    let inbox = Inbox::new(source.clone(), 2);
    for outcome in [inbox.sync().await.map(drop), source.rehearse(None).await.map(drop)] {
        let Err(SourceError::Fix { cause, remedy }) = outcome else { panic!("{outcome:?}") };
        assert!(cause.contains("Nowhere") && remedy.contains("Entwürfe"), "{cause}; {remedy}");
    }
    let records = inbox.contents().records;
    assert_eq!(subjects(&records), ["a", "b", "c", "d"]);
    assert_eq!(records[3].metadata["mailbox"], "Entwürfe");
}

#[tokio::test]
async fn mail_deleted_during_a_run_is_passed() {
    let dovecot = Dovecot::start();
    dovecot.deliver("INBOX", mails(["a", "b", "c"]));
    let source = dovecot.source(json!({}));
    let cursor = source.fetch(None, 1).await.unwrap().cursor;
    dovecot.expunge("INBOX", 2);
    let batch = source.fetch(cursor.as_deref(), 5).await.unwrap();
    assert_eq!((subjects(&batch.records), batch.failure), (vec!["c"], None));
}

#[tokio::test]
async fn starttls_and_pinning_connect() {
    let dovecot = Dovecot::start();
    let starttls = json!({"tls": "starttls", "port": dovecot.starttls_port()});
    assert_eq!(dovecot.source(starttls).rehearse(None).await.err(), None);
    let pinned = dovecot.ca_file().with_file_name("server.pem");
    let pinning = json!({"ca_file": null, "pinned_cert_file": pinned});
    assert_eq!(dovecot.source(pinning).rehearse(None).await.err(), None);
}

#[tokio::test]
async fn what_a_person_must_fix_says_how() {
    let (dovecot, other) = (Dovecot::start(), Certificates::issued());
    for (settings, advice) in [
        (json!({"password": "hunter2"}), "app password"),
        (json!({"password": "hunter2 ünd \"so\""}), "app password"),
        (json!({"ca_file": null}), "ca_file"),
        (json!({"ca_file": other.ca_file()}), "ca_file"),
        (json!({"ca_file": null, "pinned_cert_file": other.cert_file()}), "pinned_cert_file"),
        (json!({"port": dovecot.starttls_port()}), "starttls"),
    ] {
        let error = dovecot.source(settings).fetch(None, 1).await.unwrap_err();
        assert!(
            matches!(&error, SourceError::Fix { remedy, .. } if remedy.contains(advice)),
            "{error}"
        );
        assert!(!error.to_string().contains("hunter2"));
    }
}

#[tokio::test]
async fn a_login_need_not_be_ascii() {
    let dovecot = Dovecot::start();
    assert_eq!(dovecot.source(json!({"username": "zoë"})).rehearse(None).await.err(), None);
}
