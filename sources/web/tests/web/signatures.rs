//! Who is let in.

use data_encoding::BASE64;
use serde_json::json;
use tidings_core::Refusal;
use tidings_io::standard_webhooks::Key;
use tidings_testkit::ManualClock;
use tidings_web::WebhookConfig;

use crate::support::{Hook, TOKEN, build};

/// This signature of `PING` comes from the Python library of Standard Webhooks.
const SIGNED: &str = "v1,tevMLk2LsFAqpuqQ52Fici5RGIAAQ/tlpineQZRccH0=";
const SECRET: &str = "whsec_aW5ib3gtdGVzdC1rZXktMDEyMzQ1Njc4OWFiY2RlZiE=";
const PING: &str = r#"{"type":"ping"}"#;

/// Asserts that the request is stored if it is `taken`, and else refused as unsigned.
async fn check(hook: &Hook, headers: &[(&str, &str)], body: &str, taken: bool) {
    let handed_over = || hook.records().len() + hook.inbox.contents().repeats;
    let (before, outcome) = (handed_over(), hook.post(headers, body).await);
    match outcome {
        Ok(_) if taken => {}
        Err(Refusal::Unsigned(why)) if !taken => assert!(!why.contains("hunter2")),
        _ => panic!("{headers:?} {body}: {outcome:?}"),
    }
    assert_eq!(handed_over() - before, usize::from(taken));
}

fn standard<'a>(id: &'a str, sent_at: &'a str, signature: &'a str) -> [(&'a str, &'a str); 3] {
    [("webhook-id", id), ("webhook-timestamp", sent_at), ("webhook-signature", signature)]
}

