//! Settings that cannot work, or are unlikely to.

use serde_json::json;
use tidings_testkit::ManualClock;

use crate::support::{ADA, build};

#[test]
fn a_bad_setting_is_refused_by_its_key() {
    for (key, value) in [
        ("require_agent_participation", json!(true)),
        ("handle", json!("agent.test")),
        ("app_password", json!("hunter2")),
        ("agent_did", json!("agent.test")),
        ("friends", json!([ADA, "@bob.test"])),
        ("keywords", json!(["rust", " \u{200B}"])),
        ("languages", json!("English")),
        ("languages", json!("en,de")),
        ("batch_seconds", json!(3601)),
        ("jetstream_endpoint", json!("wss://jetstream.example.net")),
        ("jetstream_endpoint", json!("https://jetstream.example.net/subscribe")),
        ("jetstream_endpoint", json!("wss://jetstream.example.net/subscribe?cursor=1")),
        ("appview_url", json!("https://me:hunter2@appview.example.net")),
        ("constellation_url", json!("constellation.example.net")),
        ("ca_file", json!("no-such.pem")),
    ] {
        let error = build(json!({key: value}), ManualClock::new()).err().unwrap();
        assert!(error.key == key && !error.problem.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_doubtful_setting_is_a_warning() {
    for (settings, expected) in [
        (json!({"keywords": "rust"}), None),
        (json!({"mentions": ADA, "allow_any_mentions": true}), None),
        (json!({"friends": ADA}), Some("all of Bluesky")),
        (json!({"mentions": ADA}), Some("only friends")),
        (json!({"keywords": "rust", "allow_any_mentions": true}), Some("no account")),
    ] {
        let warnings = build(settings.clone(), ManualClock::new()).unwrap().warnings;
        assert_eq!(warnings.len(), usize::from(expected.is_some()), "{settings}");
        assert!(warnings.concat().contains(expected.unwrap_or_default()), "{warnings:?}");
    }
}
