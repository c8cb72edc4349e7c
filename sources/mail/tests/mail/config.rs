//! Settings and cursors that cannot work are refused before anything dials out.

use serde_json::json;

use crate::support::build;

#[test]
fn a_bad_setting_names_its_key() {
    for (settings, key) in [
        (json!({"password": null}), "password"),
        (json!({"password": ""}), "password"),
        (json!({"username": "a\r\nb"}), "username"),
        (json!({"oauth": "microsoft", "client_id": "id"}), "password"),
        (json!({"client_id": "id"}), "client_id"),
        (json!({"password": null, "oauth": "microsoft"}), "client_id"),
        (json!({"password": null, "oauth": "google", "client_id": "id"}), "client_secret"),
        (json!({"host": "imaps://localhost:993"}), "host"),
        (json!({"ca_file": "no/such.pem"}), "ca_file"),
        (json!({"pinned_cert_file": file!()}), "pinned_cert_file"),
        (json!({"mailbox": ""}), "mailbox"),
        (json!({"timeout_seconds": 0}), "timeout_seconds"),
        (json!({"match": {"only_matched": true}}), "match"),
    ] {
        assert_eq!(build(&[settings]).err().unwrap().key, key);
    }
}

#[test]
fn idle_is_on_unless_turned_off() {
    assert!(build(&[]).unwrap().stream.is_some());
    assert!(build(&[json!({"idle": false})]).unwrap().stream.is_none());
}

#[test]
fn an_account_with_no_known_address_is_warned() {
    assert_eq!(build(&[]).unwrap().warnings, [""; 0]);
    assert!(build(&[json!({"username": "me"})]).unwrap().warnings[0].contains("own_addresses"));
}

#[test]
fn a_cursor_must_fit_the_mailboxes() {
    let one = build(&[json!({"mailbox": "inbox"})]).unwrap().pull.unwrap();
    let two = build(&[json!({"mailbox": ["INBOX", "Sent"]})]).unwrap().pull.unwrap();
    for (cursor, fits_one, fits_two) in [
        ("7:42", true, false),
        (r#"{"INBOX": {"uidvalidity": 7, "uid": 42}}"#, true, true),
        (r#"{"Sent": {"uidvalidity": 7, "uid": 42}}"#, false, true),
        (r#"{"INBOX": {"uid": 42}}"#, false, false),
        ("42", false, false),
    ] {
        let fits = [&one, &two].map(|source| source.validate_cursor(cursor).is_ok());
        assert_eq!(fits, [fits_one, fits_two], "{cursor}");
    }
}