#[tokio::test]
async fn a_standard_signature_covers_the_id_the_time_and_the_body() {
    let rotating = format!("v1,AAAA v1a,{0} {SIGNED}", &SIGNED[3..]);
    for secret in [SECRET, &format!("{}\n", &SECRET[6..SECRET.len() - 1])] {
        let hook = Hook::new(json!({"secret": secret}));
        for (id, sent_at, signature, body, taken) in [
            ("msg_1", "1700000000", SIGNED, PING, true),
            ("msg_1", "1700000000", &rotating, PING, true),
            ("msg_2", "1700000000", SIGNED, PING, false),
            ("msg_1", "1700000001", SIGNED, PING, false),
            ("msg_1", "1700000000", SIGNED, r#"{"type": "ping"}"#, false),
            ("msg_1", "1700000000", &SIGNED.replace("v1", "v1a"), PING, false),
            ("msg_1", "1700000000", "v1,", PING, false),
        ] {
            check(&hook, &standard(id, sent_at, signature), body, taken).await;
        }
        check(&hook, &[("authorization", secret)], PING, false).await;
    }
}

#[tokio::test]
async fn a_standard_signature_holds_for_five_minutes_either_way() {
    let (hook, key) = (Hook::new(json!({"secret": SECRET})), Key::new(SECRET).unwrap());
    for (sent_at, taken) in [
        ("1699999700", true),
        ("1700000300", true),
        ("1699999699", false),
        ("1700000301", false),
        ("-9223372036854775808", false),
        ("today", false),
    ] {
        let signature = key.sign("msg_1", sent_at, PING.as_bytes());
        check(&hook, &standard("msg_1", sent_at, &signature), PING, taken).await;
    }
}

#[tokio::test]
async fn an_hmac_is_in_hex_or_base64() {
    // The example in GitHub's documentation.
    let (secret, body) = ("It's a Secret to Everybody", "Hello, World!");
    let hex = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let base64 = BASE64.encode(&data_encoding::HEXLOWER.decode(hex.as_bytes()).unwrap());
    let hook = Hook::new(json!({"signature": "hmac", "secret": secret}));
    for signature in [hex, &hex.to_uppercase(), &format!("sha256={hex}"), &base64] {
        check(&hook, &[("x-signature", signature)], body, true).await;
        check(&hook, &[("x-signature", signature)], "Hello, World?", false).await;
    }
    for signature in ["", "sha256=", &hex[..32], secret] {
        check(&hook, &[("x-signature", signature)], body, false).await;
    }

    let hook = Hook::new(json!({"signature": "hmac", "secret": secret, "header": "X-Proof"}));
    check(&hook, &[("x-proof", hex)], body, true).await;
    check(&hook, &[("x-signature", hex)], body, false).await;
}

#[tokio::test]
async fn a_token_is_bare_a_bearer_token_or_a_password() {
    let basic = |login: &str| format!("Basic {}", BASE64.encode(login.as_bytes()));
    let hook = Hook::with_token(json!({}));
    for (value, taken) in [
        (TOKEN.to_owned(), true),
        (format!("bearer  {TOKEN}"), true),
        (basic(&format!("anyone:{TOKEN}")), true),
        (basic("anyone"), false),
        (format!("Bearer {TOKEN}x"), false),
        (TOKEN[1..].to_owned(), false),
        (String::new(), false),
    ] {
        check(&hook, &[("authorization", &value)], PING, taken).await;
    }
    check(&hook, &[], PING, false).await;
    let hook = Hook::with_token(json!({"header": "X-Gitlab-Token"}));
    check(&hook, &[("x-gitlab-token", TOKEN)], PING, true).await;
}

#[test]
fn a_bad_setting_is_refused_by_its_key() {
    for (key, settings) in [
        ("secret", json!({"secret": "hunter2"})),
        ("secret", json!({"secret": " ", "signature": "token"})),
        ("secret", json!({"secret": "", "signature": "github"})),
        ("header", json!({"secret": SECRET, "header": "X-Key"})),
        ("header", json!({"secret": TOKEN, "signature": "token", "header": "X-Key: hunter2"})),
        (
            "metadata_headers",
            json!({"secret": TOKEN, "signature": "token", "metadata_headers": {"a": "Authorization"}}),
        ),
        ("id_pointer", json!({"secret": SECRET, "id_pointer": "data.id"})),
        ("metadata_pointers", json!({"secret": SECRET, "metadata_pointers": {"room": "$.room"}})),
    ] {
        let error = build::<WebhookConfig>(settings, ManualClock::new()).err().unwrap();
        assert!(error.key == key && !error.problem.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_short_secret_is_a_warning() {
    for (secret, warnings) in [("hunter2", 1), (TOKEN, 0)] {
        let settings = json!({"signature": "token", "secret": secret});
        let adapter = build::<WebhookConfig>(settings, ManualClock::new()).unwrap();
        assert_eq!(adapter.warnings.len(), warnings);
    }
}

#[tokio::test]
async fn svix_signs_by_the_standard_under_its_own_name() {
    let hook = Hook::new(json!({"secret": SECRET}));
    let headers =
        [("svix-id", "msg_1"), ("svix-timestamp", "1700000000"), ("svix-signature", SIGNED)];
    for (body, taken) in [(PING, true), (PING, true), ("{}", false)] {
        check(&hook, &headers, body, taken).await;
    }
    assert_eq!(hook.records().len(), 1);
    let refusal = hook.post(&[("stripe-signature", "t=1")], PING).await.unwrap_err();
    assert!(refusal.to_string().ends_with("set `signature: stripe`"), "{refusal}");
}

/// The signatures come from Python's `hmac`.
#[tokio::test]
async fn stripe_and_pagerduty_are_taken_once() {
    let body = r#"{"id":"evt_1","event":{"id":"01D"}}"#;
    let stale = "t=1699990000,v1=ebc604cc10e2a10d5a17c66904eb72b29043700c316d78f802cd2164d71310eb";
    for (scheme, header, signature, id) in [
        (
            "stripe",
            "stripe-signature",
            "t=1700000000,v1=00,v1=4d006e2e1bb9eb8f091238081f1b3e546a387d1560704aab33e9ea761c8bf492,v0=00",
            "evt_1",
        ),
        (
            "pagerduty",
            "x-pagerduty-signature",
            "v1=00, v1=90e16810bd1823e8ee9f88d48aef7808b4a4b0b04a46b56e09280de2aea18e91",
            "01D",
        ),
    ] {
        let hook = Hook::new(json!({"signature": scheme, "secret": TOKEN}));
        for (signature, body, taken) in [
            (signature, body, true),
            (signature, body, true),
            (signature, PING, false),
            (stale, body, false),
            ("v1=", body, false),
        ] {
            check(&hook, &[(header, signature)], body, taken).await;
        }
        assert_eq!(Vec::from_iter(hook.records().iter().map(|it| &it.id)), [id]);
    }
}

#[tokio::test]
async fn a_sender_that_can_sign_nothing_has_the_secret_in_its_address() {
    let mut hook = Hook::new(json!({"signature": "address", "secret": "hunter2+hunter2/hunter2"}));
    for (query, taken) in [
        ("secret=hunter2+hunter2/hunter2", true),
        ("a=b&secret=hunter2%2Bhunter2%2Fhunter2", true),
        ("secret=hunter2", false),
        ("", false),
    ] {
        hook.query = query.into();
        check(&hook, &[], PING, taken).await;
    }
}
