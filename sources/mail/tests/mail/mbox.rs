//! Splitting mbox files.

use std::io::{self, BufReader, Read};

use tidings_content::mail::mbox;
use tidings_core::limits::INPUT_BYTES;

fn split(input: impl Read) -> Vec<Result<String, String>> {
    let text = |mail| String::from_utf8(mail).unwrap();
    mbox(BufReader::new(input)).map(|mail| mail.map(text).map_err(|e| e.to_string())).collect()
}

#[test]
fn mails_come_out_as_they_went_in() {
    let file = "\u{FEFF}\n\nFrom a\nSubject: 1\n\n>From here\n>>From there\n\nFrom now on\nno.\n\n\
                From b Sat Mar 14 09:00:00 2026\nSubject: 2\n\nEnd";
    let mails = ["Subject: 1\n\nFrom here\n>From there\n\nFrom now on\nno.\n", "Subject: 2\n\nEnd"];
    for end in ["\n", "\r\n"] {
        let expected = mails.map(|mail| Ok(mail.replace('\n', end)));
        assert_eq!(split(file.replace('\n', end).as_bytes()), expected);
    }
}

#[test]
fn an_empty_file_holds_no_mail() {
    assert_eq!(split(&b"\n"[..]), []);
}

#[test]
fn another_kind_of_file_is_refused() {
    let refusal = "not an mbox file: it does not start with a \"From \" line";
    assert_eq!(split(&b"Subject: 1\n\nFrom a\nTo: b\n"[..]), [Err(refusal.into())]);
}

#[test]
fn an_oversize_mail_does_not_stop_the_rest() {
    let endless_line = io::repeat(b'x').take(INPUT_BYTES as u64 + 100);
    let file = b"From a\nSubject: 1\n\n"
        .chain(endless_line)
        .chain(&b"\nFrom b Sat Mar 14 09:00:00 2026\nSubject: 2\n"[..]);
    let expected = [Err("the mail is larger than 64 MiB".into()), Ok("Subject: 2\n".into())];
    assert_eq!(split(file), expected);
}

#[test]
fn only_a_line_with_a_sender_and_a_date_separates() {
    for (lines, mails) in [
        ("From our notes\nAction: pay by Friday", 1),
        ("From our shop\nhttps://shop.example/x", 1),
        ("From our call Sat Mar 14 09:00:00 2026\nAction: pay", 1),
        ("From - Sat Mar 14 09:00:00 2026\nSubject: 2", 2),
        ("From MAILER-DAEMON  Sun Mar  8 09:00:00 2026\nSubject: 2", 2),
        ("From 17@xxx Sat Mar 14 09:00:00 +0000 2026\nSubject: 2", 2),
        ("From ada at example.net  Sat Mar 14 09:00 CET 2026\nSubject: 2", 2),
        ("From ada@example.net Sat, 14 Mar 2026 09:00:00 +0000\nSubject: 2", 2),
    ] {
        let file = format!("From x Sat Mar 14 09:00:00 2026\nSubject: 1\n\nHi\n\n{lines}\n");
        assert_eq!(split(file.as_bytes()).len(), mails, "{lines}");
    }
}
