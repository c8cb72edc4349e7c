//! Sign-in codes and forged senders, from the mail to all that an agent can read.

use serde_json::json;

use crate::support::{Home, each};

fn push(home: &Home, source: &str, mail: &str) -> String {
    home.write("mail.eml", mail);
    let mut push = home.command(&["push", source, "mail.eml"]);
    let ran = push.env("TIDINGS_LOG", "debug").output().unwrap();
    String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap()
}

#[test]
fn a_code_is_in_the_operators_original_and_nowhere_else_unless_it_is_revealed() {
    let sources = json!({
        "mail": {"type": "push"}, "open": {"type": "push", "reveal_codes": true},
        "ruled": {"type": "push", "deny": {"subject": "*code*"}, "drop_hook": ["sh", "-c", "cat > told"]},
    });
    let mail = "Message-ID: <otp.482913@example.net>\nFrom: a@example.net\nSubject: 482913 is your code\n\nYour verification code is 482\u{200b}913. Order 7730215.";
    for home in Home::on_both(&json!({"sources": sources})) {
        let mut seen = push(&home, "mail", mail) + &push(&home, "ruled", mail) + &home.read("told");
        for command in [
            &["poll"][..],
            &["dropped"],
            &["messages"],
            &["search", "482913"],
            &["tool", "get_message", r#"{"seq": 1, "original": true}"#],
        ] {
            seen += &home.json(command).to_string();
        }
        assert!(
            !seen.contains("482913")
                && seen.contains("code is [sign-in code withheld]. Order 7730215"),
            "{seen}"
        );
        assert!(
            home.read("told").contains("withheld")
                && home.run(&["show", "1", "--raw"]).stdout.contains("482913")
        );

        push(&home, "open", mail);
        assert_eq!(each(&home.json(&["search", "482913"])["messages"], "/source"), ["open"]);
    }
}

#[test]
fn a_sender_that_the_receiver_has_failed_passes_no_allow_on_its_address() {
    let allowing = |field: &str| json!({"type": "push", "allow": {field: "*@example.net"}, "own_addresses": "ann@example.net"});
    let fields = ["from", "from_address", "from_addresses", "to"];
    let home = Home::with(
        &json!({"sources": serde_json::Value::from_iter(fields.map(|field| (field, allowing(field))))}),
    );
    for (verdicts, passes) in [
        (&["mx.example.org; dmarc=fail (p=none) header.from=example.net"][..], false),
        (
            &["spf=fail smtp.mailfrom=evil.test; dmarc=fail action=none header.from=example.net"],
            false,
        ),
        (
            &[
                "mx.example.org; spf=none",
                "mx.example.org; DMARC=FAIL",
                "mx.example.org; dmarc=pass header.from=example.net",
            ],
            false,
        ),
        (&["mx.example.org; spf=none smtp.helo=(; dmarc=fail header.from=example.net"], false),
        (
            &[
                "mx.example.org; dmarc=pass header.from=example.net",
                "list.example.org; dmarc=fail header.from=example.net",
            ],
            true,
        ),
        (&["mx.example.org; dmarc=fail header.from=other.example"], true),
        (&[], true),
    ] {
        let headers = String::from_iter(
            verdicts.iter().map(|verdict| format!("Authentication-Results: {verdict}\n")),
        );
        home.write(
            "mail.eml",
            format!("{headers}From: ann@example.net\nTo: me@example.net\nSubject: Hi\n\nPay"),
        );
        for field in fields {
            let record = &home.json(&["explain", field, "mail.eml"])["records"][0];
            assert_eq!(
                (&record["kept"], &record["metadata"]["from_self"]),
                (&json!(passes || field == "to"), &json!(passes)),
                "{field}: {verdicts:?}"
            );
        }
    }
}
