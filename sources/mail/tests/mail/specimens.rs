//! Mail from other projects' test suites, if `TIDINGS_SPECIMENS` names the folder that holds `mail/`.

use std::{fs, path::PathBuf};

use regex::Regex;
use serde::Deserialize;
use tidings_core::text::one_line;

use crate::support::{body, reader};

const OTHER_PART: &str = "the phrase is only in the plain part, and a person sees the other";
const HEADER_AS_BODY: &str = "the expected body is headers that follow a malformed one";
const NO_ADDRESS: &str = "the expected address is a bare name";

/// Where we differ from `expected.json`: the file, the field, what we give, and why.
const DIFFERENCES: &[(&str, &str, &str, &str)] = &[
    ("mix_caps_content_type.eml", "from_address", "big bug bb@bug.com", "no quotes are added"),
    ("raw_email_incorrect_header.eml", "body", "You are infected with:", HEADER_AS_BODY),
    ("rfc2822/example13.eml", "body", "This is a message just to say hello.", HEADER_AS_BODY),
    ("stalwart-rfc/001.eml", "from_address", "", NO_ADDRESS),
    ("stalwart-rfc/004.eml", "from_address", "", NO_ADDRESS),
    ("stalwart-rfc/006.eml", "body", "This is the HTML Section!", OTHER_PART),
    ("comcast.eml", "body", "Hello From: bob@xxx.mailgun.org", OTHER_PART),
    ("html-mime-inline.eml", "body", "Test of HTML section", OTHER_PART),
    ("mime-alternative.eml", "body", "Section two", "the last alternative is the preferred one"),
    ("other-multi-related.eml", "body", "HTML text.", OTHER_PART),
    ("invoice.eml", "body", "[Product Name] (https://example.com)", OTHER_PART),
    ("password-reset.eml", "body", "Use the button below to reset it.", OTHER_PART),
    ("user-invitation.eml", "body", "[Product Name] (https://example.com)", OTHER_PART),
];

#[derive(Deserialize)]
struct Expected {
    file: String,
    subject: Option<String>,
    from_address: Option<String>,
    from_name: Option<String>,
    body_phrase: Option<String>,
}

fn specimens() -> Option<(PathBuf, Vec<Expected>)> {
    let folder = tidings_testkit::specimen("mail")?;
    let expected = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap());
    Some((folder, expected.unwrap()))
}

#[test]
fn each_gives_its_subject_sender_and_body() {
    let Some((folder, specimens)) = specimens() else { return };
    let mut differences = 0;
    for Expected { file, subject, from_address, from_name, body_phrase } in specimens {
        let record = reader().read(fs::read(folder.join(&file)).unwrap());
        let fact = |key| record.metadata.get(key).and_then(|value| value.as_str()).unwrap_or("");
        for (field, expected, found) in [
            ("subject", subject, fact("subject")),
            ("from_address", from_address.map(|a| a.to_lowercase()), fact("from_address")),
            ("from", from_name, fact("from")),
            ("body", body_phrase, body(&record)),
        ] {
            let known =
                DIFFERENCES.iter().find(|known| file.ends_with(known.0) && known.1 == field);
            differences += usize::from(known.is_some());
            let Some(expected) = known.map(|known| known.2.to_owned()).or(expected) else {
                continue;
            };
            let (expected, found) = (one_line(&expected), one_line(found));
            let is_partial = matches!(field, "from" | "body");
            let agrees = if is_partial { found.contains(&expected) } else { found == expected };
            assert!(agrees, "{file}: {field} is {found:?}, not {expected:?}");
        }
    }
    assert_eq!(differences, DIFFERENCES.len());
}

#[test]
fn templates_shrink_to_a_tenth_and_keep_what_matters() {
    let Some((folder, specimens)) = specimens() else { return };
    let amount_or_date = r"\$ ?[0-9.]+|June 01 2014|\{\{ ?\w*(?:amount|total|date)\w* ?\}\}";
    let button = r#"<a href="([^"]+)"[^>]*class="[^"]*(?:button|btn)"#;
    let wanted = Regex::new(&format!(r#"{button}|href="(\{{[^"]+)"|({amount_or_date})"#)).unwrap();
    let (mut before, mut after, mut kept) = (0, 0, 0);
    for Expected { file, .. } in specimens.iter().filter(|e| e.file.contains("-templates/")) {
        let html = fs::read_to_string(folder.join(file).with_extension("html")).unwrap();
        let content = reader().read(fs::read(folder.join(file)).unwrap()).content;
        before += html.chars().count();
        after += content.chars().count();
        // The preheader repeats some facts in another spelling, and is hidden.
        let shown = html.lines().filter(|line| !line.contains("class=\"preheader\""));
        for found in shown.flat_map(|line| wanted.captures_iter(line)) {
            let fact = found.iter().skip(1).flatten().next().unwrap().as_str();
            assert!(content.contains(fact), "{file} lost {fact}");
            kept += 1;
        }
    }
    println!("{before} characters became {after}, with {kept} amounts, dates and links");
    assert!(kept > 0 && after * 10 <= before);
}
