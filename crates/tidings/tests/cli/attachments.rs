//! The files that come with a mail.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tidings_testkit::specimen;

use crate::support::{Home, McpClient, each, python};

/// Pushes a mail with unlabelled files, and returns its parts.
fn send(home: &Home, files: &[(&str, &[u8])]) -> Value {
    let mut mail = "From: a@example.net\nSubject: Files\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nSee these.\n".to_owned();
    for (name, bytes) in files {
        mail += &format!(
            "--b\nContent-Type: application/octet-stream; name=\"{name}\"\nContent-Transfer-Encoding: base64\n\n{}\n",
            STANDARD.encode(bytes)
        );
    }
    home.write("mail.eml", mail + "--b--\n");
    home.json(&["push", "local", "mail.eml"]);
    home.json(&["poll"])["messages"][0].take()
}

fn part(home: &Home, message: &Value, number: usize) -> String {
    let shown = home.json(&["show", &message["seq"].to_string(), "--part", &number.to_string()]);
    shown["messages"][0]["content"].as_str().unwrap().to_owned()
}

/// With one line on each page.
fn pdf(pages: usize) -> Vec<u8> {
    let kids = String::from_iter((0..pages).map(|page| format!("{} 0 R ", 4 + 2 * page)));
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Count {pages}/Kids[{kids}]>>"),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".into(),
    ];
    for page in 1..=pages {
        let text = format!(
            "BT /F 12 Tf 72 500 Td (The walrus on sheet{page} owes 1,250.00 for all of the herring.) Tj ET"
        );
        objects.push(format!("<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Contents {} 0 R>>", objects.len() + 2));
        objects.push(format!("<</Length {}>>\nstream\n{text}\nendstream", text.len()));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), String::new());
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, at) = (objects.len() + 1, file.len());
    format!("{file}xref\n0 {size}\n0000000000 65535 f \n{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{at}\n%%EOF\n").into_bytes()
}

#[test]
fn a_file_is_previewed_paged_searched_saved_and_shared_fairly_in_a_batch() {
    let job = json!({"id": "j", "run": ["cat"], "input": "json", "max_tokens": 3000});
    for home in Home::on_both(&json!({"jobs": [job]})) {
        let (long, invoice) = ("a long line\n".repeat(3000), pdf(9));
        let message = send(
            &home,
            &[
                ("long.txt", long.as_bytes()),
                ("rent.bin", &invoice),
                ("code.txt", b"Your login code is 482913."),
            ],
        );
        assert_eq!(each(&message["parts"], "/problem"), ["null"; 3]);
        let starts = each(&message["parts"], "/text");
        assert!(
            starts[1].starts_with("[Page 1]")
                && starts[0].len() == 300
                && starts[2].contains("withheld"),
            "{starts:?}"
        );
        for word in ["sheet9", "rent"] {
            assert_eq!(each(&home.json(&["search", word])["messages"], "/seq"), ["1"]);
        }

        let (mut read, mut offset) = (String::new(), json!(0));
        while !offset.is_null() {
            let mut page = home.json(&[
                "tool",
                "get_message",
                &json!({"seq": 1, "part": 1, "offset": offset}).to_string(),
            ]);
            read += page["messages"][0]["content"].as_str().unwrap();
            offset = page["messages"][0]["next_offset"].take();
        }
        assert_eq!(read, long);
        home.json(&["show", "1", "--part", "2", "--save", "saved"]);
        assert_eq!(fs::read(home.path("saved")).unwrap(), invoice);

        let batch: Value = serde_json::from_str(
            home.json(&["jobs", "run", "j"])["run"]["output"].as_str().unwrap(),
        )
        .unwrap();
        let texts = each(&batch["messages"][0]["parts"], "/text");
        assert!(
            (2000..9000).contains(&texts[0].len()) && texts[1].contains("sheet9 owes 1,250.00"),
            "{texts:?}"
        );
    }
}

#[test]
fn a_picture_goes_to_an_mcp_client_as_an_image() {
    let (home, picture) = (Home::empty(), b"GIF89a\x01\0\x01\0");
    assert!(
        send(&home, &[("scan", picture)])["parts"][0]["problem"].to_string().contains("picture")
    );
    let mut client = McpClient::plain(&home, &[]);
    client.send("get_message", json!({"seq": 1, "part": 1}));
    assert_eq!(client.receive()["content"][1]["data"], STANDARD.encode(picture));
}

#[test]
fn a_bad_file_says_why_and_costs_only_itself() {
    let home = Home::empty();
    let script = r#"
import zipfile
with zipfile.ZipFile("bomb.docx", "w", zipfile.ZIP_DEFLATED) as bomb:
    bomb.writestr("[Content_Types].xml", '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"><Override PartName="/word/document.xml" ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>')
    with bomb.open("word/document.xml", "w") as text:
        for _ in range(300):
            text.write(b"<a>" * 350_000)
"#;
    assert!(python().args(["-c", script]).current_dir(home.path("")).status().unwrap().success());
    let (bomb, good) = (fs::read(home.path("bomb.docx")).unwrap(), pdf(1));
    let message = send(
        &home,
        &[
            ("bomb.docx", &bomb),
            ("cut.docx", &bomb[..900]),
            ("cut.pdf", &good[..200]),
            ("odd", b"\0\x01"),
            ("empty", b""),
            ("good.pdf", &good),
        ],
    );
    let problems = each(&message["parts"], "/problem");
    assert_eq!(
        Vec::from_iter(problems.iter().map(|it| it == "null")),
        [false, false, false, false, false, true],
        "{problems:?}"
    );
    assert!(
        problems.iter().all(|problem| !problem.contains("on its way"))
            && part(&home, &message, 6).contains("1,250.00")
    );
}

#[test]
fn a_pdf_of_a_thousand_pages_is_read_to_its_end() {
    let home = Home::empty();
    let message = send(&home, &[("long.pdf", &pdf(1000))]);
    assert!(part(&home, &message, 1).contains("[Page 1000]\nThe walrus on sheet1000 owes"));
}

#[test]
fn every_specimen_gives_its_text_or_says_why_not() {
    let Some(folder) = specimen("attachments") else { return };
    let home = Home::empty();
    let unread = [
        ("libreoffice-writer-password.pdf", "password"),
        ("grayscale-image.pdf", "pictures"),
        ("bom_calendar.ics", "no event"),
        ("calendar_with_unicode.ics", "no event"),
    ];
    let mut wrong = Vec::new();
    for file in ["markitdown", "py-pdf", "icalendar"]
        .iter()
        .flat_map(|it| fs::read_dir(folder.join(it)).unwrap())
    {
        let (name, path) =
            file.map(|file| (file.file_name().into_string().unwrap(), file.path())).unwrap();
        if name.starts_with("LICENSE") {
            continue;
        }
        let message = send(&home, &[(&name, &fs::read(path).unwrap())]);
        let (text, problem) =
            (part(&home, &message, 1), message["parts"][0]["problem"].to_string());
        let is_right = match unread.iter().find(|(known, _)| *known == name) {
            Some((_, why)) => problem.contains(why),
            None => {
                problem == "null"
                    && text.len() > 20
                    && !text.contains('\u{fffd}')
                    && !text.contains("BEGIN:")
            }
        };
        wrong.extend((!is_right).then(|| format!("{name}: {problem} {text:.200}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
