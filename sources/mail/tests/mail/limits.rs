//! Hostile and enormous mail gives a record like any other.

use proptest::{collection::vec, prelude::*, sample::select};
use tidings_core::limits::{INPUT_BYTES, METADATA_BYTES};
use tidings_testkit::TestMail;

use crate::support::{body, read};

#[track_caller]
fn assert_withheld(mail: &TestMail, reason: &str) {
    let record = read(mail);
    assert_eq!(body(&record), format!("[This mail could not be read: {reason}.]"));
    assert_eq!(record.metadata["placeholder"], true);
    assert_eq!(record.metadata["from_address"], "ada@example.net");
}

#[test]
fn html_may_nest_deep_but_not_without_end() {
    let nested = |depth| TestMail::new("Hi").html(&("<div>".repeat(depth) + "Deep"));
    assert_eq!(body(&read(&nested(900))), "Deep");
    assert_withheld(&nested(200_000), "its HTML is nested more than 1000 deep");
}

#[test]
fn endless_css_is_skipped() {
    for opening in ["@media all{", "(", "p:not(", "p{color:rgb("] {
        let html = format!("<style>{}</style><p>Seen.", opening.repeat(50_000));
        assert_eq!(body(&read(&TestMail::new("Hi").html(&html))), "Seen.");
    }
}

#[test]
fn mime_has_a_depth_and_a_size() {
    let attached = TestMail::new("Hi").header("Content-Type", "message/rfc822");
    let nested = attached.body(&"Content-Type: message/rfc822\n\n".repeat(100_000));
    assert_withheld(&nested, "its parts are nested more than 50 deep");

    let in_two_minds = nested.stamp("Content-Type", "text/plain");
    assert!(body(&read(&in_two_minds)).starts_with("Content-Type: message/rfc822"));

    let parts = vec![("image/png", ""); 5_000];
    assert_withheld(&TestMail::new("Hi").multipart("mixed", &parts), "it has more than 5000 parts");
}

#[test]
fn an_endless_header_is_not_parsed() {
    let endless = "=?ab?q?x ".repeat(4000);
    let record = read(&TestMail::new("Hi").from(&endless));
    assert_eq!(record.summary, "[work] Hi — from (unknown sender)");

    let record = read(&TestMail::new("Hi").header("Content-Type", &endless));
    assert_eq!(record.metadata["problem"], "a Content-Type exceeds 32 KiB");
}

#[test]
fn an_oversize_mail_keeps_only_its_headers() {
    let mut raw = TestMail::new("Film").bytes();
    raw.extend(vec![b'x'; INPUT_BYTES]);
    let record = crate::support::reader().read(raw);
    assert_eq!(record.metadata["subject"], "Film");
    assert_eq!(record.metadata["problem"], "it is larger than 64 MiB");
    assert_eq!(record.raw, None);
}

#[test]
fn metadata_stays_within_its_limit() {
    // Of all characters, these take the most room in JSON.
    let long = "\u{1}".repeat(300);
    let addresses = format!("<{long}@example.net>, ").repeat(100);
    let attachment = format!("image/png; name=\"{long}\"");
    let mail = TestMail::new(&long.repeat(50))
        .from(&addresses)
        .header("To", &addresses)
        .header("Cc", &addresses)
        .multipart("mixed", &vec![(attachment.as_str(), ""); 200]);
    let metadata = read(&mail).metadata;
    assert_eq!(metadata["attachments"][15], "(185 more)");
    assert!(serde_json::to_vec(&metadata).unwrap().len() < METADATA_BYTES / 2);
}

const FRAGMENTS: &[&str] = &[
    "\n",
    "\n\n",
    " ",
    "é",
    "--b\n",
    "--b--\n",
    "=?utf-8?b?",
    "?=",
    "=",
    "\"",
    "(",
    ")",
    ";",
    "{",
    "}",
    "Content-Type: multipart/alternative; boundary=b\n",
    "Content-Type: message/rfc822\n",
    "Content-Type: text/html\n",
    "Content-Transfer-Encoding: base64\n",
    "From: <",
    "Date: 99 ",
    "<table>",
    "<td>",
    "</td>",
    "<a href=x>",
    "</a>",
    "<blockquote>",
    "</blockquote>",
    "<li>",
    "<ol>",
    "<p hidden>",
    "<style>",
    "</style>",
    "@media ",
    "<svg>",
    "<template>",
    "<pre>",
    "https://a?utm_a=#",
];

proptest! {
    #[test]
    fn no_jumble_breaks_the_reader(is_html: bool, pieces in vec(select(FRAGMENTS), 0..60)) {
        let opening = if is_html { "Content-Type: text/html\n\n" } else { "Subject: Hi\n" };
        let raw = format!("{opening}{}", pieces.concat());
        let record = crate::support::reader().read(raw.into_bytes());
        prop_assert_ne!(record.metadata.get("problem"), Some(&"it could not be parsed".into()));
    }
}
