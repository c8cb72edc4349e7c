use std::time::Duration;

use serde_json::json;
use tidings_core::{Posted, Refusal};
use tidings_fake_slack::{BOB, OPS};
use tidings_suite::Inbox;
use tidings_testkit::ManualClock;

use crate::support::{Rig, build, over_http, texts, usual};

const BODY: &str = r#"{"type":"url_verification","challenge":"abc"}"#;
/// Made by slack_sdk for that body, the secret `test-secret` and the time below.
const SIGNATURE: &str = "v0=30cd036a1aa3547d366257b90da96c07e6feb44c7936a2ab807e90d9011c89d0";
const SENT_AT: i64 = 1_700_000_000;

#[tokio::test]
async fn only_a_fresh_request_with_slacks_signature_is_taken() {
    let rig = Rig::new(over_http(usual())).await;
    let wrong = SIGNATURE.replace("30cd", "30ce");
    for (signature, sent_at, body, age, is_taken) in [
        (SIGNATURE, SENT_AT, BODY, 0, true),
        (SIGNATURE, SENT_AT, BODY, 300, true),
        (SIGNATURE, SENT_AT, BODY, 301, false),
        (SIGNATURE, SENT_AT, BODY, -301, false),
        (SIGNATURE, SENT_AT + 1, BODY, 0, false),
        (SIGNATURE, SENT_AT, &BODY.replace("abc", "abd"), 0, false),
        (&wrong, SENT_AT, BODY, 0, false),
        (&SIGNATURE[..35], SENT_AT, BODY, 0, false),
        ("v0=", SENT_AT, BODY, 0, false),
        ("", SENT_AT, BODY, 0, false),
    ] {
        let clock = ManualClock::at(jiff::Timestamp::from_second(SENT_AT + age).unwrap());
        let adapter = build(rig.slack.settings(over_http(usual())), clock).unwrap();
        let mut headers = vec![("x-slack-request-timestamp".into(), sent_at.to_string())];
        headers.extend(
            (!signature.is_empty()).then(|| ("x-slack-signature".into(), signature.into())),
        );
        let posted = Posted { headers, query: String::new(), body: body.into() };
        match adapter.receiver.unwrap().receive(&posted, &Inbox::default()).await {
            Ok(answer) => assert!(is_taken && answer == "abc", "{signature} {age}"),
            Err(refusal) => {
                assert!(!is_taken && matches!(refusal, Refusal::Unsigned(_)), "{refusal}")
            }
        }
    }
}

#[tokio::test]
async fn a_request_is_refused_for_now_while_the_store_refuses() {
    let rig = Rig::new(over_http(usual())).await;
    let event = rig.slack.with(|world| world.write(OPS, json!({"user": BOB, "text": "hi"})));
    let body = json!({"type": "event_callback", "event": event}).to_string();
    rig.inbox.set_refusing(true);
    assert!(matches!(rig.receive(&body).await, Err(Refusal::Later(_))));
    rig.inbox.set_refusing(false);
    rig.receive(&body).await.unwrap();
    assert_eq!(texts(&rig.inbox.contents().records), ["hi"]);
}

#[tokio::test]
async fn what_no_request_brought_comes_from_history() {
    let rig = Rig::new(over_http(usual())).await;
    rig.start_and_stop().await;
    rig.slack.post(OPS, BOB, "while stopped");
    let scene = async {
        rig.slack.post(OPS, BOB, "while unreachable");
        rig.passing_time(Duration::from_mins(1), |contents| contents.records.len() == 2).await;
    };
    rig.connected(scene).await;
    assert_eq!(rig.slack.with(|world| world.greeted), 0);
}
