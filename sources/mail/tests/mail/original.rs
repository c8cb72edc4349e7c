//! A mail as its owner is shown it.

use tidings_content::mail::bodies;
use tidings_core::MailBodies;

fn multipart(kind: &str, parts: &[&str]) -> MailBodies {
    let parts: String = parts.iter().map(|part| format!("--b\n{part}\n")).collect();
    let head = format!("From: a@example.net\nContent-Type: multipart/{kind}; boundary=b");
    bodies(format!("{head}\n\n{parts}--b--\n").as_bytes())
}

fn html(markup: &str) -> String {
    format!("Content-Type: text/html\n\n{markup}")
}

#[test]
fn the_alternative_shown_is_the_one_that_the_agent_reads() {
    let plain = "Content-Type: text/plain\n\nplain";
    assert_eq!(
        multipart("alternative", &[plain, &html("decoy"), &html("real")]),
        MailBodies { html: Some("real\n".into()), text: Some("plain\n".into()) }
    );
}

#[test]
fn a_forwarded_mail_does_not_pass_for_its_cover_note() {
    let inner = format!("Content-Type: message/rfc822\n\nFrom: b@example.net\n{}", html("inner"));
    let shown = multipart("mixed", &["Content-Type: text/plain\n\na <note>", &inner]);
    let markup = shown.html.unwrap();
    let places = ["a &lt;note>", "b@example.net", "inner"].map(|words| markup.find(words).unwrap());
    assert!(places.is_sorted(), "{markup}");
    assert_eq!(shown.text, None, "the note alone is not the mail");
}

#[test]
fn html_over_the_limits_is_not_handed_on() {
    let mail = format!("From: a@example.net\n{}", html(&"<div>".repeat(2000)));
    assert_eq!(bodies(mail.as_bytes()), MailBodies::default());
}

#[test]
fn an_image_is_shown_wherever_it_is_named() {
    let page = html("<img src=\"cid:a\"><img src='cid:a'><img src=cid:a><img src=cid:ab>");
    let shown =
        multipart("related", &[&page, "Content-Type: image/gif\nContent-ID: <a>\n\nGIF89a"]);
    let markup = shown.html.unwrap();
    assert_eq!(markup.matches("data:image/gif;base64,R0lGODlh").count(), 3, "{markup}");
}
