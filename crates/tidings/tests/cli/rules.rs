//! Rules mean what they look like, or the config does not load.

use serde_json::{Value, json};
use tidings_testkit::TestMail;

use crate::support::Home;

fn with_rules(rules: &Value) -> Home {
    let mut source = json!({"type": "imap", "host": "127.0.0.1", "port": 1, "username": "me@example.org", "password": "x"});
    source.as_object_mut().unwrap().extend(rules.as_object().unwrap().clone());
    Home::with(&json!({"sources": {"mail": source}}))
}

#[test]
fn a_rule_that_cannot_work_is_an_error_that_says_what_to_write() {
    for (rules, problem) in [
        (json!({"allow": {"from_adress": "*@example.net"}}), "did you mean `from_address`?"),
        (json!({"deny": {"content": "*sale*"}}), "rules see only metadata"),
        (json!({"allow": {"sender_verified": true}}), "`trusted_receivers`"),
        (json!({"deny": {"sender_verified": false}}), "`trusted_receivers`"),
        (json!({"deny": {"automated": "yes"}}), "write true or false"),
        (json!({"allow": {"placeholder": false}}), "deny true"),
        (json!({"mailbox": "INBOX", "allow": {"mailbox": "Work"}}), r#"only ever "INBOX""#),
        (json!({"allow": {"source": "imap"}}), r#"only ever "mail""#),
        (json!({"allow": {"record_type": "mail"}}), r#"only ever "imap_message""#),
        (json!({"allow": {"to": "Ann <ann@example.net>"}}), "can match no address"),
        (json!({"deny": {"from": "Ann"}}), "can match no sender"),
        (json!({"allow": {"subject": "Hello"}, "deny": {"subject": "h*"}}), "deny wins"),
    ] {
        let ran = with_rules(&rules).run(&["config", "check"]);
        assert!(ran.code == Some(2) && ran.stderr.contains(problem), "{rules}: {}", ran.stderr);
    }
}

#[test]
fn patterns_mean_what_they_look_like() {
    let from = |sender: &str| TestMail::new("Hello").from(sender);
    let crowd = |count| {
        Vec::from_iter((0..count).map(|n| format!("someone{n}@example.org"))).join(",\r\n ")
    };
    let (ann, forged) =
        (from("Ann <ann@example.net>"), from("\"ann@example.net\" <eve@evil.example>"));
    let two_senders = from("ann@example.net, eve@spam.example");
    for (list, field, pattern, mail, is_kept) in [
        ("allow", "from", "*@example.net", &ann, true),
        ("allow", "from", "ann@example.net", &ann, true),
        ("allow", "from", "Ann <ann@example.net>", &ann, true),
        ("allow", "from", "Ann *", &ann, true),
        ("allow", "from", "*@example.net*", &forged, false),
        ("allow", "from", "example.net", &forged, false),
        ("allow", "from_address", "example.net", &ann, true),
        ("allow", "from_address", "@example.net", &ann, true),
        ("allow", "from_address", "example.net", &from("ann@notexample.net"), false),
        ("allow", "from_address", "spam.example", &two_senders, false),
        ("allow", "to", "example.org", &ann, true),
        ("deny", "from", "*@example.net", &ann, false),
        ("deny", "from", "spam.example", &two_senders, false),
        ("deny", "from_address", "@spam.example", &two_senders, false),
        ("deny", "from_address", "ex*", &ann, true),
        ("deny", "to", "someone300@*", &ann.clone().header("To", &crowd(301)), false),
        ("deny", "cc", "someone2999@*", &ann.clone().header("Cc", &crowd(3000)), false),
        (
            "deny",
            "from",
            "spam.example",
            &from(&format!("\"{}\" <eve@spam.example>", "x\r\n ".repeat(9000))),
            false,
        ),
        (
            "deny",
            "subject",
            "*sale",
            &ann.clone().header("Subject", &("word\r\n ".repeat(300) + "sale")),
            false,
        ),
        ("deny", "subject", "*café*", &TestMail::new("Cafe\u{301} news"), false),
        ("deny", "subject", "[SPAM]*", &TestMail::new("Meeting"), true),
        ("deny", "subject", "[SPAM]*", &TestMail::new("[spam] Offer"), false),
    ] {
        let home = with_rules(&json!({list: {field: pattern}}));
        home.write("mail.eml", mail.bytes());
        let explained = home.json(&["explain", "mail", "mail.eml"]);
        assert_eq!(
            explained["records"][0]["kept"], is_kept,
            "{list} {field} {pattern}: {}",
            explained["records"][0]["rules"]
        );
    }
}

#[test]
fn brackets_are_still_a_set_in_a_config_of_nerves() {
    let home = Home::with(
        &json!({"sync": {"github": {"token": "x", "deny_repos": ["acme/v[12]"], "deny_actors": "dependabot[bot]"}}}),
    );
    let record = |repo: &str, actor: &str| {
        format!("{}\n", json!({"content": "x", "metadata": {"repo_name": repo, "actors": [actor]}}))
    };
    home.write(
        "records.jsonl",
        [record("acme/v1", "ada"), record("acme/v3", "ada"), record("acme/v3", "dependabot[bot]")]
            .concat(),
    );
    let explained = home.json(&["explain", "github", "records.jsonl"]);
    assert_eq!(crate::support::each(&explained["records"], "/kept"), ["false", "true", "false"]);
}
