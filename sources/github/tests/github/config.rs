//! Settings that cannot work, or are unlikely to.

use serde_json::json;
use tidings_github::{GithubConfig, ReposConfig};
use tidings_testkit::ManualClock;

use crate::support::build;

#[test]
fn a_bad_setting_is_refused_by_its_key() {
    for (key, value) in [
        ("api_url", json!("github.example.net")),
        ("api_url", json!("https://me:hunter2@github.example.net")),
        ("ca_file", json!("no-such.pem")),
        ("repos", json!([])),
        ("repos", json!("acme/*")),
        ("repos", json!("acme/..")),
    ] {
        let mut settings = json!({"repos": "acme/tools"});
        settings[key] = value;
        let error = build::<ReposConfig>(settings, ManualClock::new()).err().unwrap();
        assert!(error.key == key && !error.problem.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_doubtful_setting_is_a_warning() {
    for (settings, warnings) in [
        (json!({"api_url": "http://[::1]:8080"}), 0),
        (json!({"deny_ci_branches": "main"}), 1),
        (json!({"deny_ci_branches": "main", "participating": false}), 0),
    ] {
        let adapter = build::<GithubConfig>(settings.clone(), ManualClock::new()).unwrap();
        assert_eq!(adapter.warnings.len(), warnings, "{settings}");
    }
}
