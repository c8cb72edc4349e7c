//! An agent reads all that a person sees of an ordinary mail.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tidings_testkit::specimen;

use crate::support::{Home, each};

fn seen(home: &Home, mail: &[u8]) -> String {
    fs::write(home.path("mail.eml"), mail).unwrap();
    home.json(&["push", "local", "mail.eml"]);
    home.run(&["poll"]).stdout
}

/// Each mail is given from its second header on, with what is seen of it. Nothing marked `GONE` is.
fn assert_reads(mails: &[(Vec<u8>, &[&str])]) {
    let (home, mut wrong) = (Home::with(&json!({"timezone": "Europe/Lisbon"})), Vec::new());
    for (mail, expected) in mails {
        let seen = seen(&home, &[b"From: ines@example.net\n", &mail[..]].concat());
        if !expected.iter().all(|text| seen.contains(text))
            || ["GONE", "\u{fffd}"].iter().any(|text| seen.contains(text))
        {
            wrong.push(format!("{expected:?}\n{seen}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn html(body: &str) -> Vec<u8> {
    format!("Content-Type: text/html; charset=utf-8\n\n{body}").into()
}

fn multipart(kind: &str, parts: &[&str]) -> Vec<u8> {
    let parts = String::from_iter(parts.iter().map(|part| format!("--b\n{part}\n")));
    format!("Content-Type: multipart/{kind}; boundary=b\n\n{parts}--b--\n").into()
}

#[test]
fn html_keeps_its_meaning() {
    assert_reads(&[
        (
            html(
                "<table><tr><th>Day<th>Out<th>In<tr><td>Mon<td><td>70<tr><td>Tue<td>8<td></table>",
            ),
            &["Day | Out | In", "Mon | | 70"],
        ),
        (
            html(
                "<table><tr><th>Port<th>Boat<th>Crew<tr><td rowspan=2>Faro<td>Gaivota<td>4<tr><td>Lua<td>6</table>",
            ),
            &["Faro | Gaivota | 4", "| Lua | 6"],
        ),
        (
            html("<style>.was{text-decoration:line-through}</style>Now <b class=was>80</b> 65"),
            &["~~80~~ 65"],
        ),
        (
            html(
                "<input type=checkbox checked> Tent<br><input type=checkbox> Van <input value=31>",
            ),
            &["[x] Tent", "[ ] Van", "31"],
        ),
        (html("<ol type=I start=3><li>Rope<li>Sail</ol>"), &["III. Rope", "IV. Sail"]),
        (html("<div style=display:flex><span>Oars 3</span><span>12.00</span></div>"), &["3 12.00"]),
        (
            html(
                "<style>:root{--d:none}</style>Ahoy<p style='display:var(--d)'>GONE<p style='font-size:calc(2px - 2px)'>GONE",
            ),
            &["Ahoy"],
        ),
        (
            html(
                "<a href='https://nam02.safelinks.protection.outlook.com/?url=https%3A%2F%2Fport.example%2Ftides&data=GONE'>Tides</a>",
            ),
            &["Tides (https://port.example/tides)"],
        ),
    ]);
}

#[test]
fn every_alphabet_comes_out_right() {
    assert_reads(&[
        (b"\nIt\x92s \xa315.".into(), &["It’s £15."]),
        (b"\n\xc4\xee\xe1\xf0\xfb\xe9 \xe4\xe5\xed\xfc, \xf1\xf7\xe5\xf2 \xee\xef\xeb\xe0\xf7\xe5\xed \xef\xee\xeb\xed\xee\xf1\xf2\xfc\xfe.".into(), &["Добрый день, счет оплачен полностью."]),
        (b"Subject: =?utf-8?q?Cora=C3?=\n =?utf-8?q?=A7=C3=A3o?=\n\nOi".into(), &["Coração"]),
        (b"Subject: Confirma\xe7\xe3o da inscri\xe7\xe3o\n\nOi".into(), &["Confirmação da inscrição"]),
        (b"\nDie Gr\xf6\xdfe ist f\xfcr uns sch\xf6n.".into(), &["Die Größe ist für uns schön."]),
        (
            b"Content-Type: text/html\n\n<meta charset=koi8-r><p>\xf0\xd2\xc9\xd7\xc5\xd4".into(),
            &["Привет"],
        ),
        (
            b"Content-Type: text/plain; format=flowed; delsp=yes\n\nhttps://port.example/ber \nth/12\n".into(),
            &["https://port.example/berth/12"],
        ),
    ]);
}

#[test]
fn invitations_bounces_and_mail_inside_mail_are_opened() {
    let invitation = "Content-Type: text/calendar; method=CANCEL\n\nBEGIN:VCALENDAR\nMETHOD:CANCEL\n\
        BEGIN:VEVENT\nUID:GONE\nSUMMARY:Regatta\nDTSTART;TZID=Tokyo Standard Time:20270112T180000\n\
        DTEND;TZID=Tokyo Standard Time:20270112T190000\nLOCATION:Pier 4\nEND:VEVENT\nEND:VCALENDAR";
    let status = "Content-Type: message/delivery-status\n\nReporting-MTA: dns; mx.example\n\n\
        Final-Recipient: rfc822; rui@port.example\nAction: failed\nDiagnostic-Code: smtp; 550 nobody here";
    let attached = format!(
        "Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n{}",
        STANDARD.encode("From: rui@port.example\nSubject: Mast\n\nIt is cracked.\n")
    );
    let winmail = format!(
        "Content-Type: application/ms-tnef\nContent-Transfer-Encoding: base64\n\n{}",
        STANDARD.encode(
            b"\x78\x9F\x3E\x22\0\0\x02\x02\x90\x06\0\0\0\0\0\0\0\
              \x02\x10\x80\x01\0\x06\0\0\0k.txt\0\xF9\x01\x02\x0F\x80\x06\0\x04\0\0\0Keel\x81\x01"
        )
    );
    let log =
        "Content-Type: text/plain\nContent-Disposition: inline; filename=log.txt\n\nWind rising";
    assert_reads(&[
        (
            multipart("alternative", &["\n", invitation]),
            &["ancelled", "Regatta", "09:00", "10:00", "Pier 4"],
        ),
        (multipart("mixed", &["\nHere.", &winmail]), &["k.txt", "Keel"]),
        (multipart("report", &["\nSorry.", status]), &["rui@port.example", "nobody here"]),
        (multipart("mixed", &["\nSee below.", &attached]), &["Mast", "It is cracked."]),
        (multipart("mixed", &["\nToday's.", log]), &["log.txt", "Wind rising"]),
        (
            b"Reply-To: desk@port.example\nList-Unsubscribe: <https://port.example/leave>\n\nOi"
                .into(),
            &["desk@port.example", "https://port.example/leave"],
        ),
    ]);
}

#[test]
fn the_mails_that_are_kept_beside_the_specimens_read_as_their_index_says() {
    let Some(folder) = specimen("../inputs") else { return };
    let index = fs::read(folder.join("index.json")).unwrap();
    let mut inputs: Vec<Value> = serde_json::from_slice(&index).unwrap();
    inputs.retain(|input| input["file"].to_string().contains(".eml"));
    let (home, mut wrong) = (Home::with(&json!({"timezone": "UTC"})), Vec::new());
    for input in &inputs {
        let seen = seen(&home, &fs::read(folder.join(input["file"].as_str().unwrap())).unwrap());
        let is_seen = |text: &String| seen.contains(text);
        if !each(&input["has"], "").iter().all(is_seen)
            || each(&input["lacks"], "").iter().any(is_seen)
        {
            wrong.push(format!("{input}\n{seen}"));
        }
    }
    assert!(!inputs.is_empty() && wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn what_is_known_only_by_its_content_or_defined_in_place_is_read() {
    let period = |name: &str, from: &str, to: &str, month: u8| {
        format!(
            "BEGIN:{name}\nDTSTART:16010101T020000\nTZOFFSETFROM:{from}\nTZOFFSETTO:{to}\nRRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH={month}\nEND:{name}\n"
        )
    };
    let invitation = format!(
        "Content-Type: text/calendar\n\nBEGIN:VCALENDAR\nMETHOD:REQUEST\nBEGIN:VTIMEZONE\nTZID:Customized Time Zone\n{}{}END:VTIMEZONE\n\
        BEGIN:VEVENT\nSUMMARY:Vans\nDTSTART;TZID=Customized Time Zone:20270706T090000\nRRULE:FREQ=WEEKLY\n\
        EXDATE:20270713T070000Z\nDESCRIPTION:Bring the contract\nEND:VEVENT\nEND:VCALENDAR\n",
        period("STANDARD", "+0200", "+0100", 10),
        period("DAYLIGHT", "+0100", "+0200", 3)
    );
    let file = |bytes: &str| {
        format!("Content-Type: application/octet-stream; name=a.xls\n\n{bytes}").into_bytes()
    };
    assert_reads(&[
        (
            invitation.into(),
            &["6 Jul 2027, 08:00 WEST", "Except: Tue 13 Jul 2027", "Notes: Bring the contract"],
        ),
        (file("\u{feff}<table><tr><td>Rent<td hidden>GONE<td>450</table>"), &["Rent | 450"]),
        (
            file("From: al@example.net\nSubject: Inner\nMIME-Version: 1.0\n\nHello"),
            &["[Attached mail]"],
        ),
        (b"\n-----BEGIN PGP MESSAGE-----\n\nGONE\n".into(), &["is encrypted"]),
        (
            b"\nhttps://urldefense.com/v3/__https://port.example/a*b__;Iw!!GONE$".into(),
            &["https://port.example/a#b"],
        ),
    ]);
}
