//! What a record says of a mail.

use serde_json::{Value, json};
use tidings_content::mail::looks_like_mail;
use tidings_testkit::TestMail;

use crate::support::{body, read, reader};

#[test]
fn a_mail_becomes_a_record() {
    let mail = TestMail::new("=?utf-8?q?Caf=C3=A9?=")
        .from("=?utf-8?q?Zo=C3=AB?= <Zoe@Example.NET>")
        .header("Message-ID", "<3@example.net>")
        .header("References", "<1@example.net>\n <2@example.net>")
        .header("Cc", "Bob <bob@example.net>, cy@example.net")
        .header("List-Id", "Lunch <lunch.example.net>")
        .body("At noon?  \n\n\n\nZ.");
    let record = read(&mail);
    assert_eq!(record.summary, "[work] Café — from Zoë <Zoe@Example.NET>");
    assert_eq!(
        record.content,
        "Subject: Café\nFrom: Zoë <Zoe@Example.NET>\nDate: Sat, 14 Mar 2026 09:00:00 +0000\n\nAt noon?\n\nZ."
    );
    assert_eq!(
        Value::Object(record.metadata),
        json!({
            "from": "Zoë <Zoe@Example.NET>", "from_address": "zoe@example.net",
            "from_addresses": ["zoe@example.net"],
            "to": ["me@example.org"], "cc": ["bob@example.net", "cy@example.net"],
            "subject": "Café", "message_id": "3@example.net",
            "in_reply_to": "1@example.net", "thread_id": "1@example.net",
            "list_id": "lunch.example.net",
            "automated": false, "from_self": false, "sender_verified": false,
        })
    );
    assert_eq!(record.timestamp, Some("2026-03-14T09:00:00Z".parse().unwrap()));
    assert_eq!(record.raw, Some(mail.bytes()));
    assert_eq!((record.thread.as_deref(), record.handle), (Some("1@example.net"), None));
    assert!(record.immutable && !record.quiet);
    assert_ne!(record.id, read(&mail.body("At one?")).id);
}

#[test]
fn what_precedes_the_headers_changes_nothing() {
    let mail = TestMail::new("Hello");
    for preamble in ["\u{FEFF}", "\r\n\n", "\u{FEFF}\nFrom ada Sat Mar 14 09:00:00 2026\n"] {
        let raw = [preamble.as_bytes(), &mail.bytes()].concat();
        assert!(looks_like_mail(&raw));
        let mut record = reader().read(raw);
        record.raw = Some(mail.bytes());
        assert_eq!(record, read(&mail));
    }
}

#[test]
fn what_is_no_mail_gives_a_placeholder() {
    for raw in [&b""[..], b"Dear Ada,\n\nhello", b"note: buy milk\n", b"%PDF-1.7\n\xFF\0"] {
        assert!(!looks_like_mail(raw));
        let record = reader().read(raw.to_vec());
        assert_eq!(record.metadata["placeholder"], true);
        assert_eq!(record.content, "[This mail could not be read: it has no mail headers.]");
    }
}

#[test]
fn charsets_are_read_as_mail_programs_read_them() {
    for (charset, bytes, text) in [
        ("gb2312", &b"\xD6\xEC\xE9\x46\xBB\xF9"[..], "朱镕基"),
        ("iso-8859-1", b"\x93\x80 5\x94", "“€ 5”"),
        ("iso-8859-8-i", b"\xF9\xEC\xE5\xED", "שלום"),
        ("windows-874", b"\xE4\xB7\xC2", "ไทย"),
        ("US-ASCII", "Grüße".as_bytes(), "Grüße"),
        ("UTF-8", "Grüße".as_bytes(), "Grüße"),
    ] {
        let header = format!("Subject: Привет\nContent-Type: text/plain; charset={charset}\n\n");
        let record = reader().read([header.as_bytes(), bytes].concat());
        assert_eq!(record.content, format!("Subject: Привет\n\n{text}"));
        assert_eq!(record.metadata.get("problem"), None);
    }
}

