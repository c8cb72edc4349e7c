//! What a Gmail record holds, and which mail gets none.

use std::time::Duration;

use serde_json::json;
use tidings_content::mail::ReadMail;
use tidings_core::{Clock, guardrail::Rule};
use tidings_suite::source_suite::Upstream;
use tidings_testkit::TestMail;

use super::{Account, Direct};
use crate::support::subjects;

const NOW: Duration = Duration::ZERO;

async fn has_the_documented_shape<const GOG: bool>() {
    let account = Account::<GOG>::start().await;
    account.fake.mailbox().labels.insert("Label_7".into(), "Work/Clients".into());
    let verdict = "mx.google.com; dmarc=pass header.from=example.net";
    let bytes = TestMail::new("Hello").stamp("Authentication-Results", verdict).bytes();
    let arrived = account.home.clock.now();
    let id = account.fake.mailbox().deliver(bytes.clone(), &["INBOX", "Label_7"], arrived);

    let record = account.inbox().sync().await.unwrap().remove(0);
    assert_eq!((&record.id, &*record.record_type), (&id, "gmail_message"));
    assert_eq!(record.summary, "[me@example.org] Hello — from Ada <ada@example.net>");
    assert_eq!(
        record.content,
        "Subject: Hello\nFrom: Ada <ada@example.net>\nDate: Sat, 14 Mar 2026 09:00:00 +0000\n\
         Labels: INBOX, Work/Clients\n\nThis is about Hello."
    );
    assert_eq!(record.timestamp.unwrap().as_millisecond(), arrived.as_millisecond());
    assert_eq!(record.metadata["account"], "me@example.org");
    assert_eq!(record.metadata["thread_id"], format!("t{id}"));
    assert_eq!(record.handle.as_ref(), Some(&id));
    assert_eq!(record.thread, Some(format!("t{id}")));
    assert_eq!(record.metadata["sender_verified"], true);
    assert!(Rule::new("labels", &[], &["work/*".into()]).unwrap().judge("", &record).drops());
    assert!(record.immutable && !record.quiet);
    assert_eq!(record.raw, Some(bytes));
}

#[tokio::test]
async fn a_record_is_the_same_by_either_way() {
    has_the_documented_shape::<false>().await;
    has_the_documented_shape::<true>().await;
}

#[tokio::test]
async fn an_attachment_is_a_part_and_only_fetched_mail_has_a_handle() {
    let account = Direct::start().await;
    let bytes =
        TestMail::new("Hi").multipart("mixed", &[("image/gif; name=a.gif", "GIF89a")]).bytes();
    account.fake.mailbox().deliver(bytes.clone(), &["INBOX"], account.home.clock.now());
    let fetched = account.inbox().sync().await.unwrap().remove(0);
    let from_file = account.adapter(json!({})).extras.get::<ReadMail>().unwrap()(bytes);
    assert_eq!((&*fetched.parts[0].name, fetched.parts[0].bytes), ("a.gif", 6));
    assert_eq!((from_file.parts, from_file.handle), (fetched.parts, None));
}

#[tokio::test]
async fn sent_mail_wakes_nobody_whatever_its_sender_and_drafts_are_not_collected() {
    let account = Direct::start().await;
    for label in ["SENT", "DRAFT", "INBOX"] {
        account.deliver_with(label, &[label], NOW);
    }
    let records = account.inbox().sync().await.unwrap();
    assert_eq!(records.iter().map(|record| record.quiet).collect::<Vec<_>>(), [true, false]);
}

#[tokio::test]
async fn spam_trash_and_deleted_mail_are_passed_over_and_rescued_mail_is_not() {
    let account = Direct::start().await;
    let old = account.deliver_with("old", &["UNREAD"], Duration::from_hours(99));
    let inbox = account.synced().await;
    let spam = account.deliver_with("no spam after all", &["SPAM"], NOW);
    let trash = account.deliver_with("trash", &["TRASH"], NOW);
    let deleted = account.deliver("deleted");
    account.fake.mailbox().mails.remove(&deleted);
    account.deliver("kept");
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["kept"]);

    account.fake.mailbox().remove_label(&spam, "SPAM");
    account.fake.mailbox().remove_label(&old, "UNREAD");
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["no spam after all"]);
    account.fake.mailbox().remove_label(&trash, "TRASH");
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["trash"]);
    assert_eq!(inbox.contents().gaps, [""; 0]);
}

#[tokio::test]
async fn history_comes_first_and_a_change_of_labels_is_told_without_a_record() {
    let account = Direct::start().await;
    account.deliver_with("too old", &["INBOX"], Duration::from_hours(400));
    let old = account.deliver_with("old", &["INBOX"], Duration::from_hours(99));
    account.deliver("new");
    let source = account.adapter(json!({"history_days": 14})).pull.unwrap();
    let history = source.fetch(None, 20).await.unwrap();
    let news = source.fetch(history.cursor.as_deref(), 20).await.unwrap();
    assert_eq!((subjects(&history.records), history.is_history), (vec!["old"], true));
    assert_eq!((subjects(&news.records), news.is_history), (vec!["new"], false));

    account.fake.mailbox().remove_label(&old, "INBOX");
    assert_eq!(source.fetch(news.cursor.as_deref(), 20).await.unwrap().records, []);
    assert_eq!(source.review(vec![old.clone()]).await.unwrap()[&old]["archived"], true);
}

#[tokio::test]
async fn a_label_made_during_a_run_has_its_name() {
    let account = Direct::start().await;
    account.deliver("first");
    account.deliver_with("second", &["Label_1", "UNLISTED"], NOW);
    let source = account.source();
    let cursor = source.fetch(None, 1).await.unwrap().cursor;
    account.fake.mailbox().labels.insert("Label_1".into(), "Private".into());
    let batch = source.fetch(cursor.as_deref(), 1).await.unwrap();
    assert_eq!(batch.records[0].metadata["labels"], json!(["Private", "UNLISTED"]));
}
