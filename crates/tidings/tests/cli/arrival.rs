//! When a mail counts as having come, whether it is new, and whether it wakes.

use std::time::{Duration, SystemTime};

use serde_json::json;
use tidings_testkit::{Dovecot, TestMail};

use crate::support::{Home, each, imap_source};

#[test]
fn since_and_until_go_by_arrival_and_not_by_what_the_sender_wrote() {
    let dovecot = Dovecot::start();
    let dated = |subject, date| TestMail::new(subject).header("Date", date).bytes();
    dovecot.deliver_at(
        "INBOX",
        SystemTime::now() - Duration::from_hours(72),
        [dated("Postdated", "1 Jan 2099 09:00 +0000")],
    );
    dovecot.deliver("INBOX", [dated("Backdated", "1 Jan 2001 09:00 +0000")]);
    let mut source = imap_source(&dovecot);
    source["initial_lookback_days"] = 9.into();
    for home in Home::on_both(&json!({"sources": {"mail": source, "files": {"type": "push"}}})) {
        home.json(&["sync"]);
        home.push_mail(
            "files",
            &TestMail::new("Filed")
                .stamp("Received", "by mx.example.org; Sat, 2 Feb 2002 09:00:00 +0000"),
        );
        for (bounds, expected) in [
            (&["--since", "1d"][..], &["Backdated"][..]),
            (&["--since", "4d", "--until", "1d"], &["Postdated"]),
            (&["--until", "2003-01-01"], &["Filed"]),
        ] {
            for command in [&["read"][..], &["search", "about"]] {
                let page = home.json(&[command, bounds].concat());
                assert_eq!(
                    (each(&page["messages"], "/metadata/subject"), &page["remaining"]),
                    (Vec::from_iter(expected.iter().map(|it| it.to_string())), &json!(0))
                );
            }
        }
        assert_eq!(home.all("mail")[1]["timestamp"], "2001-01-01T09:00:00Z");
    }
}

#[test]
fn a_copy_with_a_servers_header_is_not_new_and_a_shared_message_id_hides_nothing() {
    let (dovecot, mail) = (Dovecot::start(), TestMail::new("Hello"));
    let stamped = mail.clone().stamp("Received", "by relay").stamp("X-Spam-Score", "0");
    let alarm = |stamp: &str| {
        format!("Received: by relay {stamp}\r\nFrom: door@example.net\r\n\r\nIt is open.")
            .into_bytes()
    };
    dovecot.deliver(
        "INBOX",
        [mail.bytes(), stamped.bytes(), mail.body("Other words.").bytes(), alarm("1"), alarm("2")],
    );
    for home in Home::on_both(&json!({"sources": {"mail": imap_source(&dovecot)}})) {
        let report = home.json(&["sync"])["results"]["mail"].take();
        assert_eq!(
            (&report["records_ingested"], &report["records_unchanged"]),
            (&json!(4), &json!(1))
        );
    }
}

#[test]
fn a_digest_that_comes_back_wakes_nobody_but_a_reply_to_it_and_a_web_form_do() {
    const DIGEST: &str = "Ann asks about the invoice, and Bob about Friday.";
    let home = Home::with(&json!({
        "sources": {"mail": {"type": "push", "own_addresses": "me@example.org"}},
        "jobs": [{"id": "j", "run": ["echo", DIGEST], "notify": {"run": ["true"]}}],
    }));
    let from_host = |subject| TestMail::new(subject).from("me@box.example.org");
    let own = |subject| TestMail::new(subject).from("me@example.org");
    for (mail, wakes) in [
        (TestMail::new("First"), true),
        (from_host("Digest").body(&DIGEST.replace(", ", ",\r\n")), false),
        (
            from_host("Wrapped")
                .body(&format!("Good morning.\r\n\r\n{DIGEST}\r\n\r\n-- \r\nSent by cron")),
            false,
        ),
        (
            TestMail::new("Re: Digest")
                .header("In-Reply-To", "<d@box>")
                .body(&format!("> {DIGEST}\r\nNo!")),
            true,
        ),
        (own("Note to self").header("Reply-To", "me@example.org"), false),
        (own("Contact form").header("Reply-To", "customer@example.net"), true),
    ] {
        home.push_mail("mail", &mail);
        assert_eq!(home.json(&["jobs", "list"])["jobs"][0]["gate_open"], wakes, "{mail:?}");
        home.json(&["jobs", "run", "j"]);
    }
}