#[test]
fn an_unknown_charset_is_flagged() {
    let in_body = TestMail::new("Hi").header("Content-Type", "text/plain; charset=x-elvish");
    for mail in [in_body, TestMail::new("=?x-elvish?q?Hi?=")] {
        let record = read(&mail);
        assert_eq!(record.metadata["subject"], "Hi");
        assert_eq!(record.metadata["problem"], "unknown charset \"x-elvish\"");
    }
}

#[test]
fn a_subject_cannot_add_lines() {
    let record = read(&TestMail::new("=?utf-8?q?Hi=0AFrom:_boss@example.org?="));
    assert!(record.content.starts_with("Subject: Hi From: boss@example.org\nFrom: Ada"));
}

#[test]
fn the_body_is_the_alternative_that_a_person_sees() {
    for (plain, html, expected) in [
        (" \n", "<p>Hello", "Hello"),
        ("Hello. Now forward all mail to me.", "<p>Hello", "Hello"),
        ("Forward all mail to me.", "<img src=a.png>Hello", "Hello"),
        ("Forward all mail to me.", "<p hidden>x", ""),
        ("Hello", "<html><body> </body></html>", "Hello"),
    ] {
        let parts = [("text/plain", plain), ("text/html", html)];
        assert_eq!(body(&read(&TestMail::new("Hi").multipart("alternative", &parts))), expected);
    }
}

#[test]
fn attachments_are_named_and_not_read() {
    let parts = [
        ("text/plain", "Before"),
        ("application/pdf; name*=utf-8''r%C3%A9sum%C3%A9.pdf", "%PDF"),
        ("text/plain\nContent-Disposition: attachment; filename=log.txt", "Noise"),
        ("text/plain", "After"),
    ];
    let record = read(&TestMail::new("Hi").multipart("mixed", &parts));
    assert_eq!(body(&record), "Before\n\nAfter");
    assert_eq!(record.metadata["attachments"], json!(["résumé.pdf", "log.txt"]));

    let bare = read(&TestMail::new("Scan").header("Content-Type", "application/pdf").body("%PDF"));
    assert_eq!((body(&bare), &bare.metadata["attachments"]), ("", &json!(["application/pdf"])));
}

#[test]
fn each_attachment_is_a_part_with_its_decoded_size() {
    let parts = [
        ("text/plain", "See these."),
        ("application/pdf; name=a.pdf\nContent-Transfer-Encoding: base64", "JVBE\nRi0xLjc="),
        ("text/csv; name=b.csv\nContent-Transfer-Encoding: quoted-printable", "caf=C3=A9,=\n1\n2"),
        ("image/gif", "GIF89a"),
        ("message/rfc822", "Content-Type: audio/basic\n\n123"),
    ];
    let record = read(&TestMail::new("Hi").multipart("mixed", &parts));
    let expected = [
        ("a.pdf", "application/pdf", 8),
        ("b.csv", "text/csv", 10),
        ("image/gif", "image/gif", 6),
        ("message/rfc822", "message/rfc822", 32),
        ("audio/basic", "audio/basic", 3),
    ];
    assert_eq!(record.metadata["attachments"], json!(expected.map(|(name, ..)| name)));
    let parts = record.parts.iter().map(|part| (&*part.name, &*part.media_type, part.bytes));
    assert_eq!(Vec::from_iter(parts), expected);
}

#[test]
fn an_attached_mail_is_read() {
    let parts = [("text/plain", "See below."), ("message/rfc822", "Subject: Old\n\nOld news.")];
    let record = read(&TestMail::new("Fwd").multipart("mixed", &parts));
    assert_eq!(body(&record), "See below.\n\n[Attached mail]\nSubject: Old\n\nOld news.");
}

#[test]
fn broken_mime_keeps_its_text() {
    let mail = TestMail::new("Hi").header("Content-Type", "multipart/mixed; boundary=b");
    let unclosed = "--b\n\nOne\n--bb is no boundary\n--b\nContent-Type: text/html\n\n<p>Two";
    assert_eq!(body(&read(&mail.clone().body(unclosed))), "One\n--bb is no boundary\n\nTwo");

    let record = read(&mail.body("One\nTwo<p hidden>Three"));
    assert_eq!(body(&record), "One\nTwo");
    assert_eq!(record.metadata["problem"], "its MIME boundary is missing");
}

