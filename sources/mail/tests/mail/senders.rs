//! Who sent a mail, and what rules can make of that.

use tidings_content::mail::Reader;
use tidings_core::{
    Record,
    guardrail::{Rule, first_drop},
};
use tidings_testkit::TestMail;

use crate::support::{read, reader};

const PASS: &str = "mx.example.org; dmarc=pass header.from=example.net";

/// Reads a mail that bears these verdicts, topmost first.
fn received(mail: TestMail, verdicts: &[&str]) -> Record {
    let stamp = |mail: TestMail, verdict: &&str| mail.stamp("Authentication-Results", verdict);
    let reader = Reader { trusted_receivers: vec!["MX.example.org".into()], ..reader() };
    reader.read(verdicts.iter().rev().fold(mail, stamp).bytes())
}

fn admits(field: &str, pattern: &str, record: &Record) -> bool {
    first_drop(&[Rule::new(field, &[pattern.into()], &[]).unwrap()], "imap", record).is_none()
}

#[test]
fn an_aligned_pass_from_the_trusted_receiver_is_admitted() {
    for verdict in [
        PASS,
        "mx.example.org 1;\n dkim=fail header.d=a.example;\n dkim=pass (ok; 2048) header.i=@Example.net",
        "in2.mx.example.org; spf=pass smtp.mailfrom=\"a=b@example.net\"; dmarc=none",
    ] {
        let record = received(TestMail::new("Hi"), &[verdict]);
        assert!(admits("sender_verified", "true", &record), "{verdict}");
        assert_eq!(record.metadata.get("unverified_reason"), None);
    }
}

#[test]
fn a_forged_sender_is_dropped_with_a_reason() {
    let cases: [(&[&str], &str); 9] = [
        (&[], "no verdict"),
        (&["mx.example.org; dmarc=fail header.from=example.net", PASS], "dmarc=fail"),
        (
            &["evilmx.example.org; dmarc=pass header.from=example.net"],
            "verdict from untrusted evilmx.example.org",
        ),
        (&["other.example; none", PASS], "verdict from untrusted other.example"),
        (&["mx.example.org; dkim=pass header.d=evil.example"], "pass is for evil.example"),
        (&["mx.example.org; dkim=pass header.d=ample.net"], "pass is for ample.net"),
        (&["mx.example.org; spf=fail (; dkim=pass header.d=example.net )"], "no check passed"),
        (
            &["mx.example.org; spf=none smtp.mailfrom=\"; dkim=pass header.d=example.net \"@a"],
            "no check passed",
        ),
        (&["mx.example.org; dkim=pass header.d=example.net (; dmarc=fail"], "malformed verdict"),
    ];
    for (verdicts, reason) in cases {
        let record = received(TestMail::new("Hi"), verdicts);
        assert!(!admits("sender_verified", "true", &record));
        assert_eq!(record.metadata["unverified_reason"], reason);
    }
}

#[test]
fn a_second_sender_voids_the_verdict() {
    for mail in [
        TestMail::new("Hi").stamp("From", "boss@example.net"),
        TestMail::new("Hi").from("ada@example.net, eve@evil.example"),
        TestMail::new("Hi").from("eve@evil.example ada@example.net"),
    ] {
        assert_eq!(received(mail, &[PASS]).metadata["unverified_reason"], "not exactly one sender");
    }
}

#[test]
fn no_verdict_counts_without_a_trusted_receiver() {
    let record = read(&TestMail::new("Hi").stamp("Authentication-Results", PASS));
    assert_eq!(record.metadata["sender_verified"], false);
    assert_eq!(record.metadata.get("unverified_reason"), None);
}

#[test]
fn a_display_name_is_not_an_address() {
    let record = read(&TestMail::new("Hi").from("\"me@example.org\" <eve@evil.example>"));
    assert_eq!(record.metadata["from_address"], "eve@evil.example");
    assert!(!record.quiet);
}

#[test]
fn forging_the_account_gains_only_silence() {
    let mail = TestMail::new("Hi").from("me@example.org");
    let own = received(mail.clone(), &[]);
    assert!(own.quiet && admits("from_self", "true", &own));

    let forged = received(mail, &["mx.example.org; spf=fail smtp.mailfrom=example.org"]);
    assert!(forged.quiet);
    assert!(!admits("from_self", "true", &forged) && !admits("sender_verified", "true", &forged));
}

#[test]
fn automated_mail_is_tagged_and_still_admitted() {
    for (header, value, automated) in [
        ("Auto-Submitted", "auto-generated", true),
        ("Auto-Submitted", "no", false),
        ("Precedence", "Bulk", true),
        ("List-Unsubscribe", "<https://example.net/u>", true),
        ("From", "no-reply@example.net", true),
    ] {
        let record = read(&TestMail::new("Hi").header(header, value));
        assert_eq!(record.metadata["automated"], automated, "{header}: {value}");
        assert!(admits("from_address", "*@example.net", &record) && !record.quiet);
    }
}

#[test]
fn nothing_around_an_address_disguises_it() {
    for from in [
        "Spam <spam@evil.example> x@y.z",
        "spam@evil.example.",
        "<spam@evil.example.>",
        "<spam@evil.example> boss@example.net",
        "<spam@evil.example><boss@example.net>",
        "boss@example.net (Boss) <spam@evil.example>",
        "boss@example.net\n <spam@evil.example>",
        "\"<boss@example.net>\" <spam@evil.example>",
        "(<boss@example.net>) spam@evil.example",
        "spam@evil.example\n boss@example.net",
        "spam@evil.example Boss",
    ] {
        let record = received(TestMail::new("Hi").from(from), &[PASS]);
        assert_eq!(record.metadata["from_address"], "spam@evil.example", "{from}");
        assert_eq!(record.metadata["sender_verified"], false, "{from}");
    }
}

#[test]
fn a_rule_can_deny_any_of_several_senders() {
    let deny = [Rule::new("from_addresses", &[], &["*@evil.example".into()]).unwrap()];
    for from in ["ada@example.net, spam@evil.example", "<ada@example.net> spam@evil.example"] {
        let record = received(TestMail::new("Hi").from(from), &[PASS]);
        assert_eq!(record.metadata["from_address"], "ada@example.net");
        assert_eq!(record.metadata["sender_verified"], false);
        assert!(first_drop(&deny, "imap", &record).is_some(), "{from}");
    }
}
