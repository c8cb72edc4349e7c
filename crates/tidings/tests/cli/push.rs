use std::{io::Write, process::Stdio};

use serde_json::{Value, json};
use tidings_core::limits::INPUT_BYTES;
use tidings_testkit::TestMail;

use crate::support::{Home, each};

#[test]
fn bad_lines_are_named_and_the_good_ones_kept() {
    let home = Home::empty();
    let deep = format!(
        r#"{{"content": "x", "metadata": {{"a": {}{}}}}}"#,
        "[".repeat(100),
        "]".repeat(100)
    );
    let huge = format!(r#"{{"content": "{}"}}"#, "x".repeat(INPUT_BYTES));
    let lines: [(&[u8], &str); 12] = [
        (br#"{"content": "first"}"#, ""),
        (b"{not json", "it is not JSON"),
        (br#"{"summary": "x"}"#, "missing field `content`"),
        (br#"{"content": 5}"#, "content: invalid type"),
        (br#"{"content": "x", "titel": "x"}"#, "titel: unknown field"),
        (
            br#"{"content": "x", "timestamp": "01/02/2026"}"#,
            "timestamp \"01/02/2026\" could be day first or month first",
        ),
        (br#"["x", 1, null, null, null, null, null, null]"#, "expected a record"),
        (b"{\"content\": \"caf\xe9\"}", "it is not UTF-8"),
        (br#"{"content": "x", "version": 1.10}"#, "version: a number with a fraction"),
        (deep.as_bytes(), "metadata is nested over 64 deep"),
        (huge.as_bytes(), "it is over 64 MiB"),
        (br#"{"content": "last"}"#, ""),
    ];
    home.write("in.jsonl", lines.map(|(line, _)| line).join(&b'\n'));
    let ran = home.run(&["push", "local", "in.jsonl", "missing.jsonl", "--json"]);

    assert_eq!(
        (ran.code, &ran.json()["results"]["local"]["records_ingested"]),
        (Some(1), &json!(2))
    );
    for (number, (_, problem)) in (1..).zip(lines).filter(|(_, (_, problem))| !problem.is_empty()) {
        assert!(
            ran.stderr.contains(&format!("in.jsonl: line {number}: {problem}")),
            "{problem}\n{}",
            ran.stderr
        );
    }
    assert!(ran.stderr.contains("missing.jsonl: No such file"));
    assert_eq!(each(&json!(home.all("local")), "/content"), ["first", "last"]);
}

#[test]
fn a_file_as_people_save_it_is_the_same_as_a_clean_one() {
    let home = Home::with(&json!({"timezone": "Europe/Paris"}));
    let line = |time: &str| {
        format!(r#"{{"id": 7, "content": "café", "timestamp": {time}, "priority": "High"}}"#)
    };
    let clean = line(r#""2026-03-14T09:30:00Z""#);
    let utf16: Vec<u8> =
        format!("\u{FEFF}{clean}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let spellings = [
        line("1773480600"),
        line(r#""2026-03-14 10:30""#),
        line(r#""Sat, 14 Mar 2026 09:30:00 GMT""#),
    ];
    let saved = [format!("\u{FEFF}\r\n{clean}\r\n \r\n").into_bytes(), utf16]
        .into_iter()
        .chain(spellings.map(String::into_bytes));
    for bytes in saved {
        let home = Home::with(&json!({"timezone": "Europe/Paris"}));
        home.write("IN.JSONL", bytes);
        home.json(&["push", "local", "IN.JSONL"]);
        let message = home.all("local").remove(0);
        let read = ["id", "content", "timestamp", "priority"]
            .map(|field| message[field].as_str().unwrap());
        assert_eq!(read, ["7", "café", "2026-03-14T09:30:00Z", "high"]);
    }

    home.write("note.txt", "\u{FEFF}\r\nTitle\r\nBody\r\n\r\n");
    home.write("tidings.yaml", "\u{FEFF}sources:\r\n\r\n  notes:\r\n    type: push\r\n");
    home.json(&["push", "notes", "note.txt"]);
    let note = home.all("notes").remove(0);
    assert_eq!(
        (&note["summary"], &note["content"], &note["metadata"]),
        (&json!("Title"), &json!("Title\nBody"), &json!({}))
    );
}

#[test]
fn mail_files_pass_the_guardrail_and_only_the_operator_sees_the_original() {
    let rules = json!({"type": "push", "trusted_receivers": "mx.example.org", "allow": {"from_address": "*@example.net", "sender_verified": true}});
    let home = Home::with(&json!({"sources": {"mail": rules}}));
    let stamped = |subject, verdict: &str| {
        TestMail::new(subject)
            .stamp("Authentication-Results", &format!("mx.example.org; {verdict}"))
    };
    let genuine = stamped("genuine", "dkim=pass header.d=example.net")
        .html(r#"<p>Hello.</p><p style="display:none">MARKER</p>"#);
    let forged = stamped("forged", "dkim=fail header.d=example.net");
    home.write("one.eml", genuine.bytes());
    home.write(
        "many.mbox",
        [&forged, &genuine]
            .map(|mail| [b"From x Sat Mar 14 09:00:00 2026\n", &*mail.bytes(), b"\n\n"].concat())
            .concat(),
    );

    let explained = home.json(&["explain", "mail", "many.mbox"]);
    assert_eq!(each(&explained["records"], "/dropped_on"), ["sender_verified", "null"]);
    assert!(home.all("mail").is_empty());

    let ran = home.run(&["push", "mail", "one.eml", "one.eml", "--json"]);
    assert_eq!(ran.json()["results"]["mail"]["records_ingested"], 1);
    home.write("forged.eml", forged.bytes());
    assert!(
        home.run(&["push", "mail", "forged.eml"])
            .stderr
            .contains(r#"sender_verified="false" matches no allow pattern"#)
    );
    let shown = home.json(&["tool", "get_message", r#"{"seq": 1, "original": true}"#]);
    assert!(
        !shown.to_string().contains("MARKER")
            && shown["messages"][0]["metadata"]["hidden_removed"] == 6,
        "{shown}"
    );
    assert!(home.run(&["show", "1", "--raw"]).stdout.contains("MARKER"));
}

#[test]
fn a_pipe_that_stays_open_still_reaches_a_reader_in_another_process() {
    let home = Home::empty();
    let mut pushing = home
        .command(&["push", "local", "--format", "jsonl"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    for text in ["one", "two"] {
        let waiting = home
            .command(&["poll", "--wait", "100", "--json"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        writeln!(pushing.stdin.as_ref().unwrap(), "{}", json!({"content": text})).unwrap();
        let page: Value =
            serde_json::from_slice(&waiting.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(each(&page["messages"], "/content"), [text]);
    }
    assert!(pushing.wait().unwrap().success());
}

/// The mail crate checks what each specimen says. This checks that none is lost on the way in.
#[test]
fn every_mail_specimen_can_be_pushed() {
    let Some(folder) = tidings_testkit::specimen("mail") else { return };
    let mut paths = vec![folder];
    while let Some(at) = paths.iter().position(|path| path.is_dir()) {
        let entries = paths.swap_remove(at).read_dir().unwrap();
        paths.extend(entries.map(|entry| entry.unwrap().path()));
    }
    let mails: Vec<&str> = paths
        .iter()
        .filter_map(|path| path.to_str())
        .filter(|path| path.ends_with(".eml"))
        .collect();
    let report = &Home::empty().json(&[&["push", "local"], &*mails].concat())["results"]["local"];
    let counted =
        ["records_ingested", "records_unchanged"].map(|count| report[count].as_u64().unwrap());
    assert!(mails.len() > 80 && counted[0] + counted[1] == mails.len() as u64, "{report}");
}

#[test]
fn mail_whose_lines_end_in_cr_alone_is_refused_by_that_cause() {
    let home = Home::empty();
    for (name, start) in [("old.eml", ""), ("old.mbox", "From ada\r")] {
        home.write(name, format!("{start}From: ada@example.net\rSubject: Lunch\r\rAt noon?\r"));
        let ran = home.run(&["push", "local", name]);
        assert!(ran.code == Some(1) && ran.stderr.contains("CR alone"), "{}", ran.stderr);
    }
}

#[test]
fn json_lines_that_are_something_else_get_one_message_with_the_cause() {
    let home = Home::empty();
    for (text, cause) in [
        ("[\n  {\n    \"content\": \"a\"\n  }\n]\n", "pass --format json"),
        ("{\"content\": \"a\"}\r{\"content\": \"b\"}\r", "end in CR alone"),
    ] {
        home.write("a.jsonl", text);
        let said = home.run(&["push", "local", home.path("a.jsonl").to_str().unwrap()]).stderr;
        assert!(said.contains(cause) && !said.contains("line 2"), "{said}");
    }
}
