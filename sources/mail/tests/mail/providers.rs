//! What real providers do, and the specs do not foresee.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tidings_core::{SourceConfig, SourceError};
use tidings_fake_mail::imap::{FakeImap, Fault, Profile};
use tidings_mail::ImapConfig;
use tidings_suite::Inbox;
use tidings_testkit::{Dovecot, TestMail};

use crate::{
    faults::three_mails,
    support::{Server, fix, mails, subjects, under_each_profile},
};

under_each_profile! {
    a_folder_with_only_old_mail_is_no_failure
    throttling_is_a_wait_and_costs_no_mail
    too_many_connections_is_a_wait
    one_bad_mailbox_stops_no_other
        a_rehearsal_fails_where_a_run_would
    a_rehearsal_meets_a_late_bad_mail_and_refused_flags
    a_limit_that_no_wait_mends_is_no_wait
    a_search_with_no_readable_answer_loses_no_mail
}

async fn a_folder_with_only_old_mail_is_no_failure() {
    let (server, _) = three_mails(None).await;
    server.script(|script| script.age_days = 30);
    let inbox = Inbox::new(server.source(json!({"mailbox": ["INBOX", "Receipts"]})), 20);
    assert_eq!(inbox.sync().await.unwrap(), []);
}

async fn throttling_is_a_wait_and_costs_no_mail() {
    for (reply, is_known) in [(Profile::current().throttle, true), ("TAG NO nyet", false)] {
        let (server, inbox) = three_mails(None).await;
        server.script(|script| script.in_place_of_bodies = Some(reply));
        for run in 1..=6 {
            let error = inbox.sync().await.unwrap_err();
            let SourceError::Wait { wait, .. } = error else {
                assert!(!is_known && run % 3 > 0, "{error}");
                continue;
            };
            assert!(!reply.contains("299910") || wait.as_millis() == 299_910);
        }
        server.script(|script| script.in_place_of_bodies = None);
        let records = inbox.sync().await.unwrap();
        assert_eq!((subjects(&records), inbox.contents().gaps), (vec!["a", "b", "c"], vec![]));
        assert!(records.iter().all(|record| !record.metadata.contains_key("placeholder")));
    }
}

async fn too_many_connections_is_a_wait() {
    let (server, inbox) = three_mails(None).await;
    server.script(|script| script.replies.push(("LOGIN", Profile::current().too_many.into())));
    assert!(matches!(inbox.sync().await, Err(SourceError::Wait { .. })));
}

async fn one_bad_mailbox_stops_no_other() {
    for reply in ["TAG NO it is corrupt", "TAG OK with no count", "this is not IMAP"] {
        let (server, _) = three_mails(None).await;
        server.script(|script| script.replies.push(("EXAMINE \"Receipts\"", reply.into())));
        let inbox = Inbox::new(server.source(json!({"mailbox": ["Receipts", "INBOX"]})), 2);
        inbox.sync().await.unwrap_err();
        assert_eq!(subjects(&inbox.contents().records), ["a", "b", "c"], "{reply}");
    }
    // Both mailboxes show the same mail, and each gets as far as the bad one.
    let (server, _) = three_mails(Some(Fault::HangUp)).await;
    let inbox = Inbox::new(server.source(json!({"mailbox": ["Receipts", "INBOX"]})), 20);
    inbox.sync().await.unwrap_err();
    let cursor: Value = serde_json::from_str(&inbox.contents().cursor.unwrap()).unwrap();
    assert_eq!([&cursor["INBOX"]["uid"], &cursor["Receipts"]["uid"]], [1, 1]);
}

async fn a_rehearsal_fails_where_a_run_would() {
    for step in ["LOGIN", "CAPABILITY", "EXAMINE", "FETCH", "UID SEARCH", "UID FETCH"] {
        let (server, inbox) = three_mails(None).await;
        let source = server.source(json!({}));
        assert_eq!(subjects(&source.rehearse(Some("7:3")).await.unwrap().records), ["a", "b", "c"]);
        server.script(|script| script.replies.push((step, "TAG NO it is planted".into())));
        inbox.sync().await.unwrap_err();
        for cursor in [None, Some("7:0"), Some("7:3")] {
            let error = source.rehearse(cursor).await.unwrap_err().to_string();
            assert!(error.contains("it is planted"), "{step}: {error}");
        }
    }
}

