//! The source against a server that misbehaves.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tidings_core::{Source, SourceError};
use tidings_fake_mail::imap::{FakeImap, Fault};
use tidings_suite::{
    Inbox,
    source_suite::{self, Upstream},
};
use tidings_testkit::{Certificates, TestMail};

use crate::support::{Server, handle, mails, subjects, under_each_profile};

under_each_profile! {
    a_mail_that_keeps_failing_is_an_error_and_then_a_placeholder
    a_stored_count_of_attempts_is_carried_on
    a_mail_that_vanished_is_no_failure
    an_oversize_mail_is_not_downloaded
    a_run_logs_in_and_searches_once
    a_failure_before_the_fetch_leaves_the_cursor
    the_password_is_neither_repeated_nor_sent_unasked
    it_passes_the_suite
}

/// A server with three mails, and an inbox that is due to fetch them.
pub(crate) async fn three_mails(fault_of_second: Option<Fault>) -> (FakeImap, Inbox) {
    let server = FakeImap::start().await;
    for mail in mails(["a", "b", "c"]) {
        server.deliver(mail);
    }
    server.script(|script| script.faults.extend(fault_of_second.map(|fault| (2, fault))));
    let inbox = Inbox::new(server.source(json!({})), 20);
    inbox.set_cursor(Some("7:0"));
    (server, inbox)
}

async fn a_mail_that_keeps_failing_is_an_error_and_then_a_placeholder() {
    for fault in [Fault::NoBody, Fault::Unavailable, Fault::HangUp] {
        let (server, inbox) = three_mails(Some(fault)).await;
        for attempt in 1..3 {
            let error = inbox.sync().await.unwrap_err().to_string();
            assert!(error.contains(&format!("7:2 in INBOX, attempt {attempt} of 3")), "{error}");
            assert_eq!(subjects(&inbox.contents().records), ["a"]);
            inbox.restart(server.source(json!({}))).await;
        }
        let records = inbox.sync().await.unwrap();
        assert_eq!(subjects(&records), ["b", "c"]);
        assert_eq!(records[0].metadata["placeholder"], true);
        assert_eq!(handle(&records[0]), json!({"mailbox": "INBOX", "uidvalidity": 7, "uid": 2}));
        assert!(inbox.contents().gaps[0].starts_with("Mail 7:2 in INBOX was not read"));

        server.script(|script| script.faults.clear());
        inbox.set_cursor(Some("7:1"));
        assert_eq!(subjects(&inbox.sync().await.unwrap()), ["b"], "a rewind gets the real mail");
    }
}

async fn a_stored_count_of_attempts_is_carried_on() {
    for attempts in [2, 3] {
        let (_server, inbox) = three_mails(Some(Fault::HangUp)).await;
        let position =
            json!({"uidvalidity": 7, "uid": 1, "failing": {"uid": 2, "attempts": attempts}});
        inbox.set_cursor(Some(&json!({"INBOX": position}).to_string()));
        let records = inbox.sync().await.unwrap();
        assert_eq!(subjects(&records), ["b", "c"]);
        assert_eq!(records[0].metadata["placeholder"], true);
    }
}

async fn a_mail_that_vanished_is_no_failure() {
    let (_server, inbox) = three_mails(Some(Fault::Vanish)).await;
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["a", "c"]);
}

async fn an_oversize_mail_is_not_downloaded() {
    let (_server, inbox) = three_mails(Some(Fault::Size(100 << 20))).await;
    let records = inbox.sync().await.unwrap();
    assert_eq!(subjects(&records), ["a", "b", "c"]);
    assert_eq!(records[1].metadata["problem"], "it is larger than 64 MiB");
}

