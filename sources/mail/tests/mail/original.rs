//! A mail as its owner is shown it.

use tidings_content::mail::{MailBodies, bodies};

use crate::support::{body, reader};

fn mail(kind: &str, parts: &[&str]) -> Vec<u8> {
    let parts: String = parts.iter().map(|part| format!("--b\n{part}\n")).collect();
    let head = format!("From: a@example.net\nContent-Type: multipart/{kind}; boundary=b");
    format!("{head}\n\n{parts}--b--\n").into_bytes()
}

fn multipart(kind: &str, parts: &[&str]) -> MailBodies {
    bodies(&mail(kind, parts))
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
fn the_page_and_the_agent_pick_the_same_parts() {
    let plain = |text| format!("Content-Type: text/plain\n\n{text}");
    let (blank, real) = (html("<p> </p>"), html("<p>Real"));
    for raw in [
        mail("alternative", &[&real, &blank]),
        mail("alternative", &[&plain("Real"), &blank]),
        mail("alternative", &[&plain("Real"), &plain("\u{200B}")]),
        mail("related", &[&blank, &real]),
        b"Content-Type: multipart/mixed; boundary=missing\n\nReal".to_vec(),
    ] {
        let MailBodies { html, text } = bodies(&raw);
        let page = html.or(text).unwrap_or_default();
        assert_eq!(body(&reader().read(raw)), "Real");
        assert_eq!(page.trim().trim_start_matches("<p>"), "Real");
    }
}

#[test]
fn a_plain_version_that_stands_in_for_images_stays_out_of_the_html() {
    assert_eq!(
        multipart("alternative", &["Content-Type: text/plain\n\nplain", &html("<img src=a>")]),
        MailBodies { html: Some("<img src=a>\n".into()), text: Some("plain\n".into()) }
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