async fn a_rehearsal_meets_a_late_bad_mail_and_refused_flags() {
    let (server, _) = three_mails(None).await;
    mails(["d", "e", "f", "g", "h"]).into_iter().for_each(|mail| server.deliver(mail));
    let source = server.source(json!({}));
    server.script(|script| script.faults.insert(7, Fault::NoBody));
    let error = source.rehearse(Some("7:0")).await.unwrap_err().to_string();
    assert!(error.contains("does not send mail 7"), "{error}");
    source.rehearse(Some("7:8")).await.unwrap();

    server.script(|script| script.faults.clear());
    server.script(|script| {
        script.replies.push(("UID FETCH 1:8 (UID FLAGS)", "TAG NO it is planted".into()))
    });
    assert!(source.rehearse(Some("7:8")).await.unwrap_err().to_string().contains("it is planted"));
}

async fn a_limit_that_no_wait_mends_is_no_wait() {
    let (server, inbox) = three_mails(None).await;
    server.script(|script| {
        script.in_place_of_bodies = Some("TAG NO [LIMIT] Message size limit exceeded")
    });
    assert!(inbox.sync().await.unwrap_err().to_string().contains("attempt 1 of 3"));
    let refusal = "TAG NO [AUTHENTICATIONFAILED] Too many login failures, invalid password";
    server.script(|script| script.replies.push(("LOGIN", refusal.into())));
    assert!(matches!(inbox.sync().await, Err(SourceError::Fix { .. })));
}

async fn a_search_with_no_readable_answer_loses_no_mail() {
    let extended = "* ESEARCH (TAG \"x\") UID ALL 1:3\r\nTAG OK done";
    for (command, reply) in
        [("UID SEARCH", "TAG OK done"), ("UID SEARCH", extended), ("FETCH", "TAG OK done")]
    {
        let (server, inbox) = three_mails(None).await;
        server.script(|script| script.replies.push((command, reply.into())));
        assert_eq!(subjects(&inbox.sync().await.unwrap()), ["a", "b", "c"]);
    }
}

#[tokio::test]
async fn a_login_that_opens_no_mailbox_names_the_account() {
    let server = FakeImap::start().await;
    let refusal = "TAG BAD User is authenticated but not connected.";
    server.script(|script| {
        script.replies.extend([("EXAMINE", refusal.into()), ("LIST", refusal.into())])
    });
    assert!(fix(server.source(json!({})).rehearse(None).await).contains("has IMAP turned on"));
}

#[tokio::test]
async fn a_refill_is_no_news_and_a_mail_that_is_moved_in_is_kept() {
    let dovecot = Dovecot::start();
    let put_back = |count: usize| {
        let old =
            (0..count).map(|number| TestMail::new(&format!("old {number} of {count}")).bytes());
        dovecot.deliver_at("INBOX", SystemTime::now() - Duration::from_hours(900), old);
    };
    let inbox = Inbox::new(dovecot.source(json!({})), 20);
    assert_eq!(inbox.sync().await.unwrap(), []);
    put_back(1);
    let moved_in = inbox.sync().await.unwrap();
    assert_eq!((subjects(&moved_in), moved_in[0].quiet), (vec!["old 0 of 1"], true));
    put_back(12);
    dovecot.deliver("INBOX", mails(["new"]));
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["new"]);
    assert!(inbox.contents().gaps[0].starts_with("12 mails from before"));

    dovecot.renumber("INBOX");
    assert_eq!(inbox.sync().await.unwrap(), []);
    put_back(2);
    dovecot.deliver("INBOX", mails(["newer"]));
    assert_eq!(subjects(&inbox.sync().await.unwrap()), ["newer"]);
}

