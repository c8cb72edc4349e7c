//! The image pass, short of the model.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidings_content::image::ImagePass;
use tidings_core::Adapter;
use tidings_testkit::TestMail;

use crate::support::build;

fn adapter(vision: Value) -> Adapter {
    let mut settings =
        json!({"enabled": true, "prompt": "Answer with sender: NAME", "answer_key": "Sender:"});
    settings.as_object_mut().unwrap().extend(vision.as_object().unwrap().clone());
    let matching = json!({"sender_contains": "ada@", "attachment_contains": "scan"});
    build(&[json!({"label": "post", "match": matching, "vision": settings})]).unwrap()
}

fn with_images(images: &[(&str, &[u8])]) -> Vec<u8> {
    let part = |(headers, bytes): &(&str, &[u8])| {
        (format!("{headers}\nContent-Transfer-Encoding: base64"), BASE64_STANDARD.encode(bytes))
    };
    let parts: Vec<_> = images.iter().map(part).collect();
    let parts = parts.iter().map(|(kind, body)| (kind.as_str(), body.as_str()));
    let parts: Vec<_> = [("text/plain", "See {answer}.")].into_iter().chain(parts).collect();
    TestMail::new("Post {vision}").multipart("mixed", &parts).bytes()
}

#[test]
fn it_rewords_nothing_unless_it_is_enabled_with_a_prompt_and_a_match() {
    assert!(build(&[]).unwrap().extras.get::<dyn ImagePass>().is_none());
    assert!(adapter(json!({"enabled": false})).extras.get::<dyn ImagePass>().is_none());
    let unmatched = build(&[json!({"vision": {"enabled": true, "prompt": "Read it"}})]).unwrap();
    assert!(unmatched.warnings[0].contains("`match`"));
    let mail = with_images(&[("image/png; name=scan.png", b"GIF89a")]);
    for adapter in [adapter(json!({"prompt": " ", "answer_key": ""})), unmatched] {
        assert_eq!(adapter.extras.get::<dyn ImagePass>().unwrap().question(&mail), None);
    }
}

#[test]
fn a_prompt_without_its_key_and_an_unknown_placeholder_are_warned_of() {
    assert_eq!(adapter(json!({})).warnings, [""; 0]);
    assert!(adapter(json!({"prompt": "Read it"})).warnings[0].contains("answer_key"));
    let odd = adapter(json!({"summary": "{answer} {colour}"}));
    assert!(odd.warnings[0].contains("{colour}"));
    assert_eq!(
        odd.extras
            .get::<dyn ImagePass>()
            .unwrap()
            .clone()
            .reword(with_images(&[]), Some("Sender: Bo"))
            .0,
        "Bo {colour}"
    );
}

#[test]
fn a_named_image_beats_the_largest_and_its_bytes_say_its_type() {
    let pass = adapter(json!({})).extras.get::<dyn ImagePass>().unwrap().clone();
    let shown =
        |images| pass.question(&with_images(images)).map(|question| question.image.media_type);
    let small = ("image/png; name=logo.png", &b"GIF89a"[..]);
    let large = ("application/octet-stream", &b"\xFF\xD8\xFF and a great many more pixels"[..]);
    let named = ("image/png\nContent-ID: <SCAN1@example.net>", &b"\x89PNG"[..]);
    let not_an_image = ("image/png; name=scan.png", &b"%PDF-1.7"[..]);
    let mails = [vec![small, large], vec![small, named, large], vec![not_an_image]];
    assert_eq!(
        mails.each_ref().map(|images| shown(images)),
        [Some("image/jpeg"), Some("image/png"), None]
    );
}

#[test]
fn the_answer_follows_its_key_and_anything_else_is_unknown() {
    for (key, reply, summary) in [
        ("Sender:", Some("Sure.\r\n**sender:** City Water\r\nDue: May"), "[post] City Water"),
        ("Sender:", Some("Sender:\n\n  City Water"), "[post] City Water"),
        ("", Some("\nCity Water\nMore"), "[post] City Water"),
        ("Sender:", Some("Sender: Unreadable."), "[post] Post {vision}"),
        ("Sender:", Some("From: City Water"), "[post] Post {vision}"),
        ("Sender:", None, "[post] Post {vision}"),
    ] {
        let pass =
            adapter(json!({"answer_key": key})).extras.get::<dyn ImagePass>().unwrap().clone();
        assert_eq!(pass.reword(with_images(&[]), reply).0, summary, "{reply:?}");
    }
}

#[test]
fn a_body_does_not_pass_for_a_heading() {
    let adapter = adapter(json!({"content": "{date}|{body}"}));
    let raw = b"To: me@example.org\n\nDate: never\n\nHello".to_vec();
    let (_, content) =
        adapter.extras.get::<dyn ImagePass>().unwrap().reword(raw, Some("Sender: Bo"));
    assert_eq!(content, "|Date: never\n\nHello");
}

#[test]
fn placeholders_are_filled_once_so_the_senders_text_stays_text() {
    let templates = json!({"content": "{label}|{answer}|{vision}|{subject}|{sender}|{date}|{body}", "content_unknown": "No: {subject}"});
    let pass = adapter(templates).extras.get::<dyn ImagePass>().unwrap().clone();
    assert_eq!(
        pass.reword(with_images(&[]), Some("Sender: Bo")).1,
        "post|Bo|Sender: Bo|Post {vision}|Ada <ada@example.net>|Sat, 14 Mar 2026 09:00:00 +0000|See {answer}."
    );
    assert_eq!(pass.reword(with_images(&[]), None).1, "No: Post {vision}");
}