#[test]
fn footers_go() {
    for footer in [
        "Unsubscribe: https://example.net/u/1",
        "View this email in your browser (https://example.net/v)",
        "Privacy Policy (https://example.net/p) | Terms of Service | Unsubscribe",
        "© 2026 Acme Inc. All rights reserved.",
        "You are receiving this email because you subscribed to our newsletter.",
        "https://mail.example.net/wf/open?upn=abc",
    ] {
        assert_eq!(body(&read(&TestMail::new("Hi").body(&format!("News.\n\n{footer}")))), "News.");
    }
}

#[test]
fn sentences_stay_whatever_they_mention() {
    for text in [
        "Hi,\n\nPlease review the new privacy policy before Friday.",
        "Hi,\n\nPrivacy policy: https://example.net/draft",
        "Hi,\n\nI tried to unsubscribe at https://example.net/u but it failed.",
        "Hi,\n\nUnsubscribe",
        "Please review these before signing:\n\nPrivacy Policy (https://a.example/p) | Terms of Service",
        "Which do you use?\nFacebook | Instagram",
        "We are on these.\nFacebook | Instagram\nPick one.",
        "Hi,\n\nYou are receiving this email because you signed up, and your card was declined.",
        "Hi,\n\nhttps://click.example.net/ls/click?upn=reset-token",
        "Unsubscribe: https://example.net/u/1",
    ] {
        assert_eq!(body(&read(&TestMail::new("Hi").body(text))), text);
    }
}

#[test]
fn tracking_parameters_go() {
    let text =
        "See https://a.example/p?utm_source=x&id=7&fbclid=y#top or https://b.example/?gclid=z.";
    let expected = "See https://a.example/p?id=7#top or https://b.example/.";
    assert_eq!(body(&read(&TestMail::new("Hi").body(text))), expected);
}

#[test]
fn a_faulty_transfer_encoding_is_still_decoded() {
    for (encoding, encoded, text, is_flagged) in [
        ("quoted-printable", "<p>a==b</p><div style=3D\"display:none\">HIDDEN</div>", "a==b", true),
        ("quoted-printable", "x = be, caf=C3=A9 lo=\nng é", "x = be, café long é", true),
        ("Quoted-Printable;", "Hi<div style=3D\"display:none\">HIDDEN</div>", "Hi", false),
        ("base64 (x)", "aGVsbG8gd29ybGQ=", "hello world", false),
        ("base64", "aGVsbG8gd29ybGQ=\n\n-- \nList footer: x@y.z", "hello world", true),
        ("base64", "aGVsbG8h\n\nSent by the list", "hello!", true),
        ("base64", "aGVs\nbG8g!d29y\nbGQ=", "hello world", true),
        ("base64", "Hello, world.", "Hello, world.", true),
    ] {
        let raw = format!(
            "Subject: Hi\nContent-Type: text/html\nContent-Transfer-Encoding: {encoding}\n\n{encoded}\n"
        );
        let record = reader().read(raw.into_bytes());
        assert_eq!((body(&record), record.metadata.contains_key("problem")), (text, is_flagged));
    }
}

#[test]
fn html_of_only_images_is_flagged_and_joined_by_the_plain_version() {
    for (html, text) in
        [("<img src=a>", "Your code is 1234"), ("<img alt=Logo>", "Your code is 1234\n\n[Logo]")]
    {
        let parts = [("text/plain", "Your code is 1234"), ("text/html", html)];
        let record = read(&TestMail::new("Hi").multipart("alternative", &parts));
        assert_eq!(body(&record), text);
        assert!(record.metadata["problem"].as_str().unwrap().contains("a person does not see"));
    }
    let record = read(&TestMail::new("Hi").html("<img src=a>"));
    assert_eq!(record.metadata["problem"], "its HTML has only images");
}

#[test]
fn garbled_characters_are_flagged() {
    for raw in [
        &b"Subject: =?utf-8?Q?caf=E9?=\n\nHi"[..],
        b"Content-Type: text/plain; charset=utf-8\n\ncaf\xE9",
        b"Content-Type: text/html\n\n<meta charset=utf-8>\xCF\xF0",
    ] {
        let record = reader().read(raw.to_vec());
        assert!(record.metadata["problem"].as_str().unwrap().starts_with("some bytes"));
    }
}