#[test]
fn an_address_gives_its_providers_settings() {
    for (address, expected) in [
        ("Me@iCloud.com", &[("host", "imap.mail.me.com")][..]),
        ("me@hotmail.co.uk", &[("host", "outlook.office365.com"), ("oauth", "microsoft")]),
        ("me@pm.me", &[("host", "127.0.0.1"), ("port", "1143"), ("tls", "starttls")]),
        ("me@live.example.net", &[]),
        ("me@yahoo.co.jp", &[]),
    ] {
        let given = [("username".to_owned(), json!(address))].into_iter().collect();
        assert_eq!(ImapConfig::suggest(&given).settings, expected, "{address}");
    }
}

/// Each line is a header, and a bare verdict is one of Authentication-Results.
#[tokio::test]
async fn each_providers_verdicts_count_with_no_setting_and_a_senders_never_do() {
    let forged = |by: &str| {
        format!("{by}; dkim=pass header.d=example.net; dmarc=pass header.from=example.net")
    };
    let icloud = |dmarc: &str, dkim: &str| {
        format!(
            "bimi.icloud.com; bimi=none\ndmarc.icloud.com; dmarc={dmarc} header.from=example.net\n\
            dkim-verifier.icloud.com; dkim=pass header.d=relay.example\ndkim-verifier.icloud.com; dkim={dkim} header.d=example.net\n\
            spf.icloud.com; spf=none smtp.mailfrom=a@example.net"
        )
    };
    let netease = "gzga-mx-mtada-g4-5; spf=pass smtp.mail=a@example.net";
    let cases = [
        ("icloud.com", icloud("pass", "none"), true),
        ("icloud.com", icloud("none", "pass"), true),
        ("icloud.com", format!("{}\n{}", icloud("none", "none"), forged("dmarc.icloud.com")), false),
        ("icloud.com", format!("bimi.icloud.com; bimi=none\nReceived: by icloud.com\n{}", forged("dmarc.icloud.com")), false),
        ("fastmail.com", format!("mx1.messagingengine.com; x-csa=none\n{}", forged("mx1.messagingengine.com")), true),
        ("proton.me", "mail.protonmail.ch; dkim=pass header.d=relay.example\nmail.protonmail.ch; dmarc=pass header.from=example.net".into(), true),
        ("outlook.com", "spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=example.net;dmarc=none action=none".into(), true),
        ("outlook.com", format!("spf=none smtp.mailfrom=example.net\n{}", forged("mx.microsoft.com")), false),
        ("gmail.com", format!("mx.google.com; arc=none\n{}", forged("mx.google.com")), false),
        ("gmail.com", "spf=pass smtp.mailfrom=example.net".into(), false),
        ("yahoo.com", forged("atlas216.free.mail.bf1.yahoo.com"), true),
                ("163.com", netease.into(), true),
        ("163.com", format!("mx.163.com; spf=fail\n{}", forged("x")), false),
        ("icloud.com", format!("DKIM-Signature: v=1\n{}", forged("dmarc.icloud.com")), false),
        ("163.com", format!("{netease}\ngzga-mx-mtada-g4-5; spf=fail"), false),
        ("example.org", format!("Received: by mx.example.org with LMTP\nmx.example.org; arc=none\n{}\nReceived: by mx.example.org with ESMTP", forged("mx.example.org")), true),
        ("example.org", format!("Received: by mx.example.org with ESMTP\nmx.example.org; arc=none\n{}\nReceived: by evil.example", forged("mx.example.org")), false),
    ];
    for (domain, headers, is_verified) in cases {
        let stamp = |mail: TestMail, line: &str| match line.split_once(": ") {
            Some((name, value)) => mail.stamp(name, value),
            None => mail.stamp("Authentication-Results", line),
        };
        let server = FakeImap::start().await;
        server.deliver(headers.lines().rev().fold(TestMail::new("Hi"), stamp).bytes());
        let trusted = Vec::from_iter((domain == "example.org").then_some("mx.example.org"));
        let source = server
            .source(json!({"username": format!("me@{domain}"), "trusted_receivers": trusted}));
        let record = source.rehearse(None).await.unwrap().records.remove(0);
        assert_eq!(record.metadata["sender_verified"], is_verified, "{domain}: {headers}");
    }
}
