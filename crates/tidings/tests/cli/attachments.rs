//! The files that come with a mail.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use regex::Regex;
use serde_json::{Value, json};
use tidings_testkit::{
    TestMail, documents, eventually,
    fake_model::{FakeModel, Says},
    specimen,
};

use crate::support::{Home, McpClient, each, python};

/// Pushes a mail with unlabelled files, and returns its parts.
fn send(home: &Home, files: &[(&str, &[u8])]) -> Value {
    home.push_mail("local", &TestMail::new("Files").attach(files));
    home.json(&["poll"])["messages"][0].take()
}

fn pdf(pages: usize) -> Vec<u8> {
    documents::pdf(
        (1..=pages)
            .map(|page| format!("The walrus on sheet{page} owes 1,250.00 for all of the herring.")),
    )
}

fn part(home: &Home, message: &Value, number: usize) -> String {
    let shown = home.json(&["show", &message["seq"].to_string(), "--part", &number.to_string()]);
    shown["messages"][0]["content"].as_str().unwrap().to_owned()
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
            let found = home.json(&["search", word])["messages"][0].take();
            assert!(
                found["matched_part"] == 2 && found["snippet"].to_string().contains(word),
                "{found}"
            );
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
fn each_kind_is_known_by_its_content_and_what_is_hidden_in_a_workbook_stays_out() {
    let (home, files) =
        (Home::empty(), documents::each_kind("The walrus owes 1,250.00 for all of the herring."));
    let message = send(&home, &files.each_ref().map(|(_, bytes)| ("file", &**bytes)));
    let texts = each(&message["parts"], "/text");
    assert!(
        texts.len() == 6 && texts.iter().all(|text| text.contains("owes 1,250.00")),
        "{message}"
    );
    assert!(
        texts[2].contains("# Due") && texts[2].contains("# Paid") && !texts[2].contains("unseen"),
        "{}",
        texts[2]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_and_huge_files_cost_only_themselves_and_none_of_the_daemons_memory() {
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
    let (bomb, long, kinds) =
        (fs::read(home.path("bomb.docx")).unwrap(), pdf(1000), documents::each_kind("Some words"));
    let cut = kinds.iter().map(|(name, bytes)| (*name, &bytes[..bytes.len() / 4]));
    let files = Vec::from_iter(
        [("long.pdf", &*long), ("bomb.docx", &bomb), ("odd", b"\0\x01"), ("empty", b"")]
            .into_iter()
            .chain(cut),
    );

    let server = home.serve();
    home.push_mail("local", &TestMail::new("Files").attach(&files));
    // The daemon takes and hands out other messages meanwhile.
    let problems = async || {
        each(&server.api.get("/api/sources/messages/local/mail").await["parts"], "/problem")
    };
    server
        .api
        .post("/api/sources/local/messages", json!({"id": "mail", "content": "meanwhile"}))
        .await;
    assert_eq!(problems().await, [""; 0]);
    let parts = async || server.api.get("/api/messages/1").await["messages"][0]["parts"].take();
    eventually(async || !parts().await.to_string().contains("on its way")).await;
    let problems = each(&parts().await, "/problem");
    assert!(
        problems.len() == 10 && problems[0] == "null" && !problems[1..].contains(&"null".into()),
        "{problems:?}"
    );
    assert!(
        part(&home, &json!({"seq": 1}), 1).contains("[Page 1000]\nThe walrus on sheet1000 owes")
    );

    let status = fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let peak = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    });
    assert!(peak.unwrap() < 200 << 10, "{peak:?} KiB");
    // No caller but the command line names a file.
    assert_eq!(server.api.try_get("/api/messages/1?part=1&save=planted").await.0, 400);
}

#[tokio::test(flavor = "multi_thread")]
async fn scans_and_photos_become_the_text_of_their_parts_only_with_a_model_that_sees() {
    const JPEG: &[u8] = b"\xFF\xD8\xFF a page";
    let size = "/Width 8/Height 2/ColorSpace/DeviceGray/BitsPerComponent";
    let scans = [
        documents::scan(&format!("{size} 8/Filter/DCTDecode"), JPEG),
        documents::scan(&format!("{size} 1"), b"\xF0\x0F"),
        documents::scan(
            &format!("{size} 1/Filter/CCITTFaxDecode/DecodeParms<</K -1/Columns 8>>"),
            b"\xC0\x04\x00\x40",
        ),
    ];
    let files = [
        ("photo", &b"GIF89a"[..]),
        ("a.pdf", &scans[0]),
        ("b.pdf", &scans[1]),
        ("c.pdf", &scans[2]),
    ];
    let fake = FakeModel::start(|asked| {
        Says::Text(format!(
            "Water bill as {}. Your login code is 482913.",
            asked.image.as_ref().unwrap().0
        ))
    })
    .await;
    let mut model = fake.config("openai");

    let home = Home::with(&json!({"model": model}));
    assert!(
        each(&send(&home, &files)["parts"], "/problem")
            .iter()
            .all(|problem| problem.contains("picture"))
            && fake.asked().is_empty()
    );
    let mut client = McpClient::plain(&home, &[]);
    client.send("get_message", json!({"seq": 1, "part": 2}));
    assert_eq!(client.receive()["content"][1]["data"], STANDARD.encode(JPEG));

    model["vision"] = true.into();
    let home = Home::with(&json!({"model": model}));
    let message = send(&home, &files);
    assert!(
        message["content"].to_string().contains("This is about Files")
            && !message.to_string().contains("482913")
    );
    assert_eq!(each(&message["parts"], "/problem"), ["null"; 4]);
    for (text, kind) in each(&message["parts"], "/text").iter().zip(["gif", "jpeg", "png", "png"]) {
        assert!(
            text.contains(&format!("as a model read it]\nWater bill as image/{kind}")),
            "{text}"
        );
    }
    assert_eq!(home.json(&["search", "water"])["messages"][0]["matched_part"], 1);
}

#[test]
fn a_pdf_or_an_office_file_in_a_folder_is_read_and_searched_but_never_written() {
    let home = Home::with(
        &json!({"sources": {"notes": {"type": "file", "paths": ["notes"], "default_permission": "admin", "exclude_patterns": ["private*"]}}}),
    );
    fs::create_dir(home.path("notes")).unwrap();
    for (name, bytes) in [
        ("a.pdf", pdf(1)),
        ("b.docx", documents::docx(["A walrus in Word"])),
        ("private.pdf", pdf(1)),
    ] {
        home.write(&format!("notes/{name}"), bytes);
    }
    let read = home.tool("file_read", json!({"path": "a.pdf"}));
    assert!(
        read["content"].to_string().contains("owes 1,250.00") && read["permission"] == "read_only",
        "{read}"
    );
    assert_eq!(
        each(&home.tool("file_search", json!({"query": "WALRUS"}))["matches"], "/path"),
        ["notes/a.pdf", "notes/b.docx"]
    );
    assert!(home.tool("file_read", json!({"path": "private.pdf"}))["error"].is_string());
    let written = home.tool("file_edit", json!({"path": "a.pdf", "old": "walrus", "new": "seal"}));
    assert!(
        written.to_string().contains("can only be read")
            && fs::read(home.path("notes/a.pdf")).unwrap() == pdf(1),
        "{written}"
    );
}

#[test]
fn a_job_gets_no_original_that_holds_a_code() {
    let home = Home::empty();
    send(&home, &[("code.txt", b"Your login code is 482913.")]);
    send(&home, &[("plain.txt", b"Lunch is at noon.")]);
    for flags in [&["--raw"][..], &["--part", "1", "--raw"]] {
        let works = |seq| {
            home.command(&[&["show", seq], flags].concat())
                .env("TIDINGS_JOB", "j")
                .output()
                .unwrap()
                .status
                .success()
        };
        assert_eq!([works("1"), works("2")], [false, true]);
    }
}

#[test]
#[ignore = "needs LibreOffice and pdftotext; scripts/test --all runs it"]
fn the_specimens_have_the_words_and_amounts_that_other_readers_find() {
    let Some(folder) = specimen("attachments") else { return };
    let (home, word, amount) = (
        Home::empty(),
        Regex::new(r"[\p{L}\p{N}]+").unwrap(),
        Regex::new(r"\d[\d,]*[.,]\d\d\b").unwrap(),
    );
    let convert = |path: &Path, to: &str| {
        let (out, profile) = (
            tempfile::tempdir_in(home.path("")).unwrap().keep(),
            format!("-env:UserInstallation=file://{}", home.path("office").display()),
        );
        assert!(
            Command::new("soffice")
                .args([&profile, "--headless", "--convert-to", to, "--outdir"])
                .arg(&out)
                .arg(path)
                .output()
                .unwrap()
                .status
                .success()
        );
        Vec::from_iter(fs::read_dir(out).unwrap().map(|file| file.unwrap().path()))
    };
    let of_pdf = |path: &Path| {
        String::from_utf8(Command::new("pdftotext").arg(path).arg("-").output().unwrap().stdout)
            .unwrap()
    };
    let mut paths = Vec::from_iter(
        ["markitdown", "py-pdf"]
            .iter()
            .flat_map(|it| fs::read_dir(folder.join(it)).unwrap())
            .map(|it| it.unwrap().path()),
    );
    for (name, kinds) in [
        ("test.docx", &["doc", "odt", "rtf"][..]),
        ("test.xlsx", &["ods"]),
        ("test.pptx", &["ppt", "odp"]),
    ] {
        paths.extend(
            kinds.iter().flat_map(|kind| convert(&folder.join("markitdown").join(name), kind)),
        );
    }
    let (mut all, mut lacking, mut amounts) = (0, 0, 0);
    for path in paths {
        let texts = |files: Vec<PathBuf>| {
            String::from_iter(files.iter().map(|file| fs::read_to_string(file).unwrap()))
        };
        let theirs = match path.extension().and_then(|it| it.to_str()).unwrap_or_default() {
            "pdf" => of_pdf(&path),
            "docx" | "doc" | "odt" | "rtf" => texts(convert(&path, "txt:Text (encoded):UTF8")),
            "xlsx" | "xls" | "ods" => texts(convert(
                &path,
                "csv:Text - txt - csv (StarCalc):9,34,76,1,,0,false,true,true,false,false,-1",
            )),
            "pptx" | "ppt" | "odp" => of_pdf(&convert(&path, "pdf")[0]),
            _ => continue,
        };
        let message = send(&home, &[("file", &fs::read(&path).unwrap())]);
        let ours = part(&home, &message, 1);
        let known = HashSet::<&str>::from_iter(word.find_iter(&ours).map(|it| it.as_str()));
        let missing = Vec::from_iter(
            word.find_iter(&theirs).map(|it| it.as_str()).filter(|it| !known.contains(it)),
        );
        println!(
            "{}: {} of {} words are missing: {:.200}",
            path.display(),
            missing.len(),
            word.find_iter(&theirs).count(),
            missing.join(" ")
        );
        (all, lacking, amounts) = (
            all + word.find_iter(&theirs).count(),
            lacking + missing.len(),
            amounts + amount.find_iter(&theirs).count(),
        );
        assert!(
            amount.find_iter(&theirs).all(|it| ours.contains(it.as_str())),
            "{}",
            path.display()
        );
    }
    println!("{lacking} of {all} words are missing, and none of {amounts} amounts");
    assert!(all > 5000 && lacking * 50 <= all);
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

#[test]
fn a_number_on_a_line_of_its_own_and_a_letterhead_are_read() {
    let (home, footer) = (Home::empty(), "IBAN DE89 &amp; 3704");
    let files = [
        ("a", &documents::pdf(["Total due EUR\n450\nThank you"])[..]),
        ("b", &documents::docx_with_footer("Rent", footer)),
    ];
    let message = send(&home, &files);
    assert!(part(&home, &message, 1).contains("450"));
    assert!(part(&home, &message, 2).ends_with("[Header and footer]\nIBAN DE89 & 3704"));
}
