//! Sign-in codes and links. The mails in `codes/` are model-written and model-labelled.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tidings_content::{codes, mail::Reader};
use tidings_core::{Part, Record};

fn read(mail: String) -> Record {
    let reader = Reader {
        label: "mail".into(),
        record_type: "mail_message",
        own_addresses: Vec::new(),
        trusted_receivers: Vec::new(),
    };
    reader.read(mail.into_bytes())
}

fn mail(subject: &str, kind: &str, body: &str) -> Record {
    let [subject, body] = [subject, body].map(|text| STANDARD.encode(text));
    read(format!(
        "From: service@example.net\nSubject: =?utf-8?B?{subject}?=\nContent-Type: text/{kind}; charset=utf-8\nContent-Transfer-Encoding: base64\n\n{body}"
    ))
}

/// All that an agent could get of it, before and after.
fn masked(mut record: Record) -> (String, String) {
    let before = json!(record).to_string();
    codes::withhold(&mut record);
    (before, json!(record).to_string())
}

#[test]
fn no_secret_of_the_labelled_mails_passes_and_nothing_else_goes() {
    let mut wrong = Vec::new();
    for labelled in include_str!("../codes/labelled.jsonl").lines() {
        let labelled: Value = serde_json::from_str(labelled).unwrap();
        let text = |key: &str| labelled[key].as_str();
        let all = |key: &str| {
            Vec::from_iter(labelled[key].as_array().unwrap().iter().map(|it| it.as_str().unwrap()))
        };
        let (kind, body) =
            text("html").map_or(("plain", text("text")), |html| ("html", Some(html)));
        let mut record = mail(text("subject").unwrap(), kind, body.unwrap());
        record
            .parts
            .extend(text("attachment").map(|text| Part { text: text.into(), ..Part::default() }));

        let (before, after) = masked(record);
        let passed = all("secrets").into_iter().filter(|secret| after.contains(secret)).count();
        let lost = all("keeps")
            .into_iter()
            .filter(|kept| before.contains(kept) && !after.contains(kept))
            .count();
        if passed + lost > 0 || after.contains("withheld]") == all("secrets").is_empty() {
            wrong.push(format!(
                "{}: {passed} passed, {lost} lost: {}",
                labelled["name"],
                serde_json::from_str::<Value>(&after).unwrap()["content"]
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_public_templates_lose_their_secret_links_and_no_others() {
    let Some(folder) = tidings_testkit::specimen("mail") else { return };
    let link = "https://app.example.com/a/9fK2mQ7xLp04ZtWb81Rc";
    for (name, is_secret) in [
        ("postmark-templates/password-reset", true),
        ("postmark-templates/user-invitation", true),
        ("mailgun-templates/action", true),
        ("mailgun-templates/billing", false),
        ("postmark-templates/comment-notification", false),
        ("postmark-templates/invoice", false),
        ("postmark-templates/receipt", false),
        ("../more-mail/postmark-templates/dunning", false),
        ("../more-mail/postmark-templates/trial-expired", false),
        ("../more-mail/postmark-templates/trial-expiring", false),
        ("../more-mail/mailgun-templates/alert", false),
    ] {
        let template = std::fs::read_to_string(folder.join(format!("{name}.html"))).unwrap();
        let filled = ["{{action_url}}", "{{ action_url }}", "http://www.mailgun.com"]
            .iter()
            .fold(template, |text, it| text.replace(it, link));
        let (before, after) = masked(mail("A note from Example", "html", &filled));
        assert_eq!(
            (before == after, before.contains(link) && !after.contains(link)),
            (!is_secret, is_secret),
            "{name}: {after}"
        );
    }
}

#[test]
fn a_code_goes_in_each_of_its_spellings_and_in_more_languages() {
    for (body, secret) in [
        ("Your verification code is 482 913.\nOr open https://example.net/c/482913", "913"),
        ("Your verification code is: 482913\n\nG-482913", "482913"),
        ("Your verification code for this order: 482913\nIt is valid for 10 minutes.", "482913"),
        ("Your login code\n\n4 8 2 9 1 3\n", "8 2 9"),
        ("Copy and paste this temporary login code:\n\nfwkd-ploe-mzxa-qyut\n", "ploe"),
        ("Your sign-in code is KQWRZT", "KQWRZT"),
        ("Il tuo codice di verifica è 482913.", "482913"),
        ("Je verificatiecode is 482913.", "482913"),
        ("Ваш код подтверждения: 482913", "482913"),
        ("您的验证码是482913，5分钟内有效。", "482913"),
        ("인증번호는 [482913]입니다.", "482913"),
    ] {
        let (_, after) = masked(mail("Hello", "plain", body));
        assert!(!after.contains(secret) && after.contains("withheld]"), "{after}");
    }
}

#[test]
fn mangled_text_is_masked_without_a_panic() {
    let samples = [
        "認証コード：８０４２５９ https://example.net/reset/9fK2mQ7xLp04é\n> Code: 123 456 ",
        "Votre code\u{a0}: G-482913 (é) 1 2 3 4 5 6",
    ];
    tidings_testkit::fuzz_text(&samples, 2000, |text| {
        let mut record = Record::new("id", text);
        codes::withhold(&mut record);
        assert_eq!(record.raw.as_deref().unwrap_or(record.content.as_bytes()), text.as_bytes());
    });
}