async fn a_run_logs_in_and_searches_once() {
    let (server, _) = three_mails(None).await;
    let inbox = Inbox::new(server.source(json!({})), 1);
    inbox.set_cursor(Some("7:0"));
    assert_eq!(inbox.sync().await.unwrap().len(), 3);
    server.until(|script| script.count("LOGOUT") == 1).await;
    assert_eq!(server.script(|script| ["LOGIN", "UID SEARCH"].map(|c| script.count(c))), [1, 1]);
}

async fn a_failure_before_the_fetch_leaves_the_cursor() {
    for (command, reply, expected) in [
        ("UID SEARCH", "TAG NO busy", "busy"),
        ("UID SEARCH", "* 1 FETCH (BODY[] {4000000000}", "more than 128 MiB"),
        ("EXAMINE", "TAG OK done", "no UIDVALIDITY"),
        ("EXAMINE", "HTTP/1.1 400 Bad Request", "not IMAP"),
        ("LOGIN", "TAG NO [UNAVAILABLE] try later", "try later"),
    ] {
        let (server, inbox) = three_mails(None).await;
        inbox.restart(server.source(json!({"mailbox": "INBOX"}))).await;
        server.script(|script| script.replies.push((command, reply.into())));
        let error = inbox.sync().await.unwrap_err();
        assert!(matches!(&error, SourceError::Retry(why) if why.contains(expected)), "{error}");
        let contents = inbox.contents();
        assert_eq!((contents.cursor.as_deref(), contents.records.len()), (Some("7:0"), 0));
    }
}

async fn the_password_is_neither_repeated_nor_sent_unasked() {
    let server = FakeImap::start().await;
    let source = server.source(json!({"password": "hun\"ter2"}));
    server.script(|script| script.replies.push(("LOGIN", r#"TAG BAD not "hun\"ter2""#.into())));
    let error = source.rehearse(None).await.unwrap_err().to_string();
    assert!(error.contains("not [hidden]"), "{error}");

    let disabled = "* CAPABILITY IMAP4rev1 LOGINDISABLED\r\nTAG OK done";
    server.script(|script| script.replies.push(("CAPABILITY", disabled.into())));
    assert!(matches!(source.rehearse(None).await, Err(SourceError::Fix { .. })));
    assert_eq!(server.script(|script| script.count("LOGIN")), 1);
}

#[tokio::test]
async fn a_self_signed_authority_needs_pinning() {
    let server = FakeImap::with(Certificates::self_signed()).await;
    server.source(json!({})).rehearse(None).await.unwrap();
    let as_root = json!({"pinned_cert_file": null, "ca_file": server.certificates.ca_file()});
    let error = server.source(as_root).rehearse(None).await.unwrap_err();
    assert!(error.to_string().contains("pinned_cert_file"), "{error}");
}

struct Imap(FakeImap);

impl Imap {
    fn break_at(&self, marker: &str, fault: Fault) {
        let mail = Some(TestMail::new(marker).bytes());
        self.0.script(|script| {
            let index = script.mails.iter().position(|other| *other == mail).unwrap();
            script.faults.insert(index + 1, fault);
        });
    }
}

#[async_trait]
impl Upstream for Imap {
    const FETCHES_AGAIN: bool = true;

    async fn start() -> Self {
        Self(FakeImap::start().await)
    }

    fn source(&self) -> Arc<dyn Source> {
        self.0.source(json!({}))
    }

    async fn add(&self, marker: &str) {
        self.0.deliver(TestMail::new(marker).bytes());
    }

    async fn add_bad(&self) {
        self.0.deliver(b"\xFF\xFE no mail at all".into());
    }

    async fn fail_at(&self, marker: &str) {
        self.break_at(marker, Fault::HangUp);
    }

    async fn stall_at(&self, marker: &str) {
        self.break_at(marker, Fault::Stall);
    }

    async fn stalled(&self) {
        self.0.until(|script| script.stalls > 0).await;
    }

    async fn recover(&self) {
        self.0.script(|script| script.faults.clear());
    }
}

async fn it_passes_the_suite() {
    source_suite::all::<Imap>().await;
}
